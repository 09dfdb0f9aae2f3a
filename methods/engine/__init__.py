"""Trains a whole population of small models at once, with one Adam loop or in closed form."""

"""Simulated tasks, whose true stable features are known."""

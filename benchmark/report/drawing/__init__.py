"""Lay a chart out as marks on a canvas, and write those as SVG, PNG or PDF."""

"""Blanket: the smallest set of features that predicts as well as any. See docs/blanket.md."""

"""Random Sample Weighting, its weighting functions and its gated linear model."""

from covshift.methods.rsw.method import RSW

__all__ = ["RSW"]

"""Registers `blanket`, which lives in `covshift.methods.blanket`."""

from covshift.methods.blanket import Blanket

__all__ = ["Blanket"]

"""Registers `blanket`, which lives in `covshift.methods.blanket`."""

from covshift.methods.blanket.method import Blanket

__all__ = ["Blanket"]

"""Registers `stack`, which lives in `covshift.methods.stack`."""

from covshift.methods.stack.method import Stack

__all__ = ["Stack"]

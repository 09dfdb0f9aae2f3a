"""The `blanket` method: `method` ties it to the engine, and `search` holds the algorithm."""

from covshift.methods.blanket.method import Blanket

__all__ = ["Blanket"]

"""Suites, the runner, records, reports and the command line."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from covshift.benchmark.comparison.workflow import compare

__all__ = ["compare"]


def __getattr__(name: str) -> object:
    """Import `compare` on first use: it needs torch, which `covshift --help` must not wait for."""
    if name != "compare":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from covshift.benchmark.comparison.workflow import compare

    return compare

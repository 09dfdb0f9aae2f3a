"""Suites, the runner, records, reports and the command line."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from covshift.benchmark.comparison.loading import load_model
    from covshift.benchmark.comparison.workflow import compare

__all__ = ["compare", "load_model"]
_MODULES = {"compare": "workflow", "load_model": "loading"}


def __getattr__(name: str) -> object:
    """Import on first use: `--help` and `predict` must not wait for the torch of `compare`."""
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.comparison.{_MODULES[name]}"), name)

"""The numbers behind a report, for use from Python."""

from covshift.benchmark.analysis.results import Results

__all__ = ["Results"]

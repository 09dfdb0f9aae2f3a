"""The options that say how a table is read, cut and scored."""

from dataclasses import dataclass, fields
from typing import Any

from covshift.benchmark.metrics import METRICS
from covshift.common.messages import choose
from covshift.datasets.table import Format, Options
from covshift.datasets.task import CLASS_METRICS, REGRESSION_METRICS

HOLDOUTS = ("forward", "each")


@dataclass(frozen=True)
class Design:
    """How a table is cut and scored. Whatever is None is decided by the table."""

    metric: str | None = None
    holdout: str | None = None
    folds: int = 5
    max_rows: int = 30_000

    def __post_init__(self) -> None:
        for flag, value, least in (("--folds", self.folds, 2), ("--max-rows", self.max_rows, 100)):
            if not isinstance(value, int) or value < least:
                raise ValueError(f"{flag} must be a whole number from {least} up, not {value!r}")
        if self.metric is not None:
            choose("metric", self.metric, METRICS)
        if self.holdout is not None:
            choose("--holdout", self.holdout, HOLDOUTS)

    def metric_for(self, n_classes: int) -> str:
        fitting = CLASS_METRICS if n_classes else REGRESSION_METRICS
        if self.metric is not None and self.metric not in fitting:
            kind = "classification" if n_classes else "regression"
            raise ValueError(
                f"--metric for {kind} is one of {', '.join(fitting)}, not {self.metric!r}"
            )
        # Accuracy would reward a model that never predicts a rare class.
        return self.metric or ("log_loss" if n_classes else "rmse")


_OWN_KEYS = [
    [f.name for f in fields(kind) if f.name != "format"] for kind in (Options, Format, Design)
]
KEYS = [key for own in _OWN_KEYS for key in own]


def settings(given: dict[str, Any]) -> tuple[Options, Design]:
    """Sort flat keywords, as Python, TOML and the command line give them, by who reads them."""
    for key in given:
        choose("option", key, KEYS)
    options, format, design = (
        {key: given[key] for key in own if given.get(key) is not None} for own in _OWN_KEYS
    )
    if "target" not in options:
        raise ValueError("name the column to predict with `target`")
    return Options(**options, format=Format(**format)), Design(**design)

"""What a method learns from and is scored on: the contract of a task."""

from __future__ import annotations

from abc import ABC, abstractmethod
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from covshift.common.fingerprint import fingerprint
from covshift.common.messages import listing
from covshift.common.plugins import default_name
from covshift.datasets.parameters import changed_fields, declare_fields, make_dataclass
from covshift.datasets.rows import Split

if TYPE_CHECKING:
    import pandas as pd

REGRESSION_METRICS = ("mse", "rmse")
CLASS_METRICS = ("log_loss", "accuracy", "balanced_accuracy", "auc")


class DataUnavailable(OSError):
    """A task's files are neither on disk nor to be had from a mirror."""


@dataclass(frozen=True, kw_only=True)
class Task(ABC):
    """A training distribution and its test environments.

    The fields describe the task without touching its data. A subclass sets them, and adds its own
    parameters, as class attributes. It becomes a frozen dataclass without a decorator. Fields that
    cannot change a result are marked `compare=False`, which keeps them out of the fingerprint.
    """

    name: str = ""  # by default the class's name, as in "linear-causal"
    # Tasks from one simulator or data set count once in a ranking.
    family: str = field(default="", compare=False)
    metric: str = ""  # by default "mse", or "log_loss" for classes
    description: str = field(default="", compare=False)
    unit: str = field(default="", compare=False)
    version: int = 1  # raise it when a seed gives other rows for a reason that no field shows
    n_classes: int = 0
    n_train_envs: int = 1
    image: bool = False
    ordered: bool = False  # whether the environments are periods, numbered from the earliest
    unlabelled: bool = False  # whether `load` also gives unlabelled target rows
    has_stable: bool = False  # whether `load_stable` works
    shared_test_rows: bool = False  # whether all seeds are scored on rows of one fixed set
    # The best score that a stable predictor can expect.
    ceiling: float | None = field(default=None, compare=False)
    test_bias: dict[str, float] | None = None  # each simulated test environment's r
    # Where environments are held out in turn, the name under which the folds are reported as one.
    fold_of: str | None = field(default=None, repr=False, compare=False)

    def __init_subclass__(cls) -> None:
        declare_fields(cls)

    def __new__(cls, *args: Any, **kwargs: Any) -> Self:
        # Not done in `__init_subclass__`, since a class may still be about to get a decorator.
        make_dataclass(cls)
        return super().__new__(cls)

    def __post_init__(self) -> None:
        of_class = default_name(type(self).__name__)
        self._derive(
            name=self.name or of_class,
            family=self.family or type(self).name or of_class,
            metric=self.metric or ("log_loss" if self.n_classes else "mse"),
        )

    def _derive(self, **values: object) -> None:
        """Set fields that follow from the others, while the frozen task is being built."""
        vars(self).update(values)

    def require_suitable_metric(self) -> None:
        suitable = CLASS_METRICS if self.n_classes else REGRESSION_METRICS
        if self.metric not in suitable:
            raise ValueError(
                f"the metric {self.metric!r} does not suit n_classes = {self.n_classes}; "
                f"choose from {listing(suitable)}"
            )

    @property
    def has_target(self) -> bool:
        """Whether `load_target` works."""
        return type(self).load_target is not Task.load_target

    def fingerprint(self) -> str:
        """A digest of everything but the seed that decides the rows.

        A built-in task's needs no data: it covers the fields that differ from their defaults, so
        that a field which is added later changes nothing. A user's task also counts its code and
        its rows, since it may read a file that has no checksum.
        """
        return self._fingerprint

    @cached_property
    def _fingerprint(self) -> str:
        # The code is read first, since loading may fill a cache that the code names.
        declared = fingerprint((type(self), changed_fields(self)))
        if not type(self).__module__.startswith(("covshift.datasets.", "covshift.benchmark.")):
            with suppress(Exception):  # the fits that need the rows report the error
                return fingerprint((declared, self._fingerprinted_data()))
        return declared

    def __getstate__(self) -> dict[str, Any]:
        """A worker gets the fingerprint with the task, so that both always agree on it."""
        return {"_fingerprint": self._fingerprint, **vars(self)}

    def _fingerprinted_data(self) -> object:
        """Data that changes when the files behind the task do."""
        return self.load(0)

    def prepare(self) -> None:  # noqa: B027
        """Read the task's files, if any, so that a pickled copy needs no disk or network.

        Raises `DataUnavailable` when they cannot be had.
        """

    @abstractmethod
    def load(self, seed: int) -> Split:
        """The data that every method but the oracles gets for this seed."""

    def load_target(self, seed: int) -> Split:
        """For `oracle-target`: training rows from the test environments, never the scored ones."""
        raise ValueError(f"{self.name} has no training rows from its test environments")

    def load_stable(self, seed: int) -> Split:
        """For `oracle-stable`: the rows of `load`, reduced to the columns in `Split.stable`."""
        split = self.load(seed) if self.has_stable else None
        if split is None or split.stable is None:
            raise ValueError(f"the stable features of {self.name} are not known")
        columns = np.flatnonzero(split.stable)
        names = [split.feature_names[column] for column in columns]
        reduced = split.project(np.eye(len(split.stable))[:, columns], names)
        return replace(reduced, stable=np.ones(len(columns), dtype=bool))

    def export(self, seed: int) -> pd.DataFrame:
        """The task as a table: features, `y`, and `env` ("train" or a test environment's name)."""
        import pandas as pd

        split = self.load(seed)
        parts = [
            pd.DataFrame(rows.x, columns=list(split.feature_names)).assign(y=rows.y, env=env)
            for env, rows in {"train": split.train, **split.tests}.items()
        ]
        return pd.concat(parts, ignore_index=True)

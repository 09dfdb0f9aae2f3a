"""What a method learns from and is scored on: `Task`, and the `Split` that one seed makes of it."""

from __future__ import annotations

import hashlib
from abc import ABC, abstractmethod
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING

import numpy as np

if TYPE_CHECKING:
    import pandas as pd

# Part of every fingerprint. Raise it when a seed gives other rows than before; a golden test
# fails until you do.
DATA_VERSION = 1


class DataUnavailable(OSError):
    """A task's files are neither on disk nor to be had from a mirror."""


@dataclass(frozen=True)
class Rows:
    """Labelled rows, ready for a model."""

    x: np.ndarray  # float32 [n, d]
    y: np.ndarray  # [n]: float64 in the target's units, or an int64 class index
    envs: np.ndarray | None = None  # int64 [n] in 0..E-1, where training has E > 1 environments
    weight: np.ndarray | None = None  # float64 [n], positive, where rows count unequally
    blocks: np.ndarray | None = None  # int64 [n], equal for rows that depend on each other

    def __len__(self) -> int:
        return len(self.y)

    def __getitem__(self, rows: np.ndarray | slice) -> Rows:
        parts = {name: values[rows] for name, values in vars(self).items() if values is not None}
        return Rows(**parts)

    @staticmethod
    def pool(parts: Iterable[Rows], rng: np.random.Generator) -> Rows:
        """Shuffle several environments together, labelling each row with the one it came from."""
        parts = list(parts)
        envs = np.repeat(np.arange(len(parts)), [len(part) for part in parts])
        order = rng.permutation(len(envs))
        x = np.concatenate([part.x for part in parts])
        y = np.concatenate([part.y for part in parts])
        return Rows(x[order], y[order], envs[order] if len(parts) > 1 else None)


@dataclass(frozen=True)
class Split:
    """One seed's data. Validation rows follow the training distribution."""

    train: Rows
    validation: Rows
    tests: dict[str, Rows]
    n_classes: int  # 0 for regression
    feature_names: tuple[str, ...]
    feature_groups: np.ndarray | None = None  # int [d]; columns of one feature share a number
    stable: np.ndarray | None = None  # bool [d], where the true stable features are known
    unlabelled: np.ndarray | None = None  # float32 [m, d]: target rows that are never scored

    def project(self, matrix: np.ndarray, names: Iterable[str]) -> Split:
        """The same rows, seen through `x @ matrix`."""

        def view(rows: Rows) -> Rows:
            return replace(rows, x=rows.x @ matrix.astype(np.float32))

        tests = {name: view(rows) for name, rows in self.tests.items()}
        return Split(view(self.train), view(self.validation), tests, self.n_classes, tuple(names))


@dataclass(frozen=True, kw_only=True)
class Task(ABC):
    """A training distribution and its test environments.

    The fields describe the task without touching its data. A subclass adds its own settings as
    fields, which thereby enter the fingerprint.
    """

    name: str
    family: str  # tasks from one simulator or data set count once in a ranking
    metric: str  # "mse", "rmse", "accuracy", ...
    description: str = ""
    unit: str = ""
    n_classes: int = 0
    n_train_envs: int = 1
    image: bool = False
    ordered: bool = False  # whether the environments are periods, numbered from the earliest
    unlabelled: bool = False  # whether `load` also gives unlabelled target rows
    has_stable: bool = False  # whether `load_stable` works
    shared_test_rows: bool = False  # whether all seeds are scored on the same rows
    ceiling: float | None = None  # the best score that a stable predictor can expect
    test_bias: dict[str, float] | None = None  # each simulated test environment's r
    # Where environments are held out in turn, the name under which the folds are reported as one.
    fold_of: str | None = field(default=None, repr=False)

    def fingerprint(self) -> str:
        """A digest of everything but the seed that decides the rows. It needs no download."""
        content = replace(self, family="", description="", unit="", ceiling=None)
        return hashlib.sha256(f"{DATA_VERSION} {content!r}".encode()).hexdigest()[:16]

    def prepare(self) -> None:  # noqa: B027
        """Read the task's files, if any, so that a pickled copy needs no disk or network.

        Raises `DataUnavailable` when they cannot be had.
        """

    @abstractmethod
    def load(self, seed: int) -> Split:
        """The data that every method but the oracles gets for this seed."""

    @abstractmethod
    def load_target(self, seed: int) -> Split:
        """For `oracle-target`: training rows from the test environments, never the scored ones."""

    def load_stable(self, seed: int) -> Split:
        """For `oracle-stable`: the rows of `load`, reduced to the true stable features."""
        raise ValueError(f"the stable features of {self.name} are not known")

    def export(self, seed: int) -> pd.DataFrame:
        """The task as a table: features, `y`, and `env` ("train" or a test environment's name)."""
        import pandas as pd

        split = self.load(seed)
        parts = [
            pd.DataFrame(rows.x, columns=list(split.feature_names)).assign(y=rows.y, env=env)
            for env, rows in {"train": split.train, **split.tests}.items()
        ]
        return pd.concat(parts, ignore_index=True)

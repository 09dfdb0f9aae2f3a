"""The data that one seed makes of a task: `Rows`, and the `Split` that groups them."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np


@dataclass(frozen=True)
class Rows:
    """Labelled rows, ready for a model."""

    x: np.ndarray  # float32 [n, d]
    y: np.ndarray  # [n]: float64 in the target's units, or an int64 class index
    envs: np.ndarray | None = None  # int64 [n] in 0..E-1, where training has E > 1 environments
    weight: np.ndarray | None = None  # float64 [n], positive, where rows count unequally
    blocks: np.ndarray | None = None  # int64 [n], equal for rows that depend on each other

    def __post_init__(self) -> None:
        object.__setattr__(self, "x", np.asarray(self.x, dtype=np.float32))
        y = np.asarray(self.y)
        object.__setattr__(self, "y", np.asarray(y, np.int64 if y.dtype.kind in "biu" else float))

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
        joined = {
            name: np.concatenate([getattr(part, name) for part in parts])[order]
            for name, values in vars(parts[0]).items()
            if values is not None and name != "envs"
        }
        return Rows(**joined, envs=envs[order] if len(parts) > 1 else None)


@dataclass(frozen=True)
class Split:
    """One seed's data. Validation rows follow the training distribution."""

    train: Rows
    validation: Rows
    tests: dict[str, Rows]
    n_classes: int  # 0 for regression
    feature_names: tuple[str, ...] = ()  # x1, x2, ... unless given
    feature_groups: np.ndarray | None = None  # int [d]; columns of one feature share a number
    stable: np.ndarray | None = None  # bool [d], where the true stable features are known
    unlabelled: np.ndarray | None = None  # float32 [m, d]: target rows that are never scored

    def __post_init__(self) -> None:
        numbered = (f"x{column + 1}" for column in range(self.train.x.shape[-1]))
        object.__setattr__(self, "feature_names", tuple(self.feature_names) or tuple(numbered))
        for name, kind in (("stable", bool), ("unlabelled", np.float32)):
            if getattr(self, name) is not None:
                object.__setattr__(self, name, np.asarray(getattr(self, name), dtype=kind))

    def project(self, matrix: np.ndarray, names: Iterable[str]) -> Split:
        """The same rows, seen through `x @ matrix`."""

        def view(rows: Rows) -> Rows:
            return replace(rows, x=rows.x @ matrix.astype(np.float32))

        tests = {name: view(rows) for name, rows in self.tests.items()}
        seen = Split(view(self.train), view(self.validation), tests, self.n_classes, tuple(names))
        if self.unlabelled is None:
            return seen
        return replace(seen, unlabelled=self.unlabelled @ matrix)

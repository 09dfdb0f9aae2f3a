"""Training rows as a method receives them, and the scaling learned from them."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

CHUNK_CELLS = 1 << 15


@dataclass(frozen=True, eq=False)
class Sample:
    """Training rows in their own units. `n_classes` is 0 for regression."""

    x: np.ndarray  # [row, column]
    y: np.ndarray  # [row], a number or a class index
    n_classes: int = 0
    weight: np.ndarray | None = None  # [row]
    envs: np.ndarray | None = None  # [row], 0 to E - 1
    feature_groups: np.ndarray | None = None  # [column], equal for the columns of one feature
    image: bool = False
    blocks: np.ndarray | None = None  # [row], equal for rows that depend on each other
    ordered: bool = False  # whether the environments are periods, numbered from the earliest
    x_target: np.ndarray | None = None  # [target row, column]: unlabelled test-environment rows

    @property
    def n_envs(self) -> int:
        return 1 if self.envs is None else int(self.envs.max()) + 1

    def take(self, rows: np.ndarray) -> "Sample":
        """Some of the rows, with the environments that remain numbered from 0."""
        parts = {name: getattr(self, name) for name in ("x", "y", "weight", "envs", "blocks")}
        taken = {name: values[rows] for name, values in parts.items() if values is not None}
        if self.envs is not None:
            taken["envs"] = np.unique(taken["envs"], return_inverse=True)[1]
        return replace(self, **taken)

    def on_columns(self, columns: np.ndarray) -> "Sample":
        target = None if self.x_target is None else self.x_target[:, columns]
        groups = self.groups[columns]
        return replace(self, x=self.x[:, columns], feature_groups=groups, x_target=target)

    @cached_property
    def share(self) -> np.ndarray:
        """Each row's part of the total weight."""
        weight = np.ones(len(self.y)) if self.weight is None else self.weight.astype(float)
        return weight / weight.sum()

    @property
    def total_weight(self) -> float:
        return len(self.y) if self.weight is None else float(self.weight.sum())

    @cached_property
    def groups(self) -> np.ndarray:
        """The feature, from 0 up, that each column belongs to."""
        if self.feature_groups is None:
            return np.arange(self.x.shape[1])
        return np.unique(self.feature_groups, return_inverse=True)[1]

    @cached_property
    def block_numbers(self) -> np.ndarray:
        """Each row's block, from 0 up. With fewer than two blocks, each row is its own."""
        if self.blocks is None or not np.ptp(self.blocks):
            return np.arange(len(self.y))
        return np.unique(self.blocks, return_inverse=True)[1]

    def chunks(self) -> Iterator[slice]:
        """Slices of rows that fit in the cache, so that no pass copies the whole table."""
        size = max(CHUNK_CELLS // max(self.x.shape[1], 1), 256)
        return (slice(start, start + size) for start in range(0, len(self.y), size))

    @cached_property
    def x_mean(self) -> np.ndarray:
        return np.sum([self.share[rows] @ self.x[rows] for rows in self.chunks()], axis=0)

    @cached_property
    def x_scale(self) -> np.ndarray:
        """Standard deviations; 1 for pixels and indicators, whose rare values would blow up."""
        if self.image:
            return np.ones(self.x.shape[1])
        variance = np.zeros(self.x.shape[1])
        for rows in self.chunks():
            centred = self.x[rows] - self.x_mean
            variance += self.share[rows] @ np.square(centred, out=centred)
        return np.where(self.indicators, 1.0, _spread(variance, self.x_mean))

    @cached_property
    def indicators(self) -> np.ndarray:
        """As `is_indicator`. The first rows rule most columns out."""
        marks = is_indicator(self.x[:32])
        marks[marks] = is_indicator(self.x[:, marks])
        return marks

    @cached_property
    def y_mean(self) -> float:
        return 0.0 if self.n_classes else float(self.share @ self.y)

    @cached_property
    def y_scale(self) -> float:
        if self.n_classes:
            return 1.0
        return float(_spread(self.share @ (self.y - self.y_mean) ** 2, self.y_mean))

    @cached_property
    def inputs(self) -> np.ndarray:
        """Standardised covariates [row, column]."""
        inputs = np.empty(self.x.shape, np.float32)
        for rows in self.chunks():
            np.divide(self.x[rows] - self.x_mean, self.x_scale, out=inputs[rows])
        return inputs

    @cached_property
    def targets(self) -> np.ndarray:
        """[output, row]: the standardised target, a 0/1 label, or one-hot classes."""
        if self.n_classes > 2:
            return (self.y == np.arange(self.n_classes)[:, None]).astype(float)
        return (self.y[None] - self.y_mean) / self.y_scale


def is_indicator(x: np.ndarray) -> np.ndarray:
    """Mark the columns of `x` [row, column] that hold only 0 and 1."""
    return ((x == 0) | (x == 1)).all(axis=0)


def _spread(variance: np.ndarray, mean: np.ndarray | float) -> np.ndarray:
    """The standard deviation, or a harmless scale where all variation is rounding error."""
    deviation = np.sqrt(variance)
    return np.where(deviation > 1e-12 * np.abs(mean), deviation, np.maximum(np.abs(mean), 1))

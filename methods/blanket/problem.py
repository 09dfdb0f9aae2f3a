"""One output to predict: a number under squared error, or a yes or no under log loss."""

from __future__ import annotations

from dataclasses import dataclass, field, replace

import numpy as np

from covshift.methods.blanket.network import Floats, Indices, SmallNetwork

# Errors under a thousandth of the target's spread count as none, so exact fits tie.
MIN_NOISE = 1e-6


@dataclass
class Budget:
    """The operations that a stage has left. Unlike seconds, they are the same in every run."""

    left: float = np.inf

    def charge_step(self, rows: int, weights: int) -> None:
        self.left -= rows * weights * (weights + 100)

    @property
    def spent(self) -> bool:
        return self.left <= 0


@dataclass(frozen=True)
class Problem:
    x: Floats  # [columns, rows] standardised, after a first column of ones
    feature: Indices  # [columns] the feature that a column is part of; the constant is feature 0
    y: Floats  # [rows] standardised, or 0 and 1
    weight: Floats  # [rows] positive, summing to the effective number of rows
    binary: bool
    budget: Budget = field(default_factory=Budget)  # shared with the problems made from this one

    @property
    def features(self) -> Indices:
        return np.setdiff1d(self.feature, 0)

    @property
    def rows(self) -> float:
        return float(self.weight.sum())

    @property
    def selection_bias(self) -> float:
        """The nats that a useless column gains by being chosen: more where columns rival rows."""
        return float(0.5 + np.log(len(self.x)) * min(len(self.x) / self.rows, 1) ** 2)

    def columns_of(self, features: Indices) -> Indices:
        return np.flatnonzero(np.isin(self.feature, features))

    def features_of(self, columns: Indices) -> Indices:
        return np.setdiff1d(self.feature[columns], 0)

    def on(self, rows: Indices) -> Problem:
        return replace(self, x=self.x.take(rows, axis=1), y=self.y[rows], weight=self.weight[rows])

    def within(self, operations: float) -> Problem:
        return replace(self, budget=Budget(operations))

    def imitating(self, teacher: SmallNetwork) -> Problem:
        """The same rows, with the teacher's output as the target."""
        return replace(self, y=teacher(self.x), binary=False)

    def mean(self, output: Floats) -> Floats:
        """The expected target."""
        return (1 + np.tanh(output / 2)) / 2 if self.binary else output

    def deviance(self, output: Floats) -> float:
        if self.binary:
            return float(2 * self.weight @ (np.logaddexp(0, output) - self.y * output))
        return float(self.weight @ (self.y - output) ** 2)

    def noise(self, output: Floats, parameters: float) -> float:
        """The deviance that is worth half a nat: for a number, the variance of its noise."""
        if self.binary:
            return 1.0
        return self.deviance(output) / max(self.rows - parameters, 1) + MIN_NOISE

    def nats(self, output: Floats) -> float:
        """The negative log-likelihood, up to a constant."""
        if self.binary:
            return self.deviance(output) / 2
        return float(self.rows / 2 * np.log(self.noise(output, 0)))

    def working(self, output: Floats) -> tuple[Floats, Floats]:
        """Row scales and scaled residuals of the least squares that Newton's step solves."""
        mean = self.mean(output)
        scale = np.sqrt(self.weight * (mean * (1 - mean) + 1e-9) if self.binary else self.weight)
        return scale, self.weight * (self.y - mean) / scale

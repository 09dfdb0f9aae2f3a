"""The flexible model: a linear part plus one small hidden layer, each with its own inputs."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Indices = NDArray[np.intp]
Mask = NDArray[np.bool_]


@dataclass(frozen=True)
class SmallNetwork:
    """output = coef . x[linear] + heads . activation(inner' x[hidden]).

    Inputs are [columns, rows] and column 0 is the constant 1, which both parts always hold.
    """

    linear: Indices  # sorted columns of the linear part
    hidden: Indices  # sorted columns that the hidden layer reads
    # [units] tanh if true, else pseudo-Huber, sqrt(1 + z^2) - 1, which suits kinks and products
    saturates: Mask
    weights: Floats  # coef [linear], heads [units] and inner [hidden, units], end to end

    @classmethod
    def empty(cls) -> SmallNetwork:
        """The model that answers 0."""
        constant = np.zeros(1, np.intp)
        return cls(constant, constant, np.zeros(0, bool), np.zeros(1))

    @property
    def units(self) -> int:
        return len(self.saturates)

    @property
    def columns(self) -> Indices:
        """The columns that it reads, without the constant."""
        return np.union1d(self.linear, self.hidden)[1:]

    def split(self, flat: NDArray) -> tuple[NDArray, NDArray, NDArray]:
        """Views of anything laid out like `weights`: its coef, heads and inner parts."""
        a, b = len(self.linear), len(self.linear) + self.units
        return flat[:a], flat[a:b], flat[b:].reshape(len(self.hidden), self.units)

    def activations(self, x: Floats, slope: Floats | None = None) -> Floats:
        """Each unit's value [units, rows]. It fills `slope` if given."""
        value = self.split(self.weights)[2].T @ x[self.hidden]
        for unit, z in enumerate(value):
            if self.saturates[unit]:
                np.tanh(z, out=z)
                if slope is not None:
                    np.subtract(1, z * z, out=slope[unit])
            else:
                root = np.sqrt(1 + z * z)
                if slope is not None:
                    np.divide(z, root, out=slope[unit])
                np.subtract(root, 1, out=z)
        return value

    def __call__(self, x: Floats) -> Floats:
        coef, heads, _ = self.split(self.weights)
        return coef @ x[self.linear] + heads @ self.activations(x)

    def jacobian(self, x: Floats) -> Floats:
        """The output's derivative by each weight, [weights, rows]."""
        out = np.empty((len(self.weights), x.shape[1]))
        slope = np.empty_like(out[: self.units])
        a, b = len(self.linear), len(self.linear) + self.units
        out[:a], out[a:b] = x[self.linear], self.activations(x, slope)
        slope *= self.split(self.weights)[1][:, None]
        inner = out[b:].reshape(len(self.hidden), *slope.shape)
        np.multiply(x[self.hidden, None], slope, out=inner)
        return out

    def curvature(self, x: Floats) -> Floats:
        """How far from linear each column's effect is: the variance of its slope, [columns]."""
        _, heads, inner = self.split(self.weights)
        self.activations(x, slope := np.empty((self.units, x.shape[1])))
        out = np.zeros(len(x))
        out[self.hidden] = ((inner * heads) @ slope).var(axis=1)
        return out

    def rewired(self, linear: Indices, hidden: Indices) -> SmallNetwork:
        """This network on other columns; a new column starts with no effect."""
        linear, hidden = np.union1d(0, linear), np.union1d(0, hidden)
        coef, heads, inner = self.split(self.weights)
        weights = (_moved(coef, self.linear, linear), heads, _moved(inner, self.hidden, hidden))
        return SmallNetwork(linear, hidden, self.saturates, np.concatenate(weights, axis=None))

    def grown(self, saturates: Mask, rng: np.random.Generator) -> SmallNetwork:
        """This network with further random units, which barely change its output."""
        coef, heads, inner = self.split(self.weights)
        new = rng.normal(size=(len(self.hidden), len(saturates))) / np.sqrt(len(self.hidden))
        new[0] = rng.normal(scale=0.5, size=len(saturates))
        weights = (
            coef,
            heads,
            rng.normal(scale=0.03, size=len(saturates)),
            np.hstack([inner, new]),
        )
        kinds = np.concatenate([self.saturates, saturates])
        return SmallNetwork(self.linear, self.hidden, kinds, np.concatenate(weights, axis=None))


def with_constant(x: np.ndarray) -> Floats:
    """Rows [row, column] as a network reads them: [1 + column, row]."""
    return np.ascontiguousarray(np.vstack([np.ones(len(x)), x.T]))


def _moved(values: Floats, old: Indices, new: Indices) -> Floats:
    out = np.zeros((len(new), *values.shape[1:]))
    _, source, target = np.intersect1d(old, new, assume_unique=True, return_indices=True)
    out[target] = values[source]
    return out

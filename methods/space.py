"""Hyperparameters and the distributions that a search draws them from."""

import math
from dataclasses import dataclass, field
from typing import Any, Protocol, TypeAlias

import numpy as np

# A number outside training. Inside a method's hooks, a tensor [seed, trial] of all members' values.
Tuned: TypeAlias = Any


class Distribution(Protocol):
    """Where a search draws one hyperparameter from."""

    def draw(self, rng: np.random.Generator) -> Any: ...

    @property
    def extremes(self) -> tuple[Any, Any]: ...


@dataclass(frozen=True)
class Uniform:
    """Uniform between two bounds, to three significant digits."""

    low: float
    high: float

    def __post_init__(self) -> None:
        if not self.low < self.high:
            raise ValueError(f"{self}: the lower bound must be below the upper one")

    def draw(self, rng: np.random.Generator) -> float:
        # Rounding makes a setting printable, and the same with every maths library.
        return min(max(float(f"{self.quantile(rng.random()):.3g}"), self.low), self.high)

    def quantile(self, share: float) -> float:
        return self.low + share * (self.high - self.low)

    @property
    def extremes(self) -> tuple[float, float]:
        return self.low, self.high


class LogUniform(Uniform):
    """Uniform in the logarithm, for strengths and rates."""

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.low <= 0:
            raise ValueError(f"{self}: both bounds must be positive")

    def quantile(self, share: float) -> float:
        return self.low * math.pow(self.high / self.low, share)


@dataclass(frozen=True, init=False)
class Choice:
    """One of a few values, listed in order."""

    values: tuple[Any, ...]

    def __init__(self, *values: Any) -> None:
        if not values:
            raise ValueError("Choice needs at least one value")
        object.__setattr__(self, "values", values)

    def draw(self, rng: np.random.Generator) -> Any:
        return self.values[rng.integers(len(self.values))]

    @property
    def extremes(self) -> tuple[Any, Any]:
        return self.values[0], self.values[-1]


def tune(
    default: Any, space: Distribution, *, within: tuple[float, float] = (0, math.inf)
) -> Tuned:
    """Declare a searched hyperparameter; numbers outside `within` are refused."""
    return field(default=default, metadata={"space": space, "within": within})

"""Exact sampling under the paper's biased selection.

The paper draws a row, then keeps it with probability prod_b g(sign(r) f(S) - V_b). Given S, each
V_b is Gaussian, and both choices of g are mixtures of Gaussian kernels exp(-u^2 / 2s):

    g2: s = r^2                      g1 = exp(-c |u|), c = 5 ln|r|: s is exponential, mean 2 / c^2

So V_b integrates out. We accept (S, s) with its marginal probability, scaled up to a peak of one,
and draw V_b from its Gaussian posterior for the accepted rows alone. The rows have exactly the
paper's distribution, from far fewer and cheaper proposals.
"""

from dataclasses import dataclass
from typing import Literal

import numpy as np


@dataclass(frozen=True)
class Selection:
    """One environment's selection of columns whose variance given S is `variance`."""

    kernel: Literal["g1", "g2"]
    r: float
    variance: float

    def widths(self, shape: tuple[int, ...], rng: np.random.Generator) -> np.ndarray:
        """Propose the kernel's variance s for each biased column and row, [b, n]."""
        if self.kernel == "g2":
            return np.full(shape, self.r**2)
        return rng.exponential(2 / (5 * np.log(abs(self.r))) ** 2, shape)

    def acceptance(self, f: np.ndarray, means: np.ndarray, widths: np.ndarray) -> np.ndarray:
        """The probability of keeping each proposal, [n], from f(S) [n] and E[V_b | S] [b, n]."""
        spread = widths + self.variance
        narrowest = self.variance + (self.r**2 if self.kernel == "g2" else 0)
        distance = ((np.sign(self.r) * f - means) ** 2 / spread).sum(axis=0)
        return np.exp(-distance / 2) * np.sqrt((narrowest / spread).prod(axis=0))

    def posterior(
        self, f: np.ndarray, means: np.ndarray, widths: np.ndarray, rng: np.random.Generator
    ) -> np.ndarray:
        """Draw V_b for rows that were kept, [b, n]."""
        pull = self.variance / (self.variance + widths)
        return rng.normal(means + pull * (np.sign(self.r) * f - means), np.sqrt(pull * widths))

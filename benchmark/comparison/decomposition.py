"""Split a model's rise in loss into a shift of P(x) and a shift of P(y | x).

This is DISDE (Cai, Namkoong and Yadlowsky, 2023). With training distribution P, test distribution
Q and conditional risks R_P(x) and R_Q(x), let S, with density proportional to pq / (p + q), be the
inputs that both share. Then

    E_Q R_Q - E_P R_P  =  E_S [R_Q - R_P]  +  (E_S R_P - E_P R_P) + (E_Q R_Q - E_S R_Q)
                          from P(y | x)       from P(x)

The paper weights rows by a classifier pi(x) of P against Q. We estimate the same term as the slope
of loss - E[loss | x] on [row is from Q] - pi(x), both cross-fitted. An error in either model then
matters only through its product with the other's, so a rough classifier invents no P(y | x) shift.
In the sum p + q, each side counts by its rows, up to `MAX_IMBALANCE` times the other's.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import stats
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.linear_model import LogisticRegression, Ridge

from covshift.common.seeds import stream

MIN_OVERLAP = 0.1
MAX_ROWS = 3000  # of each side, for the two models
MAX_IMBALANCE = 2
TREE_COLUMNS = 12
TREES = {"max_iter": 20, "learning_rate": 0.25, "max_leaf_nodes": 8, "max_bins": 63}


class RowLosses(NamedTuple):
    """Rows of one distribution, none of which the model was trained on."""

    x: np.ndarray  # [row, column]
    loss: np.ndarray
    weight: np.ndarray
    blocks: np.ndarray  # equal for rows that depend on each other

    @property
    def mean(self) -> float:
        return float(np.average(self.loss, weights=self.weight))

    @property
    def influence(self) -> np.ndarray:
        """Each row's part in the error of `mean`."""
        return self.weight * (self.loss - self.mean) / self.weight.sum()

    @property
    def independent_rows(self) -> int:
        return len(np.unique(self.blocks))


@dataclass(frozen=True)
class Term:
    value: float
    error: float

    @property
    def clear(self) -> bool:
        """Whether it raises the loss by more than two standard errors."""
        return self.value > 2 * self.error


UNKNOWN = Term(np.nan, np.nan)


@dataclass(frozen=True)
class Decomposition:
    overlap: float  # 1 where P and Q have the same inputs, 0 where they share none
    covariate: Term = UNKNOWN
    conditional: Term = UNKNOWN

    @property
    def reading(self) -> str:
        third = (self.covariate.value + self.conditional.value) / 3
        if self.overlap < MIN_OVERLAP:
            return "new inputs"
        if self.covariate.clear and self.conditional.value < third:
            return "P(x)"
        if self.conditional.clear and self.covariate.value < third:
            return "P(y|x)"
        return "both" if self.covariate.clear and self.conditional.clear else "unclear"


def chance_of_rise(p: RowLosses, q: RowLosses) -> float:
    """The one-sided p-value of the rise in loss from `p` to `q`.

    Losses are skewed, so a small side that lacks its large losses seems both low and certain. A
    variance pooled over both sides is not misled by that, and the larger of the two is used.
    """
    counts = np.array([p.independent_rows, q.independent_rows])
    variances = np.array([_variance(side.influence, side.blocks) for side in (p, q)])
    pooled = np.average(variances * counts, weights=counts) * (1 / counts).sum()
    if not pooled:
        return 0.0 if q.mean > p.mean else 1.0
    error = np.sqrt(max(variances.sum(), pooled))
    return float(stats.t.sf((q.mean - p.mean) / error, counts.sum() - 2))


def decompose(p: RowLosses, q: RowLosses) -> Decomposition:
    sides, rng = (p, q), stream(0, "decomposition")
    limit = min(MAX_ROWS, MAX_IMBALANCE * min(len(p.loss), len(q.loss)))
    drawn = [rng.permutation(len(side.loss))[:limit] for side in sides]
    x, loss, weight, blocks = (
        np.concatenate([values[rows] for values, rows in zip(field, drawn, strict=True)])
        for field in zip(*sides, strict=True)
    )
    x = x.astype(float)
    x = (x - x.mean(axis=0)) / np.maximum(x.std(axis=0), 1)
    in_q = np.repeat([0.0, 1.0], [len(rows) for rows in drawn])
    odd = pd.factorize(blocks)[0] % 2 == 1

    side = _residuals(LogisticRegression(C=0.1, tol=1e-3, max_iter=500), x, in_q, odd)
    overlap = min(1.0, float(np.mean(side**2) / in_q.var()))
    if overlap < MIN_OVERLAP:
        return Decomposition(overlap)
    excess = _residuals(Ridge(100), x, loss, odd)
    spread = np.sum(weight * side**2)
    slope = np.sum(weight * side * excess) / spread

    # Each row's influence on the two estimates gives their errors, and that of their difference.
    on_slope = weight * side * (excess - slope * side) / spread
    on_rest = np.concatenate([-p.influence, q.influence, -on_slope])
    rest_error = np.sqrt(_variance(on_rest, np.concatenate([p.blocks, q.blocks, blocks])))
    covariate = Term(q.mean - p.mean - slope, rest_error)
    return Decomposition(overlap, covariate, Term(slope, np.sqrt(_variance(on_slope, blocks))))


def _variance(influence: np.ndarray, blocks: np.ndarray) -> float:
    totals = np.bincount(pd.factorize(blocks)[0], influence)
    return float(len(totals) * totals.var(ddof=1))


def _residuals(
    linear: LogisticRegression | Ridge, x: np.ndarray, y: np.ndarray, odd: np.ndarray
) -> np.ndarray:
    """Cross-fitted residuals of the best of a linear model, trees, their average and a constant."""
    guesses = np.empty((2, len(y)))
    for fitted in (odd, ~odd):
        linear.fit(x[fitted], y[fitted])
        if hasattr(linear, "predict_proba"):
            guesses[0, ~fitted] = linear.predict_proba(x[~fitted])[:, 1]
        else:
            guesses[0, ~fitted] = linear.predict(x[~fitted])
        # The trees get no weights, which would make binning slow, and only the telling columns.
        few = x[:, _telling_columns(x[fitted], y[fitted])]
        leaf = int(np.clip(fitted.sum() // 8, 5, 20))
        trees = HistGradientBoostingRegressor(**TREES, min_samples_leaf=leaf, random_state=0)
        guesses[1, ~fitted] = trees.fit(few[fitted], y[fitted]).predict(few[~fitted])
    candidates = [*guesses, guesses.mean(axis=0), y.mean()]
    return min((y - guess for guess in candidates), key=lambda rest: rest @ rest)


def _telling_columns(x: np.ndarray, y: np.ndarray) -> np.ndarray:
    """The columns whose value, or whose distance from their mean, goes most with `y`."""
    centred = x - x.mean(axis=0)
    strength = sum(
        np.abs((y - y.mean()) @ view) / np.maximum(view.std(axis=0), 1e-12)
        for view in (centred, np.abs(centred))
    )
    return np.argsort(strength)[-TREE_COLUMNS:]

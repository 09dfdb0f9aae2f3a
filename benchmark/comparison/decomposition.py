"""Split a model's rise in loss into a shift of P(x) and a shift of P(y | x).

This is DISDE (Cai, Namkoong and Yadlowsky, 2023). With training distribution P, test distribution
Q and conditional risks R_P(x) and R_Q(x), let S, with density proportional to pq / (p + q), be the
inputs that both share. Then

    E_Q R_Q - E_P R_P  =  E_S [R_Q - R_P]  +  (E_S R_P - E_P R_P) + (E_Q R_Q - E_S R_Q)
                          from P(y | x)       from P(x)

The paper weights rows by a classifier pi(x) of P against Q. We estimate the same term as the slope
of loss - E[loss | x] on [row is from Q] - pi(x), both cross-fitted. An error in either model then
matters only through its product with the other's, so a rough classifier invents no P(y | x) shift.
"""

from dataclasses import dataclass

import numpy as np
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor
from sklearn.linear_model import LogisticRegression, Ridge

MIN_OVERLAP = 0.1
MAX_ROWS = 5000  # of each side, for the two models
TREES = {"max_iter": 50, "learning_rate": 0.12, "max_leaf_nodes": 8, "max_bins": 63}


@dataclass(frozen=True)
class Part:
    value: float
    error: float

    @property
    def clear(self) -> bool:
        """Whether it raises the loss by more than two standard errors."""
        return self.value > 2 * self.error


UNKNOWN = Part(np.nan, np.nan)


@dataclass(frozen=True)
class Decomposition:
    rise: Part
    overlap: float  # 1 where P and Q have the same inputs, 0 where they share none
    covariate: Part = UNKNOWN
    conditional: Part = UNKNOWN

    @property
    def reading(self) -> str:
        if not self.rise.clear:
            return "no clear rise"
        if self.overlap < MIN_OVERLAP:
            return "new inputs"
        if self.covariate.clear and self.conditional.value < self.rise.value / 3:
            return "P(x)"
        if self.conditional.clear and self.covariate.value < self.rise.value / 3:
            return "P(y|x)"
        return "both" if self.covariate.clear and self.conditional.clear else "unclear"


def decompose(
    x_p: np.ndarray, loss_p: np.ndarray, x_q: np.ndarray, loss_q: np.ndarray
) -> Decomposition:
    """Decompose from shuffled rows of P and Q, neither of which the model was trained on."""
    rise = Part(
        loss_q.mean() - loss_p.mean(),
        np.sqrt(loss_p.var(ddof=1) / len(loss_p) + loss_q.var(ddof=1) / len(loss_q)),
    )
    sizes = np.minimum([len(x_p), len(x_q)], MAX_ROWS)
    x = np.concatenate([x_p[:MAX_ROWS], x_q[:MAX_ROWS]]).astype(float)
    x = (x - x.mean(axis=0)) / np.maximum(x.std(axis=0), 1)  # Q may lie far outside P's scale
    loss = np.concatenate([loss_p[:MAX_ROWS], loss_q[:MAX_ROWS]]).astype(float)
    in_q = np.repeat([0, 1], sizes)
    weight = (len(x) / (2 * sizes))[in_q]  # so that P and Q count equally

    classifiers = (
        LogisticRegression(C=0.1, tol=1e-3, max_iter=500),
        HistGradientBoostingClassifier(**TREES),
    )
    side = _residuals(classifiers, x, in_q, weight)
    overlap = min(1.0, 4 * np.average(side**2, weights=weight))
    if overlap < MIN_OVERLAP:
        return Decomposition(rise, overlap)
    excess = _residuals((Ridge(100), HistGradientBoostingRegressor(**TREES)), x, loss, weight)
    spread = np.sum(weight * side**2)
    slope = np.sum(weight * side * excess) / spread

    # Each row's influence on the two estimates gives their errors, and that of their difference.
    on_slope = weight * side * (excess - slope * side) / spread
    totals = np.array([-len(loss_p), len(loss_q)])
    on_rise = (loss - np.array([loss_p.mean(), loss_q.mean()])[in_q]) / totals[in_q]
    variance = np.sum(on_slope**2)
    rest = max(0.0, rise.error**2 + variance - 2 * np.sum(on_slope * on_rise))
    covariate = Part(rise.value - slope, np.sqrt(rest))
    return Decomposition(rise, overlap, covariate, Part(slope, np.sqrt(variance)))


def _residuals(models: tuple, x: np.ndarray, y: np.ndarray, weight: np.ndarray) -> np.ndarray:
    """Cross-fitted residuals of the best of the models, their average, and a constant."""
    guesses = np.empty((len(models), len(y)))
    odd = np.arange(len(y)) % 2 == 1
    for guess, model in zip(guesses, models, strict=True):
        for fit in (odd, ~odd):
            model.fit(x[fit], y[fit], sample_weight=weight[fit])
            is_classifier = hasattr(model, "predict_proba")
            guess[~fit] = (
                model.predict_proba(x[~fit])[:, 1] if is_classifier else model.predict(x[~fit])
            )
    candidates = [*guesses, guesses.mean(axis=0), np.average(y, weights=weight)]
    return min((y - guess for guess in candidates), key=lambda rest: weight @ rest**2)

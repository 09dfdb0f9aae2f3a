"""The one test behind the table and the verdict: is one candidate's loss below another's?"""

from dataclasses import dataclass

import numpy as np
from scipy import stats

from covshift.benchmark.comparison.performance import BATCHES, Performance, jackknife_variance

ALPHA = 0.05
# Test rows do not show how a fit varies with its training rows. In cross-validation that can add
# as much again to the variance (Nadeau and Bengio, 2003).
TRAINING_FACTOR = 2
MANY_ENVIRONMENTS = 8  # from here on, their spread can be estimated, and so is counted
NEGLIGIBLE = 0.001  # of the loss; a smaller gain is never called clear


@dataclass(frozen=True)
class Gain:
    """By how much one loss is lower than another, and how much of that noise could explain."""

    value: float
    margin: float  # infinite where there are too few rows to test

    @property
    def clear(self) -> bool:
        return self.value > self.margin

    @property
    def testable(self) -> bool:
        return bool(np.isfinite(self.margin))


def gain_over(one: Performance, other: Performance, aim: str, rivals: int) -> Gain:
    """A paired, one-sided t-test, at a level that allows for `one` being the best of several."""
    value = other.loss(aim) - one.loss(aim)
    if one.independent_rows < BATCHES:
        return Gain(value, np.inf)
    by_batch = other.losses(aim, other.replicates) - one.losses(aim, one.replicates)
    parts = [(TRAINING_FACTOR * float(jackknife_variance(by_batch)), BATCHES - 1)]
    own, others = one.losses(aim, one.scores), other.losses(aim, other.scores)
    by_seed = [others - own] if len(own) == len(others) else [own, others]  # paired if they can be
    parts += [_variance_of_mean(losses) for losses in by_seed if len(losses) > 1]
    margin = _margin(parts, rivals)
    if aim == "mean" and len(one.by_env) >= MANY_ENVIRONMENTS:
        margin = max(margin, _margin([_variance_of_mean(other.by_env - one.by_env)], rivals))
    return Gain(value, max(margin, NEGLIGIBLE * abs(other.loss(aim))))


def _variance_of_mean(values: np.ndarray) -> tuple[float, int]:
    return float(values.var(ddof=1)) / len(values), len(values) - 1


def _margin(parts: list[tuple[float, int]], rivals: int) -> float:
    """From variances and their degrees of freedom, combined by Welch and Satterthwaite's rule."""
    total = sum(variance for variance, _ in parts)
    if not total:
        return 0.0
    freedom = 1 / sum((variance / total) ** 2 / own for variance, own in parts)
    return float(stats.t.isf(ALPHA / max(rivals, 1), freedom) * np.sqrt(total))

"""Maximin aggregation ("magging"; Bühlmann and Meinshausen 2016).

Fit the model to each environment, and take the convex combination of the fits whose predictions
vary least over all training rows. That keeps the effects on which the environments agree, and it is
a constant if they agree on none. The intercept is then fitted to all rows.

Neighbouring environments are merged until at most `n_groups` remain (32 for a linear model, and 4
for the others, which cost more to fit), and until each has 30 rows. A group with only one value of
the target shows no effect, and is left out. Classes are an adaptation, which combines logits.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from covshift.methods import (
    Fit,
    Member,
    Method,
    Model,
    Population,
    Sample,
    fit_population,
    predict_all,
)
from covshift.methods.adjusted import Aggregated, as_outputs
from covshift.methods.fit import probabilities

FEWEST_ROWS = 30


class Maximin(Method):
    """The effect that is common to the given environments."""

    label = "Maximin"
    needs_envs = True

    n_groups: int | None = None

    def defaults(self, model: Model) -> dict[str, Any]:
        return {"n_groups": 32 if model.linear else 4}

    def fit(self, population: Population) -> list[Fit]:
        assert self.n_groups
        results = []
        for at, (sample, seed) in enumerate(zip(population.samples, population.seeds, strict=True)):
            parts = groups(sample, self.n_groups)
            methods = [self.erm().on(self.model.member((at, t))) for t in range(population.trials)]
            members = [Member(method, part, seed) for method in methods for part in parts]
            fits = fit_population(members, device=population.device)
            for start in range(0, len(fits), len(parts)):
                results.append(aggregate(fits[start : start + len(parts)], sample))
        return results

    def effort(self, n_classes: int, image: bool) -> float:
        return 1 if self.model.linear else 3


def groups(sample: Sample, most: int) -> list[Sample]:
    """The rows of each environment, with the smallest merged into their smaller neighbours."""
    assert sample.envs is not None
    rows = [np.flatnonzero((sample.envs == e) & (sample.share > 0)) for e in range(sample.n_envs)]
    while len(rows) > most or (len(rows) > 1 and min(map(len, rows)) < FEWEST_ROWS):
        smallest = rows.pop(at := int(np.argmin([len(each) for each in rows])))
        beside = min({max(at - 1, 0), min(at, len(rows) - 1)}, key=lambda index: len(rows[index]))
        rows[beside] = np.append(rows[beside], smallest)
    return [sample.take(each) for each in rows if np.ptp(sample.y[each])] or [sample]


def aggregate(fits: Sequence[Fit], sample: Sample) -> Fit:
    from scipy.optimize import nnls  # SciPy is slow to import

    outputs = np.stack([as_outputs(each) for each in predict_all(fits, sample.x)])
    if any(fit.diverged for fit in fits) or not np.isfinite(outputs).all():
        return replace(fits[0], diverged=True)
    effects = (outputs - (sample.share @ outputs)[:, None]) / sample.y_scale
    effects = (effects * np.sqrt(sample.share)[:, None]).reshape(len(fits), -1)
    # Up to their scale, the least weights on the simplex solve a non-negative least squares.
    design = np.vstack([np.linalg.qr(effects.T, "r"), np.ones(len(fits))])
    weights = nnls(design, np.eye(len(design))[-1], maxiter=100 * len(fits))[0]
    weights /= weights.sum()
    intercept = _intercept(np.tensordot(weights, outputs, 1), sample)
    used = [(weight, fit.predict) for weight, fit in zip(weights, fits, strict=True) if weight]
    predict = Aggregated(used, intercept, sample.n_classes > 0)
    return Fit(predict, diagnostics={"groups_used": len(used)}, precision=fits[0].precision)


def _intercept(outputs: np.ndarray, sample: Sample) -> np.ndarray:
    """What to add to `outputs` so that the mean prediction is the mean target."""
    intercept = -sample.share @ outputs
    if not sample.n_classes:
        return intercept + sample.y_mean
    prior = np.bincount(sample.y, sample.share, sample.n_classes).clip(1e-12)
    for _ in range(100):
        predicted = sample.share @ probabilities(outputs + intercept)
        intercept += np.log(prior / predicted)
        if np.abs(predicted - prior).max() < 1e-5:
            break
    return intercept

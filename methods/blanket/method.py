"""Blanket: predict from the smallest set of features that predicts the target as well as any.

Under covariate shift P(y | x) stays the same, and it depends only on the target's Markov blanket.
A rigid model also leans on proxies, features that selection has tied to the outcome; a model that
really fits has no use for them. docs/blanket.md gives the recipe and its limits.
"""

from importlib import import_module
from typing import ClassVar

import numpy as np
from threadpoolctl import threadpool_limits

from covshift.methods.blanket.blend import blended
from covshift.methods.blanket.committee import refit_committee
from covshift.methods.blanket.network import Indices, with_constant
from covshift.methods.blanket.problem import Problem
from covshift.methods.blanket.search import search
from covshift.methods.contract import Method
from covshift.methods.engine.population import Population
from covshift.methods.fit import Fit
from covshift.methods.packing import Member
from covshift.methods.sample import Sample
from covshift.methods.space import Distribution

SEARCHED_ROWS = 20_000


class Blanket(Method):
    """Predict from the smallest set of features that does as well as any. It tunes itself.

    With `search` off, the same networks are grown on all features, with no restarts that bar
    proxies and no elimination. That control shows how much is owed to the search.
    """

    tables_only: ClassVar[bool] = True

    search: bool = True

    def full_space(self, n_classes: int) -> dict[str, Distribution]:
        return {}

    def effort(self, n_classes: int, image: bool) -> float:
        return 500 if self.model.linear else 15

    def fit(self, population: Population) -> list[Fit]:
        import_module("scipy.linalg")  # the limit below reaches only libraries that are loaded
        # Networks are blended with the search's own; any other model is refitted on its features.
        own_networks = "features" in self.model.offers
        masks, fits = [], []
        for index, rng in enumerate(population.rngs("blanket")):
            sample, seed = population.samples[index], population.seeds[index]
            rows = rng.permutation(np.flatnonzero(sample.share))[:SEARCHED_ROWS]
            problems = _problems(sample, rows)
            # The matrices are too small for threads to help, and their rounding steers the search.
            with threadpool_limits(1, "blas"):
                found = [search(problem, rng, self.search) for problem in problems]
                used = np.concatenate([best.network.columns for best in found]) - 1
                masks.append(selected := np.isin(sample.groups, sample.groups[used]))
                if not own_networks:
                    continue
                committee, held_out = refit_committee(sample, problems, found, rng)
            for trial in range(population.trials):
                erm = Member(self.erm().on(self.model.member((index, trial))), sample, seed)
                predict = blended(committee, held_out, rows, selected, erm, population.device)
                fits.append(Fit(predict, selected=selected, precision="float64"))
        if not own_networks:
            return self.minimise(population, population.stack(masks).bool()).fits(population)
        return fits


def _problems(sample: Sample, rows: Indices) -> list[Problem]:
    """One for a number or two classes, else one a class; the blanket is the union of theirs."""
    x = with_constant((sample.x[rows] - sample.x_mean) / sample.x_scale)
    feature, share = np.append(0, sample.groups + 1), sample.share[rows]
    # Unequal weights are worth fewer rows (Kish's effective size), whatever their scale.
    weight = share * share.sum() / (share @ share)
    return [Problem(x, feature, y[rows], weight, sample.n_classes > 0) for y in sample.targets]

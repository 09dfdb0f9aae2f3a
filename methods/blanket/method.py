"""Blanket: predict from the smallest set of features that predicts the target as well as any.

Under covariate shift P(y | x) stays the same, and it depends only on the target's Markov blanket.
A rigid model also leans on proxies, features that selection has tied to the outcome; a model that
really fits has no use for them. docs/blanket.md gives the recipe and its limits.
"""

import copy
from collections.abc import Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from importlib import import_module
from typing import ClassVar, Self

import numpy as np
from threadpoolctl import threadpool_limits

from covshift.methods.blanket.committee import refit
from covshift.methods.blanket.evidence import CrossValidation, truth, validation_folds
from covshift.methods.blanket.network import Indices, Mask, SmallNetwork, with_constant
from covshift.methods.blanket.predictors import Committee, Guarded
from covshift.methods.blanket.problem import Problem
from covshift.methods.blanket.search import allowance, search
from covshift.methods.contract import Method
from covshift.methods.engine.population import Population
from covshift.methods.fit import Fit
from covshift.methods.sample import Sample
from covshift.methods.space import Distribution
from covshift.methods.stack.folds import Fold

SEARCHED_ROWS = 20_000


@dataclass(frozen=True)
class _Searched:
    """What the search found in one sample. No trial's hyperparameters change it."""

    sample: Sample  # the rows that it saw
    folds: list[Fold]
    selected: Mask
    problems: list[Problem]
    networks: list[SmallNetwork]  # one for each problem
    rng: np.random.Generator  # as the search left it
    committee: Committee | None = None
    refits: Sequence[Committee] = ()  # one for each fold, of one member

    def with_committee(self, whole: Sample) -> Self:
        """Refit the networks, as predictors on the scale of the `whole` sample."""
        effort = 1 / len(self.problems)
        problems = [problem.within(2 * effort * allowance(problem)) for problem in self.problems]
        with _one_thread():
            members, refits = refit(self.networks, problems, self.folds, copy.deepcopy(self.rng))
        singles = [Committee.of([networks], whole) for networks in refits]
        return replace(self, committee=Committee.of(members, whole), refits=singles)

    def guarded(self, erm: Fit, share: float) -> Fit:
        """`erm`, with the committee mixed in."""
        if self.committee is None:
            return erm
        x, predict = self.sample.x, erm.predict
        if share:
            errors = ((truth(self.sample) - self.committee.vote(x)[0]) ** 2).sum(axis=1)
            error, ranges = float(self.sample.share @ errors), (x.min(axis=0), x.max(axis=0))
            predict = Guarded(self.committee, predict, share, error, self.selected, *ranges)
        diagnostics = {"committee_share": share}
        return replace(erm, predict=predict, diagnostics=diagnostics, history=())


class Blanket(Method):
    """Predict from the smallest set of features that does as well as any. It tunes itself.

    With `search` off, the same networks are grown on all features, with no restarts that bar
    proxies and no elimination. That control shows how much is owed to the search.
    """

    uses_envs: ClassVar[bool] = True
    tables_only: ClassVar[bool] = True
    shares_stage: ClassVar[bool] = True

    search: bool = True

    def full_space(self, n_classes: int) -> dict[str, Distribution]:
        return {}

    def effort(self, n_classes: int, image: bool) -> float:
        return 500 if self.model.linear else 15

    def fit(self, population: Population) -> list[Fit]:
        searches = population.once("search", lambda: self._search_all(population))
        columns, mixes = [], []
        for index, seed in enumerate(population.seeds):
            found = searches[index * population.trials]
            # Only a network is mixed with the search's own; any other model keeps its form.
            if "features" in self.model.offers:
                found = found.with_committee(population.samples[index])
            for trial in range(population.trials):
                erm = self.erm().on(self.model.member((index, trial)))
                validation = CrossValidation(
                    erm, found.sample, found.folds, seed, population.device
                )
                columns.append(validation.columns(found.selected))
                share = validation.share(found.refits, columns[-1]) if found.committee else 0.0
                mixes.append((found, share))
        masks = population.tensor(np.array(columns)).bool().unflatten(0, population.shape)
        fits = self.minimise(population, masks).fits(population)
        return [found.guarded(fit, share) for fit, (found, share) in zip(fits, mixes, strict=True)]

    def _search_all(self, population: Population) -> list[_Searched]:
        """One search for each seed, which its trials share."""
        seeds = zip(population.samples, population.seeds, population.rngs("blanket"), strict=True)
        searches = [self._search(*each) for each in seeds]
        return [found for found in searches for _ in range(population.trials)]

    def _search(self, sample: Sample, seed: int, rng: np.random.Generator) -> _Searched:
        rows = rng.permutation(np.flatnonzero(sample.share))[:SEARCHED_ROWS]
        problems, seen = _problems(sample, rows), sample.take(rows)
        with _one_thread():
            found = [search(each, rng, self.search, 1 / len(problems)).network for each in problems]
        used = np.concatenate([network.columns for network in found]) - 1
        selected = np.isin(sample.groups, sample.groups[used])
        return _Searched(seen, validation_folds(seen, seed), selected, problems, found, rng)


def _one_thread() -> AbstractContextManager[object]:
    """The matrices are too small for threads to help, and their rounding steers the search."""
    import_module("scipy.linalg")  # the limit reaches only libraries that are loaded
    return threadpool_limits(1, "blas")


def _problems(sample: Sample, rows: Indices) -> list[Problem]:
    """One for a number or two classes, else one a class; the blanket is the union of theirs."""
    x = with_constant((sample.x[rows] - sample.x_mean) / sample.x_scale)
    feature, share = np.append(0, sample.groups + 1), sample.share[rows]
    # Unequal weights are worth fewer rows (Kish's effective size), whatever their scale.
    weight = share * share.sum() / (share @ share)
    return [Problem(x, feature, y[rows], weight, sample.n_classes > 0) for y in sample.targets]

"""Refit the chosen features several times: to average over, and to score honestly."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from covshift.methods.blanket.growth import FIRST_UNITS, Grower
from covshift.methods.blanket.network import Floats, SmallNetwork, with_constant
from covshift.methods.blanket.problem import Problem
from covshift.methods.blanket.training import ScoredNetwork, train
from covshift.methods.fit import probabilities
from covshift.methods.sample import Sample

SATURATING = (1, 1, 1, 1, 0.5, 0.5, 0)  # each refit's share of tanh units
TIE = 10.0  # nats
# Bowls keep rising beyond the training rows, so a model with any must fit better by this much.
BOWL_HANDICAP = 5.0
MARGIN = 0.2  # of a column's range, on each side, within which the networks are trusted
TREND_RIDGE = 0.05

Output = Callable[[Floats], Floats]


@dataclass(frozen=True)
class Median:
    """The networks' median near each column's training range, and a linear trend beyond it.

    Their large weights cancel on rows like the training rows, so one wild cell would blow them up.
    """

    networks: list[SmallNetwork]
    low: Floats  # [columns, 1]
    high: Floats
    trend: Floats  # [columns]

    @classmethod
    def of(cls, networks: list[SmallNetwork], best: SmallNetwork, problem: Problem) -> "Median":
        low, high = problem.x.min(axis=1, keepdims=True), problem.x.max(axis=1, keepdims=True)
        used, trend = problem.x[best.columns], np.zeros(len(problem.x))
        weighted = used * problem.weight / problem.rows
        gram = weighted @ used.T + TREND_RIDGE * np.eye(len(used))
        trend[best.columns] = np.linalg.solve(gram, weighted @ best(problem.x))
        return cls(networks, low - MARGIN * (high - low), high + MARGIN * (high - low), trend)

    def __call__(self, x: Floats) -> Floats:
        near = x.clip(self.low, self.high)
        median = np.median([network(near) for network in self.networks], axis=0)
        return median + self.trend @ (x - near)


@dataclass(frozen=True)
class Committee:
    """Predicts in the sample's own units. Several classes are each set against the rest."""

    outputs: list[Output]
    x_mean: Floats
    x_scale: Floats
    y_mean: float
    y_scale: float
    classifies: bool

    def __call__(self, x: np.ndarray) -> Floats:
        inputs = with_constant((x - self.x_mean) / self.x_scale)
        return self.predictions(np.column_stack([output(inputs) for output in self.outputs]))

    def predictions(self, outputs: Floats) -> Floats:
        """Outputs [row, output] in the target's units, or as probabilities."""
        if not self.classifies:
            return outputs[:, 0] * self.y_scale + self.y_mean
        return probabilities(outputs if outputs.shape[1] == 1 else -np.logaddexp(0, -outputs))


def refit_committee(
    sample: Sample, problems: list[Problem], found: list[ScoredNetwork], rng: np.random.Generator
) -> tuple[Committee, Floats]:
    """The committee, and a prediction for each of the problems' rows from a refit without it."""
    refits = [_refit(best, problem, rng) for best, problem in zip(found, problems, strict=True)]
    scaling = sample.x_mean, sample.x_scale, sample.y_mean, sample.y_scale
    committee = Committee([output for output, _ in refits], *scaling, sample.n_classes > 0)
    return committee, committee.predictions(np.column_stack([held for _, held in refits]))


def _refit(
    best: ScoredNetwork, problem: Problem, rng: np.random.Generator
) -> tuple[Output, Floats]:
    """The median of networks that tie on the training rows, and held-out outputs.

    The search has bent `best` to its rows, so its own leave-one-out outputs flatter it. Each refit
    starts from new random units, which first imitate `best` so as to land in the same basin.
    """
    network = best.network
    if not network.units:
        return network, best.left_out
    features, hidden = map(problem.features_of, (network.columns, network.hidden))
    units = max(FIRST_UNITS, network.units + 2)
    members, held_out = [best], np.empty(len(problem.y))
    for fold, share in enumerate(SATURATING):
        held = np.arange(len(problem.y)) % len(SATURATING) == fold
        rest = problem.on(np.flatnonzero(~held))
        pupil = Grower(rest.imitating(network), features, rng).afresh(hidden, share, units, 15)
        refit = Grower(rest, features, rng).adopt(pupil.network).network
        held_out[held] = refit(problem.x[:, held])
        members.append(train(refit, problem, sparse=True))
    costs = np.array([m.cost + BOWL_HANDICAP * (not m.network.saturates.all()) for m in members])
    tied = [members[i].network for i in np.flatnonzero(costs <= costs.min() + TIE)]
    return Median.of(tied, network, problem), held_out

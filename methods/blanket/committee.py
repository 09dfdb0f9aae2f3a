"""Refit the chosen features several times: to average over, and to score on held-out rows."""

from collections.abc import Sequence
from itertools import cycle

import numpy as np

from covshift.methods.blanket.growth import FIRST_UNITS, Grower
from covshift.methods.blanket.network import Indices, SmallNetwork
from covshift.methods.blanket.problem import Problem
from covshift.methods.blanket.training import ScoredNetwork, train
from covshift.methods.stack.folds import Fold

SATURATING = (1, 0.5, 1, 0, 1, 0.5, 1)  # each refit's share of tanh units
MEMBERS = 4  # so many refits are made whatever they cost, and there are never more folds
# Pseudo-Huber units keep rising beyond the training rows, so they must fit better by this much.
UNBOUNDED_PENALTY = 5.0  # nats

Networks = list[SmallNetwork]  # one for each output


def refit(
    found: Networks, problems: list[Problem], folds: Sequence[Fold], rng: np.random.Generator
) -> tuple[list[Networks], list[Networks]]:
    """The committee's members, and for each fold a refit that was not trained on its held-out rows.

    A refit learns from one fold's training rows, and then from all rows; the best of these join the
    committee. The `found` networks do not, since the search has bent them to its rows.
    """
    parts = [np.flatnonzero(fold.train) for fold in folds] or [np.arange(len(problems[0].y))]
    whole, partial = [], []
    for saturating, rows in zip(SATURATING, cycle(parts)):
        pairs = zip(found, problems, strict=True)
        partial.append([_afresh(best, problem, rows, saturating, rng) for best, problem in pairs])
        pairs = zip(partial[-1], problems, strict=True)
        whole.append([train(network, problem, sparse=True) for network, problem in pairs])
        if len(partial) >= MEMBERS and any(problem.budget.spent for problem in problems):
            break
    members = [[each.network for each in member] for member in sorted(whole, key=_cost)[:MEMBERS]]
    return members, partial[: len(folds)]


def _cost(member: list[ScoredNetwork]) -> float:
    return sum(
        each.cost + UNBOUNDED_PENALTY * (not each.network.saturates.all()) for each in member
    )


def _afresh(
    best: SmallNetwork, problem: Problem, rows: Indices, saturating: float, rng: np.random.Generator
) -> SmallNetwork:
    """New random units, which first imitate `best` on these rows so as to land in its basin."""
    features, hidden = map(problem.features_of, (best.columns, best.hidden))
    part, start = problem.on(rows), best
    if best.units:
        units = max(FIRST_UNITS, best.units + 2)
        student = Grower(part.imitating(best), features, rng)
        start = student.afresh(hidden, saturating, units, 15).network
    return Grower(part, features, rng).adopt(start).network

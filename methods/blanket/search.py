"""The search for one output's blanket, from top to bottom."""

import numpy as np

from covshift.methods.blanket.elimination import eliminate
from covshift.methods.blanket.growth import Grower, by_cost
from covshift.methods.blanket.network import Indices, SmallNetwork
from covshift.methods.blanket.problem import Problem
from covshift.methods.blanket.screening import association, shortlist
from covshift.methods.blanket.training import WARM_STEPS, ScoredNetwork, train

BARRED = (1, 2, 3, 4, 6)  # how many of the likeliest proxies each restart does without
MIN_ASSOCIATION = 0.05  # a feature that explains less of the target alone is no easy proxy
EXPLORED_ROWS = 2000  # the first ones, which are in random order
OPERATIONS, BUDGETED_ROWS = 25e9, 5000


def allowance(problem: Problem) -> float:
    """The operations that one stage may spend: about a second's worth, and more on long tables."""
    return OPERATIONS * max(len(problem.y) / BUDGETED_ROWS, 1)


def search(
    problem: Problem, rng: np.random.Generator, selective: bool = True, effort: float = 1.0
) -> ScoredNetwork:
    """A network on the smallest set of features that predicts as well as any, if `selective`.

    `effort` is this output's share of each stage's allowance.
    """
    features = shortlist(problem)
    explored = problem.on(np.arange(len(problem.y))[:EXPLORED_ROWS])
    best = _explore(explored, features, BARRED if selective else (), rng, effort)
    operations = effort * allowance(problem)
    grower = Grower(problem.within(operations), features, rng)
    if len(problem.y) > EXPLORED_ROWS:
        best = grower.adopt(best.network)
    best = grower.improve(best, rounds=10, patience=3)
    return eliminate(best, problem.within(operations)) if selective else best


def _explore(
    problem: Problem,
    features: Indices,
    counts: tuple[int, ...],
    rng: np.random.Generator,
    effort: float,
) -> ScoredNetwork:
    """The best model over restarts that bar the likeliest proxies at first.

    A proxy is a nearly noiseless reading of the outcome. So each restart first imitates a linear
    model that has the proxies, which shows the outcome's shape far more clearly than the target
    does. Only then does it learn the target, and last it may take the barred features back.
    """
    free = Grower(problem.within(effort * OPERATIONS), features, rng)
    found = [free.improve(free.start(), rounds=8, patience=2)]
    problem = problem.within(2 * effort * OPERATIONS + free.problem.budget.left)
    strength = association(problem)
    ranked = features[np.argsort(-strength[features], kind="stable")]
    line = SmallNetwork.empty().rewired(problem.columns_of(features), features[:0])
    distilled = problem.imitating(train(line, problem, WARM_STEPS).network)
    for count in counts:
        if count >= len(ranked) or strength[ranked[count - 1]] < MIN_ASSOCIATION:
            break
        if problem.budget.spent:
            break
        allowed = np.sort(ranked[count:])
        student, barred = Grower(distilled, allowed, rng), Grower(problem, allowed, rng)
        taught = student.improve(student.start(), rounds=8, patience=2)
        best = barred.improve(barred.adopt(taught.network), rounds=4, patience=1)
        found += [best, free.adopt(best.network)]
    return min(found, key=by_cost)

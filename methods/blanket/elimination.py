"""Drop features one at a time, while the model predicts about as well without them."""

from dataclasses import replace

import numpy as np

from covshift.methods.blanket.network import SmallNetwork
from covshift.methods.blanket.problem import Problem
from covshift.methods.blanket.screening import association
from covshift.methods.blanket.training import ScoredNetwork, train

# A feature that says much about the target alone and little beside the others is likely a proxy
# that patches the model's misfit, so it must earn more to stay. Both are in nats a row, where
# 0.01 is 2% of a squared error.
PROXY_MARGIN = 0.015  # times the variance that it explains alone, beyond what most features do
TOLERANCE = 0.015  # for all such features together
SLACK = 6.0  # nats that the other features may cost together, since many small losses add up


def eliminate(best: ScoredNetwork, problem: Problem) -> ScoredNetwork:
    """Try the feature that seems least needed first, and refit before believing it."""
    strength = association(problem)
    proxy_margin = PROXY_MARGIN * problem.rows * np.maximum(strength - np.median(strength[1:]), 0)
    budget, slack = TOLERANCE * problem.rows, SLACK
    tried: list[int] = []
    while len(features := problem.features_of(best.network.columns)):
        # The best of many useless features looks useful by chance, the more so the fewer are real.
        chance = 0.5 + 1.5 * np.log(len(problem.features) / len(features))
        margin = np.minimum(proxy_margin, budget)
        allowed = min(chance, slack) + margin
        options = {f: _without(best, problem, f) for f in np.setdiff1d(features, tried)}
        # The estimate overstates what a refit loses, but hardly by more than this.
        candidates = [f for f, (harm, _) in options.items() if harm < 3 * allowed[f] + 10]
        if not candidates or problem.budget.spent:
            break
        feature = min(candidates, key=lambda f: options[f][0] - allowed[f])
        tried.append(feature)
        smaller = train(options[feature][1], problem, steps=24)
        if (harm := smaller.cost - best.cost) < allowed[feature]:
            used = np.clip(harm, 0, margin[feature])
            best, budget, slack = smaller, budget - used, slack - (harm - used)
    return best


def _without(trained: ScoredNetwork, problem: Problem, feature: int) -> tuple[float, SmallNetwork]:
    """The nats lost with a feature, and the network that makes up for it, both to second order."""
    network = trained.network
    gone = problem.columns_of(np.array([feature]))
    own = np.zeros(len(network.weights), bool)
    coef, _, inner = network.split(own)
    coef[np.isin(network.linear, gone)] = inner[np.isin(network.hidden, gone)] = True
    pull = np.linalg.solve(trained.covariance[np.ix_(own, own)], network.weights[own])
    moved = replace(network, weights=network.weights - trained.covariance[:, own] @ pull)
    rest = moved.rewired(np.setdiff1d(network.columns, gone), np.setdiff1d(network.hidden, gone))
    return float(network.weights[own] @ pull / 2), rest

"""Local search over a network's hidden inputs and units, on a given set of features."""

from dataclasses import dataclass
from operator import attrgetter

import numpy as np

from covshift.methods.blanket.network import Floats, Indices, Mask, SmallNetwork
from covshift.methods.blanket.problem import Problem
from covshift.methods.blanket.screening import concurvity, nonlinearity, per_feature
from covshift.methods.blanket.training import ScoredNetwork, train

WIDE, NARROW = 24, 6  # hidden columns at the start
MASKED = 4  # hidden columns whose curves the other columns may stand in for
FIRST_UNITS = 8
MAX_INNER_WEIGHTS = 256  # a step costs the square of the number of weights
PROGRESS = 3.0  # nats; a round that gains less has stalled

by_cost = attrgetter("cost")


@dataclass(frozen=True)
class Grower:
    """Every attempt opens the linear part to all `features`, and training closes it again."""

    problem: Problem
    features: Indices
    rng: np.random.Generator

    def start(self) -> ScoredNetwork:
        """The best of a linear model and a few random networks on differently screened inputs."""
        problem = self.problem
        line = self.adopt(SmallNetwork.empty())
        scores = nonlinearity(problem, line.network)
        ranks = concurvity(problem, problem.columns_of(self.features), MASKED)
        masked = self._top(ranks, MASKED)
        starts = [
            (self._top(scores, WIDE), 0.5),
            (self._top(scores, NARROW), 0.25),
            (masked, 1),
            (self._top(scores, NARROW, masked), 1),
        ]
        return min([line, *(self.afresh(*start) for start in starts)], key=by_cost)

    def afresh(
        self, hidden: Indices, saturating: float, units: int = FIRST_UNITS, steps: int = 40
    ) -> ScoredNetwork:
        """A random network on these hidden features, with this share of saturating units."""
        return self._attempt(
            SmallNetwork.empty(), hidden, np.arange(units) < saturating * units, steps
        )

    def adopt(self, network: SmallNetwork) -> ScoredNetwork:
        """Go on with a network that was trained on other rows, features or targets."""
        hidden = np.intersect1d(self.problem.features_of(network.hidden), self.features)
        return self._attempt(network, hidden, np.zeros(0, bool))

    def improve(self, best: ScoredNetwork, rounds: int, patience: int) -> ScoredNetwork:
        """Add units, on fewer and on more inputs by turns, until `patience` rounds stall."""
        problem, stalled = self.problem, 0
        for turn in range(rounds):
            if problem.budget.spent:
                break
            network = best.network
            hidden, added = problem.features_of(network.hidden), 8
            if turn % 2 == 0:
                curved = per_feature(problem, network.curvature(problem.x))
                strongest = self._top(curved, max(4, round(0.6 * len(network.hidden))))
                hidden, added = np.intersect1d(hidden, strongest), 1
            width = len(problem.columns_of(hidden)) + added
            hidden = self._top(nonlinearity(problem, network), width, hidden)
            # New units mostly take after those that survived so far.
            saturating = (network.saturates.sum() + 0.5) / (network.units + 1)
            kinds = self.rng.random(max(4, network.units // 2)) < saturating
            new = self._attempt(network, hidden, kinds)
            stalled = 0 if new.cost < best.cost - PROGRESS else stalled + 1
            best = min(best, new, key=by_cost)
            if stalled == patience:
                break
        return best

    def _attempt(
        self, network: SmallNetwork, hidden: Indices, kinds: Mask, steps: int = 40
    ) -> ScoredNetwork:
        problem = self.problem
        network = network.rewired(problem.columns_of(self.features), problem.columns_of(hidden))
        room = MAX_INNER_WEIGHTS // len(network.hidden) - network.units if len(hidden) else 0
        return train(network.grown(kinds[: max(room, 0)], self.rng), problem, steps)

    def _top(self, scores: Floats, width: int, given: Indices | None = None) -> Indices:
        """The `given` features and those that score highest, up to `width` columns in all."""
        sizes = np.bincount(self.problem.feature)
        chosen = [] if given is None else list(given)
        room = width - sizes[chosen].sum()
        for feature in self.features[np.argsort(-scores[self.features], kind="stable")]:
            if feature not in chosen and sizes[feature] <= room:
                chosen.append(feature)
                room -= sizes[feature]
        return np.array(chosen, np.intp)

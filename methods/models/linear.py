"""Least squares and logistic regression."""

from collections.abc import Sequence
from typing import ClassVar

import numpy as np
from torch import Tensor

from covshift.methods.engine import loop
from covshift.methods.engine.exact import solve
from covshift.methods.engine.lbfgs import solve_convex
from covshift.methods.engine.loop import Schedule, Training
from covshift.methods.engine.network import Network
from covshift.methods.engine.population import Population
from covshift.methods.engine.shortcuts import linear_step
from covshift.methods.models.contract import NEEDS, Cost, Model


class Linear(Model):
    """Least squares or logistic regression, with an intercept."""

    offers: ClassVar[frozenset[str]] = frozenset(NEEDS) - {"features"}
    linear: ClassVar[bool] = True

    def schedule(self, population: Population) -> Schedule:
        return Schedule(steps=1500, rate=1e-2, batch_size=1024)

    def start(self, population: Population) -> Network:
        """ERM's solution, so that stopping early shrinks nothing."""
        return solve(population)

    def train(self, population: Population, training: Training) -> Network:
        if training.plain:
            return solve(population, training.weights, selected=training.selected)
        # A classifier's worst-case loss is often least with no coefficients at all. Adam keeps the
        # direction that tells the classes apart on its way there, and L-BFGS loses some of it.
        if training.convex and population.squared:
            return solve_convex(population, training)
        if population.squared:
            return loop.train(population, training, linear_step)
        # A classifier keeps the prior that it has when it is solved outright; see `exact`.
        prior = population.stack([np.full((1, 1), 1 / s.total_weight) for s in population.samples])

        def with_prior(network: Network, slopes: Sequence[Tensor]) -> Sequence[Tensor]:
            return [slopes[0] + prior * network.layers[0][0].detach(), *slopes[1:]]

        return loop.train(population, training, linear_step, with_prior)

    def cost(self, rows: int, columns: int, n_classes: int, image: bool, plain: bool) -> Cost:
        per_fit = (0.05 if n_classes else 0.008) + rows * columns / 8e6
        return Cost(0.01, per_fit / 2) if plain else Cost(1, per_fit)

"""Sparse variable independence (Yu et al. 2023).

For `rounds` rounds: decorrelate as DWR does, sparing pairs of features that are both selected; then
fit a weighted linear model behind gates, with penalty sparsity * (expected open gates)^2. Refit,
unweighted, on the features whose gates were open in the last three rounds. Anything beyond linear
regression is an adaptation.
"""

from dataclasses import replace
from functools import partial

import torch
from torch import Tensor

from covshift.baselines.dwr import EVENNESS, decorrelate
from covshift.methods import Choice, Cost, Linear, Method, Population, Step, Tuned, tune
from covshift.methods.engine.exact import solve
from covshift.methods.engine.loop import Training
from covshift.methods.engine.network import Gates, Trained

GATE_NOISE = 0.1
KEEP_ABOVE = 0.2


class SVI(Method):
    """Alternate between decorrelating weights and sparse feature selection."""

    label = "SVI"
    tables_only = True
    needs = ("weights",)  # its objective is for a linear stage of its own

    sparsity: Tuned = tune(3.0, Choice(1e-3, 1e-2, 0.1, 1.0, 3.0, 10.0))
    rounds: int = 10

    def objective(self, step: Step) -> Tensor:
        assert step.network.gates
        return step.risk + self.sparsity * step.network.gates.open.sum(-1).square()

    def reweight(self, population: Population, chosen: Tensor) -> Tensor:
        emphasis = 1 - chosen.unsqueeze(2) * chosen.unsqueeze(3)
        return decorrelate(population, population.tensor(EVENNESS), emphasis)

    def train(self, population: Population) -> Trained:
        linear, history = self.on(Linear()), []
        chosen = population.tensor(0).expand(*population.shape, population.n_columns)
        for _ in range(self.rounds):
            weights = self.reweight(population, chosen)
            gates = Gates.half_open(population, GATE_NOISE)
            start = partial(replace, solve(population, weights), gates=gates)
            schedule = linear.schedule(population)
            training = Training(schedule, start, self.objective, self.gradients, weights=weights)
            selection = Linear().train(population, training)
            assert selection.gates
            history.append(selection.gates.open)
            chosen = torch.stack(history[-3:]).mean(0)
        return self.erm().minimise(population, selected=chosen > KEEP_ABOVE)

    def estimate_time(self, rows: int, columns: int, n_classes: int, image: bool) -> Cost:
        refit = self.erm().estimate_time(rows, columns, n_classes, image)
        per_round = 0.01 + 2e-8 * rows * columns**2 + 1e-5 * rows * n_classes
        return Cost(refit.overhead + 0.5 * self.rounds, refit.per_fit + self.rounds * per_round)

"""Sparse variable independence (Yu et al. 2023).

For `rounds` rounds: decorrelate as DWR does, sparing pairs of features that are both
selected; then fit a weighted linear model behind gates, with penalty sparsity * (expected open
gates)^2. Refit, unweighted, on the features whose gates were open in the last three rounds.
Anything beyond linear regression is an adaptation.
"""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import torch
from torch import Tensor

from covshift.baselines.dwr import EVENNESS, decorrelate
from covshift.methods import Choice, Cost, Linear, Method, Population, Step, Tuned, tune
from covshift.methods.engine.exact import solve
from covshift.methods.engine.loop import Training
from covshift.methods.engine.network import Gates, Trained, unclipped

GATE_NOISE = 0.1
KEEP_ABOVE = 0.2


class SVI(Method):
    """Alternate between decorrelating weights and sparse feature selection."""

    label = "SVI"
    tables_only = True
    shares_stage = True
    needs = ("weights",)  # its objective is for a linear stage of its own

    sparsity: Tuned = tune(3.0, Choice(1e-3, 1e-2, 0.1, 1.0, 3.0, 10.0))
    rounds: int = 10

    def objective(self, step: Step) -> Tensor:
        assert step.network.gates
        return step.risk + self.sparsity * step.network.gates.open.sum(-1).square()

    def gradients(self, step: Step) -> Sequence[Tensor]:
        if type(self).objective is not SVI.objective:
            return super().gradients(step)
        return sparse_gradients(step, self.sparsity)

    def reweight(self, population: Population, chosen: Tensor) -> Tensor:
        emphasis = 1 - chosen.unsqueeze(2) * chosen.unsqueeze(3)
        return decorrelate(population, population.tensor(EVENNESS), emphasis)

    def train(self, population: Population) -> Trained:
        chosen = population.tensor_once("selection", lambda: self.select(population))
        return self.erm().minimise(population, selected=chosen > KEEP_ABOVE)

    def select(self, population: Population) -> Tensor:
        """How open each gate was in the last three rounds [seed, trial, column]."""
        chosen = population.tensor(0).expand(*population.shape, population.n_columns)
        history = []
        for _ in range(self.rounds):
            history.append(self.open_gates(population, self.reweight(population, chosen)))
            chosen = torch.stack(history[-3:]).mean(0)
        return chosen

    def open_gates(self, population: Population, weights: Tensor) -> Tensor:
        gates = Gates.half_open(population, GATE_NOISE)
        start = partial(replace, solve(population, weights), gates=gates)
        schedule = self.on(Linear()).schedule(population)
        training = Training(schedule, start, self.objective, self.gradients, weights=weights)
        selection = Linear().train(population, training)
        assert selection.gates
        return selection.gates.open

    def estimate_time(self, rows: int, columns: int, n_classes: int, image: bool) -> Cost:
        refit = self.erm().estimate_time(rows, columns, n_classes, image)
        per_round = 0.01 + 2e-8 * rows * columns**2 + 1e-5 * rows * n_classes
        return Cost(refit.overhead + 0.5 * self.rounds, refit.per_fit + self.rounds * per_round)


@torch.inference_mode()
def sparse_gradients(step: Step, sparsity: Tensor) -> list[Tensor]:
    """The objective's gradient, written out, since autograd doubles the time of so small a step."""
    gates, z, weight = step.network.gates, step.gates, step.network.layers[0][0]
    assert gates is not None and z is not None
    slope, bias_slope = (part.squeeze(2) for part in step.layer_gradients)
    via_mean = (weight * slope).sum(2, keepdim=True).mul_(unclipped(z))
    gates.add_open_gradient(via_mean, (2 * sparsity * gates.open.sum(-1))[..., None, None])
    return [slope * z, bias_slope, via_mean]

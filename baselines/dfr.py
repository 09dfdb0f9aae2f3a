"""Deep feature reweighting (Kirichenko et al. 2023): refit the last layer on balanced rows.

Train ERM without a fifth of the rows. Then freeze and standardise its features, and fit the last
layer to that fifth under an L1 penalty, with every environment counting equally. `freedom` is the
authors' C: the objective is mean loss + |weights|_1 / (C * rows).

The authors average the fits to 20 subsamples, in which every group is cut to the smallest. One tiny
environment would leave almost no rows, so we weight the rows instead and count their effective
number. Groups are environments, not split by class. Regression is an adaptation.
"""

from typing import ClassVar

import torch
from torch import Tensor

from covshift.baselines.balance import balancing
from covshift.baselines.held_out import weighted_rows
from covshift.baselines.proximal import accelerate
from covshift.methods import Batch, LogUniform, Method, Population, Step, Tuned, tune
from covshift.methods.models.contract import Need

HELD_OUT = 0.2
HEAD_STEPS = 400


class DFR(Method):
    """ERM's features under a sparse last layer that treats the environments alike."""

    label = "DFR"
    needs: ClassVar[tuple[Need, ...]] = ("features", "parameters")
    needs_envs = True

    freedom: Tuned = tune(1.0, LogUniform(0.01, 1), within=(1e-9, 1e9))

    def weights(self, population: Population) -> Tensor:
        return (~population.hold_out(HELD_OUT)).float()

    def finish(self, step: Step) -> None:
        population = step.population
        share = population.weight * population.hold_out(HELD_OUT)
        rows = weighted_rows(population, share * balancing(population, share))
        scale, centre = torch.std_mean(step.features_of(population.x), -1, keepdim=True)
        # Scaling up a unit that is all but dead would magnify the few rows that wake it.
        scale = scale.maximum(0.01 * scale.amax(2, keepdim=True)).clamp_min(1e-12)
        features = (step.features_of(rows.x) - centre) / scale
        penalty = rows.weight.square().sum(-1) / self.freedom
        head = sparse_head(population, Batch(features, rows.y, rows.weight), penalty)
        weight, bias = step.network.layers[-1]
        weight.copy_(head[..., :-1] / scale.mT)
        bias.copy_(head[..., -1:] - weight @ centre)


def sparse_head(population: Population, rows: Batch, penalty: Tensor) -> Tensor:
    """Weights and bias [seed, trial, output, unit + 1] of least risk + penalty * |weights|_1."""
    x = torch.constant_pad_nd(rows.x, (0, 0, 0, 1), 1)
    weighted = (x * rows.weight.unsqueeze(2)).mT.contiguous()
    # No loss curves more than this, times the largest second moment of the features.
    curvature = 2 if population.squared else 0.25 if population.n_outputs == 1 else 0.5
    moments = (x @ weighted).nan_to_num(0, 0, 0)  # a diverged member must not stop the others
    rate = 1 / (curvature * torch.linalg.eigvalsh(moments.double())[..., -1:, None].float())
    shrink = rate * penalty[..., None, None] * torch.ones_like(x[..., :1].mT)
    shrink[..., -1] = 0

    def update(head: Tensor) -> Tensor:
        head = head - rate * (population.loss.slope(head @ x, rows.y) @ weighted)
        return head - head.clamp(-shrink, shrink)

    start = x.new_zeros(*population.shape, population.n_outputs, x.shape[2])
    return accelerate(start, update, HEAD_STEPS)

"""A gated linear model under an invariance penalty, as RSW and HRM train it.

With coefficients w, noisy gates z and gate means mu, let g_e be the gradient of environment e's
risk in the product w * z, so that z * g_e is its gradient in w. The objective is

    mean_e risk_e + strength * penalty + sparsity * (expected number of open gates)

    mip:  sum_e sum_j mu_j * (z_j * (g_ej - mean_e g_ej))^2,  z held constant
    irm:  mean_e sum_j (z_j * z_j * g_ej)^2

In `mip`, a negative mu counts as 0 in the gradient in w, where it would reward variance.

These schedules are thousands of tiny steps, where autograd would cost three times the arithmetic,
so the gradient is written out. The tests hold it equal to autograd's on a plain loop.
"""

import math
from dataclasses import replace

import torch
from torch import Tensor

from covshift.methods.engine import Schedule
from covshift.methods.exact import solve
from covshift.methods.network import Gates, Network
from covshift.methods.population import Population
from covshift.methods.step import Step

FULL_BATCH_ROWS = 20_000


def gated_start(population: Population, noise: Tensor | float) -> Network:
    """ERM on the ungated inputs, behind half-open gates."""
    return replace(solve(population), gates=Gates.half_open(population, noise))


def gated_schedule(population: Population) -> Schedule:
    """The authors' schedule, which is part of the method: much longer, and it returns to ERM."""
    rows = population.n_rows if population.n_rows <= FULL_BATCH_ROWS else 2048
    return Schedule(steps=6000, rate=1e-3, batch_size=rows, gate_rate=3e-4, anneal=False)


@torch.inference_mode()
def gated_gradients(step: Step, penalty: str, strength: Tensor, sparsity: Tensor) -> list[Tensor]:
    """The gradient in weight, bias and gate means; both strengths are [seed, trial, 1, 1]."""
    gates, z, weight = step.network.gates, step.gates, step.network.layers[0][0]
    assert gates is not None and z is not None
    share = step.env_share[..., None, None]
    slopes, bias_slopes = step.layer_gradients
    mean_slope = (slopes * share).sum(2)
    scale = strength * z * z
    if penalty == "mip":
        spread = (slopes - mean_slope.unsqueeze(2)).mul_(share.sign())
        bend, bias_bend = step.curvature(spread * (scale * gates.mean.relu()).unsqueeze(2))
        slope = torch.add(mean_slope, bend, alpha=2)
        via_gate = weight * mean_slope
        via_mean = (spread * spread).sum(2).mul_(scale).sum(2, keepdim=True)
    else:
        shared = slopes * share
        bend, bias_bend = step.curvature(shared * (scale * z * z).unsqueeze(2))
        slope = torch.add(mean_slope, bend, alpha=2)
        via_gate = (weight * slope).addcmul_((shared * slopes).sum(2), scale * z, value=4)
        via_mean = torch.zeros_like(z)
    inside = z.frac().ceil_()  # 1 where the gate is not clipped, so that its mean moves it
    via_mean.addcmul_(via_gate.sum(2, keepdim=True), inside)
    score = gates.mean / gates.noise
    # Beyond the bound the density is nil, and exp takes a slow path.
    density = score.mul_(score).clamp_max_(150).mul_(-0.5).exp_()
    via_mean.addcmul_(density, sparsity / gates.noise, value=1 / math.sqrt(2 * math.pi))
    return [slope * z, (bias_slopes * share).sum(2).add_(bias_bend, alpha=2), via_mean]

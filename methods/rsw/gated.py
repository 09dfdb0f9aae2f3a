"""A gated linear model under an invariance penalty, as RSW and HRM train it.

With coefficients w, noisy gates z and gate means mu, let g_e be the gradient of environment e's
risk in the product w * z, so that G_e = z * g_e is its gradient in w. The objective is

    mean_e risk_e + strength * penalty + sparsity * (expected number of open gates)

    mip:  sum_e sum_j mu_j * (G_ej - mean_e G_ej)^2
    irm:  mean_e sum_j (z_j * G_ej)^2

The gates are held constant inside G, as in the authors' code. In `mip`, a negative mu counts as 0
in the gradient in w, where it would reward variance.

These schedules are thousands of tiny steps, where autograd would cost three times the arithmetic,
so the gradient is written out. The tests hold it equal to autograd's on a plain loop.
"""

from dataclasses import replace

import torch
from torch import Tensor

from covshift.methods.engine.exact import solve
from covshift.methods.engine.network import Gates, Network, unclipped
from covshift.methods.engine.population import Population
from covshift.methods.engine.schedule import Schedule
from covshift.methods.engine.step import Step

FULL_BATCH_ROWS = 20_000


def gated_start(population: Population, noise: Tensor | float) -> Network:
    """ERM on the ungated inputs, behind half-open gates."""
    return replace(solve(population), gates=Gates.half_open(population, noise))


def gated_schedule(population: Population) -> Schedule:
    """The authors' schedule, which is part of the method: much longer, and it returns to ERM."""
    rows = population.n_rows if population.n_rows <= FULL_BATCH_ROWS else 2048
    return Schedule(steps=6000, rate=1e-3, batch_size=rows, gate_rate=3e-4, anneal=False)


def gated_objective(step: Step, penalty: str, strength: Tensor, sparsity: Tensor) -> Tensor:
    """The objective [seed, trial], for a method that builds on it and so needs autograd."""
    gates, z = step.network.gates, step.gates
    assert gates is not None and z is not None
    slopes = step.with_gates(z.detach()).layer_gradients[0] * z.detach().unsqueeze(2)
    if penalty == "mip":
        emphasis = gates.mean + (gates.mean.relu() - gates.mean).detach()
        spread = (step.env_share > 0).sum(-1)[..., None, None] * step.variance(slopes)
    else:
        emphasis, spread = z * z, step.mean(slopes.square())
    invariance = (emphasis * spread).sum((2, 3))
    return step.mean(step.risks) + strength * invariance + sparsity * gates.open.sum(-1)


@torch.inference_mode()
def gated_gradients(step: Step, penalty: str, strength: Tensor, sparsity: Tensor) -> list[Tensor]:
    """The gradient in weight, bias and gate means; both strengths are [seed, trial, 1, 1]."""
    gates, z, weight = step.network.gates, step.gates, step.network.layers[0][0]
    assert gates is not None and z is not None
    share = step.env_share[..., None, None]
    slopes, bias_slopes = step.layer_gradients
    mean_slope = (slopes * share).sum(2)
    scale = strength * z * z
    inside = unclipped(z)
    # Both penalties are sum_ej (z_j * spread_ej)^2 * emphasis_j, up to each environment's share.
    if penalty == "mip":
        spread = shared = (slopes - mean_slope.unsqueeze(2)).mul_(share.sign())
        emphasis, rise = gates.mean.relu(), scale
    else:
        spread, shared = slopes, slopes * share
        emphasis, rise = z * z, (scale * z).mul_(inside + inside)
    curved, bias_curved = step.hessian_times(shared * (scale * emphasis).unsqueeze(2))
    via_mean = (shared * spread).sum(2).mul_(rise).addcmul_(weight * mean_slope, inside)
    via_mean = via_mean.sum(2, keepdim=True)
    gates.add_open_gradient(via_mean, sparsity)
    via_weight = mean_slope.add_(curved, alpha=2).mul_(z)
    return [via_weight, (bias_slopes * share).sum(2).add_(bias_curved, alpha=2), via_mean]

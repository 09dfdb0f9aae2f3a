"""Heterogeneous risk minimisation (Liu et al. 2021).

For `rounds` rounds: cluster the rows by which of `n_clusters` regressions fits them best, sparing
the features already judged stable; then train gates under the gradient-variance penalty (weight
`strength`, the paper's alpha) and the authors' term that holds gates open. Refit ERM on the
features whose gates stay open, so that where none closes the result is ERM's.

Classes, and models that are not linear, are adaptations: both stages stay linear least squares (on
0/1 labels), and only the refit changes.
"""

from collections.abc import Sequence
from dataclasses import replace

import torch
from torch import Tensor

from covshift.methods import Choice, Cost, Linear, LogUniform, Method, Population, Step, Tuned, tune
from covshift.methods.engine.batches import Batch, second_moments
from covshift.methods.engine.environments import from_labels
from covshift.methods.engine.loop import Schedule, Training
from covshift.methods.engine.losses import Squared
from covshift.methods.engine.network import Gates, Network, Trained, affine
from covshift.methods.engine.population import normalised
from covshift.methods.rsw.gated import gated_gradients, gated_schedule

GATE_NOISE = 0.1
OPENNESS = 0.1
GROWTH = 1.05
KEEP_ABOVE = 0.2
SETTLED = 0.125  # the authors stop when at most 250 of their 2,000 rows move
MAX_PASSES = 20


class HRM(Method):
    """Alternate between finding latent environments and selecting invariant features."""

    label = "HRM"
    tables_only = True
    shares_stage = True

    strength: Tuned = tune(1000.0, LogUniform(0.1, 1e4))
    n_clusters: Tuned = tune(3, Choice(2, 3, 4, 5), within=(1, 100))
    rounds: int = 5

    def train(self, population: Population) -> Trained:
        stable = population.tensor_once("selection", lambda: self.stability(population))
        refit = self.erm().minimise(population, selected=stable > KEEP_ABOVE)
        diverged = stable.isnan().any(-1)
        return replace(refit, diverged=diverged, diagnostics={"openness": stable.mean(-1)})

    def stability(self, population: Population) -> Tensor:
        """How likely each gate is to be open [seed, trial, column]; NaN if training diverged."""
        linear = replace(population, loss=Squared())
        stable = population.tensor(0).expand(*population.shape, population.n_columns)
        start = _regressions(linear, linear.weight.unsqueeze(2), stable[:, :1, None, None])
        rngs = population.rngs("clusters")
        for index in range(self.rounds):
            uniforms = population.stack([rng.random(population.n_rows) for rng in rngs])
            labels = cluster(linear, (uniforms * self.n_clusters[..., None]).long(), stable)
            network = self.select(linear, start, from_labels(labels), GROWTH**index)
            assert network.gates
            stable = network.gates.open
        assert network.diverged is not None
        return stable.masked_fill(network.diverged[..., None], torch.nan)

    def select(self, population: Population, start: Tensor, envs: Tensor, growth: float) -> Network:
        gates = Gates.half_open(population, GATE_NOISE)
        network = Network([(start[:, :, 0, :, :-1], start[:, :, 0, :, -1:])], gates)
        strength = growth * self.strength[..., None, None]

        def gradients(step: Step) -> Sequence[Tensor]:
            assert step.network.gates
            with torch.inference_mode():  # the slope of (open gates - all gates)^2
                closed = (step.network.gates.open - 1).sum(-1)[..., None, None]
            return gated_gradients(step, "mip", strength, closed * (2 * OPENNESS * growth))

        schedule = self.schedule(population)
        training = Training(schedule, lambda: network, self.objective, gradients, environments=envs)
        return Linear().train(population, training)

    def estimate_time(self, rows: int, columns: int, n_classes: int, image: bool) -> Cost:
        refit = self.erm().estimate_time(rows, columns, n_classes, image)
        return Cost(refit.overhead + self.rounds, refit.per_fit + self.rounds * columns**2 / 1e4)

    def default_schedule(self, population: Population) -> Schedule:
        """The authors' schedule. Fewer `steps` take longer strides, so that gates can close."""
        usual = gated_schedule(population)
        stride = max(usual.steps / (self.steps or usual.steps), 1)
        return replace(usual, rate=usual.rate * stride, gate_rate=usual.gate_rate * stride)


def cluster(population: Population, labels: Tensor, stable: Tensor) -> Tensor:
    """Move rows [seed, trial, row] to the group whose regression fits them best, until few move."""
    moving = torch.ones_like(labels[..., :1], dtype=torch.bool)
    for _ in range(MAX_PASSES):
        envs = normalised(from_labels(labels) * population.weight.unsqueeze(2))
        fits = _regressions(population, envs, stable[:, :, None, None]).flatten(2, 3)
        outputs = affine((fits[..., :-1], fits[..., -1:]), population.x)
        errors = population.loss(
            outputs.unflatten(2, (envs.shape[2], -1)), population.y.unsqueeze(2)
        )
        best = errors.masked_fill(envs.sum(-1, keepdim=True) == 0, torch.inf).min(2).indices
        moved = (best != labels).float().mean(-1, keepdim=True)
        labels = torch.where(moving, best, labels)
        moving &= moved > SETTLED
        if not moving.any():
            break
    return labels


def _regressions(population: Population, envs: Tensor, stable: Tensor) -> Tensor:
    """Each group's fit [seed, trial, env, output, column + 1] under mean_j(stable_j |beta_j|)."""
    size = population.n_columns + 1
    moments = second_moments(Batch(population.x, population.y, population.weight), envs).double()
    gram, cross = moments[..., :size, :size], moments[..., :size, size:]
    lasso = torch.constant_pad_nd(stable[:, :, :, 0], (0, 1)) / (2 * population.n_columns)
    ridge = torch.zeros_like(lasso)
    for _ in range(5):  # iteratively reweighted ridge
        beta = torch.linalg.solve(gram + (ridge + 1e-4).diag_embed(), cross)
        ridge = lasso / beta.norm(dim=-1).clamp_min(1e-4)
    return beta.mT.float()

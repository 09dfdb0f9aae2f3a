"""AND-mask (Parascandolo et al. 2021): descend only where the environments' gradients agree.

An entry of the mean gradient is kept if |mean_e sign(gradient_e)| is at least `agreement`, the
paper's tau. Each tensor is then divided by the share of its entries that are kept. The default is
DomainBed's. Its range starts at 0.5, which with three environments always asks for all to agree, so
ours starts lower.

Every vote costs a backward pass, so at most `VOTERS` of a batch's environments vote, drawn afresh
at each step. The mean gradient is that of them all. Regression and linear models are adaptations;
a linear model starts at random, since at ERM's solution no signs agree.
"""

from collections.abc import Sequence

import torch
from torch import Tensor

from covshift.methods import Method, Network, Population, Step, Tuned, Uniform, tune

VOTERS = 5


class ANDMask(Method):
    """Learn only what the given environments agree on."""

    name = "and-mask"
    label = "AND-mask"
    needs_envs = True

    agreement: Tuned = tune(1.0, Uniform(0.25, 1), within=(0, 1))

    def start(self, population: Population) -> Network:
        if self.model.linear:
            return Network.random(population, (population.n_columns, population.n_outputs))
        return super().start(population)

    def gradients(self, step: Step) -> Sequence[Tensor]:
        if step.population.image:  # the shortcut for sparse pixels has no batched backward pass
            step.outputs = step.outputs_of(step.batch.x)
        voters = _voters(step)
        mixtures = torch.cat([step.env_share[None], voters]).expand(-1, *step.risks.shape)
        needed = (self.agreement * voters.sum((0, 3)))[..., None] - 1e-4
        found = torch.autograd.grad(
            step.risks, step.parameters, mixtures, is_grads_batched=True, allow_unused=True
        )
        masked = []
        for parameter, slopes in zip(step.parameters, found, strict=True):
            if slopes is None:  # a part of the user's network that the outputs do not use
                slopes = parameter.new_zeros(len(mixtures), *parameter.shape)
            flat = slopes.reshape(len(slopes), *step.population.shape, -1)
            mask = (flat[1:].sign().sum(0).abs() >= needed).float()
            kept = flat[0] * mask / mask.mean(-1, keepdim=True).clamp_min(1e-10)
            masked.append(kept.view(parameter.shape))
        return masked

    def effort(self, n_classes: int, image: bool) -> float:
        return 2.3


def _voters(step: Step) -> Tensor:
    """One-hot environments [voter, seed, 1, env], or zeros where the batch holds too few."""
    present = step.env_share > 0
    count = present.shape[-1]
    draws = step.draw("voters", lambda rng, n: rng.random((n, count)))
    chosen = (draws + present).topk(min(VOTERS, count)).indices.movedim(-1, 0)
    return torch.nn.functional.one_hot(chosen, count).float() * present

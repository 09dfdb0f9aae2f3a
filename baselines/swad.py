"""Dense stochastic weight averaging (SWAD; Cha et al. 2021): average the iterates of a loss valley.

Train at a constant rate, and measure a held-out loss at the end of each of 50 segments. The valley
begins at the first loss that the next two do not beat. It ends where six in a row exceed the mean
of those three by 30%. The result is the mean of every iterate in the valley's segments, or the last
segment's mean if no valley begins. These constants are the authors', who do not search them.

The authors measure the loss on the validation rows. No method sees those here, so a tenth of the
training rows is held out. Regression is an adaptation.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor

from covshift.baselines.held_out import weighted_rows
from covshift.methods import Batch, Method, Model, Population, Schedule, Step

HELD_OUT = 0.1
SEGMENTS = 50
PATIENCE_TO_BEGIN = 3
PATIENCE_TO_END = 6
TOLERANCE = 0.3


@dataclass
class _Segment:
    total: Tensor  # the sum of its iterates [seed, trial, parameter]
    steps: int = 0
    loss: Tensor | None = None  # [seed, trial]


class SWAD(Method):
    """Seek a flat minimum by averaging the parameters along training."""

    label = "SWAD"

    def weights(self, population: Population) -> Tensor:
        return (~population.hold_out(HELD_OUT)).float()

    def gradients(self, step: Step) -> Sequence[Tensor]:
        if step.index:
            _record(step)
        return super().gradients(step)

    def finish(self, step: Step) -> None:
        _record(step)
        population, segments = step.population, step.state["segments"]
        losses = population.members(torch.stack([each.loss for each in segments], -1))
        inside = population.tensor(np.apply_along_axis(valley, -1, losses))
        total = inside.unsqueeze(2) @ torch.stack([each.total for each in segments], 2)
        steps = inside @ population.tensor([each.steps for each in segments])
        parameters, members = step.network.parameters, math.prod(population.shape)
        means = (total.squeeze(2) / steps[..., None]).split(
            [parameter.numel() // members for parameter in parameters], -1
        )
        for parameter, mean in zip(parameters, means, strict=True):
            parameter.copy_(mean.reshape(parameter.shape))

    def default_schedule(self, population: Population) -> Schedule:
        return replace(super().default_schedule(population), anneal=False)

    def skip_reason(
        self, model: Model, n_classes: int, n_envs: int, image: bool = False
    ) -> str | None:
        return (
            "a linear model is solved outright, with no path to average" if model.linear else None
        )


@torch.no_grad()
def _record(step: Step) -> None:
    """Add the present iterate to its segment, and measure the loss if the segment ends here."""
    population, network, state = step.population, step.network, step.state
    iterate = torch.cat([part.reshape(*population.shape, -1) for part in network.parameters], -1)
    if not state:
        share = population.weight * population.hold_out(HELD_OUT)
        state.update(rows=weighted_rows(population, share), segments=[])
    rows: Batch = state["rows"]
    segments: list[_Segment] = state["segments"]
    if not segments or segments[-1].loss is not None:
        segments.append(_Segment(torch.zeros_like(iterate)))
    segment = segments[-1]
    segment.total += iterate
    segment.steps += 1
    if segment.steps * SEGMENTS >= step.schedule.steps or step.index == step.schedule.steps:
        segment.loss = (population.loss(network.outputs(rows.x), rows.y) * rows.weight).sum(-1)


def valley(losses: np.ndarray) -> np.ndarray:
    """Which segments to average, given the held-out loss after each."""
    places = np.arange(len(losses))
    for begin in places[: 1 - PATIENCE_TO_BEGIN]:
        first = losses[begin : begin + PATIENCE_TO_BEGIN]
        if first.argmin() == 0:
            high = losses > (1 + TOLERANCE) * first.mean()
            ends = (end for end in places[begin + 1 :] if high[end : end + PATIENCE_TO_END].all())
            return (places >= begin) & (places < next(ends, len(losses)))
    return places == places[-1]

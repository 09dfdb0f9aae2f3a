"""The one training loop: Adam on a whole population, whose members stay independent."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor

from covshift.methods.batches import Batch, Feed
from covshift.methods.network import Network
from covshift.methods.population import Population
from covshift.methods.shortcuts import cheapest_step
from covshift.methods.step import Step

# Targets are standardised, so a constant's loss is about 1.
DIVERGED_LOSS = 1e3


@dataclass(frozen=True)
class Schedule:
    """How long and how fast to train."""

    steps: int
    rate: float
    batch_size: int
    gate_rate: float = 1e-2
    anneal: bool = True  # lower the rates to zero along a cosine
    warm_up: int = 0  # steps with `Step.warming_up` set; Adam starts afresh after them


LINEAR = Schedule(steps=1500, rate=1e-2, batch_size=1024)
TABLE_MLP = Schedule(steps=1000, rate=1e-2, batch_size=128)
IMAGE_MLP = Schedule(steps=1000, rate=2e-3, batch_size=512)


def default_schedule(population: Population) -> Schedule:
    if population.linear or population.image:
        return LINEAR if population.linear else IMAGE_MLP
    # Batches grow with the table, so that a large one is still seen several times over.
    rows = min(max(population.n_rows // 32, TABLE_MLP.batch_size), 1024)
    return replace(TABLE_MLP, batch_size=rows)


def descend(
    groups: Sequence[tuple[list[Tensor], float]],
    gradients: Callable[[int], Sequence[Tensor]],
    schedule: Schedule,
) -> Tensor:
    """Run Adam in place on (parameters, rate) groups; return which members overflowed.

    This calls torch's fused kernel itself: `torch.optim` takes over a second to import, and its
    bookkeeping costs more than a small model's whole step.
    """
    parameters = [parameter for group, _ in groups for parameter in group]
    means = [torch.zeros_like(parameter) for parameter in parameters]
    squares = [torch.zeros_like(parameter) for parameter in parameters]
    count = torch.zeros((), device=parameters[0].device)
    values = [parameter.detach() for parameter in parameters]
    for index in range(schedule.steps):
        if index == schedule.warm_up:
            for tensor in (*means, *squares, count):
                tensor.zero_()
        slopes = [slope.contiguous() for slope in gradients(index)]
        factor = (1 + math.cos(math.pi * index / schedule.steps)) / 2 if schedule.anneal else 1
        count += 1
        start = 0
        for group, rate in groups:
            own = slice(start, start := start + len(group))
            torch._fused_adam_(
                *(values[own], slopes[own], means[own], squares[own], [], [count] * len(group)),
                lr=rate * factor,
                beta1=0.9,
                beta2=0.999,
                weight_decay=0.0,
                eps=1e-8,
                amsgrad=False,
                maximize=False,
            )
    return ~torch.cat([square.flatten(2) for square in squares], 2).isfinite().all(2)


def train(
    start: Network,
    feed: Feed,
    schedule: Schedule,
    gradients: Callable[[Step], Sequence[Tensor]],
    transform: Callable[[Step, Batch], Batch] | None = None,
) -> Network:
    """Give each member its own copy of `start` and follow `gradients` in its parameters."""
    population = feed.population

    def own(tensor: Tensor) -> Tensor:
        copy = torch.empty(*population.shape, *tensor.shape[2:], device=tensor.device)
        return copy.copy_(tensor.detach()).requires_grad_()

    network = Network([(own(w), own(b)) for w, b in start.layers], selected=start.selected)
    groups = [(network.parameters, schedule.rate)]
    if start.gates:
        network.gates = replace(start.gates, mean=own(start.gates.mean))
        groups.append(([network.gates.mean], schedule.gate_rate))
    if population.image and population.device == "cpu" and has_bfloat16():
        network.precision = "bfloat16"
    kind = Step if transform or network.precision == "bfloat16" else cheapest_step(feed)

    # A linear classifier keeps the prior that it has when solved outright; see `exact`.
    prior = population.stack([np.full((1, 1), 1 / s.total_weight) for s in population.samples])
    has_prior = population.linear and not population.least_squares

    def step(index: int) -> Sequence[Tensor]:
        first, *rest = gradients(kind(network, feed, index < schedule.warm_up, transform))
        return [first + prior * network.layers[0][0].detach() if has_prior else first, *rest]

    # The cast weights must not be cached, since Adam changes them behind autocast's back.
    with torch.autocast("cpu", enabled=network.precision == "bfloat16", cache_enabled=False):
        overflowed = descend(groups, step, schedule)
    for parameter in network.parameters:
        parameter.requires_grad_(False)
    rows = slice(0, None, 1 + population.n_rows // 1024)
    loss = population.loss(network.outputs(population.x[..., rows]), population.y[..., rows])
    network.diverged = overflowed | ~(loss.median(-1).values < DIVERGED_LOSS)
    return network


def has_bfloat16() -> bool:
    """Whether this processor multiplies bfloat16 in hardware; emulating it is slower."""
    return torch.cpu._is_avx512_bf16_supported()

"""The one training loop: Adam on a whole population, whose members stay independent."""

import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace

import torch
from torch import Tensor

from covshift.methods.engine.batches import Batch, Feed
from covshift.methods.engine.environments import Redrawn
from covshift.methods.engine.network import Network
from covshift.methods.engine.population import Population
from covshift.methods.engine.schedule import Schedule
from covshift.methods.engine.shortcuts import NeedsRows
from covshift.methods.engine.step import Step

# Targets are standardised, so a constant's loss is about 1.
DIVERGED_LOSS = 1e3
CHECKPOINTS = 50

Penalty = Callable[[Network, Sequence[Tensor]], Sequence[Tensor]]


@dataclass(frozen=True)
class Training:
    """What a method asks of a model: its hooks, put together."""

    schedule: Schedule
    start: Callable[[], Network]
    objective: Callable[[Step], Tensor]
    gradients: Callable[[Step], Sequence[Tensor]]
    plain: bool = False  # whether it is ERM under `weights`, on the `selected` columns
    convex: bool = False  # whether all that it changes is a convex objective
    weights: Tensor | None = None  # [seed, trial, row], on top of the user's
    selected: Tensor | None = None  # [seed, trial, column], bool
    environments: Tensor | Redrawn | None = None
    transform: Callable[[Step, Batch], Batch] | None = None
    finish: Callable[[Step], None] | None = None


class Adam:
    """Adam in place, on groups of parameters that each have a rate.

    This calls torch's fused kernel itself: `torch.optim` takes over a second to import, and its
    bookkeeping costs more than a small model's whole step.
    """

    def __init__(self) -> None:
        self.groups: list[tuple[slice, float]] = []
        self.values: list[Tensor] = []
        self.means: list[Tensor] = []
        self.squares: list[Tensor] = []
        self.count = torch.zeros(())

    def __len__(self) -> int:
        return len(self.values)

    def add(self, parameters: Sequence[Tensor], rate: float) -> None:
        if parameters:
            self.groups.append((slice(len(self), len(self) + len(parameters)), rate))
            self.values += [parameter.detach() for parameter in parameters]
            self.means += map(torch.zeros_like, parameters)
            self.squares += map(torch.zeros_like, parameters)
            self.count = self.count.to(parameters[0].device)

    def restart(self) -> None:
        for tensor in (*self.means, *self.squares, self.count):
            tensor.zero_()

    def step(self, slopes: Sequence[Tensor], factor: float) -> None:
        slopes = [slope.contiguous() for slope in slopes]
        self.count += 1
        for own, rate in self.groups:
            values = self.values[own]
            torch._fused_adam_(
                *(values, slopes[own], self.means[own], self.squares[own]),
                *([], [self.count] * len(values)),
                lr=rate * factor,
                beta1=0.9,
                beta2=0.999,
                weight_decay=0.0,
                eps=1e-8,
                amsgrad=False,
                maximize=False,
            )

    def overflowed(self, shape: tuple[int, int]) -> Tensor:
        """Which members [seed, trial] have met a gradient that is not finite."""
        squares = torch.cat([square.reshape(*shape, -1) for square in self.squares], 2)
        return ~squares.isfinite().all(2)


def descend(
    parameters: Sequence[Tensor], gradients: Callable[[], Sequence[Tensor]], schedule: Schedule
) -> None:
    """Run Adam in place on any tensors, such as a method's row weights."""
    adam = Adam()
    adam.add(parameters, schedule.rate)
    for index in range(schedule.steps):
        adam.step(gradients(), schedule.factor(index))


def train(
    population: Population,
    training: Training,
    step_class: Callable[[Feed], type[Step]],
    penalty: Penalty | None = None,
) -> Network:
    """Give each member its own copy of the start, and follow the method's gradients.

    `step_class` offers the model's cheapest kind of step, and `penalty` adds its own gradients.
    """
    start = training.start()
    if training.selected is not None:
        start = replace(start, selected=training.selected)

    def feed() -> Feed:
        source = training.weights, training.environments, training.schedule.batch_size
        return Feed(population, *source, changes_rows=training.transform is not None)

    with seeded(population):
        try:
            return _descend(start, first := feed(), step_class(first), training, penalty)
        except NeedsRows:
            return _descend(start, feed(), Step, training, penalty)


def _descend(
    start: Network, feed: Feed, kind: type[Step], training: Training, penalty: Penalty | None
) -> Network:
    population, schedule = feed.population, training.schedule
    network, adam = start.trainable(population), Adam()
    network.precision = kind.precision
    adam.add(network.trunk, schedule.rate)
    adam.add([network.gates.mean] if network.gates else [], schedule.gate_rate)
    remembered = checkpoints(schedule.steps)[:-1] if population.keep_history else ()
    history = []
    for index in range(schedule.steps):
        if index == schedule.warm_up:
            adam.restart()
        step = kind(network, feed, index, schedule, training.transform)
        slopes = training.gradients(step)
        if len(slopes) > len(adam):
            adam.add(step.parameters[len(adam) :], schedule.own_rate)
        adam.step(penalty(network, slopes) if penalty else slopes, schedule.factor(index))
        if index + 1 in remembered:
            history.append((index + 1, network.fits(population)))
    network.freeze()
    if training.finish:
        with torch.no_grad():
            training.finish(kind(network, feed, schedule.steps, schedule))
    if population.keep_history:
        network.history = [*history, (schedule.steps, network.fits(population))]
    rows = slice(0, None, 1 + population.n_rows // 1024)
    loss = population.loss(network.outputs(population.x[..., rows]), population.y[..., rows])
    network.diverged = adam.overflowed(population.shape) | ~(loss.median(-1).values < DIVERGED_LOSS)
    return network


def checkpoints(steps: int) -> tuple[int, ...]:
    """The steps after which a training curve has a point. The last step is one of them."""
    return tuple(sorted({math.ceil(steps * (k + 1) / CHECKPOINTS) for k in range(CHECKPOINTS)}))


@contextmanager
def seeded(population: Population) -> Iterator[None]:
    """Seed torch's own generator, which a user's modules draw from, and restore it afterwards."""
    devices = [] if population.device == "cpu" else [population.device]
    with torch.random.fork_rng(devices):
        seed = int(population.rngs("torch")[0].integers(2**31))
        (torch.manual_seed if devices else torch.default_generator.manual_seed)(seed)
        yield

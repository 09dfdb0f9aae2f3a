"""Fit any list of (method, sample, seed) by packing it into populations."""

import copy
import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain
from typing import Any

import numpy as np
import torch

from covshift.common.messages import nearest
from covshift.methods.contract import Method
from covshift.methods.engine.batches import TrainAlone
from covshift.methods.engine.losses import loss_for
from covshift.methods.engine.population import Population
from covshift.methods.engine.step import Unsupported
from covshift.methods.fit import Fit
from covshift.methods.models.registry import get_model
from covshift.methods.sample import Sample

# Cells per population. Past the first, batching more seeds only spills the cache; the second
# bounds memory by splitting a seed's trials.
CACHE_CELLS = 1 << 19
MEMORY_CELLS = 1 << 22


@dataclass(frozen=True)
class Member:
    """One fit to be made. Members of one seed should share their `Sample` object."""

    method: Method
    sample: Sample
    seed: int = 0

    @property
    def structure(self) -> tuple[object, ...]:
        """What the members of one population have in common."""
        sample = self.sample
        shapes = [getattr(part, "shape", None) for part in (sample.x, sample.envs, sample.x_target)]
        data = *shapes, sample.n_classes, sample.image
        return *self.method.shared(), *self.method.model.shared(), *data

    @property
    def identity(self) -> tuple[object, ...]:
        """Equal for members that would give the same fit."""
        tuned = *self.method.per_member().values(), *self.method.model.per_member().values()
        return self.structure, tuned, id(self.sample), self.seed

    @property
    def without_model(self) -> tuple[object, ...]:
        """Equal for members that differ only in their model."""
        method = *self.method.shared(), *self.method.per_member().values()
        return method, id(self.sample), self.seed


Grid = list[list[Member]]  # [seed][trial]
Stages = defaultdict[tuple[object, ...], dict[str, Any]]  # by `Member.without_model`


def fit_population(
    members: Sequence[Member], model: Any = "linear", device: str = "cpu", history: bool = False
) -> list[Fit]:
    """Train all members, in as few populations as they allow. Equal members share one fit.

    `model` is for the methods that have none yet. With `history`, fits keep their earlier states.
    """
    model = get_model(model)
    check_device(device)
    members = [replace(m, method=m.method.on(m.method.model or model)) for m in members]
    for member in members:
        member.method.validate()
    keys = [member.identity for member in members]
    distinct = dict(zip(keys, members, strict=True))
    fits: dict[int, Fit] = {}
    fit = partial(_fit, device=device, history=history, stages=Stages(dict))
    _keep_freed_memory()
    with _flushing_denormals():
        for grid in _grids(distinct):
            try:
                trained = fit(grid)
            except TrainAlone:
                trained = [fit([[member]])[0] for member in chain(*grid)]
            fits.update(zip(map(id, chain(*grid)), trained, strict=True))
    return [fits[id(distinct[key])] for key in keys]


def check_device(device: str) -> None:
    kind, _, number = device.partition(":")
    if device != "cpu" and (kind != "cuda" or not (number or "0").isdigit()):
        raise ValueError(f"unknown device {device!r}; {nearest(device, ['cpu', 'cuda'])}")
    if kind == "cuda" and int(number or 0) >= torch.cuda.device_count():
        raise ValueError(f"device {device!r} is not available here; use 'cpu'")


def _grids(members: dict[tuple[object, ...], Member]) -> Iterator[Grid]:
    """Rectangles of members that differ only in their data and their tuned numbers."""
    rows: dict[tuple[object, ...], list[Member]] = defaultdict(list)
    for (structure, _, sample, seed), member in members.items():
        rows[structure, sample, seed].append(member)
    grids: dict[tuple[object, ...], Grid] = defaultdict(list)
    for (structure, _, _), row in rows.items():
        for part in _split(row, MEMORY_CELLS // _cells(row[0])):
            grids[structure, len(part)].append(part)
    for grid in grids.values():
        first = grid[0][0]
        fitting = CACHE_CELLS // (len(grid[0]) * _cells(first) + first.sample.x.size // 8)
        # A few seeds too many cost less than a further population, which repeats every step.
        parts = max(round(len(grid) / max(fitting, 1)), 1)
        yield from _split(grid, math.ceil(len(grid) / parts))


def _cells(member: Member) -> int:
    return member.method.model.cells(member.sample)


def _split(items: list, size: int) -> list[list]:
    size = max(size, 1)
    return [items[start : start + size] for start in range(0, len(items), size)]


def _allowed(sample: Sample, method: Method) -> Sample:
    """A method sees environment labels and target rows only if it asks for them."""
    if sample.envs is not None and not (method.needs_envs or method.uses_envs):
        sample = replace(sample, envs=None)
    if sample.x_target is not None and not method.needs_target:
        sample = replace(sample, x_target=None)
    return sample


def _fit(grid: Grid, device: str, history: bool, stages: Stages) -> list[Fit]:
    method, sample = copy.copy(grid[0][0].method), grid[0][0].sample
    samples = [_allowed(row[0].sample, method) for row in grid]
    n_envs = min(each.n_envs for each in samples)
    has_target = sample.x_target is not None
    if reason := method.why_skipped(sample.n_classes, n_envs, sample.image, has_target):
        raise Unsupported(reason)
    seeds, loss = [row[0].seed for row in grid], loss_for(sample.n_classes)
    population = Population(samples, seeds, len(grid[0]), loss, device, history)
    population.stages.extend(stages[member.without_model] for member in chain(*grid))
    for name in method.per_member():
        values = [[getattr(member.method, name) for member in row] for row in grid]
        setattr(method, name, population.tensor(values))
    models = [[member.method.model for member in row] for row in grid]
    vars(method)["model"] = method.model.for_members(models)
    # One table model's steps are too small to share, and on a busy machine threads stall.
    alone = population.shape == (1, 1) and not population.image
    with torch.enable_grad(), one_torch_thread() if alone else nullcontext():
        return method.fit(population)


@contextmanager
def one_torch_thread() -> Iterator[None]:
    usual = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(usual)


def _keep_freed_memory() -> None:
    """Free one large block, untouched. glibc then keeps blocks of that size for reuse.

    Otherwise it hands each step's tensors back to the system, and a third of the time goes on
    faulting them in again.
    """
    np.empty(31 << 20, np.uint8)


@contextmanager
def _flushing_denormals() -> Iterator[None]:
    """Closing gates and decaying weights pass through denormals, which are very slow."""
    torch.set_flush_denormal(True)
    try:
        yield
    finally:
        torch.set_flush_denormal(False)

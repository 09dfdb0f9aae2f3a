"""Fit any list of (method, sample, seed) by packing it into populations."""

import copy
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, replace
from itertools import chain

import numpy as np
import torch

from covshift.common.messages import nearest
from covshift.methods.contract import Method
from covshift.methods.fit import Fit
from covshift.methods.losses import loss_for
from covshift.methods.population import MODELS, Population, hidden_layers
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


def fit_population(
    members: Sequence[Member], model: str = "linear", device: str = "cpu"
) -> list[Fit]:
    """Train all members, in as few populations as they allow. Equal members share one fit."""
    if model not in MODELS:
        raise ValueError(f"unknown model {model!r}; {nearest(model, MODELS)}")
    check_device(device)
    members = [replace(member, method=member.method.resolved(model)) for member in members]
    keys = [(repr(m.method), id(type(m.method)), id(m.sample), m.seed) for m in members]
    distinct = dict(zip(keys, members, strict=True))
    fits: dict[int, Fit] = {}
    _keep_freed_memory()
    with _flushing_denormals():
        for grid in _grids(list(distinct.values()), model):
            fits.update(zip(map(id, chain(*grid)), _fit(grid, model, device), strict=True))
    return [fits[id(distinct[key])] for key in keys]


def check_device(device: str) -> None:
    kind, _, number = device.partition(":")
    if device != "cpu" and (kind != "cuda" or not (number or "0").isdigit()):
        raise ValueError(f"unknown device {device!r}; {nearest(device, ['cpu', 'cuda'])}")
    if kind == "cuda" and int(number or 0) >= torch.cuda.device_count():
        raise ValueError(f"device {device!r} is not available here; use 'cpu'")


def _grids(members: list[Member], model: str) -> Iterator[list[list[Member]]]:
    """Rectangles [seed][trial] of members that differ only in data and tuned numbers."""
    rows: dict[tuple[object, ...], list[Member]] = defaultdict(list)
    for member in members:
        method, sample = member.method, member.sample
        tuned = method.per_member()
        fixed = {name: value for name, value in vars(method).items() if name not in tuned}
        data = sample.x.shape, sample.n_classes, sample.image, sample.envs is None
        rows[(type(method), repr(fixed), data), id(sample), member.seed].append(member)
    grids: dict[tuple[object, ...], list[list[Member]]] = defaultdict(list)
    for (structure, _, _), row in rows.items():
        for part in _split(row, MEMORY_CELLS // _cells(row[0].sample, model)):
            grids[structure, len(part)].append(part)
    for grid in grids.values():
        sample = grid[0][0].sample
        yield from _split(
            grid, CACHE_CELLS // (len(grid[0]) * _cells(sample, model) + sample.x.size // 8)
        )


def _cells(sample: Sample, model: str) -> int:
    """Roughly how many numbers one member's largest tensors hold."""
    rows, columns = sample.x.shape
    widest = max(hidden_layers(model, sample.image), default=0)
    return rows * max(sample.n_classes, 1) + columns**2 + 2 * widest**2


def _split(items: list, size: int) -> list[list]:
    size = max(size, 1)
    return [items[start : start + size] for start in range(0, len(items), size)]


def _fit(grid: list[list[Member]], model: str, device: str) -> list[Fit]:
    method, sample = copy.copy(grid[0][0].method), grid[0][0].sample
    samples = [row[0].sample for row in grid]
    if not method.needs_envs and sample.envs is not None:
        samples = [replace(each, envs=None) for each in samples]
    n_envs = min(1 if each.envs is None else int(each.envs.max()) + 1 for each in samples)
    if reason := method.skip_reason(model, sample.n_classes, n_envs, sample.image):
        raise ValueError(f"{method.name} {reason}")
    population = Population(
        samples,
        [row[0].seed for row in grid],
        len(grid[0]),
        loss_for(sample.n_classes),
        hidden_layers(method.fixed_model if method.fixed_model in MODELS else model, sample.image),
        device,
    )
    for name in method.per_member():
        values = [[getattr(member.method, name) for member in row] for row in grid]
        setattr(method, name, population.tensor(values))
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

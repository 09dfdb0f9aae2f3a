"""Pack jobs into units: populations that a worker trains at once and that are saved together.

Large units are efficient, since a step of a small model costs mostly interpreter time. Small units
keep every core busy, and lose little to a kill.
"""

import math
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass

from covshift.benchmark.sweep.costs import Cost, Shape
from covshift.benchmark.sweep.plan import Job
from covshift.benchmark.sweep.training import runs_users_code

UNIT_SECONDS = 40
UNIT_FITS = 400
UNIT_BYTES = 2**28
RETRY_UNITS = 16


@dataclass(frozen=True)
class Unit:
    jobs: Sequence[Job]
    seconds: float
    """An estimate."""


def pack(
    jobs: Iterable[Job],
    shapes: dict[str, Shape],
    cost_of: Callable[[Job], Cost],
    workers: int,
    failed_before: Collection[str] = (),
) -> list[Unit]:
    """Return units, the longest first, so that the short ones fill the gaps at the end."""
    groups = defaultdict(list)
    for job in jobs:
        again = job.key in failed_before
        groups[job.method.name, job.model, shapes[job.task.name], again].append(job)
    costs = {job.key: cost_of(job) for group in groups.values() for job in group}
    total = sum(cost.per_fit for cost in costs.values())
    budget = UNIT_SECONDS if workers == 1 else min(UNIT_SECONDS, max(total / (2 * workers), 1))

    units = []
    for (*_, shape, again), group in groups.items():
        overhead = max(costs[job.key].overhead for job in group)
        work = sum(costs[job.key].per_fit for job in group)
        method = group[0].method
        count = max(
            # A plug-in that fits by itself gains nothing from company, and may take any time.
            len(group) if runs_users_code(group[0]) and method.overrides("fit") else 1,
            math.ceil(len(group) / UNIT_FITS),
            math.ceil(work / max(budget, min(overhead, UNIT_SECONDS))),
            math.ceil(len({_data(job) for job in group}) * shape.bytes / UNIT_BYTES),
            # A hang or a crash fails its whole unit. Smaller ones let the sound fits through.
            RETRY_UNITS if again else 1,
        )
        for part in _divide(group, count):
            units.append(Unit(part, overhead + sum(costs[job.key].per_fit for job in part)))
    return sorted(units, key=lambda unit: -unit.seconds)


def _data(job: Job) -> tuple[str, int]:
    return job.task.name, job.seed


def _divide(jobs: list[Job], count: int) -> list[list[Job]]:
    """Cut into about `count` even parts. Trials on the same data share work, so they stay close."""
    by_data = defaultdict(list)
    for job in jobs:
        by_data[_data(job)].append(job)
    seeds = list(by_data.values())
    if count <= len(seeds):
        return [[job for seed in part for job in seed] for part in _even(seeds, count)]
    return [part for seed in seeds for part in _even(seed, math.ceil(count / len(seeds)))]


def _even(items: list, count: int) -> list[list]:
    count = min(count, len(items))
    return [items[i * len(items) // count : (i + 1) * len(items) // count] for i in range(count)]

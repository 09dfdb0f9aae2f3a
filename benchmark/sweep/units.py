"""Pack jobs into units: populations that a worker trains at once and that are saved together.

Large units are efficient, since a step of a small model costs mostly interpreter time. Small units
keep every core busy, and lose little to a kill. The costs are only guesses, so fits that share
work are parted only where the guess is far above a unit's usual length, or cores would idle.
"""

import math
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass

from covshift.benchmark.sweep.costs import Shape
from covshift.benchmark.sweep.plan import Job
from covshift.benchmark.sweep.training import by_data, runs_users_code
from covshift.methods.models.contract import Cost

USUAL_SECONDS = 40
LONGEST_SECONDS = 600
SHARED_FITS = 16  # a smaller population spends most of each step in the interpreter
MOST_FITS = 1000
MOST_BYTES = 2**28
RETRY_UNITS = 16


@dataclass(frozen=True, eq=False)
class Unit:
    jobs: Sequence[Job]
    cost: Cost
    """A guess, for the population and for its average fit."""

    @property
    def seconds(self) -> float:
        return max(self.cost.overhead + len(self.jobs) * self.cost.per_fit, 1e-6)

    def leading(self, seconds: float) -> Sequence[Job]:
        """Its first jobs, worth about `seconds`."""
        count = math.ceil(seconds / max(self.cost.per_fit, 1e-6))
        if _shares_between_trials_only(self.jobs[0]):
            count = len(by_data(self.jobs)[0])
        return self.jobs[:count]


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
        together = job.method.shares_stage and not runs_users_code(job)
        model = None if together else job.model  # a first stage is then run once for all models
        groups[job.method.name, model, shapes[job.task.name], again].append(job)
    costs = {job.key: cost_of(job) for group in groups.values() for job in group}
    per_worker = sum(cost.per_fit for cost in costs.values()) / workers

    def unit_of(jobs: list[Job]) -> Unit:
        own = [costs[job.key] for job in jobs]
        per_fit = sum(cost.per_fit for cost in own) / len(own)
        return Unit(jobs, Cost(max(cost.overhead for cost in own), per_fit))

    units: list[Unit] = []
    for (*_, shape, again), group in groups.items():
        first = group[0]
        count = max(
            _parts_by_time(unit_of(group), workers, per_worker),
            # A plug-in that fits by itself gains nothing from company, and may take any time.
            len(group) if runs_users_code(first) and first.method.overrides("fit") else 1,
            math.ceil(len(group) / MOST_FITS),
            math.ceil(len(by_data(group)) * shape.bytes / MOST_BYTES),
            # A hang or a crash fails its whole unit. Smaller ones let the sound fits through.
            RETRY_UNITS if again else 1,
        )
        units += map(unit_of, _divide(group, count))
    return sorted(units, key=lambda unit: -unit.seconds)


def any_users_code(units: Iterable[Unit]) -> bool:
    return any(runs_users_code(unit.jobs[0]) for unit in units)


def _shares_between_trials_only(job: Job) -> bool:
    """A method that fits by itself takes one seed after another."""
    return job.method.overrides("fit")


def _parts_by_time(whole: Unit, workers: int, per_worker: float) -> int:
    """Into how many units to cut a group, given each worker's share of the run's seconds."""
    overhead, fits = whole.cost.overhead, len(whole.jobs)
    work = fits * whole.cost.per_fit
    wanted: float = USUAL_SECONDS
    if workers > 1:
        # Four units for each worker even out wrong guesses, unless their overheads cost more.
        wanted = min(wanted, max(per_worker / 4, 10 * overhead, 1))
    count = math.ceil(work / wanted)
    if _shares_between_trials_only(whole.jobs[0]):
        count = min(count, len(by_data(whole.jobs)))
    elif overhead:
        count = min(count, fits // SHARED_FITS)
        if count > workers:
            count -= count % workers  # or else the last round would leave some workers idle
    longest = min(LONGEST_SECONDS, max(per_worker, overhead, 1))
    return max(count, math.ceil(round(work / longest, 6)))


def _divide(jobs: list[Job], count: int) -> list[list[Job]]:
    """Cut into about `count` even parts. Trials on the same data share work, so they stay close."""
    seeds = by_data(jobs)
    if count <= len(seeds):
        return [[job for seed in part for job in seed] for part in _even(seeds, count)]
    return [part for seed in seeds for part in _even(seed, math.ceil(count / len(seeds)))]


def _even(items: list, count: int) -> list[list]:
    count = min(count, len(items))
    return [items[i * len(items) // count : (i + 1) * len(items) // count] for i in range(count)]

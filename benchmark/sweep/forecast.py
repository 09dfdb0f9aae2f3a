"""How long a run will take.

The guesses of `costs` can be ten times off, but they err alike for one method and model. So one
unit of each kind is timed, and the ratio of its time to its guess corrects the others.
"""

import math
import statistics
import time
from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from covshift.benchmark.sweep.units import Unit


class Kind(NamedTuple):
    """Units of one kind run the same code, and differ in the size of their data."""

    method: str
    model: str
    classifies: bool
    image: bool

    @classmethod
    def of(cls, unit: Unit) -> "Kind":
        job = unit.jobs[0]
        return cls(job.method.name, job.model, job.task.n_classes > 0, job.task.image)


class Forecast:
    def __init__(self, units: Sequence[Unit], workers: int) -> None:
        self.workers = workers
        self.finished_fits, self.all_fits = 0, sum(len(unit.jobs) for unit in units)
        self._unfinished = {unit: Kind.of(unit) for unit in units}
        self._started: dict[Unit, float] = {}
        self._by_kind: dict[Kind, list[Unit]] = defaultdict(list)
        for unit, kind in self._unfinished.items():
            self._by_kind[kind].append(unit)
        self._guessed = {kind: _guess(own) for kind, own in self._by_kind.items()}
        self._timed: dict[Kind, tuple[float, float]] = {}  # seconds taken, and guessed
        self._ratios = dict.fromkeys(self._by_kind, 1.0)

    def samples(self) -> list[Unit]:
        """A unit of middling size from each kind, beginning with the kind that weighs most."""
        kinds = sorted(self._guessed, key=self._guessed.__getitem__, reverse=True)
        return [own[len(own) // 2] for own in map(self._by_kind.__getitem__, kinds)]

    def samples_first(self) -> list[Unit]:
        """All units, in the order that makes the forecast good soonest."""
        return list(dict.fromkeys([*self.samples(), *self._unfinished]))

    def start(self, unit: Unit) -> None:
        self._started[unit] = time.monotonic()

    def finish(self, unit: Unit, seconds: float | None) -> None:
        """A unit that was lost has no time."""
        del self._unfinished[unit]
        self.finished_fits += len(unit.jobs)
        if seconds is not None:
            self.observe(unit, seconds)

    def observe(self, unit: Unit, seconds: float) -> None:
        taken, guessed = self._timed.get(kind := Kind.of(unit), (0, 0))
        self._timed[kind] = taken + max(seconds, 1e-6), guessed + unit.seconds
        known = {kind: taken / guessed for kind, (taken, guessed) in self._timed.items()}
        # A kind that is not timed yet follows its method and model on other tasks, or else the
        # usual ratio. That counts a ratio of 1 too, lest one odd method speak for all.
        related = {(kind.method, kind.model): ratio for kind, ratio in known.items()}
        usual = math.exp(statistics.median(map(math.log, [1, *known.values()])))
        self._ratios = {
            kind: known.get(kind) or related.get((kind.method, kind.model), usual)
            for kind in self._by_kind
        }

    @property
    def timed_share(self) -> float:
        """The share of the run's work that is of a kind which has been timed."""
        work = {kind: guess * self._ratios[kind] for kind, guess in self._guessed.items()}
        return sum(work[kind] for kind in list(self._timed)) / sum(work.values())

    def seconds_of(self, unit: Unit) -> float:
        return unit.seconds * self._ratios[Kind.of(unit)]

    def seconds_left(self) -> float:
        now, left = time.monotonic(), []
        for unit, kind in list(self._unfinished.items()):  # the progress bar's thread asks too
            seconds, spent = unit.seconds * self._ratios[kind], now - self._started.get(unit, now)
            left.append(max(seconds - spent, spent / 10))
        return max([sum(left) / self.workers, *left])


def _guess(units: Iterable[Unit]) -> float:
    return sum(unit.seconds for unit in units)

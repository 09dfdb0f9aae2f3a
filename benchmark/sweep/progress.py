"""Progress on standard error: a bar at a terminal, and a line now and then in a log."""

import logging
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

from covshift.benchmark.sweep.units import Unit

log = logging.getLogger(__name__)
LOG_EVERY_SECONDS = 30


def duration(seconds: float) -> str:
    if seconds < 90:
        return f"{max(seconds, 1):.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 5400 else f"{seconds / 3600:.1f} h"


class ProgressEstimate:
    """Counts finished units, and corrects the estimate of the rest by the pace so far."""

    def __init__(self, units: Sequence[Unit], workers: int) -> None:
        self.fits, self.all_fits = 0, sum(len(unit.jobs) for unit in units)
        self.work, self.all_work = 0.0, sum(unit.seconds for unit in units)
        self._started = time.monotonic()
        self._end = self._started + wall_seconds(units, workers)

    def add(self, unit: Unit) -> None:
        self.fits += len(unit.jobs)
        self.work += unit.seconds
        self._end = self._started + (time.monotonic() - self._started) * self.all_work / self.work

    def __str__(self) -> str:
        left = f", about {duration(self._end - time.monotonic())} left"
        return f"{self.fits:,} of {self.all_fits:,} fits{left * (self.fits < self.all_fits)}"


def wall_seconds(units: Sequence[Unit], workers: int) -> float:
    seconds = [unit.seconds for unit in units]
    return max([sum(seconds) / workers, *seconds])


@contextmanager
def progress(name: str, units: Sequence[Unit], workers: int) -> Iterator[Callable[[Unit], None]]:
    """Yield a function to call with each finished unit."""
    estimate = ProgressEstimate(units, workers)
    if not sys.stderr.isatty():
        logged = time.monotonic()

        def write_line(unit: Unit) -> None:
            nonlocal logged
            estimate.add(unit)
            if time.monotonic() - logged > LOG_EVERY_SECONDS:
                logged = time.monotonic()
                log.info("%s: %s", name, estimate)

        yield write_line
        return

    from rich.console import Console
    from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn

    columns = (
        TextColumn("{task.description}", markup=False),
        BarColumn(),
        TimeElapsedColumn(),
        TextColumn("{task.fields[estimate]}"),
    )
    with Progress(*columns, console=Console(stderr=True), refresh_per_second=2) as bar:
        task = bar.add_task(name, total=estimate.all_work, estimate=estimate)

        def advance(unit: Unit) -> None:
            estimate.add(unit)
            bar.update(task, completed=estimate.work)

        yield advance

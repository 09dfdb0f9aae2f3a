"""Progress on standard error: a bar at a terminal, and a line now and then in a log."""

import logging
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from covshift.benchmark.sweep.forecast import Forecast
from covshift.common.messages import counted

log = logging.getLogger(__name__)
LOG_EVERY_SECONDS = 30
TRUSTED_SHARE = 0.75  # of the work must be of a timed kind before the run's length is announced


def duration(seconds: float) -> str:
    if seconds < 90:
        return f"{max(seconds, 1):.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 5400 else f"{seconds / 3600:.1f} h"


def time_on_workers(seconds: float, workers: int) -> str:
    return f"about {duration(seconds)} on {counted(workers, 'core')}"


class Status:
    """A run's progress in words. It is worked out whenever it is printed."""

    def __init__(self, name: str, forecast: Forecast) -> None:
        self.name, self.forecast = name, forecast
        self._started = self._logged = time.monotonic()
        self._announced = False

    @property
    def done(self) -> bool:
        return self.forecast.finished_fits == self.forecast.all_fits

    @property
    def elapsed(self) -> float:
        return time.monotonic() - self._started

    def announce_length(self) -> None:
        """Say once how long the run takes, as soon as that is known."""
        forecast = self.forecast
        if not (self._announced or self.done) and forecast.timed_share >= TRUSTED_SHARE:
            self._announced = True
            total = time_on_workers(self.elapsed + forecast.seconds_left(), forecast.workers)
            log.info("%s: training takes %s", self.name, total)

    def log(self) -> None:
        self.announce_length()
        if time.monotonic() - self._logged > LOG_EVERY_SECONDS:
            self._logged = time.monotonic()
            log.info("%s: %s", self.name, self)

    def __str__(self) -> str:
        forecast = self.forecast
        fits = f"{forecast.finished_fits:,} of {forecast.all_fits:,} fits"
        if self.done:
            return fits
        if not forecast.timed_share:
            return f"{fits}, timing the first"
        hedge = "about" if self._announced else "perhaps"
        return f"{fits}, {hedge} {duration(forecast.seconds_left())} left"


@contextmanager
def progress(name: str, forecast: Forecast) -> Iterator[Callable[[], None]]:
    """Yield a function to call after each unit."""
    status = Status(name, forecast)
    if not sys.stderr.isatty():
        yield status.log
        return

    from rich.console import Console
    from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn

    columns = (
        TextColumn("{task.description}", markup=False),
        BarColumn(),
        TimeElapsedColumn(),
        TextColumn("{task.fields[status]}"),
    )
    with Progress(*columns, console=Console(stderr=True), refresh_per_second=2) as bar:
        task = bar.add_task(name, total=1, status=status)

        def advance() -> None:
            status.announce_length()
            elapsed = status.elapsed
            bar.update(task, completed=elapsed / (elapsed + forecast.seconds_left() or 1))

        yield advance

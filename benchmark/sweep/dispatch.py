"""Keep a backend supplied with units, and decide what becomes of one that does not return."""

from collections import Counter, deque
from collections.abc import Iterator
from concurrent.futures import FIRST_COMPLETED, Future, wait
from functools import partial

from covshift.benchmark.records.record import Record
from covshift.benchmark.sweep.backends import Backend
from covshift.benchmark.sweep.forecast import Forecast
from covshift.benchmark.sweep.training import Finished, code_stamp, train_checked
from covshift.benchmark.sweep.units import Unit
from covshift.benchmark.sweep.worker import Lost, NotStarted

TIME_LIMIT_SECONDS = 600
TIME_LIMIT_FACTOR = 30
MOST_RETURNS = 8  # so that a unit which kills each Dask worker that takes it comes to an end


def dispatch(
    forecast: Forecast, backend: Backend, device: str, time_limit: float | None
) -> Iterator[list[Record]]:
    """Train the forecast's units, tell it their times, and yield each one's records as it ends."""
    waiting = deque(forecast.samples_first())
    running: dict[Future, Unit] = {}
    deaths, returns = Counter[Unit](), Counter[Unit]()
    while waiting or running:
        workers = backend.workers()
        forecast.workers = max(workers, 1)
        # A queue hides the time of transfers, and tells an adaptive cluster that there is more.
        slots = workers + (1 + workers // 4 if backend.queues else 0)
        while waiting and len(running) < slots:
            unit = waiting.popleft()
            call = partial(train_checked, unit.jobs, device, code_stamp(unit.jobs[0]))
            longest = TIME_LIMIT_FACTOR * max(unit.seconds, forecast.seconds_of(unit))
            forecast.start(unit)
            running[backend.submit(call, time_limit or max(TIME_LIMIT_SECONDS, longest))] = unit
        done = wait(running, timeout=1, return_when=FIRST_COMPLETED).done
        # A fault of the cluster ends the run, so the units that did finish are saved first.
        for future in sorted(done, key=lambda future: future.exception() is not None):
            unit, result = running.pop(future), future.result()
            if isinstance(result, Finished):
                forecast.finish(unit, result.seconds)
                yield result.records
            elif isinstance(result, NotStarted) and returns[unit] < MOST_RETURNS:
                returns[unit] += 1
                waiting.appendleft(unit)
            elif isinstance(result, Lost) and result.worth_retrying and not deaths[unit]:
                deaths[unit] += 1
                waiting.appendleft(unit)
            else:
                reason = result.reason if isinstance(result, Lost) else "no Dask worker kept it"
                forecast.finish(unit, None)
                yield [job.record("failed", reason=reason) for job in unit.jobs]

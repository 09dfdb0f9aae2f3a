"""Time a run without training it, for `--dry-run`. Nothing that is trained here is kept."""

import math
import sys
import time
from collections import deque
from collections.abc import Sequence
from concurrent.futures import FIRST_COMPLETED, Future, wait
from contextlib import suppress
from dataclasses import replace
from functools import partial

from covshift.benchmark.sweep.backends import Backend
from covshift.benchmark.sweep.forecast import Forecast
from covshift.benchmark.sweep.plan import Job
from covshift.benchmark.sweep.training import by_data, load, member_of, sample_of, train
from covshift.benchmark.sweep.units import Unit
from covshift.benchmark.sweep.worker import Lost
from covshift.methods.engine.losses import loss_for
from covshift.methods.engine.population import Population

BUDGET_SHARE = 0.1  # of the run's time, within the two bounds below
LEAST_SECONDS, MOST_SECONDS = 3, 60
SAMPLE_TIME_LIMIT = 30

FEW_STEPS, MORE_STEPS = 0.01, 0.11  # as shares of a fit's steps
SHORTEST_SCHEDULE = 50
PASS_SECONDS = 1.5  # for the sampled fits on the shorter schedule
GROWTH = 8
WHOLE_SECONDS = 1  # by the guess, for the sampled fits of a method that has no steps to cut
LIBRARY_MODULES = 10


def probe(forecast: Forecast, backend: Backend, device: str) -> None:
    """Time the forecast's samples, the weightiest first, for as long as the budget lasts."""
    started, waiting = time.monotonic(), deque(forecast.samples())
    running: dict[Future, Unit] = {}
    while waiting or running:
        while waiting and len(running) < backend.workers():
            unit = waiting.popleft()
            running[backend.submit(partial(time_unit, unit, device), SAMPLE_TIME_LIMIT)] = unit
        for future in wait(running, return_when=FIRST_COMPLETED).done:
            unit, result = running.pop(future), future.result()
            if not isinstance(result, Lost):
                forecast.observe(unit, result)
            elif result.timed_out:  # a call that was stopped is as likely as not half done
                forecast.observe(unit, max(forecast.seconds_of(unit), 2 * SAMPLE_TIME_LIMIT))
        budget = min(max(BUDGET_SHARE * forecast.seconds_left(), LEAST_SECONDS), MOST_SECONDS)
        if time.monotonic() - started > budget:
            waiting.clear()


def time_unit(unit: Unit, device: str) -> float:
    """The seconds that a unit would take, from training a part of it.

    Time grows in a line with the steps, so two short schedules give the time of the whole one.
    Where a method has no steps to cut, a few of its fits are trained to the end.
    """
    started, processor_started = time.perf_counter(), time.process_time()
    steps = _steps(unit.jobs)
    if min(steps) >= SHORTEST_SCHEDULE:
        count, seconds = _time_shortened(unit.jobs, steps, device)
    else:
        jobs = unit.leading(WHOLE_SECONDS)
        count, seconds = len(jobs), _load(jobs) + _train(jobs, device)
    # Processor time is steadier, and the ratio adds what a busy machine or a waiting plug-in costs.
    slowdown = (time.perf_counter() - started) / max(time.process_time() - processor_started, 1e-6)
    return slowdown * seconds * unit.seconds / Unit(unit.jobs[:count], unit.cost).seconds


def _time_shortened(jobs: Sequence[Job], steps: Sequence[int], device: str) -> tuple[int, float]:
    """A number of the first jobs, and the seconds that they would take in full.

    The number grows from one, since a stage that ignores `steps` may be far slower than guessed.
    """
    count, loading = 1, 0.0
    while True:
        loading += _load(jobs[:count])
        few = _train(_cut(jobs, steps, FEW_STEPS)[:count], device)
        growth = min(PASS_SECONDS / max(few, 1e-6), GROWTH)
        if count == len(jobs) or growth < 2:
            break
        count = min(int(count * growth), len(jobs))
    more = _train(_cut(jobs, steps, MORE_STEPS)[:count], device)
    rest = max(more - few, 0) * (1 - MORE_STEPS) / (MORE_STEPS - FEW_STEPS)
    return count, loading + more + rest


def _steps(jobs: Sequence[Job]) -> list[int]:
    """Each job's number of steps, or 1 where the method trains in a way of its own."""
    first = jobs[0]
    if first.method.overrides("fit"):
        return [1] * len(jobs)
    try:
        sample = sample_of(load(first.task, first.seed, first.method.sees), first)
        population = Population([sample], [first.seed], 1, loss_for(sample.n_classes))
        return [member_of(job, sample).method.schedule(population).steps for job in jobs]
    except Exception:  # a plug-in's error, which the run itself will report
        return [1] * len(jobs)


def _cut(jobs: Sequence[Job], steps: Sequence[int], share: float) -> list[Job]:
    return [
        replace(job, setting={**job.setting, "steps": math.ceil(share * count)})
        for job, count in zip(jobs, steps, strict=True)
    ]


def _load(jobs: Sequence[Job]) -> float:
    """The seconds that the data takes, which must not be mistaken for those of the steps."""
    started = time.process_time()
    with suppress(Exception):  # as in `_steps`
        for job in (group[0] for group in by_data(jobs)):
            load(job.task, job.seed, job.method.sees)
    return time.process_time() - started


def _train(jobs: Sequence[Job], device: str) -> float:
    """A library's import is paid once in a run, so a brief time that holds one is taken again."""
    modules, started = len(sys.modules), time.process_time()
    train(jobs, device)
    seconds = time.process_time() - started
    imported = len(sys.modules) - modules > LIBRARY_MODULES
    return _train(jobs, device) if imported and seconds < LEAST_SECONDS else seconds

"""Run a suite: train the fits that its folder lacks, and save each unit as it ends."""

import logging
from collections import defaultdict, deque
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, wait
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

from covshift.benchmark.analysis.run import Run, assemble
from covshift.benchmark.records.predictions import Predictions
from covshift.benchmark.records.record import Record, to_table
from covshift.benchmark.records.store import Store, distinct
from covshift.benchmark.suites.suite import Suite
from covshift.benchmark.sweep import backends
from covshift.benchmark.sweep.backends import Backend
from covshift.benchmark.sweep.costs import Costs, Shape
from covshift.benchmark.sweep.plan import Job, Plan, make_plan
from covshift.benchmark.sweep.progress import duration, progress, wall_seconds
from covshift.benchmark.sweep.training import (
    code_stamp,
    load,
    parts_of,
    runs_users_code,
    train_checked,
)
from covshift.benchmark.sweep.units import Unit, pack
from covshift.benchmark.sweep.worker import Lost
from covshift.datasets import DataUnavailable
from covshift.methods.packing import check_device

log = logging.getLogger(__name__)

WORKER_START_SECONDS = 3
TIME_LIMIT_SECONDS = 600
TIME_LIMIT_FACTOR = 30


@dataclass(frozen=True)
class Resources:
    """What a run may use. None of it changes a result, beyond rounding."""

    jobs: int | None = None
    """Cores in all; by default, every core that this process may use."""
    device: str = "cpu"
    cluster: str | None = None
    """The address of a Dask scheduler."""
    time_limit: float | None = None
    """Seconds for one unit; by default 10 minutes or 30 times its estimate, whichever is more."""

    def __post_init__(self) -> None:
        for name in ("jobs", "time_limit"):
            if (value := getattr(self, name)) is not None and not value > 0:
                raise ValueError(f"{name} must be above 0, not {value}")
        if not (self.cluster and self.device.startswith("cuda")):  # its workers have the GPUs
            check_device(self.device)

    def cores(self) -> int:
        if self.jobs:
            return self.jobs
        from joblib import cpu_count  # unlike os.cpu_count, it respects a container's quota

        return cpu_count()


def run_suite(suite: Suite, out: str | Path, resources: Resources | None = None) -> Run:
    """Train what `out` lacks of `suite`. A fit that fails is recorded, and the rest go on."""
    plan, store = make_plan(suite), Store(Path(out))
    with store.locked():
        plan = _available(plan, store)
        return run_plan(plan, store, resources or Resources())


def run_plan(
    plan: Plan, store: Store, resources: Resources, predictions: Predictions | None = None
) -> Run:
    """The body of `run_suite`, for a caller that holds the store's lock."""
    predictions = predictions or Predictions(store.folder)
    batches = [store.read_records(set_aside_damaged=True)]
    jobs = pending(plan, batches[0], predictions)
    units = _units(jobs, batches[0], resources)
    store.write_manifest(plan.manifest)

    def save(records: Iterable[Record]) -> None:
        by_method = defaultdict(list)
        for record in records:
            if record.predictions is not None:
                predictions.add(record.key, record.predictions)
            by_method[record.method].append(record)
        for batch in map(to_table, by_method.values()):
            store.add(batch)
            batches.insert(0, batch)

    save(job.record("skipped", reason=job.skip_reason) for job in jobs if job.skip_reason)
    if units:
        log.info("%s", _forecast(plan, units, resources))
        modules = {part.__module__ for unit in units for part in parts_of(unit.jobs)}
        with (
            backends.shipping(modules),
            _backend(units, resources) as backend,
            progress(plan.manifest.suite, units, resources.cores()) as advance,
        ):
            for unit, records in _dispatch(units, backend, resources):
                save(records)
                advance(unit)
    return assemble(plan.manifest, distinct(pa.concat_tables(batches)))


def estimate(suite: Suite, out: str | Path, resources: Resources | None = None) -> str:
    """Say how many fits are still to train and for about how long. Nothing is written."""
    store = Store(Path(out))
    plan = _available(make_plan(suite), store)
    return estimate_plan(plan, store.read_records(), resources or Resources())


def estimate_plan(plan: Plan, records: pa.Table, resources: Resources) -> str:
    return _forecast(plan, _units(pending(plan, records), records, resources), resources)


def pending(plan: Plan, records: pa.Table, predictions: Predictions | None = None) -> list[Job]:
    """The jobs with no record, with only a failure, or without the predictions that they keep."""
    settled = set(records["key"].filter(pc.not_equal(records["outcome"], "failed")).to_pylist())
    if predictions:
        done = records["key"].filter(pc.equal(records["outcome"], "done")).to_pylist()
        kept = [key for key in done if key in plan.jobs and plan.jobs[key].keep_predictions]
        settled -= {key for key in kept if not predictions.has(key)}
    return [job for key, job in plan.jobs.items() if key not in settled]


def without_unavailable(plan: Plan, known: pa.Table, store: Store) -> Plan:
    """Skip each task that needs training and lacks its data. It keeps any earlier rows."""
    lacking = set()
    for name, task in {job.task.name: job.task for job in pending(plan, known)}.items():
        try:
            task.prepare()
        except DataUnavailable as error:
            log.warning("Skipping %s: %s", name, error)
            lacking.add(name)
    if not lacking:
        return plan
    new = plan.manifest
    old = store.read_manifest() if store.has_run() else replace(new, tasks={}, cells=[])
    origins = {name: old if name in lacking else new for name in new.tasks}
    tasks = {name: source.tasks[name] for name, source in origins.items() if name in source.tasks}
    cells = [cell for name in tasks for cell in origins[name].cells if cell.task == name]
    jobs = {key: job for key, job in plan.jobs.items() if job.task.name not in lacking}
    return Plan(replace(new, tasks=tasks, cells=cells), jobs)


def _available(plan: Plan, store: Store) -> Plan:
    available = without_unavailable(plan, store.read_records(), store)
    if not available.jobs:  # nothing is left to run, so the first task's cause is an error
        next(iter(plan.jobs.values())).task.prepare()
    return available


def _units(jobs: Sequence[Job], records: pa.Table, resources: Resources) -> list[Unit]:
    jobs = [job for job in jobs if not job.skip_reason]
    if not jobs:
        return []
    shapes: dict[str, Shape] = {}
    for job in jobs:
        if job.task.name not in shapes:
            job.task.prepare()  # here, so that bad data stops the run before anything is trained
            shapes[job.task.name] = Shape.of(load(job.task, job.seed))
    attempted = set(records["key"].to_pylist())
    return pack(jobs, shapes, Costs(shapes, records), resources.cores(), attempted)


def _forecast(plan: Plan, units: Sequence[Unit], resources: Resources) -> str:
    count, cores = sum(len(unit.jobs) for unit in units), resources.cores()
    total = sum(not job.skip_reason for job in plan.jobs.values())
    text = f"{plan.manifest.suite}: {count:,} of {total:,} fits to train"
    if not units:
        return text
    return (
        f"{text}, about {duration(wall_seconds(units, cores))} on {cores} core{'s' * (cores > 1)}"
    )


def _backend(units: Sequence[Unit], resources: Resources) -> AbstractContextManager[Backend]:
    if resources.cluster:
        return backends.dask_cluster(resources.cluster)
    count = min(resources.cores(), len(units))
    brief = sum(unit.seconds for unit in units) < WORKER_START_SECONDS
    guarded = resources.time_limit or any(runs_users_code(unit.jobs[0]) for unit in units)
    if (count == 1 or brief) and not guarded:
        return backends.in_process()
    return backends.local_workers(count)


def _dispatch(
    units: Sequence[Unit], backend: Backend, resources: Resources
) -> Iterator[tuple[Unit, list[Record]]]:
    """Yield each unit's records as it ends. A unit whose worker dies gets one more chance."""
    waiting = deque((unit, True) for unit in units)
    running: dict[Future, tuple[Unit, bool]] = {}
    while waiting or running:
        for _ in range(min(len(waiting), backend.slots() - len(running))):
            unit, may_retry = waiting.popleft()
            call = partial(train_checked, unit.jobs, resources.device, code_stamp(unit.jobs[0]))
            limit = resources.time_limit or max(
                TIME_LIMIT_SECONDS, TIME_LIMIT_FACTOR * unit.seconds
            )
            running[backend.submit(call, limit)] = unit, may_retry
        for future in wait(running, timeout=2, return_when=FIRST_COMPLETED).done:
            (unit, may_retry), result = running.pop(future), future.result()
            if not isinstance(result, Lost):
                yield unit, result
            elif may_retry and result.worth_retrying:
                waiting.appendleft((unit, False))
            else:
                yield unit, [job.record("failed", reason=result.reason) for job in unit.jobs]

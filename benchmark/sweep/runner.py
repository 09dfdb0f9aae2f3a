"""Run a suite: train the fits that its folder lacks, and save each unit as it ends."""

import logging
from collections import defaultdict
from collections.abc import Iterable, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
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
from covshift.benchmark.sweep.dispatch import dispatch
from covshift.benchmark.sweep.forecast import Forecast
from covshift.benchmark.sweep.plan import Job, Plan, make_plan
from covshift.benchmark.sweep.probe import probe
from covshift.benchmark.sweep.progress import progress, time_on_workers
from covshift.benchmark.sweep.training import load
from covshift.benchmark.sweep.units import Unit, any_users_code, pack
from covshift.datasets import DataUnavailable
from covshift.methods.packing import check_device

log = logging.getLogger(__name__)

WORKER_START_SECONDS = 3
ON_THE_CPU = (
    "On %s, only the gradient steps of linear models and networks use the GPU. Closed forms, "
    "K-means, trees and boosting, blanket's search, scikit-learn estimators and scoring stay on "
    "the CPU."
)


@dataclass(frozen=True)
class Resources:
    """What a run may use. None of it changes a result, beyond rounding."""

    jobs: int | None = None
    """Workers in all; by default, one for each core that this process may use, or one for a GPU."""
    device: str = "cpu"
    cluster: str | None = None
    """The address of a Dask scheduler."""
    time_limit: float | None = None
    """Seconds for one unit, and for a cluster to be without workers."""

    def __post_init__(self) -> None:
        for name in ("jobs", "time_limit"):
            if (value := getattr(self, name)) is not None and not value > 0:
                raise ValueError(f"{name} must be above 0, not {value}")
        if not (self.cluster and self.on_gpu):  # its workers have the GPUs
            check_device(self.device)

    @property
    def on_gpu(self) -> bool:
        return self.device.startswith("cuda")

    def cores(self) -> int:
        # On a GPU, each worker would open a CUDA context of its own.
        return self.jobs or (1 if self.on_gpu and not self.cluster else _local_cores())


def run_suite(suite: Suite, out: str | Path, resources: Resources | None = None) -> Run:
    """Train what `out` lacks of `suite`. A fit that fails is recorded, and the rest go on."""
    plan, store = make_plan(suite), Store(Path(out))
    with store.locked():
        known = store.read_records(set_aside_damaged=True)
        plan = _available(plan, known, store)
        return _run(plan, known, store, resources or Resources(), Predictions(store.folder))


def run_plan(
    plan: Plan, store: Store, resources: Resources, predictions: Predictions | None = None
) -> Run:
    """As `run_suite`, for a caller that holds the store's lock."""
    known = store.read_records(set_aside_damaged=True)
    return _run(plan, known, store, resources, predictions or Predictions(store.folder))


def estimate(suite: Suite, out: str | Path, resources: Resources | None = None) -> str:
    """Say how many fits are still to train and for about how long. Nothing is written."""
    store = Store(Path(out))
    known = store.read_records()
    plan = _available(make_plan(suite), known, store)
    return estimate_plan(plan, known, resources or Resources())


def estimate_plan(plan: Plan, records: pa.Table, resources: Resources) -> str:
    """The time comes from a short probe on this machine, even for a run on a cluster."""
    units = _units(pending(plan, records), records, resources)
    if not units:
        return _fits_to_train(plan, units)
    forecast = Forecast(units, resources.cores())
    samples = forecast.samples()
    count = min(resources.cores(), _local_cores(), len(samples))
    inside = _is_brief(units) and not any_users_code(units)
    with backends.in_process() if inside else backends.local_workers(samples, count) as backend:
        probe(forecast, backend, "cpu" if resources.cluster else resources.device)
    time = time_on_workers(forecast.seconds_left(), forecast.workers)
    return f"{_fits_to_train(plan, units)}, {time}"


def pending(plan: Plan, records: pa.Table, predictions: Predictions | None = None) -> list[Job]:
    """The jobs that lack a record or its predictions, or that failed, or that can now be run."""
    settled = set(records["key"].filter(pc.not_equal(records["outcome"], "failed")).to_pylist())
    skipped = records["key"].filter(pc.equal(records["outcome"], "skipped")).to_pylist()
    settled -= {key for key in skipped if key in plan.jobs and plan.jobs[key].has_package}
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


def _run(
    plan: Plan, known: pa.Table, store: Store, resources: Resources, predictions: Predictions
) -> Run:
    jobs, batches = pending(plan, known, predictions), [known]
    units = _units(jobs, known, resources)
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
        log.info("%s", _fits_to_train(plan, units))
        if resources.on_gpu:
            log.info(ON_THE_CPU, resources.device)
        forecast = Forecast(units, resources.cores())
        with _backend(units, resources) as backend, progress(plan.manifest.suite, forecast) as show:
            for records in dispatch(forecast, backend, resources.device, resources.time_limit):
                save(records)
                show()
    return assemble(plan.manifest, distinct(pa.concat_tables(batches)))


def _available(plan: Plan, known: pa.Table, store: Store) -> Plan:
    available = without_unavailable(plan, known, store)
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


def _fits_to_train(plan: Plan, units: Sequence[Unit]) -> str:
    count = sum(len(unit.jobs) for unit in units)
    total = sum(not job.skip_reason for job in plan.jobs.values())
    return f"{plan.manifest.suite}: {count:,} of {total:,} fits to train"


def _backend(units: Sequence[Unit], resources: Resources) -> AbstractContextManager[Backend]:
    if address := resources.cluster:
        return backends.dask_cluster(units, address, resources.on_gpu, resources.time_limit)
    count = min(resources.cores(), len(units))
    guarded = resources.time_limit or any_users_code(units)
    if (count == 1 or _is_brief(units)) and not guarded:
        return backends.in_process()
    return backends.local_workers(units, count)


def _is_brief(units: Sequence[Unit]) -> bool:
    return sum(unit.seconds for unit in units) < WORKER_START_SECONDS


def _local_cores() -> int:
    from joblib import cpu_count  # unlike os.cpu_count, it respects a container's quota

    return cpu_count()

"""Train a unit of jobs as one population and score it. This is all that a worker does."""

import copy
import platform
import time
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache
from importlib.metadata import version
from inspect import isclass, isfunction
from typing import Any

import numpy as np

from covshift.benchmark.metrics import METRICS
from covshift.benchmark.records.record import Outcome, Record
from covshift.benchmark.sweep.plan import SCORING_VERSION, Job
from covshift.benchmark.sweep.scorers import score
from covshift.benchmark.sweep.scoring import all_rows, diagnose, measure
from covshift.benchmark.sweep.selection_scores import held_out_rows, towards_target
from covshift.benchmark.sweep.worker import Lost
from covshift.common import plugins
from covshift.datasets import Split, Task
from covshift.methods.engine.step import Unsupported
from covshift.methods.fit import Fit, predict_all
from covshift.methods.packing import Member, fit_population
from covshift.methods.registry import ENGINE_VERSION, fingerprint
from covshift.methods.sample import Sample

CACHE_BYTES = 2**27
SCORED_CELLS = 2**24  # predictions that are held at once
_splits: dict[tuple[str, str, int], Split] = {}


@dataclass(frozen=True)
class Finished:
    records: list[Record]
    seconds: float  # on the worker's clock, so neither its start-up nor a queue counts


def train_checked(jobs: Sequence[Job], device: str, stamp: str) -> Finished | Lost:
    """Train, unless this machine's code would file other results under the jobs' keys."""
    if code_stamp(jobs[0]) != stamp:
        return Lost("its worker runs another version of covshift")
    started = time.perf_counter()
    records = train(jobs, device)
    return Finished(records, time.perf_counter() - started)


def code_stamp(job: Job) -> str:
    # A plug-in's code travels with it, so only the engine beneath it can differ.
    method = ENGINE_VERSION if runs_users_code(job) else fingerprint(job.method)
    return f"{SCORING_VERSION} {job.task.fingerprint()} {method}"


def train(jobs: Sequence[Job], device: str) -> list[Record]:
    """Return a record for each job; they share a method. No error escapes."""
    started = time.process_time()
    try:
        records = list(_train(jobs, device))
    except (Exception, SystemExit) as error:
        if len(jobs) == 1 and isinstance(error, Unsupported):
            return [jobs[0].record("skipped", reason=str(error))]
        if len(jobs) == 1:
            return [jobs[0].record("failed", reason=plugins.describe_error(error)[:300])]
        records = []
    if not records:  # halve the population until the error is pinned on the fits that cause it
        middle = len(jobs) // 2
        return train(jobs[:middle], device) + train(jobs[middle:], device)
    seconds = float(f"{(time.process_time() - started) / len(jobs):.3g}")
    return [replace(record, seconds=seconds, versions=_versions()) for record in records]


def load(task: Task, seed: int, sees: str = "train") -> Split:
    """A seed's data. Small splits are kept, since every method asks for the same ones."""
    key = (task.fingerprint(), sees, seed)
    if key in _splits:
        return _splits[key]
    loaders = {"train": task.load, "stable": task.load_stable, "target": task.load_target}
    split = loaders[sees](seed)
    if size_of(split) <= CACHE_BYTES:
        _splits[key] = split
        while sum(map(size_of, _splits.values())) > CACHE_BYTES:
            del _splits[next(iter(_splits))]
    return split


def sample_of(split: Split, job: Job) -> Sample:
    """Training rows alone, as copies: a method that writes to them must not reach the next one."""
    rows, method, task = copy.deepcopy(split.train), job.method, job.task
    return Sample(
        rows.x,
        rows.y,
        n_classes=split.n_classes,
        weight=rows.weight,
        envs=rows.envs if method.needs_envs or method.uses_envs else None,
        feature_groups=split.feature_groups,
        image=task.image,
        blocks=rows.blocks,
        ordered=task.ordered,
        x_target=copy.copy(split.unlabelled) if method.needs_target else None,
    )


def member_of(job: Job, sample: Sample) -> Member:
    return Member(job.method.configured(dict(job.setting)), sample, job.seed)


def by_data(jobs: Iterable[Job]) -> list[list[Job]]:
    """Group the trials of each task and seed, which train on the same rows."""
    groups = defaultdict(list)
    for job in jobs:
        groups[job.task.name, job.seed].append(job)
    return list(groups.values())


def size_of(split: Split) -> int:
    return sum(rows.x.nbytes for rows in all_rows(split))


def parts_of(jobs: Sequence[Job]) -> list[Any]:
    """The classes and functions that jobs of one method and model are made of."""
    method = jobs[0].method
    values = [method, method.model, *vars(method).values(), *vars(method.model).values()]
    values += [part for job in jobs for part in (job.task, *job.setting.values())]
    parts = [value if isclass(value) or isfunction(value) else type(value) for value in values]
    return [part for part in parts if part.__module__ != "builtins"]


def runs_users_code(job: Job) -> bool:
    """Whether any of a job is a plug-in or another library's estimator."""
    modules = [part.__module__ for part in parts_of([job])]
    # A user's file is imported as a submodule of `plugins`.
    return any(not name.startswith("covshift.") or plugins.__name__ in name for name in modules)


def _train(jobs: Sequence[Job], device: str) -> Iterator[Record]:
    sees = jobs[0].method.sees
    groups = [(load(group[0].task, group[0].seed, sees), group) for group in by_data(jobs)]
    members = []
    for split, group in groups:
        sample = sample_of(split, group[0])
        members += [member_of(job, sample) for job in group]
    fits = iter(fit_population(members, device=device))
    for split, group in groups:
        held_out = _held_out_scores(split, group, device)
        trained = [(job, next(fits)) for job in group]
        cells = sum(map(len, all_rows(split))) * max(split.n_classes, 1)
        size = max(SCORED_CELLS // cells, 1)
        for start in range(0, len(trained), size):
            for record in _score(split, trained[start : start + size]):
                yield replace(record, held_out=held_out[record.key]) if held_out else record


def _held_out_scores(split: Split, jobs: Sequence[Job], device: str) -> dict[str, float]:
    """Train each setting without some training environments, and score it on those."""
    first, envs = jobs[0], split.train.envs
    if not first.hold_out_envs or envs is None:
        return {}
    held = held_out_rows(envs, first.task.ordered, first.seed)
    sample, rows = sample_of(split, first).take(~held), split.train[held]
    if held.all() or (first.method.needs_envs and sample.n_envs < 2):
        return {}
    fits = fit_population([member_of(job, sample) for job in jobs], device=device)
    with np.errstate(all="ignore"):
        scores = score(first.task.metric, predict_all(fits, rows.x), rows.y, rows.weight)[0]
    worst = METRICS[first.task.metric].sign * np.inf
    return {
        job.key: worst if fit.diverged else float(np.float32(value))
        for job, fit, value in zip(jobs, fits, scores, strict=True)
    }


def _score(split: Split, trained: list[tuple[Job, Fit]]) -> Iterator[Record]:
    for job, fit in trained:
        if fit.diverged:
            yield job.record("diverged", reason="the loss or the parameters left the finite range")
    trained = [(job, fit) for job, fit in trained if not fit.diverged]
    if not trained:
        return
    parts = all_rows(split)
    x = np.concatenate([rows.x for rows in parts])
    predictions = np.asarray(predict_all([fit for _, fit in trained], x), np.float64)
    expected = (len(x), split.n_classes) if split.n_classes else (len(x),)
    if predictions.shape[1:] != expected:
        raise ValueError(f"predictions have shape {predictions.shape[1:]}, not {expected}")
    finite = np.array([np.isfinite(each).all() for each in predictions])
    predictions[~finite] = 0
    by_part = np.split(predictions, np.cumsum([len(rows) for rows in parts[:-1]]), axis=1)
    measured = measure(trained[0][0].task.metric, split, by_part)
    if split.unlabelled is not None:
        rows = towards_target(split)
        weighted = score(trained[0][0].task.metric, by_part[1], rows.y, rows.weight)[0]
        for scores, value in zip(measured, weighted, strict=True):
            scores["weighted"] = float(np.float32(value))
    for index, ((job, fit), scores) in enumerate(zip(trained, measured, strict=True)):
        if finite[index]:
            if job.keep_predictions:
                scores["predictions"] = [part[index] for part in by_part[1:]]
            found = diagnose(fit, split.stable)
            yield job.record("done", diagnostics=found, precision=fit.precision, **scores)
        else:
            # A plug-in's NaN may be a passing fault, and only failures are tried again.
            outcome: Outcome = "failed" if runs_users_code(job) else "diverged"
            yield job.record(outcome, reason="its predictions are not finite")


@cache
def _versions() -> str:
    found = [f"{name} {version(name)}" for name in ("covshift", "numpy", "scikit-learn", "torch")]
    return ", ".join([*found, f"python {platform.python_version()}"])

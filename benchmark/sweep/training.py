"""Train a unit of jobs as one population and score it. This is all that a worker does."""

import platform
import time
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cache
from importlib.metadata import version

import numpy as np

from covshift.benchmark.records.record import Outcome, Record
from covshift.benchmark.suites.search import configure
from covshift.benchmark.sweep.plan import SCORING_VERSION, Job
from covshift.benchmark.sweep.scoring import all_rows, diagnose, measure
from covshift.benchmark.sweep.worker import Lost
from covshift.datasets import Split, Task
from covshift.methods.contract import Method
from covshift.methods.external import External
from covshift.methods.fit import Fit, predict_all
from covshift.methods.population import MODELS
from covshift.methods.registry import ENGINE_VERSION, fingerprint
from covshift.methods.sample import Sample
from covshift.methods.sweep import Member, fit_population

CACHE_BYTES = 2**27
_splits: dict[tuple[str, str, int], Split] = {}


def train_checked(jobs: Sequence[Job], device: str, stamp: str) -> list[Record] | Lost:
    """Train, unless this machine's code would file other results under the jobs' keys."""
    if code_stamp(jobs[0]) != stamp:
        return Lost("its worker runs another version of covshift")
    return train(jobs, device)


def code_stamp(job: Job) -> str:
    # A plug-in's code travels with it, so only the engine beneath it can differ.
    method = ENGINE_VERSION if is_plugin(job.method) else fingerprint(job.method)
    return f"{SCORING_VERSION} {job.task.fingerprint()} {method}"


def train(jobs: Sequence[Job], device: str) -> list[Record]:
    """Return a record for each job; they share a method and a model. No error escapes."""
    started = time.process_time()
    try:
        records = list(_train(jobs, device))
    except (Exception, SystemExit) as error:
        if len(jobs) == 1:
            reason = " ".join(f"{type(error).__name__}: {error}".split())[:300]
            return [jobs[0].record("failed", reason=reason)]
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


def sample_of(split: Split, method: Method, image: bool = False) -> Sample:
    """Training rows alone, as copies: a method that writes to them must not reach the next one."""
    rows = split.train
    return Sample(
        rows.x.copy(),
        rows.y.copy(),
        n_classes=split.n_classes,
        weight=None if rows.weight is None else rows.weight.copy(),
        envs=rows.envs.copy() if method.needs_envs and rows.envs is not None else None,
        feature_groups=split.feature_groups,
        image=image,
    )


def engine_model(model: str) -> str:
    """What to ask the engine for. A method with a model of its own ignores the answer."""
    return model if model in MODELS else MODELS[0]


def size_of(split: Split) -> int:
    return sum(rows.x.nbytes for rows in all_rows(split))


def is_plugin(method: Method) -> bool:
    return isinstance(method, External) or not type(method).__module__.startswith("covshift.")


def _train(jobs: Sequence[Job], device: str) -> Iterator[Record]:
    by_data = defaultdict(list)
    for job in jobs:
        by_data[job.task.name, job.seed].append(job)
    sees = jobs[0].method.sees
    groups = [(load(group[0].task, group[0].seed, sees), group) for group in by_data.values()]
    members = []
    for split, group in groups:
        sample = sample_of(split, group[0].method, group[0].task.image)
        members += [Member(configure(job.method, job.setting), sample, job.seed) for job in group]
    fits = iter(fit_population(members, model=engine_model(jobs[0].model), device=device))
    for split, group in groups:
        yield from _score(split, [(job, next(fits)) for job in group])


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
    for index, ((job, fit), scores) in enumerate(zip(trained, measured, strict=True)):
        if finite[index]:
            if job.keep_predictions:
                scores["predictions"] = [part[index] for part in by_part[1:]]
            found = diagnose(fit, split.stable)
            yield job.record("done", diagnostics=found, precision=fit.precision, **scores)
        else:
            # A plug-in's NaN may be a passing fault, and only failures are tried again.
            outcome: Outcome = "failed" if is_plugin(job.method) else "diverged"
            yield job.record(outcome, reason="its predictions are not finite")


@cache
def _versions() -> str:
    found = [f"{name} {version(name)}" for name in ("covshift", "numpy", "scikit-learn", "torch")]
    return ", ".join([*found, f"python {platform.python_version()}"])

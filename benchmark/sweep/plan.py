"""Spell a suite out into fits, and give each the key of its record."""

import hashlib
import json
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, fields
from typing import Any

import numpy as np

from covshift.benchmark.records.manifest import Cell, Manifest, Presentation, TaskInfo
from covshift.benchmark.records.record import Outcome, Record
from covshift.benchmark.suites.search import configure, draw_trials, search_space
from covshift.benchmark.suites.suite import Entrant, Study, Suite
from covshift.datasets import Task
from covshift.methods.contract import Method
from covshift.methods.registry import fingerprint

SCORING_VERSION = 1
"""Part of every key. Raise it when a fit is scored differently; a golden test fails until then."""


def _as_json(value: object) -> object:
    return value.item() if isinstance(value, np.generic) else repr(value)


_canonical = json.JSONEncoder(sort_keys=True, default=_as_json).encode


@dataclass(frozen=True)
class Job:
    """One fit to be trained."""

    key: str
    task: Task
    method: Method
    model: str
    seed: int
    setting: Mapping[str, Any]
    """What this trial changes in `method`."""
    skip_reason: str | None = None
    keep_predictions: bool = False

    def record(self, outcome: Outcome, **fields: Any) -> Record:
        params = json.loads(_canonical({**_plain_params(self.method), **self.setting}))
        name = self.method.name
        return Record(
            self.key, self.task.name, name, self.model, self.seed, params, outcome, **fields
        )


@dataclass(frozen=True)
class Plan:
    manifest: Manifest
    jobs: Mapping[str, Job]
    """By key, so a setting that is asked for twice is trained once."""


def make_plan(suite: Suite) -> Plan:
    cells = []
    jobs: dict[str, Job] = {}
    for study in suite.studies:
        for entrant in study.entrants:
            for model in study.models:
                cell, cell_jobs = _plan_cell(study, entrant, model)
                cells.append(cell)
                jobs |= {job.key: job for job in cell_jobs}
    tasks = {study.task.name: _describe(study.task) for study in suite.studies}
    shown = {field.name: getattr(suite, field.name) for field in fields(Presentation)}
    return Plan(Manifest(suite.name, suite.title, tasks, cells, **shown), jobs)


def _plan_cell(study: Study, entrant: Entrant, shown_with: str) -> tuple[Cell, list[Job]]:
    """A method with a model of its own has a cell in each model class, all with the same keys."""
    model = entrant.method.fixed_model or shown_with
    task, method = study.task, configure(entrant.method, entrant.params).resolved(model)
    skip = _skip_reason(task, method, model)
    space = {} if skip else search_space(entrant, model, task.n_classes)
    defaults = method.get_params()
    source = [SCORING_VERSION, task.fingerprint(), method.name, fingerprint(method), model, skip]

    def jobs_of(seed: int) -> Iterator[Job]:
        for setting in draw_trials(entrant, space, seed, study.trials):
            key = _digest([source, seed, defaults | setting])
            yield Job(key, task, method, model, seed, setting, skip, study.keep_predictions)

    jobs = {seed: list(jobs_of(seed)) for seed in study.seeds}
    cell = Cell(
        task=task.name,
        method=entrant.label,
        model=shown_with,
        role=method.role,
        base=method.name,
        keys={seed: [job.key for job in trials] for seed, trials in jobs.items()},
        fixed=json.loads(_canonical(dict(entrant.params))),
        own_model=None if model == shown_with else model,
        fingerprint=_digest([source, defaults, draw_trials(entrant, space, seed=0, trials=8)]),
    )
    return cell, [job for trials in jobs.values() for job in trials]


def _skip_reason(task: Task, method: Method, model: str) -> str | None:
    if method.sees == "stable" and not task.has_stable:
        return "the stable features are not known"
    return method.skip_reason(model, task.n_classes, task.n_train_envs, task.image)


def _describe(task: Task) -> TaskInfo:
    shared = [field.name for field in fields(TaskInfo) if field.name != "fingerprint"]
    return TaskInfo(
        **{name: getattr(task, name) for name in shared}, fingerprint=task.fingerprint()
    )


def _plain_params(method: Method) -> dict[str, Any]:
    """The hyperparameters that survive JSON. An object among the defaults stays with the method."""
    plain = (str, int, float, type(None))
    return {name: value for name, value in method.get_params().items() if isinstance(value, plain)}


def _digest(content: object) -> str:
    return hashlib.sha256(_canonical(content).encode()).hexdigest()[:16]

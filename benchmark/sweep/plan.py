"""Spell a suite out into fits, and give each the key of its record."""

import hashlib
import json
from collections.abc import Mapping
from dataclasses import dataclass, fields
from functools import cached_property
from itertools import product
from typing import Any

import numpy as np

from covshift.benchmark.records.manifest import Cell, Manifest, Presentation, TaskInfo
from covshift.benchmark.records.record import Outcome, Record
from covshift.benchmark.suites.search import draw_trials, search_space
from covshift.benchmark.suites.suite import MethodEntry, ModelEntry, Study, Suite
from covshift.common.fingerprint import fingerprint as code_digest
from covshift.datasets import Task
from covshift.methods.contract import Method
from covshift.methods.registry import fingerprint
from covshift.methods.space import Distribution

SCORING_VERSION = 1
"""Part of every key. Raise it when a fit is scored differently; a golden test fails until then."""


def _as_json(value: object) -> object:
    """An object counts by its code and its state, never by its address."""
    if isinstance(value, np.generic):
        return value.item()
    return f"{getattr(value, '__name__', type(value).__name__)} {code_digest(value)}"


_canonical = json.JSONEncoder(sort_keys=True, default=_as_json).encode


@dataclass(frozen=True)
class Job:
    """One fit to be trained."""

    key: str
    task: Task
    method: Method
    """With its model."""
    model: str
    """That model's label."""
    seed: int
    setting: Mapping[str, Any]
    """What this trial changes in `method`."""
    skip_reason: str | None = None
    keep_predictions: bool = False
    hold_out_envs: bool = False

    @property
    def params(self) -> dict[str, Any]:
        """The hyperparameters as a record holds them. Objects among the defaults are left out."""
        defaults = self.method.all_params().items()
        plain = {
            name: value for name, value in defaults if isinstance(value, str | float | int | None)
        }
        return json.loads(_canonical({**plain, **self.setting}))

    @property
    def has_package(self) -> bool:
        """Whether it needs an optional package, and can be trained here."""
        return bool(self.method.model.package) and not self.skip_reason

    def record(self, outcome: Outcome, **fields: Any) -> Record:
        names = self.key, self.task.name, self.method.name, self.model
        return Record(*names, self.seed, self.params, outcome, **fields)


@dataclass(frozen=True)
class Plan:
    manifest: Manifest
    jobs: Mapping[str, Job]
    """By key, so a setting that is asked for twice is trained once."""


def make_plan(suite: Suite) -> Plan:
    cells = []
    jobs: dict[str, Job] = {}
    for study in suite.studies:
        for entry, model in product(study.methods, study.models):
            pair = _Pair(study, entry.on(model), model.label)
            by_seed = {seed: pair.jobs(seed, study.trials) for seed in study.seeds}
            cells.append(pair.cell(by_seed))
            jobs |= {job.key: job for trials in by_seed.values() for job in trials}
    tasks = {study.task.name: _describe(study.task) for study in suite.studies}
    shown = {field.name: getattr(suite, field.name) for field in fields(Presentation)}
    return Plan(Manifest(suite.name, suite.title, tasks, cells, suite.source, **shown), jobs)


def jobs_of(
    study: Study, entry: MethodEntry, model: ModelEntry, seed: int, trials: int
) -> list[Job]:
    return _Pair(study, entry.on(model), model.label).jobs(seed, trials)


@dataclass(frozen=True)
class _Pair:
    """A method on a model, for one task.

    A method with a model of its own has a cell beside each of the suite's, all with the same keys.
    """

    study: Study
    entry: MethodEntry
    shown_with: str

    @cached_property
    def method(self) -> Method:
        method = self.entry.method.configured(dict(self.entry.params))
        return method.on(method.model)

    @property
    def model(self) -> str:
        return self.method.model.name if self.method.own_model else self.shown_with

    @cached_property
    def skip_reason(self) -> str | None:
        task, sees = self.study.task, self.method.sees
        if sees == "stable" and not task.has_stable:
            return "the stable features are not known"
        if sees == "target" and not task.has_target:
            return "the task has no training rows from its test environments"
        return self.method.why_skipped(
            task.n_classes, task.n_train_envs, task.image, task.unlabelled
        )

    @cached_property
    def space(self) -> dict[str, Distribution]:
        return {} if self.skip_reason else search_space(self.entry, self.study.task.n_classes)

    @property
    def hold_out_envs(self) -> bool:
        """Only where there are trials to choose among."""
        searched = bool(self.space) and self.study.trials > 1 and self.method.standing != "oracle"
        asked = self.entry.label in self.study.held_out
        return asked and searched and self.study.task.n_train_envs > 1

    @cached_property
    def code(self) -> str:
        return fingerprint(self.method)

    @cached_property
    def source(self) -> list[object]:
        """All that decides a result, but for the seed and the hyperparameters."""
        method, task = self.method, self.study.task.fingerprint()
        sees = method.sees, self.hold_out_envs
        skip = None if self.skip_reason == method.model.why_unavailable() else self.skip_reason
        return [SCORING_VERSION, task, method.name, self.code, *sees, skip]

    @cached_property
    def defaults(self) -> dict[str, Any]:
        return json.loads(_canonical(self.method.all_params()))

    def jobs(self, seed: int, trials: int) -> list[Job]:
        study, extras = self.study, (self.study.keep_predictions, self.hold_out_envs)
        jobs = []
        for setting in draw_trials(self.entry, self.space, seed, trials):
            key = _digest([self.source, seed, self.defaults | setting])
            fit = study.task, self.method, self.model, seed, setting
            jobs.append(Job(key, *fit, self.skip_reason, *extras))
        return jobs

    def cell(self, jobs: Mapping[int, list[Job]]) -> Cell:
        search = draw_trials(self.entry, self.space, seed=0, trials=8)
        return Cell(
            task=self.study.task.name,
            method=self.entry.label,
            model=self.shown_with,
            role=self.method.standing,
            base=self.method.name,
            label=self.method.label if self.entry.label == self.method.name else "",
            keys={seed: [job.key for job in trials] for seed, trials in jobs.items()},
            fixed=json.loads(_canonical(dict(self.entry.params))),
            own_model=None if self.model == self.shown_with else self.model,
            fingerprint=_digest([self.source, self.defaults, search]),
        )


def _describe(task: Task) -> TaskInfo:
    shared = [field.name for field in fields(TaskInfo) if field.name != "fingerprint"]
    return TaskInfo(
        **{name: getattr(task, name) for name in shared}, fingerprint=task.fingerprint()
    )


def _digest(content: object) -> str:
    return hashlib.sha256(_canonical(content).encode()).hexdigest()[:16]

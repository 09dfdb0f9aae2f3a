"""`compare`: from a table to scores, a verdict, a diagnosis and a fitted pipeline."""

import logging
import os
import tempfile
from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import pandas as pd
from sklearn.pipeline import Pipeline
from threadpoolctl import threadpool_limits

from covshift.benchmark.comparison.choice import Choice
from covshift.benchmark.comparison.contest import Budget, Contest, make_contest
from covshift.benchmark.comparison.diagnosis import diagnose, diagnosis_section
from covshift.benchmark.comparison.refit import HeldOut, refit
from covshift.benchmark.comparison.tasks import scored_environments
from covshift.benchmark.comparison.verdict import Entry, Verdict, judge, of_row
from covshift.benchmark.report.document import Section
from covshift.benchmark.report.output import render, write_all
from covshift.benchmark.report.results import Results
from covshift.benchmark.report.selection import select, signs
from covshift.benchmark.runs import Run
from covshift.benchmark.sweep.runner import Resources, run_suite
from covshift.datasets.table.files import Source
from covshift.methods.registry import get_method

log = logging.getLogger(__name__)


def compare(
    data: Source | Sequence[Source],
    target: str,
    env: str | None = None,
    *,
    methods: str | Sequence[str] | None = None,
    models: str | Sequence[str] | None = None,
    seeds: int | None = None,
    first_seed: int | None = None,
    trials: int | None = None,
    select: str = "validation",
    out: str | os.PathLike[str] | None = None,
    jobs: int | None = None,
    device: str = "cpu",
    cluster: str | None = None,
    time_limit: float | None = None,
    **options: Any,
) -> "Comparison":
    """Compare methods on a DataFrame, a file, or several of either, as `covshift compare` does.

    `options` are the command's other options, such as `train`, `drop`, `metric` and `folds`. With
    `out`, the run is kept there: it resumes, and `covshift predict` can use it.
    """
    resources = Resources(jobs, device, cluster, time_limit)
    budget = Budget(methods, models, seeds, first_seed, trials, select)
    contest = make_contest(data, budget, {"target": target, "env": env, **options})
    log.info("%s", contest.describe())
    with tempfile.TemporaryDirectory() if out is None else nullcontext(out) as folder:
        comparison = Comparison.train(contest, Path(folder), resources)
    if out is not None:
        comparison.save(Path(out))
    return comparison


@dataclass(repr=False)
class Comparison:
    """The outcome of `compare`. Each part is worked out when it is first asked for."""

    contest: Contest
    run: Run
    device: str = "cpu"
    _refits: dict[Entry, dict[str, HeldOut]] = field(default_factory=dict)

    @classmethod
    def train(cls, contest: Contest, folder: Path, resources: Resources) -> "Comparison":
        Choice.forget(folder)  # or a run that stops early would leave `predict` an earlier table's
        run = run_suite(contest.suite, folder, resources)
        return cls(contest, run, "cpu" if resources.cluster else resources.device)

    @cached_property
    def results(self) -> Results:
        return Results(self.run, self.contest.rule)

    @property
    def summary(self) -> pd.DataFrame:
        """One row per method and model: mean, std and worst over test environments."""
        return self.results.summary

    @property
    def environments(self) -> pd.DataFrame:
        """One row per method, model, seed and test environment."""
        return self.results.environments.reset_index(drop=True)

    @cached_property
    def verdict(self) -> Verdict:
        with threadpool_limits(1):
            return judge(self.results, self._refit)

    @cached_property
    def diagnosis(self) -> pd.DataFrame:
        """One row per test environment: where ERM's loss comes from, and which features moved."""
        with threadpool_limits(1):
            held_out = self._refit(self.verdict.erm)
            order = self.contest.tasks[0].data.env.categories
            return diagnose({env: held_out[env] for env in order if env in held_out})

    @cached_property
    def choice(self) -> Choice:
        """The verdict's method, at the setting that did best beside its fellow trials in all folds."""
        entry, table, rule = self.verdict.chosen, self.contest.table, self.contest.rule
        fits = of_row(self.run.frame, entry.method, entry.model)
        fits = fits[
            fits["outcome"].eq("done").groupby([fits["seed"], fits["trial"]]).transform("all")
        ]
        loss = signs(fits) * fits[rule]
        lead = loss - loss.groupby([fits["seed"], fits["fold"]]).transform("median")
        best = fits.iloc[
            lead.groupby([fits["seed"], fits["trial"]]).transform("mean").argsort().iloc[0]
        ]
        data, _ = scored_environments(table, self.contest.design.folds)
        spec = self.contest.specs[entry.method]
        return Choice(spec, entry.model, best["params"], int(best["seed"]), table.schema, data)

    @cached_property
    def pipeline(self) -> Pipeline:
        """The verdict's method, trained on all labelled rows."""
        return self.choice.fit(self.device)

    def sections(self) -> list[Section]:
        classes = bool(self.contest.table.schema.classes)
        shift = diagnosis_section(self.diagnosis, self.verdict.erm.model, classes)
        return [shift, self.verdict.section()]

    def save(self, folder: Path) -> None:
        """Add the report, and what `predict` needs, to the run's folder."""
        self.choice.save(folder)
        write_all(self.run, folder / "report", ["boxplot"], self.sections()[::-1])

    def __str__(self) -> str:
        return render(self.run, self.contest.rule, "text", self.sections())

    def _refit(self, entry: Entry) -> dict[str, HeldOut]:
        if entry not in self._refits:
            picks = select(of_row(self.run.frame, entry.method, entry.model), self.contest.rule)
            method = get_method(self.contest.specs[entry.method])
            self._refits[entry] = refit(self.contest.tasks, method, picks, self.device)
        return self._refits[entry]

"""`compare`: from a table to scores, a verdict, a diagnosis and a fitted pipeline."""

import os
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import pandas as pd
from sklearn.pipeline import Pipeline
from threadpoolctl import threadpool_limits

from covshift.benchmark.analysis.line import Line
from covshift.benchmark.analysis.results import Results
from covshift.benchmark.analysis.selection import select
from covshift.benchmark.comparison.choice import Choice, best_setting
from covshift.benchmark.comparison.contest import Budget, Contest, make_contest
from covshift.benchmark.comparison.diagnosis import diagnose, diagnosis_section
from covshift.benchmark.comparison.ranking import ranking_section
from covshift.benchmark.comparison.refit import HeldOut, refit
from covshift.benchmark.comparison.verdict import Verdict, judge
from covshift.benchmark.report.document import Section
from covshift.benchmark.report.formats import format_sections
from covshift.benchmark.report.output import write_all
from covshift.benchmark.suites.own_table import scored_environments
from covshift.benchmark.sweep.runner import Resources, run_suite
from covshift.datasets.table.files import Source
from covshift.methods.registry import get_method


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
    with tempfile.TemporaryDirectory() if out is None else nullcontext(out) as folder:
        comparison = Comparison.train(contest, Path(folder), resources)
    if out is not None:
        comparison.save(Path(out))
    return comparison


@dataclass(repr=False)
class Comparison:
    """The outcome of `compare`. Each part is worked out when it is first asked for."""

    contest: Contest
    results: Results
    device: str
    _refits: dict[Line, dict[str, HeldOut]] = field(default_factory=dict)

    @classmethod
    def train(cls, contest: Contest, folder: Path, resources: Resources) -> "Comparison":
        Choice.forget(folder)  # or a run that stops early would leave `predict` an earlier table's
        results = Results(run_suite(contest.suite, folder, resources), contest.rule)
        return cls(contest, results, "cpu" if resources.cluster else resources.device)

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
        line, table = self.verdict.chosen, self.contest.table
        best = best_setting(self._fits(line), self.contest.rule)
        data, _ = scored_environments(table, self.contest.design.folds)
        spec, model = self.contest.specs[line.method], best["model"]
        return Choice(spec, model, best["params"], int(best["seed"]), table.schema, data)

    @cached_property
    def pipeline(self) -> Pipeline:
        """The verdict's method, trained on all labelled rows."""
        return self.choice.fit(self.device)

    def sections(self) -> Iterator[Section]:
        """The scores, the shift and the verdict. The first is ready at once."""
        yield ranking_section(self.results)
        classes = bool(self.contest.table.schema.classes)
        yield diagnosis_section(self.diagnosis, self.verdict.erm.model, classes)
        yield Section("Verdict", [str(self.verdict)])

    def save(self, folder: Path) -> None:
        """Add the report, and what `predict` needs, to the run's folder."""
        self.choice.save(folder)
        scores, shift, verdict = self.sections()
        write_all(self.results.run, folder / "report", ["boxplot"], [verdict, scores, shift])

    def __repr__(self) -> str:
        return f"{self.contest.describe()}\n{format_sections(self.sections(), 'text')}"

    def _fits(self, line: Line) -> pd.DataFrame:
        """A line's fits. One with a model of its own has the same fits in every model class."""
        frame = self.results.run.frame
        by_model = dict(iter(frame[frame["method"] == line.method].groupby("model")))
        return by_model[line.model if line.model in by_model else min(by_model)]

    def _refit(self, line: Line) -> dict[str, HeldOut]:
        if line not in self._refits:
            picks = select(self._fits(line), self.contest.rule)
            method = get_method(self.contest.specs[line.method])
            self._refits[line] = refit(self.contest.tasks, method, picks, self.device)
        return self._refits[line]

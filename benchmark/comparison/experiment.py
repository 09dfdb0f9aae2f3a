"""What `compare` trains: a table's folds, the line-up, and their budget."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from covshift.benchmark.comparison.lineup import FAVOURITE, Candidate, Specs, make_lineup
from covshift.benchmark.comparison.unlabelled import MIN_UNLABELLED_ROWS
from covshift.benchmark.metrics import METRICS
from covshift.benchmark.suites.own_table.design import settings
from covshift.benchmark.suites.own_table.folds import Folds, make_folds
from covshift.benchmark.suites.suite import Study, Suite
from covshift.common.messages import choose, counted, one_line
from covshift.datasets.table import Format, NewRows, Source, Table, load_table

SUITE = "compare"
SEEDS = 3
TRIALS = 3
RULES = ("validation", "robust")  # those that search, and see no test row
AIMS = ("mean", "worst")


@dataclass(frozen=True, kw_only=True)
class CompareOptions:
    """What to try, and how to choose among it. Whatever is None takes its default."""

    methods: Specs = None
    models: Specs = None
    seeds: int | None = None
    first_seed: int | None = None
    trials: int | None = None
    select: str = "validation"
    aim: str = "mean"
    use: str | None = None
    unlabelled: Source | None = None  # rows from where the model will be used

    def __post_init__(self) -> None:
        choose("selection rule", self.select, RULES)
        choose("--aim", self.aim, AIMS)
        for name, least in (("seeds", 1), ("trials", 1), ("first_seed", 0)):
            if (value := getattr(self, name)) is not None and value < least:
                raise ValueError(f"{name} must be at least {least}, not {value}")


@dataclass(frozen=True)
class Experiment:
    request: CompareOptions
    files: tuple[str, ...]  # the absolute paths of the sources that are files
    table: Table
    folds: Folds
    candidates: list[Candidate]
    forced: list[Candidate]  # what `--use` names
    seeds: range
    trials: int
    unlabelled: NewRows | None

    def seeds_of(self, candidate: Candidate) -> range:
        """The favourite is slow, and already averages many fits, so one seed is its default."""
        once = candidate.method == FAVOURITE and self.request.seeds is None
        return self.seeds[:1] if once else self.seeds

    @property
    def title(self) -> str:
        return self.folds.tasks[0].family

    @property
    def metric(self) -> str:
        return self.folds.tasks[0].metric

    @property
    def suite(self) -> Suite:
        studies = [
            Study(
                task,
                [one.entry],
                [one.model_entry],
                self.seeds_of(one),
                self.trials,
                keep_predictions=True,
            )
            for task in self.folds.tasks
            for one in self.candidates
        ]
        return Suite(SUITE, self.title, studies, rules=(self.request.select,), figures=("boxplot",))

    @property
    def suite_with_final_fit(self) -> Suite:
        """For an estimate of the time: the slowest candidate on all rows stands for that fit."""
        rows, task = self.folds.rows, self.folds.tasks[-1]
        shape = len(rows.y), rows.features.shape[1], task.n_classes
        slowest = max(
            self.forced or self.candidates,
            key=lambda one: one.bound.estimate_time(*shape, image=False).per_fit,
        )
        whole = replace(task, name="final fit", fold_of=None, data=rows, digest="all rows")
        final = Study(whole, [slowest.entry], [slowest.model_entry], self.seeds[:1], 1)
        return replace(self.suite, studies=[*self.suite.studies, final])

    def place(self, env: str) -> str:
        """An environment with its column, such as 'season 1'."""
        return f"{self.table.account.divided_by} {env}"

    def describe(self) -> str:
        """What was understood of the table, and how it will be tested."""
        lines = [f"Scored by {METRICS[self.metric].label} (--metric)."]
        lines += [*self.folds.wild_notes, *self.folds.notes]
        if self.unlabelled:
            lines += [f"Unlabelled rows: {note}" for note in self.unlabelled.notes]
        return "\n".join([self.table.describe(), "", *map(one_line, lines), ""])


def make_experiment(
    data: Source | Sequence[Source], request: CompareOptions, given: dict[str, Any]
) -> Experiment:
    """Check every option, then read the table."""
    options, design = settings(given)
    has_target = request.unlabelled is not None
    lineup = make_lineup(request.methods, request.models, request.use, has_target)
    table = load_table(data, options)
    title = one_line(f"{table.schema.target} by {table.account.divided_by}")
    unlabelled = _read_unlabelled(request.unlabelled, table, options.format)
    folds = make_folds(table, title, options, design, has_target)

    n_classes, n_envs = len(table.schema.classes), min(task.n_train_envs for task in folds.tasks)
    unfit = [
        one
        for one in lineup.optional
        if one.bound.why_skipped(n_classes, n_envs, has_target=has_target)
    ]
    candidates = [one for one in lineup.candidates if one not in unfit]
    first = request.first_seed or 0
    seeds = range(first, first + (request.seeds or SEEDS))
    sources = data if isinstance(data, list | tuple) else [data]
    files = tuple(os.path.abspath(one) for one in sources if isinstance(one, str | os.PathLike))
    return Experiment(
        request,
        files,
        table,
        folds,
        candidates,
        lineup.forced,
        seeds,
        request.trials or TRIALS,
        unlabelled,
    )


def _read_unlabelled(source: Source | None, table: Table, format: Format) -> NewRows | None:
    if source is None:
        return None
    rows = table.schema.read(source, format)
    if len(rows.features) < MIN_UNLABELLED_ROWS:
        found = counted(len(rows.features), "row")
        raise ValueError(f"--unlabelled has {found}, and {MIN_UNLABELLED_ROWS} are needed")
    return rows

"""The tables behind the scores: tests, diagnostics, single environments, settings and time."""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from statistics import median_low
from typing import Any

import pandas as pd

from covshift.benchmark.report import captions
from covshift.benchmark.report.document import (
    Cell,
    Column,
    Panel,
    Table,
    counted,
    decimals_for,
    duration,
    figure,
)
from covshift.benchmark.report.layout import Line, by_model, lines, measure, panels
from covshift.benchmark.report.results import Reference, Results, controls, named
from covshift.benchmark.report.scores import task_decimals
from covshift.benchmark.report.selection import ROW
from covshift.benchmark.report.statistics import settle

DETAILS = {
    "gates": (
        "Mean gate on stable (S) and variant (V) features",
        {"gate_stable": "S", "gate_variant": "V"},
    ),
    "recovery": (
        "Recovery of the stable features by methods that select",
        {"precision": "Precision", "recall": "Recall"},
    ),
    "ess": ("Effective sample size of the training weights", {"ess": ""}),
    "classification": (
        "Other metrics, averaged over test environments",
        {"balanced_accuracy": "Balanced accuracy", "auc": "AUC", "log_loss": "Log loss"},
    ),
    "fit": (
        "Scores on the training distribution",
        {"train": "Training", "validation": "Validation"},
    ),
}
REFERENCES = {"erm": named("erm"), "the best control": controls}


def detail_tables(results: Results, kind: str, keep: pd.Index | None = None) -> list[Table]:
    """One of `DETAILS` for each model class, over the rows that have it (of those in `keep`)."""
    title, names = DETAILS[kind]
    details = results.details if keep is None else results.details.loc[keep]

    def table(model: str, rows: pd.DataFrame) -> Table:
        found = lines(rows)

        def cells(task: str, method: str) -> list[Cell]:
            values = [getattr(found[task, method], name) for name in names]
            *first, last = (Cell.number(value, 0 if value >= 100 else 3) for value in values)
            return [*first, replace(last, marks=captions.marks(found[task, method], bold=False))]

        return Table(
            f"{title} ({model} model, {results.rule} rule)",
            panels(
                results.run.manifest,
                rows,
                list(names.values()),
                cells,
                figures_per_panel=8,
                absent="n/a",
            ),
            f"Averages over the selected fits; {captions.budget(rows)}. {_legend(results, rows)}",
        )

    return [table(*group) for group in by_model(details.dropna(subset=list(names), how="all"))]


def contest_tables(
    results: Results, name: str, reference: Reference, keep: pd.Index | None = None
) -> list[Table]:
    """Each row's gain in the worst case over a reference, with the verdict of the test."""
    contests = results.against(reference)
    contests = contests[contests["method"] != contests["reference"]]
    if keep is not None:
        contests = contests[contests.index.isin(keep)]

    def table(model: str, rows: pd.DataFrame) -> Table:
        found, decimals = lines(rows), task_decimals(rows)

        def cells(task: str, method: str) -> list[Cell]:
            line = found[task, method]
            error = "" if math.isnan(line.gain_se) else figure(line.gain_se, decimals[task])
            gain = Cell(
                figure(line.gain, decimals[task]),
                line.gain,
                error,
                marks=captions.marks(line, bold=False),
            )
            return [gain, Cell(f"{line.p:.3f} {line.verdict}", line.p)]

        rivals = dict(zip(rows["task"], rows["reference"], strict=True))
        chosen = [f"{task}: {rival}" for task, rival in rivals.items() if rival != name]
        return Table(
            f"Against {name} ({model} model, {results.rule} rule)",
            panels(
                results.run.manifest, rows, ["Gain", "p"], cells, figures_per_panel=6, absent="n/a"
            ),
            "Gain in the worst test environment (positive is better), averaged over seeds ± the "
            f"standard error of the paired differences; {captions.budget(rows)}. {captions.TEST}; "
            f"{captions.SHARED_ROWS}. {_legend(results, rows)}",
            [f"The reference on {'; '.join(chosen)}."] if chosen else [],
        )

    rows = results.summary.join(contests.drop(columns=ROW), how="inner")
    return [table(*group) for group in by_model(rows)]


def environment_tables(results: Results) -> list[Table]:
    """The score in every test environment, small ones included: a table per task and model."""
    scores = results.environments.groupby([*ROW, "env"], sort=False)
    means = settle(scores["score"].mean())
    found: dict[tuple[str, str, str], dict[str, float]] = {}
    sizes = {}
    for ((task, method, model, env), size), mean in zip(
        scores["rows"].max().items(), means, strict=True
    ):
        found.setdefault((task, method, model), {})[env] = mean
        sizes[task, env] = size

    def table(task: str, model: str, rows: pd.DataFrame) -> Table:
        envs = [env for name, env in sizes if name == task]
        decimals = decimals_for(rows["worst"])

        def row(line: Line) -> list[Cell]:
            own = found[task, line.method, model]
            name = Cell(line.method, marks=captions.marks(line, bold=False))
            return [name, *(Cell.number(own.get(e, math.nan), decimals, "undefined") for e in envs)]

        columns = [Column(counted(sizes[task, env], "row"), env) for env in envs]
        return Table(
            f"{task} by test environment ({model} model, {results.rule} rule)",
            [
                Panel(
                    [Column("Method", figures=False), *columns], [list(map(row, rows.itertuples()))]
                )
            ],
            f"Test {measure(results.run.manifest.tasks[task])}, averaged over seeds. "
            "Marks are those of the main table.",
        )

    scored = results.summary[results.summary["seeds"] > 0]
    return [table(*names, rows) for names, rows in scored.groupby(["task", "model"], sort=False)]


def setting_tables(results: Results) -> list[Table]:
    """The hyperparameters that the rule chose: a table for each model class."""
    searched, chosen = _settings(results.run.frame), _settings(results.picks)
    by_class: dict[str, list[list[str]]] = {}
    for (task, method, model), picks in chosen.items():
        trials = searched[task, method, model]
        varied = [n for n in trials[0] if any(t.get(n) != trials[0][n] for t in trials)]
        text = "; ".join(f"{n} {_typical([p.get(n) for p in picks])}" for n in varied or picks[0])
        if text:
            by_class.setdefault(model, []).append([task, method, text])
    return [
        Table.of(
            f"Chosen hyperparameters ({model} model, {results.rule} rule)",
            ["Task", "Method", "Setting"],
            rows,
            "Each seed has its own choice: numbers give the median and range over seeds, other "
            "values the most common one. A method with one trial shows all its settings.",
        )
        for model, rows in by_class.items()
    ]


def effort_tables(results: Results) -> list[Table]:
    """What each method cost, and what became of its fits: a table for each model class."""
    outcomes = ["done", "diverged", "failed", "skipped", "missing"]

    def row(line: Line) -> list[Cell]:
        trained = line.done + line.diverged + line.failed
        counts = [Cell.number(getattr(line, outcome), 0) for outcome in outcomes]
        each = duration(line.seconds / trained) if trained else Cell("n/a")
        return [Cell(line.Index), *counts, duration(line.seconds), each]

    return [
        Table.of(
            f"Fits and training time ({model} model)",
            ["Method", *(outcome.capitalize() for outcome in outcomes), "Time", "Per fit"],
            map(row, rows.groupby("method", sort=False)[[*outcomes, "seconds"]].sum().itertuples()),
            "Processor time on one core, over all tasks, seeds and trials.",
        )
        for model, rows in by_model(results.summary)
    ]


def _legend(results: Results, rows: pd.DataFrame) -> str:
    return captions.legend(results.run.manifest, rows, bold=False)


def _typical(values: Sequence[Any]) -> str:
    if not all(isinstance(v, int | float) and not isinstance(v, bool) for v in values):
        return Counter(map(str, values)).most_common(1)[0][0]
    low, middle, high = (f"{v:.3g}" for v in (min(values), median_low(values), max(values)))
    return middle if low == high else f"{middle} ({low} to {high})"


def _settings(fits: pd.DataFrame) -> dict[tuple[str, str, str], Sequence[Mapping[str, Any]]]:
    params = fits["params"].to_numpy()
    found = fits.groupby(ROW, sort=False).indices
    return {row: params[found[row]] for row in sorted(found, key=lambda row: found[row][0])}

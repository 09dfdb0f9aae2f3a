"""The tables behind the scores: tests, diagnostics, single environments, settings and time."""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from statistics import median_low
from typing import Any

import pandas as pd

from covshift.benchmark.analysis.paired import against
from covshift.benchmark.analysis.references import BEST_CONTROL, ERM, Reference
from covshift.benchmark.analysis.results import Results
from covshift.benchmark.analysis.selection import ROW
from covshift.benchmark.analysis.statistics import UNTESTED
from covshift.benchmark.analysis.summaries import OUTCOMES, Summary, grouped
from covshift.benchmark.report import captions
from covshift.benchmark.report.document import (
    Panel,
    ReportTable,
    Section,
    TableCell,
    TableColumn,
    duration,
)
from covshift.benchmark.report.layout import (
    Keep,
    bands,
    by_model,
    by_task,
    measure,
    method_cell,
    panels,
    task_anchor,
    task_decimals,
    time_per_fit,
)
from covshift.common.messages import counted

DETAILS = {
    "gates": (
        "Mean gate on stable (S) and variant (V) features",
        {"gate_stable": "S", "gate_variant": "V"},
    ),
    "recovery": (
        "Recovery of the stable features by methods that select",
        {"precision": "Precision", "recall": "Recall"},
    ),
    "ess": ("Effective sample size of the training weights, in rows", {"ess": ""}),
    "classification": (
        "Other metrics, averaged over test environments",
        {"balanced_accuracy": "Balanced accuracy", "auc": "AUC", "log_loss": "Log loss"},
    ),
    "fit": (
        "Scores on the training distribution",
        {"train": "Training", "validation": "Validation"},
    ),
}
REFERENCES = (ERM, BEST_CONTROL)


def detail_tables(results: Results, kind: str, keep: Keep | None = None) -> list[ReportTable]:
    """One of `DETAILS` for each model class, over the summaries that have it."""
    manifest, (subject, names) = results.run.manifest, DETAILS[kind]

    def cells(summary: Summary) -> list[TableCell]:
        *first, last = (
            TableCell.number(value, 0 if value >= 100 else 3, "n/a", error=summary.errors[name])
            for name in names
            for value in [summary.averages[name]]
        )
        return [*first, last._replace(marks=captions.marks(summary, bold=False))]

    def table(model: str, summaries: Sequence[Summary]) -> ReportTable:
        return ReportTable(
            captions.title(subject, model, results),
            panels(
                manifest, summaries, [*names.values()], cells, figures_per_panel=6, absent="n/a"
            ),
            f"Averages over the selected fits (± standard error); {captions.budget(summaries)}. "
            f"{captions.legend(manifest, summaries, bold=False)}",
        )

    having = (
        one for one in results.summaries if not all(math.isnan(one.averages[n]) for n in names)
    )
    return [table(*group) for group in by_model(having, keep).items()]


def paired_tables(
    results: Results, reference: Reference, keep: Keep | None = None
) -> list[ReportTable]:
    """Each method's gain in the worst case over a reference, with the verdict of the test."""
    manifest, decimals = results.run.manifest, task_decimals(results.summaries)
    tests = against(manifest, results.summaries, reference)

    def cells(summary: Summary) -> list[TableCell]:
        _, gain, error, p, verdict = tests[summary]
        figure = TableCell.number(gain, decimals[summary.task], error=error)
        marks = captions.marks(summary, bold=False)
        test = TableCell(verdict) if verdict == UNTESTED else TableCell(f"{p:.3f} {verdict:4}", p)
        return [figure._replace(marks=marks), test]

    def table(model: str, summaries: Sequence[Summary]) -> ReportTable:
        rivals = {summary.task: tests[summary].reference for summary in summaries}
        chosen = [
            f"{r.label} on {task}" for task, r in rivals.items() if r.method != reference.method
        ]
        return ReportTable(
            captions.title(f"Against {reference.label}", model, results),
            panels(manifest, summaries, ["Gain", "p"], cells, figures_per_panel=6, absent="n/a"),
            "Gain in the worst test environment (positive is better), averaged over seeds (± "
            f"standard error of the paired differences); {captions.budget(summaries)}. p: "
            f"{captions.significance(manifest, summaries)}. "
            f"{captions.legend(manifest, summaries, bold=False)}",
            [f"The reference is {', '.join(chosen)}."] if chosen else [],
        )

    others = (summary for summary, test in tests.items() if test.reference is not summary)
    return [table(*group) for group in by_model(others, keep).items()]


def paired_frame(results: Results, reference: Reference) -> pd.DataFrame:
    """`results.summary`, with each method's gain over a reference and the verdict of the test."""
    tests = against(results.run.manifest, results.summaries, reference)
    columns = ["reference", "reference_model", "gain", "gain_se", "p", "verdict"]
    rows = {
        i: (rival.method, rival.model, *outcome)
        for i, summary in enumerate(results.summaries)
        if summary in tests
        for rival, *outcome in [tests[summary]]
        if rival is not summary
    }
    return results.summary.join(pd.DataFrame(list(rows.values()), list(rows), columns))


def environment_sections(results: Results, keep: Keep | None = None) -> list[Section]:
    """For each task, the score in every test environment, small ones included."""
    manifest, decimals = results.run.manifest, task_decimals(results.summaries)

    def table(task: str, model: str, summaries: Sequence[Summary]) -> ReportTable:
        sizes = {name: env.rows for one in summaries for name, env in one.environments.items()}

        def row(summary: Summary) -> list[TableCell]:
            own = summary.environments
            scores = (own[name].score if name in own else math.nan for name in sizes)
            return [
                method_cell(summary)._replace(marks=captions.marks(summary, bold=False)),
                *(TableCell.number(score, decimals[task], "undefined") for score in scores),
            ]

        columns = [TableColumn(counted(rows, "row"), name) for name, rows in sizes.items()]
        return ReportTable(
            captions.title(f"{task} by test environment", model, results),
            [Panel([TableColumn("Method", figures=False), *columns], bands(summaries, row))],
            f"Test {measure(manifest.tasks[task])}, averaged over seeds. "
            f"{captions.legend(manifest, summaries, bold=False)}",
        )

    return [
        Section(
            f"{task} in each test environment",
            [table(task, *group) for group in by_model(summaries).items()],
            task_anchor(manifest, task),
        )
        for task, summaries in by_task(
            one for one in filter(keep, results.summaries) if one.seeds
        ).items()
    ]


def setting_tables(results: Results) -> list[ReportTable]:
    """The hyperparameters that the rule chose: a table for each model class."""
    searched, chosen = _settings(results.run.frame), _settings(results.picks)

    def setting(summary: Summary) -> str:
        row = summary.task, summary.method, summary.model
        first, *others = searched[row][: summary.trials]
        varied = [name for name in first if any(trial.get(name) != first[name] for trial in others)]
        picks = chosen[row]
        values = {name: [pick.get(name) for pick in picks] for name in varied or picks[0]}
        return "; ".join(
            f"{name} {_typical(own)}"
            for name, own in values.items()
            if varied or any(value is not None for value in own)
        )

    return [
        ReportTable.of(
            captions.title("Chosen hyperparameters", model, results),
            ["Method", "Task", "Setting"],
            [
                [method_cell(summary), summary.task, setting(summary) or "nothing to set"]
                for summary in summaries
            ],
            "Each seed has its own choice: numbers give the median and range over seeds, other "
            "values the most common one. A method with one trial shows all that it sets.",
        )
        for model, summaries in by_model(
            summary for summary in results.summaries if summary.seeds
        ).items()
    ]


def effort_tables(results: Results) -> list[ReportTable]:
    """What each method cost, and what became of its fits: a table for each model class."""

    def row(summaries: Sequence[Summary]) -> list[TableCell]:
        fits = {
            outcome: sum(summary.fits[outcome] for summary in summaries) for outcome in OUTCOMES
        }
        seconds = math.fsum(summary.seconds for summary in summaries)
        return [
            method_cell(summaries[0]),
            *(TableCell.number(n, 0) for n in fits.values()),
            duration(seconds),
            time_per_fit(summaries),
        ]

    return [
        ReportTable.of(
            f"Fits and training time ({model} model)",
            ["Method", *(outcome.capitalize() for outcome in OUTCOMES), "Time", "Per fit"],
            [row(own) for own in grouped(summaries, lambda summary: summary.method).values()],
            "Processor time on one core, over all tasks, seeds and trials.",
        )
        for model, summaries in by_model(results.summaries).items()
    ]


def _settings(fits: pd.DataFrame) -> dict[tuple[str, str, str], Sequence[Mapping[str, Any]]]:
    params = fits["params"].to_numpy()
    return {row: params[positions] for row, positions in fits.groupby(ROW).indices.items()}


def _typical(values: Sequence[Any]) -> str:
    if not all(isinstance(v, int | float) and not isinstance(v, bool) for v in values):
        texts = ("default" if value is None else str(value) for value in values)
        return Counter(texts).most_common(1)[0][0]
    low, middle, high = (
        str(v) if isinstance(v, int) else f"{v:.3g}"
        for v in (min(values), median_low(values), max(values))
    )
    return middle if low == high else f"{middle} ({low} to {high})"

"""The tables behind the scores: tests, diagnostics, single environments, settings and time."""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from statistics import median_low
from typing import Any

import pandas as pd

from covshift.benchmark.analysis.contests import against
from covshift.benchmark.analysis.line import OUTCOMES, Line, grouped
from covshift.benchmark.analysis.references import BEST_CONTROL, ERM, Reference
from covshift.benchmark.analysis.results import Results
from covshift.benchmark.analysis.selection import ROW
from covshift.benchmark.analysis.statistics import UNTESTED
from covshift.benchmark.report import captions
from covshift.benchmark.report.document import Cell, Column, Panel, Table, duration
from covshift.benchmark.report.layout import Keep, bands, by_model, measure, panels, task_decimals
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


def detail_tables(results: Results, kind: str, keep: Keep | None = None) -> list[Table]:
    """One of `DETAILS` for each model class, over the lines that have it."""
    manifest, (subject, names) = results.run.manifest, DETAILS[kind]

    def cells(line: Line) -> list[Cell]:
        *first, last = (
            Cell.number(value, 0 if value >= 100 else 3, "n/a", error=line.errors[name])
            for name in names
            for value in [line.averages[name]]
        )
        return [*first, last._replace(marks=captions.marks(line, bold=False))]

    def table(model: str, lines: Sequence[Line]) -> Table:
        return Table(
            captions.title(subject, model, results),
            panels(manifest, lines, [*names.values()], cells, figures_per_panel=6, absent="n/a"),
            f"Averages over the selected fits (± standard error); {captions.budget(lines)}. "
            f"{captions.legend(manifest, lines, bold=False)}",
        )

    having = (ln for ln in results.lines if not all(math.isnan(ln.averages[n]) for n in names))
    return [table(*group) for group in by_model(having, keep).items()]


def contest_tables(results: Results, reference: Reference, keep: Keep | None = None) -> list[Table]:
    """Each line's gain in the worst case over a reference, with the verdict of the test."""
    manifest, decimals = results.run.manifest, task_decimals(results.lines)
    contests = against(manifest, results.lines, reference)

    def cells(line: Line) -> list[Cell]:
        _, gain, error, p, verdict = contests[line]
        figure = Cell.number(gain, decimals[line.task], error=error)
        marks = captions.marks(line, bold=False)
        test = Cell(verdict) if verdict == UNTESTED else Cell(f"{p:.3f} {verdict:4}", p)
        return [figure._replace(marks=marks), test]

    def table(model: str, lines: Sequence[Line]) -> Table:
        rivals = {line.task: contests[line].reference.method for line in lines}
        chosen = [
            f"{rival} on {task}" for task, rival in rivals.items() if rival != reference.method
        ]
        return Table(
            captions.title(f"Against {reference.name}", model, results),
            panels(manifest, lines, ["Gain", "p"], cells, figures_per_panel=6, absent="n/a"),
            "Gain in the worst test environment (positive is better), averaged over seeds (± "
            f"standard error of the paired differences); {captions.budget(lines)}. p: "
            f"{captions.significance(manifest, lines)}. "
            f"{captions.legend(manifest, lines, bold=False)}",
            [f"The reference is {', '.join(chosen)}."] if chosen else [],
        )

    others = (line for line, contest in contests.items() if contest.reference is not line)
    return [table(*group) for group in by_model(others, keep).items()]


def contest_frame(results: Results, reference: Reference) -> pd.DataFrame:
    """`results.summary`, with each line's gain over a reference and the verdict of the test."""
    contests = against(results.run.manifest, results.lines, reference)
    columns = ["reference", "reference_model", "gain", "gain_se", "p", "verdict"]
    rows = {
        i: (rival.method, rival.model, *outcome)
        for i, line in enumerate(results.lines)
        if line in contests
        for rival, *outcome in [contests[line]]
        if rival is not line
    }
    return results.summary.join(pd.DataFrame(list(rows.values()), list(rows), columns))


def environment_tables(results: Results) -> list[Table]:
    """The score in every test environment, small ones included: a table per task and model."""
    manifest, decimals = results.run.manifest, task_decimals(results.lines)

    def table(task: str, model: str, lines: Sequence[Line]) -> Table:
        sizes = {name: env.rows for line in lines for name, env in line.environments.items()}

        def row(line: Line) -> list[Cell]:
            own = line.environments
            scores = (own[name].score if name in own else math.nan for name in sizes)
            method = Cell(line.method, marks=captions.marks(line, bold=False))
            return [method, *(Cell.number(score, decimals[task], "undefined") for score in scores)]

        columns = [Column(counted(rows, "row"), name) for name, rows in sizes.items()]
        return Table(
            captions.title(f"{task} by test environment", model, results),
            [Panel([Column("Method", figures=False), *columns], bands(lines, row))],
            f"Test {measure(manifest.tasks[task])}, averaged over seeds. "
            f"{captions.legend(manifest, lines, bold=False)}",
        )

    scored = grouped((ln for ln in results.lines if ln.seeds), lambda ln: (ln.task, ln.model))
    return [table(*names, lines) for names, lines in scored.items()]


def setting_tables(results: Results) -> list[Table]:
    """The hyperparameters that the rule chose: a table for each model class."""
    searched, chosen = _settings(results.run.frame), _settings(results.picks)

    def setting(line: Line) -> str:
        row = line.task, line.method, line.model
        first, *others = searched[row][: line.trials]
        varied = [name for name in first if any(trial.get(name) != first[name] for trial in others)]
        picks = chosen[row]
        return "; ".join(f"{n} {_typical([p.get(n) for p in picks])}" for n in varied or picks[0])

    return [
        Table.of(
            captions.title("Chosen hyperparameters", model, results),
            ["Task", "Method", "Setting"],
            [[line.task, line.method, setting(line) or "nothing to set"] for line in lines],
            "Each seed has its own choice: numbers give the median and range over seeds, other "
            "values the most common one. A method with one trial shows all its settings.",
        )
        for model, lines in by_model(line for line in results.lines if line.seeds).items()
    ]


def effort_tables(results: Results) -> list[Table]:
    """What each method cost, and what became of its fits: a table for each model class."""

    def row(method: str, lines: Sequence[Line]) -> list[Cell]:
        fits = {outcome: sum(line.fits[outcome] for line in lines) for outcome in OUTCOMES}
        seconds = math.fsum(line.seconds for line in lines)
        trained = fits["done"] + fits["diverged"] + fits["failed"]
        each = duration(seconds / trained) if trained else Cell("n/a")
        return [Cell(method), *(Cell.number(n, 0) for n in fits.values()), duration(seconds), each]

    return [
        Table.of(
            f"Fits and training time ({model} model)",
            ["Method", *(outcome.capitalize() for outcome in OUTCOMES), "Time", "Per fit"],
            [row(*group) for group in grouped(lines, lambda line: line.method).items()],
            "Processor time on one core, over all tasks, seeds and trials.",
        )
        for model, lines in by_model(results.lines).items()
    ]


def _settings(fits: pd.DataFrame) -> dict[tuple[str, str, str], Sequence[Mapping[str, Any]]]:
    params = fits["params"].to_numpy()
    return {row: params[positions] for row, positions in fits.groupby(ROW).indices.items()}


def _typical(values: Sequence[Any]) -> str:
    if not all(isinstance(v, int | float) and not isinstance(v, bool) for v in values):
        return Counter(map(str, values)).most_common(1)[0][0]
    low, middle, high = (
        str(v) if isinstance(v, int) else f"{v:.3g}"
        for v in (min(values), median_low(values), max(values))
    )
    return middle if low == high else f"{middle} ({low} to {high})"

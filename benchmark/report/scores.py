"""The tables of test scores: the paper's layout, and the rules and the paper side by side."""

import math
from collections.abc import Mapping, Sequence
from functools import partial

import pandas as pd

from covshift.benchmark.manifest import Manifest
from covshift.benchmark.report import captions
from covshift.benchmark.report.document import Cell, Panel, Table, decimals_for, figure
from covshift.benchmark.report.layout import Line, by_model, lines, panels
from covshift.benchmark.report.published import CREDIT, Published, published
from covshift.benchmark.report.results import STATISTICS, Results

PAPER = "paper"
ROOM_FOR_ERRORS = 6
"""A terminal or a page holds this many figures with their errors in a row."""


def score_tables(results: Results, *, narrow: bool = True) -> list[Table]:
    """Mean, Std and Worst per task: a table for each model class.

    If `narrow`, a table too wide for all its standard errors keeps those of Worst.
    """
    return [_score_table(results, model, rows, narrow) for model, rows in by_model(results.summary)]


def side_by_side(
    results: Sequence[Results],
    statistics: Sequence[str] = ("worst",),
    *,
    paper: bool = True,
    narrow: bool = True,
    keep: pd.Index | None = None,
) -> list[Table]:
    """`statistics` under each rule of `results` and as the paper has them: a table per model class.

    `keep` picks rows of the summary by their index. Bold and ties still refer to the whole run.
    """
    manifest = results[0].run.manifest
    summary = results[0].summary if keep is None else results[0].summary.loc[keep]
    tables = []
    for model, rows in by_model(summary):
        by_rule = {r.rule: r.summary.loc[rows.index] for r in results}
        theirs = _theirs(manifest, model, rows) if paper else {}
        rules = f"{results[0].rule} rule" if len(results) == 1 else "by selection rule"
        caption = (
            f"{', '.join(statistics).capitalize()} over test environments of "
            f"{captions.metrics(manifest, rows)}, averaged over seeds; {captions.budget(rows)}. "
            f"{captions.legend(manifest, pd.concat(by_rule.values()))} {CREDIT * bool(theirs)}"
        )
        tables.append(
            Table(
                f"{manifest.title} ({model} model, {rules}{', beside the paper' * bool(theirs)})",
                _beside(manifest, by_rule, theirs, statistics, narrow),
                caption.strip(),
            )
        )
    return tables


def has_published(results: Results) -> bool:
    """Whether the paper has a figure for any row of this run."""
    manifest = results.run.manifest
    return any(_theirs(manifest, m, rows) for m, rows in by_model(results.summary))


def score_cell(line: Line, statistic: str, decimals: int, *, error: bool, marks: bool) -> Cell:
    value, spread = getattr(line, statistic), getattr(line, f"{statistic}_se")
    if math.isnan(value):
        return Cell(absence(line))
    return Cell(
        figure(value, decimals),
        value,
        figure(spread, decimals) if error and not math.isnan(spread) else "",
        getattr(line, f"best_{statistic}"),
        captions.marks(line) if marks else "",
    )


def absence(line: Line) -> str:
    """Why a figure is absent."""
    if line.seeds:
        return "n/a"
    causes = {
        "skipped": "skipped",
        "failed": "failed",
        "missing": "not run",
        "diverged": "diverged",
    }
    return next((word for outcome, word in causes.items() if getattr(line, outcome)), "undefined")


def task_decimals(rows: pd.DataFrame) -> dict[str, int]:
    """Enough decimals for a typical score, and one more where its error would print as zero."""
    found = {}
    for task, worst, error in rows.groupby("task")[["worst", "worst_se"]].median().itertuples():
        decimals = decimals_for([worst])
        found[task] = decimals + bool(0 < error < 2 * 10.0**-decimals)
    return found


def _score_table(results: Results, model: str, rows: pd.DataFrame, narrow: bool) -> Table:
    manifest, found, decimals = results.run.manifest, lines(rows), task_decimals(rows)
    crowded = narrow and len(STATISTICS) * len(decimals) > ROOM_FOR_ERRORS

    def cells(task: str, method: str) -> list[Cell]:
        line = found[task, method]
        if not line.seeds:
            return [Cell(""), Cell(""), Cell(absence(line))]
        return [
            score_cell(
                line, s, decimals[task], error=s == "worst" or not crowded, marks=s == "worst"
            )
            for s in STATISTICS
        ]

    scored = rows[rows["seeds"] > 0]
    errors = " ± the standard error" * bool((scored["seeds"] > 1).any())
    single = " Std needs two test environments." * bool(scored["std"].isna().any())
    return Table(
        f"{manifest.title} ({model} model, {results.rule} rule)",
        panels(manifest, rows, [s.capitalize() for s in STATISTICS], cells),
        f"Mean, std and worst over test environments of {captions.metrics(manifest, rows)}, "
        f"averaged over seeds{errors}; {captions.budget(rows)}.{single} "
        f"{captions.selection(results.rule)} {captions.legend(manifest, rows)}",
        captions.notes(results, rows),
    )


def _theirs(manifest: Manifest, model: str, rows: pd.DataFrame) -> Published:
    if manifest.published is None or model != "linear":
        return {}
    ours = set(zip(rows["task"], rows["method"], strict=True))
    return {row: figures for row, figures in published(manifest.published).items() if row in ours}


def _beside(
    manifest: Manifest,
    by_rule: Mapping[str, pd.DataFrame],
    theirs: Published,
    statistics: Sequence[str],
    narrow: bool,
) -> list[Panel]:
    rows = next(iter(by_rule.values()))
    found, decimals = [lines(frame) for frame in by_rule.values()], task_decimals(rows)
    names = [*by_rule, *[PAPER] * bool(theirs)]
    errors = not narrow or len(by_rule) * len(decimals) * len(statistics) <= ROOM_FOR_ERRORS

    def cells(task: str, method: str, statistic: str) -> list[Cell]:
        ours = [
            score_cell(rule[task, method], statistic, decimals[task], error=errors, marks=True)
            for rule in found
        ]
        printed = theirs.get((task, method), {}).get(statistic, math.nan)
        return ours + [Cell.number(printed, 4)] * bool(theirs)

    if len(names) == len(statistics) == 1:
        return panels(manifest, rows, [""], partial(cells, statistic=statistics[0]))
    return [
        panel
        for s in statistics
        for panel in panels(manifest, rows, names, partial(cells, statistic=s), suffix=f": {s}")
    ]

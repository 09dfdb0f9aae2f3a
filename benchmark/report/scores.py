"""The tables of test scores: the paper's layout, and the rules and the paper side by side."""

import math
from collections.abc import Sequence
from functools import partial

from covshift.benchmark.analysis.results import Results
from covshift.benchmark.analysis.summaries import STATISTICS, Summary
from covshift.benchmark.records.manifest import Manifest
from covshift.benchmark.report import captions
from covshift.benchmark.report.document import ReportTable, TableCell
from covshift.benchmark.report.layout import Keep, by_model, panels, task_decimals
from covshift.benchmark.report.published import CREDIT, PUBLISHED_MODEL, published

PAPER = "paper"
ROOM_FOR_ERRORS = 6
"""A terminal or a page holds this many figures with their errors in a row."""


def score_tables(results: Results, *, narrow: bool = True) -> list[ReportTable]:
    """Mean, Std and Worst per task: a table for each model class.

    If `narrow`, and always in LaTeX, a table too wide for all its errors keeps those of Worst.
    """
    manifest = results.run.manifest

    def table(model: str, summaries: Sequence[Summary], narrow: bool) -> ReportTable:
        decimals = task_decimals(summaries)
        fits = len(STATISTICS) * len(decimals) <= ROOM_FOR_ERRORS
        roomy = fits or not narrow

        def cells(summary: Summary) -> list[TableCell]:
            score = partial(_cell, summary, decimals=decimals[summary.task])
            others = [
                score(s, error=roomy) if summary.seeds else TableCell("") for s in ("mean", "std")
            ]
            return [*others, score("worst", error=True, marks=captions.marks(summary))]

        return ReportTable(
            captions.title(manifest.title, model, results),
            panels(manifest, summaries, [s.capitalize() for s in STATISTICS], cells),
            f"{captions.averaged(manifest, summaries, STATISTICS)} "
            f"{captions.selection(results, summaries)} {captions.legend(manifest, summaries)}",
            list(captions.notes(summaries)),
            on_paper=None if fits or narrow else table(model, summaries, narrow=True),
        )

    return [table(*group, narrow) for group in by_model(results.summaries).items()]


def side_by_side(
    results: Sequence[Results],
    statistics: Sequence[str] = ("worst",),
    *,
    paper: bool = True,
    narrow: bool = True,
    keep: Keep | None = None,
) -> list[ReportTable]:
    """`statistics` under each rule of `results`, and in the paper: a table for each model class."""
    manifest = results[0].run.manifest
    twins = {same[0]: same for same in zip(*(r.summaries for r in results), strict=True)}

    def table(model: str, summaries: Sequence[Summary]) -> ReportTable:
        decimals = task_decimals(summaries)
        theirs = paper and any(_printed(manifest, summary) for summary in summaries)
        names = [r.rule for r in results]
        if theirs:
            names.append(PAPER)
        roomy = not narrow or len(results) * len(decimals) * len(statistics) <= ROOM_FOR_ERRORS

        def cells(statistic: str, summary: Summary) -> list[TableCell]:
            ours = [
                _cell(twin, statistic, decimals[summary.task], roomy, captions.marks(twin))
                for twin in twins[summary]
            ]
            if theirs:
                ours.append(
                    TableCell.number(_printed(manifest, summary).get(statistic, math.nan), 4)
                )
            return ours

        if len(names) == len(statistics) == 1:
            grids = panels(manifest, summaries, [""], partial(cells, statistics[0]))
        else:
            grids = [
                panel
                for s in statistics
                for panel in panels(manifest, summaries, names, partial(cells, s), suffix=f": {s}")
            ]
        rules = f"{results[0].rule} rule" if len(results) == 1 else "by selection rule"
        every = [twin for summary in summaries for twin in twins[summary]]
        sentences = [
            captions.averaged(manifest, summaries, statistics, errors=roomy),
            *(
                sentence
                for i, own in enumerate(results)
                for sentence in captions.fallbacks(
                    own, [twins[summary][i] for summary in summaries]
                )
            ),
            captions.legend(manifest, every),
        ]
        if theirs:
            rules += ", beside the paper"
            sentences.append(CREDIT)
        return ReportTable(f"{manifest.title} ({model} model, {rules})", grids, " ".join(sentences))

    return [table(*group) for group in by_model(results[0].summaries, keep).items()]


def has_published(results: Results) -> bool:
    """Whether the paper has a figure for any summary of this run."""
    return any(_printed(results.run.manifest, summary) for summary in results.summaries)


def _printed(manifest: Manifest, summary: Summary) -> dict[str, float]:
    if manifest.published is None or summary.model != PUBLISHED_MODEL:
        return {}
    return published(manifest.published).get((summary.task, summary.method), {})


def _cell(
    summary: Summary, statistic: str, decimals: int, error: bool, marks: str = ""
) -> TableCell:
    if not summary.seeds:
        causes = (cause for cause in _ABSENCES if summary.fits[cause])
        return TableCell(_ABSENCES.get(next(causes, ""), "undefined"))
    spread = summary.errors[statistic] if error else math.nan
    cell = TableCell.number(summary.averages[statistic], decimals, "n/a", error=spread)
    return cell._replace(best=statistic in summary.best_in, marks=marks)


_ABSENCES = {"skipped": "skipped", "failed": "failed", "missing": "not run", "diverged": "diverged"}

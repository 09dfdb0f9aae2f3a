"""The tables of test scores: the paper's layout, and the rules and the paper side by side."""

import math
from collections.abc import Sequence
from functools import partial

from covshift.benchmark.analysis.line import STATISTICS, Line
from covshift.benchmark.analysis.results import Results
from covshift.benchmark.records.manifest import Manifest
from covshift.benchmark.report import captions
from covshift.benchmark.report.document import Cell, Table
from covshift.benchmark.report.layout import Keep, by_model, panels, task_decimals
from covshift.benchmark.report.published import CREDIT, PUBLISHED_MODEL, published

PAPER = "paper"
ROOM_FOR_ERRORS = 6
"""A terminal or a page holds this many figures with their errors in a row."""


def score_tables(results: Results, *, narrow: bool = True) -> list[Table]:
    """Mean, Std and Worst per task: a table for each model class.

    If `narrow`, a table too wide for all its standard errors keeps those of Worst.
    """
    manifest = results.run.manifest

    def table(model: str, lines: Sequence[Line]) -> Table:
        decimals = task_decimals(lines)
        roomy = not narrow or len(STATISTICS) * len(decimals) <= ROOM_FOR_ERRORS

        def cells(line: Line) -> list[Cell]:
            score = partial(_cell, line, decimals=decimals[line.task])
            others = [score(s, error=roomy) if line.seeds else Cell("") for s in ("mean", "std")]
            return [*others, score("worst", error=True, marks=captions.marks(line))]

        return Table(
            captions.title(manifest.title, model, results),
            panels(manifest, lines, [s.capitalize() for s in STATISTICS], cells),
            f"{captions.averaged(manifest, lines, STATISTICS)} "
            f"{captions.selection(results, lines)} {captions.legend(manifest, lines)}",
            list(captions.notes(lines)),
        )

    return [table(*group) for group in by_model(results.lines).items()]


def side_by_side(
    results: Sequence[Results],
    statistics: Sequence[str] = ("worst",),
    *,
    paper: bool = True,
    narrow: bool = True,
    keep: Keep | None = None,
) -> list[Table]:
    """`statistics` under each rule of `results`, and in the paper: a table for each model class."""
    manifest = results[0].run.manifest
    twins = {same[0]: same for same in zip(*(r.lines for r in results), strict=True)}

    def table(model: str, lines: Sequence[Line]) -> Table:
        decimals = task_decimals(lines)
        theirs = paper and any(_printed(manifest, line) for line in lines)
        names = [r.rule for r in results]
        if theirs:
            names.append(PAPER)
        roomy = not narrow or len(results) * len(decimals) * len(statistics) <= ROOM_FOR_ERRORS

        def cells(statistic: str, line: Line) -> list[Cell]:
            ours = [
                _cell(twin, statistic, decimals[line.task], roomy, captions.marks(twin))
                for twin in twins[line]
            ]
            if theirs:
                ours.append(Cell.number(_printed(manifest, line).get(statistic, math.nan), 4))
            return ours

        if len(names) == len(statistics) == 1:
            grids = panels(manifest, lines, [""], partial(cells, statistics[0]))
        else:
            grids = [
                panel
                for s in statistics
                for panel in panels(manifest, lines, names, partial(cells, s), suffix=f": {s}")
            ]
        rules = f"{results[0].rule} rule" if len(results) == 1 else "by selection rule"
        every = [twin for line in lines for twin in twins[line]]
        sentences = [
            captions.averaged(manifest, lines, statistics, errors=roomy),
            *(
                sentence
                for i, own in enumerate(results)
                for sentence in captions.fallbacks(own, [twins[line][i] for line in lines])
            ),
            captions.legend(manifest, every),
        ]
        if theirs:
            rules += ", beside the paper"
            sentences.append(CREDIT)
        return Table(f"{manifest.title} ({model} model, {rules})", grids, " ".join(sentences))

    return [table(*group) for group in by_model(results[0].lines, keep).items()]


def has_published(results: Results) -> bool:
    """Whether the paper has a figure for any line of this run."""
    return any(_printed(results.run.manifest, line) for line in results.lines)


def _printed(manifest: Manifest, line: Line) -> dict[str, float]:
    if manifest.published is None or line.model != PUBLISHED_MODEL:
        return {}
    return published(manifest.published).get((line.task, line.method), {})


def _cell(line: Line, statistic: str, decimals: int, error: bool, marks: str = "") -> Cell:
    if not line.seeds:
        causes = (cause for cause in _ABSENCES if line.fits[cause])
        return Cell(_ABSENCES.get(next(causes, ""), "undefined"))
    spread = line.errors[statistic] if error else math.nan
    cell = Cell.number(line.averages[statistic], decimals, "n/a", error=spread)
    return cell._replace(best=statistic in line.best_in, marks=marks)


_ABSENCES = {"skipped": "skipped", "failed": "failed", "missing": "not run", "diverged": "diverged"}

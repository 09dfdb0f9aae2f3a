"""The leaderboard's tables."""

import math
from collections.abc import Iterable, Mapping, Sequence

import pandas as pd

from covshift.benchmark.analysis.references import BEST_CONTROL, ERM, Reference
from covshift.benchmark.analysis.run import Run
from covshift.benchmark.analysis.standings import Track
from covshift.benchmark.analysis.statistics import UNTESTED, VERDICTS, settle
from covshift.benchmark.report import captions
from covshift.benchmark.report.document import (
    BOLD,
    Panel,
    ReportTable,
    TableCell,
    TableColumn,
    duration,
)
from covshift.common.messages import counted

Standings = Mapping[str, Mapping[str, Track]]
"""For each selection rule, the tracks by name."""

METHOD = (
    "Methods and controls are ranked on each task by their score in the worst test environment, "
    "within a model class. Ranks are averaged within each family of tasks, then over families, so "
    "that many settings of one simulator do not outvote the real data. Likewise, in wins / ties / "
    "losses (W/T/L) each family has one vote, split among its tasks; a task with too few seeds "
    "for the test casts none. The test is "
    f"{captions.TEST}, within a task, model and reference; {captions.SHARED_ROWS}. The best "
    "control is chosen on each task."
)
_PARTIAL = (
    " The last group lacks some tasks and is not ranked: brackets give the rank that each would "
    "take among the others, on the tasks that it has."
)


def overall_tables(
    standings: Standings, rule: str, *, brief: bool = False
) -> dict[str, ReportTable]:
    """Each track's ranking under `rule`, with the other rules beside it unless `brief`."""
    rules = [rule] if brief else list(dict.fromkeys([rule, *standings]))
    return {
        name: _overall(name, {r: standings[r][name] for r in rules if name in standings[r]})
        for name in standings[rule]
    }


def family_tables(standings: Standings, rule: str) -> list[ReportTable]:
    """For each track, the mean rank and the tally of tasks against erm in each family."""
    return [_families(name, track, rule) for name, track in standings[rule].items()]


def time_table(runs: Sequence[Run]) -> ReportTable:
    """What each suite cost to train."""
    trained = [run.frame[~run.frame["outcome"].isin(["skipped", "missing"])] for run in runs]
    fits = pd.concat([own[["key", "seconds"]] for own in trained], keys=range(len(runs)))
    seconds = fits.drop_duplicates("key")["seconds"]
    total = float(settle(seconds.sum()))

    def row(name: str, own: pd.Series) -> list[TableCell]:
        time = float(settle(own.sum()))
        return [TableCell(name), TableCell.number(len(own), 0), duration(time), _share(time, total)]

    suite = seconds.index.get_level_values(0)
    return ReportTable.of(
        "Training time by suite",
        ["Suite", "Fits", "Time", "Share"],
        [
            *(row(r.manifest.suite, seconds[suite == i]) for i, r in enumerate(runs)),
            row("all", seconds),
        ],
        "Processor time on one core. A fit that suites share counts for the first of them.",
    )


def _overall(name: str, by_rule: Mapping[str, Track]) -> ReportTable:
    """The first rule orders the table."""
    rule, track = next(iter(by_rule.items()))
    ranks = [_rank_cells(own) for own in by_rule.values()]
    verdicts = [track.verdicts(reference) for reference in (ERM, BEST_CONTROL)]

    def row(method: str) -> list[TableCell]:
        summaries = track.methods[method]
        ranked = sum(summary.ranked for summary in summaries)
        return [
            TableCell(f"{method} (control)" if summaries[0].role == "control" else method),
            *(cells[method] for cells in ranks),
            *(_tally(track.votes(method, found), map(found.get, summaries)) for found in verdicts),
            _share(
                sum(summary.collapsed for summary in summaries),
                sum(summary.seeds for summary in summaries),
            ),
            duration(math.fsum(summary.seconds for summary in summaries)),
            TableCell(f"{ranked} of {track.n_tasks}", ranked),
        ]

    columns = [
        TableColumn("Method", figures=False),
        *(TableColumn(own, "Mean rank") for own in by_rule),
        *(TableColumn(reference, "W/T/L against") for reference in ("erm", "best control")),
        *(TableColumn(heading) for heading in ("Collapsed", "Time", "Tasks")),
    ]
    failed = sum(summary.fits["failed"] for summary in track.summaries)
    return ReportTable(
        f"Ranking by worst test environment ({name}, {rule} rule)",
        [Panel(columns, [[row(method) for method in band] for band in track.order()])],
        f"Families: {', '.join(track.families)}. {BOLD} the leader. =: loses to the leader on no "
        "task. Collapsed: the share of selected fits that predict a near-constant. Time: processor "
        f"time for all fits.{_partial(track)}",
        [
            *captions.own_models(track.summaries),
            *captions.power(track.summaries),
            *([f"{counted(failed, 'fit')} failed."] if failed else []),
        ],
    )


def _rank_cells(track: Track) -> dict[str, TableCell]:
    leader = track.order()[0][0]
    verdicts = track.verdicts(Reference.to(leader))
    cells = {}
    for method, summaries in track.methods.items():
        unbeaten = all(verdicts.get(summary) != "loss" for summary in summaries)
        tested = any(summary.testable for summary in summaries)
        cells[method] = _rank(track, method, None, unbeaten and tested)
    return cells


def _families(name: str, track: Track, rule: str) -> ReportTable:
    verdicts = track.verdicts(ERM)

    def cells(method: str, family: str) -> list[TableCell]:
        summaries = track.of(method, family)
        tied = all(summary.tied and summary.testable for summary in summaries)
        tally = [
            sum(verdicts.get(summary) == verdict for summary in summaries) for verdict in VERDICTS
        ]
        return [_rank(track, method, family, tied), _tally(tally, map(verdicts.get, summaries))]

    columns = [TableColumn("Method", figures=False)]
    for family, tasks in track.families.items():
        heading = f"{family} ({counted(len(tasks), 'task')})"
        columns += [TableColumn("Mean rank", heading), TableColumn("W/T/L", heading)]
    bands = [
        [
            [TableCell(m), *(cell for family in track.families for cell in cells(m, family))]
            for m in band
        ]
        for band in track.order()
    ]
    return ReportTable(
        f"By family ({name}, {rule} rule)",
        [Panel(columns, bands)],
        f"W/T/L counts tasks against erm. {BOLD} the best mean rank. =: tied with the best on "
        "every task of the family. n/a: skipped, incomplete or not run there." + _partial(track),
    )


def _rank(track: Track, method: str, family: str | None, tied: bool) -> TableCell:
    rank = track.mean_rank(method, family)
    if math.isnan(rank) or not track.field:
        return TableCell("n/a")
    if method not in track.field:
        return TableCell(f"({rank:.1f})", rank)
    best = all(rank <= track.mean_rank(other, family) for other in track.field)
    return TableCell(f"{rank:.1f}", rank, best=best, marks="=" if tied and not best else "")


def _tally(counts: Sequence[float], verdicts: Iterable[str | None]) -> TableCell:
    if not any(counts):
        return TableCell(UNTESTED if UNTESTED in verdicts else "n/a")
    wins, _, losses = counts
    return TableCell(" / ".join(f"{round(count, 2):g}" for count in counts), wins - losses)


def _partial(track: Track) -> str:
    return _PARTIAL if len(track.field) < len(track.methods) else ""


def _share(part: float, whole: float) -> TableCell:
    return TableCell(f"{part / whole:.0%}", part / whole) if whole else TableCell("n/a")

"""The leaderboard's tables."""

import math
from collections.abc import Mapping, Sequence

import pandas as pd

from covshift.benchmark.report import captions
from covshift.benchmark.report.document import BOLD, Cell, Column, Panel, Table, counted, duration
from covshift.benchmark.report.layout import listed
from covshift.benchmark.report.standings import VERDICTS, mean_ranks, votes
from covshift.benchmark.runs import Run

METHOD = (
    "Methods and controls are ranked on each task by their score in the worst test environment, "
    "within a model class. Ranks are averaged within each family of tasks, then over families, so "
    "that many settings of one simulator do not outvote the real data. Likewise each family has "
    "one vote, shared among its tasks, in wins / ties / losses (W/T/L; "
    f"{captions.TEST} within a task, model and reference; {captions.SHARED_ROWS}). The best "
    "control is chosen on each task."
)


def overall_tables(
    by_rule: Mapping[str, pd.DataFrame], rule: str, *, brief: bool = False
) -> dict[str, Table]:
    """The standings of each track under `rule`, with the other rules beside it unless `brief`."""
    rules = [rule] if brief else [rule, *(other for other in by_rule if other != rule)]
    tracks = by_rule[rule]["track"].unique()
    return {track: _overall(track, {name: by_rule[name] for name in rules}) for track in tracks}


def family_tables(entries: pd.DataFrame) -> list[Table]:
    """For each track, the mean rank and the tally of tasks against erm in each family."""
    tables = []
    for track, rows in entries.groupby("track", sort=False):
        families = dict(list(rows.groupby("family", sort=False)))
        columns = [Column("Method", figures=False)]
        for family, own in families.items():
            heading = f"{family} ({counted(own['task'].nunique(), 'task')})"
            columns += [Column("Mean rank", heading), Column("W/T/L", heading)]
        bands = [
            [[Cell(m), *(c for own in families.values() for c in _family(own, m))] for m in band]
            for band in _bands(rows)
        ]
        tables.append(
            Table(
                f"By family ({track}, {rows['selection'].iloc[0]} rule)",
                [Panel(columns, bands)],
                f"W/T/L counts tasks against erm. {BOLD} the best mean rank. =: tied with the best on "
                "every task of the family.",
            )
        )
    return tables


def time_table(runs: Sequence[Run]) -> Table:
    """What each suite cost to train. A fit that suites share counts for the first of them."""
    fits = pd.concat(
        run.frame.loc[
            run.frame["outcome"].isin(["done", "diverged", "failed"]), ["key", "seconds"]
        ].assign(suite=run.manifest.suite)
        for run in runs
    ).drop_duplicates("key")
    total = fits["seconds"].sum()

    def row(name: str, own: pd.Series) -> list[Cell]:
        share = own.sum() / total if total else 0.0
        cells = [Cell(f"{len(own):,}", len(own)), duration(own.sum()), Cell(f"{share:.0%}", share)]
        return [Cell(name), *cells]

    suites = [run.manifest.suite for run in runs]
    rows = [row(suite, fits.loc[fits["suite"] == suite, "seconds"]) for suite in suites]
    return Table.of(
        "Training time by suite",
        ["Suite", "Fits", "Time", "Share"],
        [*rows, row("all", fits["seconds"])],
        "Processor time on one core. A fit that suites share counts for the first of them.",
    )


def _overall(track: str, by_rule: Mapping[str, pd.DataFrame]) -> Table:
    """The first rule orders the table."""
    of_track = {rule: rows[rows["track"] == track] for rule, rows in by_rule.items()}
    rule, rows = next(iter(of_track.items()))
    ranks = {name: _rank_cells(own) for name, own in of_track.items()}
    by_method = dict(list(rows.groupby("method")))

    def row(method: str) -> list[Cell]:
        own = by_method[method]
        share = own["collapsed"].sum() / max(1, own["seeds"].sum())
        ranked, tasks = own["ranked"].sum(), own["tasks"].iloc[0]
        return [
            Cell(method + " (control)" * (own["role"].iloc[0] == "control")),
            *(cells.get(method, Cell("n/a")) for cells in ranks.values()),
            *(_tally(votes(own, reference)) for reference in ("erm", "control")),
            Cell(f"{share:.0%}", share),
            duration(own["seconds"].sum()),
            Cell(f"{ranked} of {tasks}", ranked),
        ]

    columns = [
        Column("Method", figures=False),
        *(Column(name, "Mean rank") for name in ranks),
        *(Column(name, "W/T/L against") for name in ("erm", "best control")),
        *(Column(name) for name in ("Collapsed", "Time", "Tasks")),
    ]
    bands = _bands(rows)
    partial = (
        " Below the gap are methods that lack some tasks. They are not ranked: brackets give the "
        "rank they would take among the others on the tasks that they have."
    )
    return Table(
        f"Ranking by worst test environment ({track}, {rule} rule)",
        [Panel(columns, [[row(method) for method in band] for band in bands])],
        f"Families: {listed(rows['family'], limit=20)}. {BOLD} the leader. =: loses to the leader on "
        "no task. Collapsed: the share of selected fits that predict a near-constant. Time: "
        f"processor time for all fits.{partial * (not rows['field'].all())}",
        captions.power(rows),
    )


def _rank_cells(rows: pd.DataFrame) -> dict[str, Cell]:
    if rows.empty:
        return {}
    ranks = mean_ranks(rows).dropna()
    field = set(rows.loc[rows["field"], "method"])
    beaten = set(rows.loc[rows["leader"] == "loss", "method"])
    lead = min((ranks[method] for method in field), default=math.nan)
    return {
        str(method): Cell(
            f"{rank:.1f}",
            rank,
            best=bool(rank == lead),
            marks="=" * bool(rank > lead and method not in beaten),
        )
        if method in field
        else Cell(f"({rank:.1f})", rank)
        for method, rank in ranks.items()
    }


def _family(rows: pd.DataFrame, method: str) -> list[Cell]:
    own = rows[(rows["method"] == method) & rows["ranked"]]
    if own.empty:
        skipped = rows.loc[rows["method"] == method, "skipped"].any()
        return [Cell("skipped" if skipped else "not ranked"), Cell("")]
    ranks = mean_ranks(rows)
    rank, whole = ranks[method], len(own) == rows["task"].nunique()
    best = own["field"].all() and rank == ranks[rows.loc[rows["field"], "method"]].min()
    tied = whole and own["tied"].all() and not best
    text = f"{rank:.1f}" if own["field"].all() else f"({rank:.1f})"
    tally = [float((own["erm"] == verdict).sum()) for verdict in VERDICTS]
    return [Cell(text, rank, best=bool(best), marks="=" * bool(tied)), _tally(tally)]


def _bands(rows: pd.DataFrame) -> list[list[str]]:
    """The field in order of rank, then the methods that lack some tasks."""
    order = mean_ranks(rows).sort_values(kind="stable").index
    field = set(rows.loc[rows["field"], "method"])
    bands = [[m for m in order if m in field], [m for m in order if m not in field]]
    return [band for band in bands if band]


def _tally(counts: Sequence[float]) -> Cell:
    wins, _, losses = counts
    text = " / ".join(f"{round(count, 2):g}" for count in counts)
    return Cell(text, wins - losses) if any(counts) else Cell("n/a")

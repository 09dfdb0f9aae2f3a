"""The tables of one ranking over the real tables."""

import math
from collections.abc import Sequence

from covshift.benchmark.analysis.ranking import Pairing, Ranking
from covshift.benchmark.analysis.summaries import grouped
from covshift.benchmark.metrics import METRICS
from covshift.benchmark.report import captions
from covshift.benchmark.report.document import (
    BOLD,
    Panel,
    ReportTable,
    TableCell,
    TableColumn,
    decimals_for,
)
from covshift.benchmark.report.layout import task_anchor, time_per_fit
from covshift.benchmark.report.overview import HOW_TO_READ, ratio_cells, ratio_columns
from covshift.common.messages import counted, first_few

_BRIEF = ("Method", "Place", "Ratio", "95% interval", "Wins", "Losses", "Verdict", "Time")


def ranking_table(ranking: Ranking, only: Sequence[Pairing] | None = None) -> ReportTable:
    """Every pairing, or `only` some with fewer columns. Places and tests refer to them all."""
    field, ranks = ranking.field, ranking.mean_ranks(ranking.field)
    name, *statistics = ratio_columns("Method")
    columns = [name, TableColumn("Place"), *statistics]
    columns += [TableColumn(heading) for heading in ("Mean rank", "Trials", "Time")]
    kept = [i for i, column in enumerate(columns) if only is None or column.name in _BRIEF]

    def row(pairing: Pairing) -> list[TableCell]:
        own = list(ranking.scored(pairing).values())
        figures = dict.fromkeys((column.name for column in statistics), TableCell(""))
        if ratio := ranking.ratios.get(pairing):
            figures = dict(zip(figures, ratio_cells(ratio, best=pairing == field[0]), strict=True))
        elif pairing == ranking.reference:
            one = TableCell.number(1, 3)._replace(best=pairing == field[0])
            figures |= {"Ratio": one, "Verdict": TableCell("reference")}
        tables = {ranking.results.run.manifest.tasks[one.task].family for one in own}
        figures["Tables"] = TableCell.number(len(tables), 0)
        cells = [
            TableCell(pairing.name + (" (control)" if pairing.role == "control" else "")),
            TableCell.number(field.index(pairing) + 1 if pairing in ranks else math.nan, 0),
            *figures.values(),
            TableCell.number(ranks.get(pairing, math.nan), 1),
            TableCell.number(max((one.trials for one in own), default=math.nan), 0),
            time_per_fit(own),
        ]
        return [cells[i] for i in kept]

    unranked = [pairing for pairing in ranking.summaries if pairing not in ranks]
    partial = [pairing for pairing in unranked if pairing.role != "oracle"]
    bands = field, partial, [pairing for pairing in unranked if pairing.role == "oracle"]
    rows = [[row(p) for p in band if only is None or p in only] for band in bands]
    return ReportTable(
        f"{ranking.n_tables} real tables, against {ranking.reference.name} "
        f"({ranking.results.rule} rule)",
        [Panel([columns[i] for i in kept], [band for band in rows if band])],
        f"Ratio: the loss (RMSE or log loss) in the worst test environment, over that of "
        f"{ranking.reference.name}. {HOW_TO_READ} Place: among {len(field)} pairings of a method "
        "and a model. Time: of one fit on one core, averaged over tables.",
        [budget(ranking)] if only is not None else _notes(ranking, partial),
    )


def budget(ranking: Ranking) -> str:
    """The seeds and trials that the records hold, which need not be the same for all."""
    scored = {pairing: list(ranking.scored(pairing).values()) for pairing in ranking.field}
    by_trials = grouped(scored, lambda pairing: max(one.trials for one in scored[pairing]))
    seeds = sorted({one.planned_seeds for own in scored.values() for one in own})
    text = f"Each score rests on {' or '.join(counted(n, 'seed') for n in seeds)}."
    if set(by_trials) == {1}:
        return f"{text} Every method ran at its default setting alone."
    shares = [
        f"{counted(len(by_trials[n]), 'pairing')} had "
        + (f"{n} trials" if n > 1 else "the default setting alone")
        for n in sorted(by_trials, reverse=True)
    ]
    return f"{text} On each table and seed, {' and '.join(shares)}."


def per_table(ranking: Ranking, pairings: Sequence[Pairing], reference: Pairing) -> ReportTable:
    """A row for each table and a column for each pairing, summed up against `reference`."""
    manifest = ranking.results.run.manifest
    scored = [ranking.scored(pairing) for pairing in pairings]

    def row(task: str) -> list[TableCell]:
        losses = [own[task].error if task in own else math.nan for own in scored]
        ranked = [own[task].error for own in scored if task in own and own[task].ranked]
        decimals, best = decimals_for(losses), min(ranked, default=None)
        return [
            TableCell(task, link=task_anchor(manifest, task)),
            TableCell(METRICS[manifest.tasks[task].metric].label),
            *(TableCell.number(x, decimals, "n/a")._replace(best=x == best) for x in losses),
        ]

    ratios = ranking.against(reference)
    footer = [
        [
            TableCell(heading),
            TableCell(""),
            *(
                TableCell.number(getattr(ratios[p], name) if p in ratios else math.nan, decimals)
                for p in pairings
            ),
        ]
        for heading, name, decimals in (
            ("Ratio", "mean", 3),
            ("Wins", "wins", 0),
            ("Losses", "losses", 0),
        )
    ]
    columns = [TableColumn("Table", figures=False), TableColumn("Loss", figures=False)]
    columns += [TableColumn(pairing.name) for pairing in pairings]
    return ReportTable(
        f"Loss in the worst test environment of each table ({ranking.results.rule} rule)",
        [Panel(columns, [[row(task) for task in ranking.tasks], footer])],
        f"Lower is better. {BOLD} the best in its row, oracles aside. The last rows are against "
        f"{reference.name}; the ratio is a geometric mean. n/a: the method does not apply, and ERM "
        "on the same model stands in below, or it is incomplete.",
    )


def _notes(ranking: Ranking, partial: Sequence[Pairing]) -> list[str]:
    summaries = [summary for own in ranking.summaries.values() for summary in own]
    notes = [
        f"{budget(ranking)} A method with nothing to tune has one trial.",
        "Tables: those that the method applies to. On the others, ERM on the same model stands in.",
        "The leader and ERM's best model are picked by these test scores. Oracles see what no "
        "method may, and are never ranked.",
        *captions.fallbacks(ranking.results, summaries),
        *captions.lost_fits(summaries, "failed"),
    ]
    if partial:
        names = first_few(pairing.name for pairing in partial)
        notes.append(f"Not ranked, as they diverged, failed or are untrained on a table: {names}.")
    return notes

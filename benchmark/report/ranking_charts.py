"""The figures of one ranking over the real tables."""

import math
from collections.abc import Sequence

from covshift.benchmark.analysis.labels import RSW_METHODS
from covshift.benchmark.analysis.ranking import Pairing, Ranking
from covshift.benchmark.analysis.ratios import Ratio
from covshift.benchmark.analysis.statistics import ALPHA, critical_difference, settle
from covshift.benchmark.report.document import figure
from covshift.benchmark.report.plots import Chart, Plot, Series

NO_CHANGE = Series("", "", [1])
_COLUMNS_PER_PLOT = 7


def featured(ranking: Ranking, top: int) -> list[Pairing]:
    """The `top` methods, with those that a reader compares them with."""
    return ranking.shortlist(top, ranking.best(*RSW_METHODS))


def ratio_series(label: str, ratio: Ratio | None, base: str = "") -> Series:
    """A ratio with its interval. None stands for the reference itself."""
    mean, span = (ratio.mean, (ratio.low, ratio.high)) if ratio else (1, None)
    return Series(label, base, [mean], span=span, note=figure(mean, 2))


def leaders_chart(ranking: Ranking) -> Chart:
    rows = [ratio_series(p.name, ranking.ratios.get(p), p.method) for p in featured(ranking, 3)]
    label = f"Loss relative to {ranking.reference.name} (lower is better)"
    return Chart(
        "intervals",
        "real-tables",
        f"Loss in the worst test environment, over {ranking.n_tables} real tables",
        f"The best methods of {len(ranking.field)} pairings with a model, beside the references. "
        f"Lines are 95% intervals over tables; {ranking.results.rule} rule.",
        [Plot("", label, "", rows, [NO_CHANGE], log=True)],
    )


def critical_difference_chart(ranking: Ranking) -> Chart:
    """Among all pairings the critical difference would span most of the ranks, so a few stand."""
    ranks = ranking.mean_ranks(featured(ranking, 5))
    order = sorted(ranks, key=ranks.__getitem__)
    gap = critical_difference(len(order), ranking.n_tables)
    rows = [
        Series(p.name, p.method, [ranks[p]], span=(low, low + gap), note=figure(ranks[p], 1))
        for p in order
        for low in [ranks[p] - gap / 2]
    ]
    label = f"Mean rank among these {len(order)} (lower is better)"
    return Chart(
        "intervals",
        "critical-difference",
        f"Critical-difference diagram ({ranking.results.rule} rule)",
        f"Each line is as long as the critical difference, {figure(gap, 1)} ranks (Nemenyi's test, "
        f"level {ALPHA}). A bar joins the rows that it cannot tell apart. The test sees only "
        "ranks, so its verdict can differ from the ranking's, and it does not allow for the best "
        "methods having been picked by these scores.",
        [Plot("", label, "", rows, joined=_cliques([ranks[p] for p in order], gap))],
    )


def heat_map_chart(ranking: Ranking) -> Chart:
    pairings = [pairing for pairing in featured(ranking, 10) if pairing != ranking.reference]
    leader = ranking.logs[pairings[0]]
    tables, tasks = sorted(leader, key=leader.__getitem__), ranking.results.run.manifest.tasks

    def column(pairing: Pairing) -> Series:
        own, logs = {tasks[task].family for task in ranking.scored(pairing)}, ranking.logs[pairing]
        ratios = [math.exp(logs[table]) if table in own else math.nan for table in tables]
        return Series(pairing.name, pairing.method, settle(ratios).tolist())

    columns, size = [column(pairing) for pairing in pairings], _COLUMNS_PER_PLOT
    return Chart(
        "heat-map",
        "heat-map",
        f"Each table's loss relative to {ranking.reference.name} ({ranking.results.rule} rule)",
        "The best methods, each on its best model, beside the references. Blue is a lower loss in "
        "the worst test environment, and orange a higher one. A blank: the method does not apply.",
        [
            Plot("", "", "", columns[start : start + size], categories=tables)
            for start in range(0, len(columns), size)
        ],
    )


def _cliques(ranks: Sequence[float], gap: float) -> list[tuple[int, int]]:
    """The longest runs of these ascending ranks that span less than `gap`."""
    firsts: dict[int, int] = {}
    for first, rank in enumerate(ranks):
        firsts.setdefault(sum(other < rank + gap for other in ranks) - 1, first)
    return [(first, last) for last, first in firsts.items() if first < last]

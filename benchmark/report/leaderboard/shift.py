"""Robust methods against ERM on the same model, by the kind and the size of a table's shift."""

from collections.abc import Mapping, Sequence
from statistics import median

from covshift.benchmark.analysis import shift
from covshift.benchmark.analysis.ranking import Pairing, Ranking
from covshift.benchmark.analysis.ratios import Ratio
from covshift.benchmark.analysis.statistics import ALPHA, UNTESTED
from covshift.benchmark.analysis.summaries import grouped
from covshift.benchmark.report.document import (
    Panel,
    ReportTable,
    TableCell,
    TableColumn,
    figure,
)
from covshift.common.messages import first_few

SPLITS = ("kind", "size")
_GAPS = {
    "oracle": "ERM's worst test loss over that of the oracle that trains on the test environments",
    "validation": "ERM's mean test loss over its validation loss",
}
_RATIO = (
    "A ratio is a method's loss in the worst test environment over that of ERM on the same model, "
    "as a geometric mean over the tables that it applies to; below 1 is better. Tests: Wilcoxon "
    f"over tables, Holm-corrected within a model and a group of tables, level {ALPHA}."
)

_Groups = Mapping[str, Sequence[str]]


def shift_summary(ranking: Ranking, gap: str = "oracle") -> list[ReportTable]:
    """For each group of tables and each model: the typical method, the best, and the verdicts."""
    (kinds, kind_notes), (sizes, size_notes) = (_split(ranking, by, gap) for by in SPLITS)

    def row(group: str, model: str, ratios: Mapping[Pairing, Ratio]) -> list[TableCell]:
        verdicts = [ratio.verdict for ratio in ratios.values()]
        best = min(ratios, key=lambda pairing: ratios[pairing].mean)
        counts = [verdicts.count(verdict) for verdict in ("win", "tie", "loss", UNTESTED)]
        return [
            TableCell(group),
            TableCell(model),
            TableCell.number(median(ratio.mean for ratio in ratios.values()), 3),
            TableCell(best.label),
            TableCell.number(ratios[best].mean, 3),
            *(TableCell.number(count, 0) for count in counts),
        ]

    bands = []
    for name, tasks in {"All": ranking.tasks, **kinds, **sizes}.items():
        ratios = ranking.on_same_model(tasks)
        by_model = grouped(ratios, lambda pairing: pairing.model)
        group = f"{name} ({len(tasks)})"
        bands.append([row(group, m, {p: ratios[p] for p in by_model[m]}) for m in sorted(by_model)])
    columns = [
        *(TableColumn(name, figures=False) for name in ("Tables", "Model")),
        TableColumn("Median ratio"),
        TableColumn("Best method", figures=False),
        *map(TableColumn, ("Its ratio", "Better", "Tied", "Worse", "Too few to test")),
    ]
    table = ReportTable(
        f"Robust methods against ERM on the same model, by shift ({ranking.results.rule} rule)",
        [Panel(columns, [band for band in bands if band])],
        f"{_RATIO} The last four columns count methods by their verdict. The best method is picked "
        "by these test scores, which flatters it.",
        [*kind_notes, *size_notes],
    )
    return [table] if any(bands) else []


def shift_tables(
    ranking: Ranking, by: str, gap: str = "oracle", only: Sequence[Pairing] | None = None
) -> list[ReportTable]:
    """For each model, every method's ratio in each group of tables. `by` is one of `SPLITS`."""
    groups, notes = _split(ranking, by, gap)
    ratios = {name: ranking.on_same_model(tasks) for name, tasks in groups.items()}
    overall = ranking.on_same_model()
    order = sorted((p for p in overall if only is None or p in only), key=lambda p: overall[p].mean)
    columns = [TableColumn("Method", figures=False)]
    for name, tasks in groups.items():
        heading = f"{name} ({len(tasks)})"
        columns += [TableColumn(column, heading) for column in ("Ratio", "Wins", "Losses")]
        columns.append(TableColumn("Verdict", heading, figures=False))

    def row(pairing: Pairing) -> list[TableCell]:
        cells = (cell for own in ratios.values() for cell in _cells(own.get(pairing)))
        return [TableCell(pairing.label), *cells]

    return [
        ReportTable(
            f"Against ERM by {by} of shift ({model} model, {ranking.results.rule} rule)",
            [Panel(columns, [[row(pairing) for pairing in pairings]])],
            f"{_RATIO} Wins and losses count tables.",
            notes,
        )
        for model, pairings in sorted(grouped(order, lambda pairing: pairing.model).items())
        if groups
    ]


def _split(ranking: Ranking, by: str, gap: str) -> tuple[_Groups, list[str]]:
    """The groups of tables, and the notes that say what they are."""
    if by == "kind":
        kinds = shift.by_kind(ranking.results)
        return kinds, [f"{name}: {first_few(tasks, 30)}." for name, tasks in kinds.items()]
    sizes = shift.gaps(ranking.results, gap)
    halves = shift.by_size(sizes)
    notes = [
        f"{name} ({figure(sizes[tasks[0]], 2)} to {figure(sizes[tasks[-1]], 2)}): "
        f"{first_few(tasks, 30)}."
        for name, tasks in halves.items()
    ]
    measure = (
        f"The size of a shift is {_GAPS[gap]}. As ERM's test loss is in both the size and the "
        "ratios, chance alone makes methods look a little better where the shift is larger."
    )
    return halves, [*notes, measure] if halves else []


def _cells(ratio: Ratio | None) -> list[TableCell]:
    if ratio is None:
        return [TableCell("n/a"), *[TableCell("")] * 3]
    counts = (TableCell.number(count, 0) for count in (ratio.wins, ratio.losses))
    return [TableCell.number(ratio.mean, 3), *counts, TableCell(ratio.verdict)]

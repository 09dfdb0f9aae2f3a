"""The tables that say how often `compare` and `predict` are wrong, from the records of `audit`."""

from collections.abc import Callable
from statistics import geometric_mean

import pandas as pd

from covshift.benchmark.analysis.statistics import settle
from covshift.benchmark.report.document import ReportTable, TableCell

DEVELOPMENT_TABLES = (
    *("baseball", "beijing-air", "bike-sharing", "electricity", "parkinsons", "sachs"),
    *("software-defects", "wearables"),
)
"""Those on whose training environments `stack` and the verdict were developed."""

_EFFECTS = {
    "none": "No shift and no better method",
    "targets": "Other targets in one site",
    "inputs": "Other inputs in one site",
    "winner": "A curve that trees fit and a line does not",
}


def claims_table(records: pd.DataFrame) -> ReportTable:
    """On generated tables, how many get each claim. A claim that has no known truth is blank."""

    def row(effect: str, own: pd.DataFrame) -> list[TableCell | str]:
        shifted = effect in ("targets", "inputs")
        return [
            _EFFECTS[effect],
            _count(len(own)),
            _count(own["any_shift"].sum()),
            _count(own["in_shifted_site"].sum()) if shifted else "",
            "" if shifted else _count(own["beats_erm"].sum()),
        ]

    return ReportTable.of(
        "",
        ["What the table holds", "Tables", "A shift is named", "In that site", "ERM is beaten"],
        [row(str(effect), own) for effect, own in records.groupby("effect", sort=False)],
    )


def verdicts_table(records: pd.DataFrame) -> ReportTable:
    """On real tables, what is recommended, how it fares, and whether its range holds."""

    def column(own: pd.DataFrame) -> dict[str, TableCell]:
        tables = own.groupby("table")
        first, mean = tables.first(), tables["loss"].mean()
        ratio = geometric_mean(tables["loss"].max() / tables["stack_loss"].max())
        held = own["loss"].between(own["low"], own["high"]).groupby(own["table"]).mean()
        return {
            "Tables": _count(len(first)),
            "It recommends stack": _count((first["recommended"] == "stack").sum()),
            "Stack had the best mean score": _count((first["best_mean"] == "stack").sum()),
            "Its worst test loss over that of stack (geometric mean)": _figure(ratio, 3),
            "Its range holds the mean test loss": _count(
                mean.between(first["low"], first["high"]).sum()
            ),
            "The share of test environments in its range": _figure(held.mean(), 2),
        }

    columns = {name: column(own) for name, own in _by_use(records).items()}
    rows: list[list[TableCell | str]] = [
        [name, *(own[name] for own in columns.values())] for name in columns["All"]
    ]
    return ReportTable.of("", ["The verdict", *columns], rows)


def coverage_table(records: pd.DataFrame) -> ReportTable:
    """On real tables, the share of test rows whose target is inside its interval or its set."""

    def row(name: str, own: pd.DataFrame) -> list[TableCell | str]:
        by_table, worst = own.groupby("table")["coverage"], own.loc[own["coverage"].idxmin()]
        shares = by_table.mean().mean(), by_table.min().mean(), worst["coverage"]
        return [name, _count(len(by_table)), *(_figure(x, 2) for x in shares), worst["table"]]

    kinds = records.groupby(records["classes"].gt(0).map({False: "Intervals", True: "Sets"}))
    rows = [
        row(f"{kind}, {use.lower()} tables", some)
        for kind, own in kinds
        for use, some in _by_use(own).items()
    ]
    header = ["Covered", "Tables", "Mean", "Mean of each table's worst", "Worst", "On"]
    return ReportTable.of("", header, rows)


AUDIT_TABLES: dict[str, tuple[str, Callable[[pd.DataFrame], ReportTable]]] = {
    "claims": ("generated", claims_table),
    "verdicts": ("real", verdicts_table),
    "coverage": ("real", coverage_table),
}
"""Each table, with the audit whose records it shows."""


def _by_use(records: pd.DataFrame) -> dict[str, pd.DataFrame]:
    developed = records["table"].isin(DEVELOPMENT_TABLES)
    groups = {"All": records, "Development": records[developed], "Other": records[~developed]}
    return {name: own for name, own in groups.items() if len(own)}


def _count(count: int) -> TableCell:
    return TableCell.number(int(count), 0)


def _figure(value: float, decimals: int) -> TableCell:
    return TableCell.number(float(settle(value)), decimals)

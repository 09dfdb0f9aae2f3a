"""The summary of a run over several real tables: ratios to a reference, and the rules compared."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import asdict

import pandas as pd

from covshift.benchmark.analysis.ratios import (
    Ratio,
    method_ratios,
    on_real_tables,
    searched,
)
from covshift.benchmark.analysis.references import Reference
from covshift.benchmark.analysis.results import Results
from covshift.benchmark.analysis.selection import OPTIONAL_RULES
from covshift.benchmark.analysis.statistics import ALPHA, UNTESTED
from covshift.benchmark.analysis.summaries import Summary, grouped
from covshift.benchmark.report import captions
from covshift.benchmark.report.document import (
    BOLD,
    Panel,
    ReportTable,
    TableCell,
    TableColumn,
    figure,
)
from covshift.benchmark.report.layout import ROLES, by_model, method_cell
from covshift.common.messages import counted, first_few

_HEADINGS = ("Ratio", "95% interval", "Tables", "Wins", "Losses", "p")
HOW_TO_READ = (
    "It is a geometric mean over tables, with a bootstrap interval over tables; below 1 is better. "
    f"Wins and losses count tables. p: Wilcoxon over tables, Holm-corrected, level {ALPHA}."
)


def ratio_tables(
    results: Results, reference: Reference, beside: Sequence[Results] = ()
) -> list[ReportTable]:
    """A table for each model, with a further column of ratios for each rule in `beside`."""
    manifest, summaries = results.run.manifest, on_real_tables(results)
    n_tables = len({manifest.tasks[summary.task].family for summary in summaries})
    tables = []
    for model, own in by_model(summaries).items():
        ratios = method_ratios(results, reference, own)
        others = {
            other.rule: method_ratios(other, reference, by_model(other.summaries)[model])
            for other in beside
        }
        if ratios:
            tables.append(
                ReportTable(
                    captions.title(f"{manifest.title}, against {reference.label}", model, results),
                    [_methods_panel(own, ratios, others)],
                    _caption(results, reference, own, n_tables),
                    list(_notes(own, ratios, reference)),
                )
            )
    return tables


def model_tables(results: Results, reference: Reference) -> list[ReportTable]:
    """Where each model has its own reference, those references against the first of them."""
    summaries = [
        summary for summary in on_real_tables(results) if summary.method == reference.method
    ]
    if reference.method is None or reference.model is not None or not summaries:
        return []
    first = Reference.to(reference.method, summaries[0].model)
    ratios = method_ratios(results, first, summaries)
    rows = [[TableCell(model), *ratio_cells(ratio)] for (_, model), ratio in ratios.items()]
    table = ReportTable(
        f"{reference.label} on each model, against {first.model} ({results.rule} rule)",
        [Panel(ratio_columns("Model"), [rows])],
        f"Ratio: the worst test environment's loss over that of {first.label}. {HOW_TO_READ}",
    )
    return [table] if rows else []


def rule_tables(ratios: Mapping[str, Ratio], others: Sequence[Results]) -> list[ReportTable]:
    """Whether the rule of each of `others` chooses better than validation, by `rule_ratios`."""
    rows = [[TableCell(rule), *ratio_cells(ratio)] for rule, ratio in ratios.items()]
    methods = {results.rule: [one.label for one in searched(results)] for results in others}
    table = ReportTable(
        f"Does a rule choose better than validation? ({others[0].run.manifest.suite} suite)",
        [Panel(ratio_columns("Rule"), [rows])],
        "Ratio: the worst test environment's loss of the trials that the rule chooses, over that "
        "of those that validation chooses. A table counts once, with all its methods and models "
        f"that have several trials and the rule's score. {HOW_TO_READ} The oracle rule sees test "
        "rows, so it only shows how much there is to gain.",
        [
            f"The {rule} rule is judged on {first_few(methods[rule], 12)}."
            for rule in OPTIONAL_RULES
            if rule in ratios
        ],
    )
    return [table] if rows else []


def ratio_frame(results: Results, reference: Reference) -> pd.DataFrame:
    """The figures of `ratio_tables`, with a row for each method and model."""
    return pd.DataFrame(
        {
            "method": method,
            "model": model,
            "selection": results.rule,
            "reference": reference.name,
            **{"ratio" if name == "mean" else name: value for name, value in asdict(ratio).items()},
        }
        for summaries in by_model(on_real_tables(results)).values()
        for (method, model), ratio in method_ratios(results, reference, summaries).items()
    )


def ratio_columns(first: str) -> list[TableColumn]:
    headings = [TableColumn(heading) for heading in _HEADINGS]
    return [TableColumn(first, figures=False), *headings, TableColumn("Verdict", figures=False)]


def ratio_cells(ratio: Ratio, *, best: bool = False) -> list[TableCell]:
    interval = f"{figure(ratio.low, 3)} to {figure(ratio.high, 3)}"
    p = math.nan if ratio.verdict == UNTESTED else ratio.p
    return [
        TableCell.number(ratio.mean, 3)._replace(best=best),
        TableCell("n/a") if math.isnan(ratio.low) else TableCell(interval, ratio.high),
        *(TableCell.number(count, 0) for count in (ratio.tables, ratio.wins, ratio.losses)),
        TableCell("<0.001", p) if p < 0.001 else TableCell.number(p, 3),
        TableCell(ratio.verdict),
    ]


def _methods_panel(
    summaries: Sequence[Summary],
    ratios: Mapping[tuple[str, str], Ratio],
    others: Mapping[str, Mapping[tuple[str, str], Ratio]],
) -> Panel:
    """Within each role, the methods that have every table come first, the best at the top."""
    one_of = {(summary.method, summary.model): summary for summary in summaries}
    roles = {pair: summary.role for pair, summary in one_of.items()}
    most = max(ratio.tables for ratio in ratios.values())
    order = sorted(ratios, key=lambda pair: (ratios[pair].tables < most, ratios[pair].mean))
    ranked = [pair for pair in order if roles[pair] != "oracle" and ratios[pair].tables == most]
    best = ranked[0] if ranked and ratios[ranked[0]].mean < 1 else None

    def row(pair: tuple[str, str]) -> list[TableCell]:
        beside = (own[pair].mean if pair in own else math.nan for own in others.values())
        return [
            method_cell(one_of[pair]),
            *ratio_cells(ratios[pair], best=pair == best),
            TableCell.number(ratios[pair].largest, 2),
            *(TableCell.number(mean, 3, "n/a") for mean in beside),
        ]

    by_role = grouped(order, roles.__getitem__)
    return Panel(
        [
            *ratio_columns("Method"),
            TableColumn("Largest"),
            *(TableColumn(rule, "Ratio by") for rule in others),
        ],
        [[row(pair) for pair in by_role[role]] for role in ROLES if role in by_role],
    )


def _caption(
    results: Results, reference: Reference, summaries: Sequence[Summary], tables: int
) -> str:
    same = " on the same model" if reference.model is None else ""
    return " ".join(
        [
            f"Ratio: the loss (RMSE or log loss) in the worst test environment, over that of "
            f"{reference.label}{same}; {counted(tables, 'table')}, {captions.budget(summaries)}.",
            HOW_TO_READ,
            f"Largest: the ratio on the least favourable table. {BOLD} the best of those with "
            "every table, if it is below 1. Ratios over different tables do not compare.",
            *captions.fallbacks(results, summaries),
            *captions.own_models(summaries),
        ]
    )


def _notes(
    summaries: Sequence[Summary], ratios: Mapping[tuple[str, str], Ratio], reference: Reference
) -> list[str]:
    """What is absent, in brief. The tables of each task have the details."""
    absent = [
        summary.label
        for summary in summaries
        if (summary.method, summary.model) not in ratios and summary.method != reference.method
    ]
    incomplete = [
        summary for summary in summaries if not summary.complete and not summary.fits["skipped"]
    ]
    notes = [*captions.lost_fits(summaries, "failed"), *captions.warnings(summaries)]
    if incomplete:
        notes.append(
            f"Left out where incomplete: {first_few(summary.label for summary in incomplete)} on "
            f"{first_few(summary.task for summary in incomplete)}."
        )
    if absent:
        notes.append(f"With no table to compare on: {first_few(absent, 20)}.")
    return notes

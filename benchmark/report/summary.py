"""The summary of a run over several real tables: ratios to a reference, and the rules compared."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import asdict

import pandas as pd

from covshift.benchmark.analysis.line import Line, grouped
from covshift.benchmark.analysis.ratios import Ratio, method_ratios, real_tables, rule_ratios
from covshift.benchmark.analysis.references import Reference
from covshift.benchmark.analysis.results import Results
from covshift.benchmark.analysis.statistics import ALPHA, UNTESTED
from covshift.benchmark.report import captions
from covshift.benchmark.report.document import BOLD, Cell, Column, Panel, Table, figure
from covshift.benchmark.report.layout import ROLES, by_model, listed
from covshift.common.messages import counted

_HEADINGS = ("Ratio", "95% interval", "Tables", "Wins", "Losses", "p")
_STATISTICS = (
    "It is a geometric mean over tables, with a bootstrap interval over tables; below 1 is better. "
    f"Wins and losses count tables. p: Wilcoxon over tables, Holm-corrected, level {ALPHA}."
)


def ratio_tables(
    results: Results, reference: Reference, beside: Sequence[Results] = ()
) -> list[Table]:
    """A table for each model, with a further column of ratios for each rule in `beside`."""
    manifest, lines = results.run.manifest, _on_real_tables(results)
    n_tables = len({manifest.tasks[line.task].family for line in lines})
    tables = []
    for model, own in by_model(lines).items():
        ratios = method_ratios(results, reference, own)
        others = {
            other.rule: method_ratios(other, reference, by_model(other.lines)[model])
            for other in beside
        }
        if ratios:
            tables.append(
                Table(
                    captions.title(f"{manifest.title}, against {reference.name}", model, results),
                    [_methods_panel(own, ratios, others)],
                    _caption(results, reference, own, n_tables),
                    list(_notes(own, ratios, reference)),
                )
            )
    return tables


def model_tables(results: Results, reference: Reference) -> list[Table]:
    """Where each model has its own reference, those references against the first of them."""
    lines = [line for line in _on_real_tables(results) if line.method == reference.method]
    if reference.method is None or reference.model is not None or not lines:
        return []
    first = Reference.to(reference.method, lines[0].model)
    ratios = method_ratios(results, first, lines)
    rows = [[Cell(model), *_cells(ratio)] for (_, model), ratio in ratios.items()]
    table = Table(
        f"{reference.name} on each model, against {first.model} ({results.rule} rule)",
        [Panel(_columns("Model"), [rows])],
        f"Ratio: the worst test environment's loss over that of {first.name}. {_STATISTICS}",
    )
    return [table] if rows else []


def rule_tables(usual: Results, others: Sequence[Results]) -> list[Table]:
    """Whether each selection rule chooses better than that of `usual`."""
    ratios = rule_ratios(usual, others)
    rows = [[Cell(rule), *_cells(ratio)] for rule, ratio in ratios.items()]
    table = Table(
        f"Does a selection rule choose better than {usual.rule}?",
        [Panel(_columns("Rule"), [rows])],
        "Ratio: the worst test environment's loss of the trials that the rule chooses, over that "
        f"of those that {usual.rule} chooses. A table counts once, with all its methods and models "
        f"that have several trials and the rule's score. {_STATISTICS} The oracle rule sees test "
        "rows, so it only shows how much there is to gain.",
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
        for lines in by_model(_on_real_tables(results)).values()
        for (method, model), ratio in method_ratios(results, reference, lines).items()
    )


def _on_real_tables(results: Results) -> list[Line]:
    tables = set(real_tables(results.run.manifest))
    return [line for line in results.lines if line.task in tables]


def _columns(first: str) -> list[Column]:
    headings = [Column(heading) for heading in _HEADINGS]
    return [Column(first, figures=False), *headings, Column("Verdict", figures=False)]


def _cells(ratio: Ratio, *, best: bool = False) -> list[Cell]:
    interval = f"{figure(ratio.low, 3)} to {figure(ratio.high, 3)}"
    p = math.nan if ratio.verdict == UNTESTED else ratio.p
    return [
        Cell.number(ratio.mean, 3)._replace(best=best),
        Cell("n/a") if math.isnan(ratio.low) else Cell(interval, ratio.high),
        *(Cell.number(count, 0) for count in (ratio.tables, ratio.wins, ratio.losses)),
        Cell("<0.001", p) if p < 0.001 else Cell.number(p, 3),
        Cell(ratio.verdict),
    ]


def _methods_panel(
    lines: Sequence[Line],
    ratios: Mapping[tuple[str, str], Ratio],
    others: Mapping[str, Mapping[tuple[str, str], Ratio]],
) -> Panel:
    """Within each role, the methods that have every table come first, the best at the top."""
    roles = {(line.method, line.model): line.role for line in lines}
    most = max(ratio.tables for ratio in ratios.values())
    order = sorted(ratios, key=lambda pair: (ratios[pair].tables < most, ratios[pair].mean))
    ranked = [pair for pair in order if roles[pair] != "oracle" and ratios[pair].tables == most]
    best = ranked[0] if ranked and ratios[ranked[0]].mean < 1 else None

    def row(pair: tuple[str, str]) -> list[Cell]:
        beside = (own[pair].mean if pair in own else math.nan for own in others.values())
        return [
            Cell(pair[0]),
            *_cells(ratios[pair], best=pair == best),
            Cell.number(ratios[pair].largest, 2),
            *(Cell.number(mean, 3, "n/a") for mean in beside),
        ]

    by_role = grouped(order, roles.__getitem__)
    return Panel(
        [*_columns("Method"), Column("Largest"), *(Column(rule, "Ratio by") for rule in others)],
        [[row(pair) for pair in by_role[role]] for role in ROLES if role in by_role],
    )


def _caption(results: Results, reference: Reference, lines: Sequence[Line], tables: int) -> str:
    same = " on the same model" if reference.model is None else ""
    return " ".join(
        [
            f"Ratio: the loss (RMSE or log loss) in the worst test environment, over that of "
            f"{reference.name}{same}; {counted(tables, 'table')}, {captions.budget(lines)}.",
            _STATISTICS,
            f"Largest: the ratio on the least favourable table. {BOLD} the best of those with "
            "every table, if it is below 1. Ratios over different tables do not compare.",
            *captions.fallbacks(results, lines),
            *captions.own_models(lines),
        ]
    )


def _notes(
    lines: Sequence[Line], ratios: Mapping[tuple[str, str], Ratio], reference: Reference
) -> list[str]:
    """What is absent, in brief. The tables of each task have the details."""
    absent = [
        line.method
        for line in lines
        if (line.method, line.model) not in ratios and line.method != reference.method
    ]
    incomplete = [line for line in lines if not line.complete and not line.fits["skipped"]]
    notes = [*captions.lost_fits(lines, "failed"), *captions.warnings(lines)]
    if incomplete:
        notes.append(
            f"Left out where incomplete: {listed(line.method for line in incomplete)} on "
            f"{listed(line.task for line in incomplete)}."
        )
    if absent:
        notes.append(f"With no table to compare on: {listed(absent, limit=20)}.")
    return notes

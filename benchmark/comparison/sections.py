"""The tables of a comparison, for the terminal and the page."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from covshift.benchmark.comparison.diagnosis import diagnosed_metric
from covshift.benchmark.comparison.experiment import Experiment
from covshift.benchmark.comparison.verdict import Verdict
from covshift.benchmark.metrics import METRICS, MIN_ROWS
from covshift.benchmark.report.document import Block, ReportTable, Section, TableCell, decimals_for
from covshift.common.messages import capitalised, counted, first_few


def methods_table(experiment: Experiment, verdict: Verdict, summary: pd.DataFrame) -> ReportTable:
    label, decimals = METRICS[experiment.metric].label, decimals_for([verdict.best.mean])
    others = list(verdict.best.other_metrics)
    worst = {"Worst": "worst"}
    caption = (
        f"Mean and worst {label} over {counted(len(verdict.best.by_env), 'test environment')}, "
        f"averaged over {_seeds(experiment)}; ± is the standard error from "
        "the test rows. The best expected score comes first, and the last column says whether "
        "each gap to it is more than noise."
    )
    if verdict.aim == "worst":
        worst["Adjusted"] = "worst_adjusted"
        caption += " Adjusted is the worst case after allowing for each environment's size."
    if not verdict.best.counted.all():
        caption += f" Environments under {MIN_ROWS} rows, or without a score, are not counted."
    names = [one.candidate for one in verdict.ranking]
    names += [one for one in experiment.candidates if one not in names]
    rows: list[list[TableCell | str]] = [
        [
            candidate.name,
            TableCell.number(row["mean"], decimals, error=row["mean_se"]),
            *(TableCell.number(row[column], decimals) for column in worst.values()),
            row["worst_env"],
            *(TableCell.number(row[other], 3) for other in others),
            row["against_best"],
        ]
        for candidate, row in zip(names, summary.to_dict("records"), strict=True)
    ]
    header = ["Method (model)", f"Mean {label}", *worst, "Worst in"]
    header += [*(capitalised(METRICS[other].label) for other in others), "Against the best"]
    return ReportTable.of(experiment.title, header, rows, caption)


def methods(experiment: Experiment, verdict: Verdict, summary: pd.DataFrame) -> list[Block]:
    """The table of methods, and the reason for each result that it lacks."""
    noted = summary[summary["note"] != ""].itertuples()
    notes = [f"{row.method} ({row.model}): {row.note}." for row in noted]
    return [methods_table(experiment, verdict, summary), *notes]


def scores_table(experiment: Experiment, verdict: Verdict) -> ReportTable:
    scores = np.array([one.scores.mean(axis=0) for one in verdict.ranking])
    decimals, best = decimals_for([verdict.best.mean]), verdict.best
    rows: list[list[TableCell | str]] = [
        [env, TableCell.number(size, 0), *(TableCell.number(score, decimals) for score in own)]
        for env, size, own in zip(best.envs, best.rows, scores.T, strict=True)
    ]
    header = [experiment.table.account.divided_by, "Rows", *(one.name for one in verdict.ranking)]
    title = f"{capitalised(METRICS[experiment.metric].label)} in each test environment"
    return ReportTable.of(title, header, rows)


def shift_tables(experiment: Experiment, verdict: Verdict, diagnosis: pd.DataFrame) -> list[Block]:
    metric, column = diagnosed_metric(experiment.metric), experiment.table.account.divided_by
    label = "error rate" if metric == "accuracy" else METRICS[metric].label
    decimals = decimals_for(diagnosis["loss"])
    caption = (
        "Validation rows are held out from the training environments. A clear rise from them is "
        "split by the DISDE decomposition into a part from moved inputs, P(x), and a part from "
        "other targets for the same inputs, P(y|x), with standard errors. Overlap is 1 where the "
        "inputs are alike, and 0 where none are shared."
    )
    if metric != experiment.metric:
        caption += f" The {METRICS[experiment.metric].label} cannot be split, so {label} is shown."
    losses = ReportTable.of(
        f"Where the {label} of {verdict.erm.name} comes from",
        [column, "Shift", "Rows", "Validation", "Here", "From P(x)", "From P(y|x)", "Overlap"],
        [
            [
                row.env,
                row.shift,
                TableCell.number(row.rows, 0),
                TableCell.number(row.validation_loss, decimals),
                TableCell.number(row.loss, decimals),
                TableCell.number(row.from_x, decimals, error=row.from_x_se),
                TableCell.number(row.from_y_given_x, decimals, error=row.from_y_given_x_se),
                TableCell.number(row.overlap, 2),
            ]
            for row in diagnosis.itertuples()
        ],
        caption,
    )
    moved = [[row.env, _distances(row.moved)] for row in diagnosis.itertuples() if row.moved]
    caption = (
        "In brackets, the share of rows that would have to change for the histograms to agree."
    )
    features: ReportTable | str = "No feature clearly moved."
    if moved:
        features = ReportTable.of("Features that moved", [column, "Furthest first"], moved, caption)
    return [losses, features]


def setup(experiment: Experiment) -> Section:
    table, folds = experiment.table, experiment.folds
    chooser = {"validation": "validation score", "robust": "worst validation score"}
    budget = (
        f"In each fold, each method was trained with {_seeds(experiment)} and up to "
        f"{counted(experiment.trials, 'setting')} of its hyperparameters. The setting with the "
        f"best {chooser[experiment.request.select]} was tested (--select)."
    )
    sides = [
        [str(number), first_few(task.train_envs), first_few(task.test_envs)]
        for number, task in enumerate(folds.tasks, start=1)
    ]
    blocks: list[Block] = [budget, *folds.notes, *table.account.leaks]
    if folds.wild_notes:
        blocks.append("Some values are too far out to be believed; compare --dry-run names them.")
    blocks.append(ReportTable.of("Folds", ["Fold", "Trains on", "Tests on"], sides))
    return Section("How the rows were divided", blocks)


def _seeds(experiment: Experiment) -> str:
    """For example, '3 seeds (1 for stack)'."""
    counts = {one.name: len(experiment.seeds_of(one)) for one in experiment.candidates}
    fewer = [f" ({n} for {name})" for name, n in counts.items() if n < len(experiment.seeds)]
    return counted(len(experiment.seeds), "seed") + "".join(fewer)


def _distances(moved: Mapping[str, float]) -> str:
    return first_few((f"{name} ({distance:.0%})" for name, distance in moved.items()), 3)

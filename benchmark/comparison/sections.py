"""The comparison in words and tables, for the terminal and the page."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from covshift.benchmark.comparison.diagnosis import MAX_SPLIT, diagnosed_metric
from covshift.benchmark.comparison.experiment import Experiment
from covshift.benchmark.comparison.verdict import Verdict
from covshift.benchmark.metrics import METRICS, MIN_ROWS
from covshift.benchmark.report.document import ReportTable, Section, TableCell, decimals_for
from covshift.common.messages import counted, listing

SHOWN = 3
SHIFTS = {
    "P(x)": "the inputs moved while their relation to the target held. Covariate-shift methods "
    "are made for this, and a more flexible model may help as well",
    "P(y|x)": "the same inputs go with other targets. No covariate-shift method can repair that: "
    "it takes labelled rows from there, or a feature that explains the change",
    "both": "the inputs moved, and so did their relation to the target. Covariate-shift methods "
    "can address the first part at most",
    "new inputs": "the inputs lie outside the training rows, so the model extrapolates and the "
    "rise cannot be split. If a moved feature only restates the environment, --drop it",
    "new classes": "most of the rise is from classes that no training environment holds, which no "
    "method can predict",
    "unclear": "the loss rose, but its split is within the noise",
    "not split": f"the loss rose too. Only the {MAX_SPLIT} highest losses are split",
}
TERMS = {
    "environment": "A site, period or file. Each is scored by models that never saw its rows.",
    "ERM": "Empirical risk minimisation: ordinary training, which ignores the shift.",
    "linear": "A linear model: least squares, or logistic regression for classes.",
    "mlp": "A multilayer perceptron: a small neural network.",
    "trees": "Gradient-boosted decision trees.",
    "RMSE": "The root of the mean squared error: a typical error, in the target's units.",
    "log loss": "The mean of minus the log of the true class's probability. Lower is better.",
    "AUC": "How often a row of a class is ranked above a row of another; 0.5 is guessing.",
    "P(x)": "The distribution of the inputs.",
    "P(y|x)": "The distribution of the target for given inputs.",
    "DISDE": "Distribution shift decomposition (Cai, Namkoong and Yadlowsky, 2023), which splits "
    "a rise in loss into a part from P(x) and a part from P(y|x).",
}


def methods_table(experiment: Experiment, verdict: Verdict, summary: pd.DataFrame) -> ReportTable:
    label, decimals = METRICS[experiment.metric].label, decimals_for([verdict.best.mean])
    others = list(verdict.best.other_metrics)
    worst = {"Worst": "worst"}
    caption = (
        f"Mean and worst {label} over {counted(len(verdict.best.by_env), 'test environment')}, "
        f"averaged over {_seeds(experiment)}; ± is the standard error from "
        "the test rows. The best expected score comes first, and the last column is the "
        "verdict's test."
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
    header += [*(_heading(METRICS[other].label) for other in others), "Against the best"]
    return ReportTable.of(experiment.title, header, rows, caption)


def methods_section(experiment: Experiment, verdict: Verdict, summary: pd.DataFrame) -> Section:
    noted = summary[summary["note"] != ""].itertuples()
    notes = [f"{row.method} ({row.model}): {row.note}." for row in noted]
    return Section("All methods", [methods_table(experiment, verdict, summary), *notes])


def environments_section(experiment: Experiment, verdict: Verdict) -> Section:
    scores = np.array([one.scores.mean(axis=0) for one in verdict.ranking])
    decimals, best = decimals_for([verdict.best.mean]), verdict.best
    rows: list[list[TableCell | str]] = [
        [env, TableCell.number(size, 0), *(TableCell.number(score, decimals) for score in own)]
        for env, size, own in zip(best.envs, best.rows, scores.T, strict=True)
    ]
    header = [experiment.table.account.divided_by, "Rows", *(one.name for one in verdict.ranking)]
    title = f"{_heading(METRICS[experiment.metric].label)} in each test environment"
    return Section("Each environment", [ReportTable.of(title, header, rows)])


def shift_section(experiment: Experiment, verdict: Verdict, diagnosis: pd.DataFrame) -> Section:
    metric, column = diagnosed_metric(experiment.metric), experiment.table.account.divided_by
    label = "error rate" if metric == "accuracy" else METRICS[metric].label
    decimals = decimals_for(diagnosis["loss"])
    losses = ReportTable.of(
        f"Where the {label} of {verdict.erm.name} comes from",
        [column, "Rows", "Validation", "Here", "From P(x)", "From P(y|x)", "Overlap", "Shift"],
        [
            [
                row.env,
                TableCell.number(row.rows, 0),
                TableCell.number(row.validation_loss, decimals),
                TableCell.number(row.loss, decimals),
                TableCell.number(row.from_x, decimals, error=row.from_x_se),
                TableCell.number(row.from_y_given_x, decimals, error=row.from_y_given_x_se),
                TableCell.number(row.overlap, 2),
                row.shift,
            ]
            for row in diagnosis.itertuples()
        ],
        "Validation rows are held out from the training environments. A clear rise from them is "
        "split by the DISDE decomposition into a part from moved inputs, P(x), and a part from "
        "other targets for the same inputs, P(y|x), with standard errors. Overlap is 1 where the "
        "inputs are alike, and 0 where none are shared.",
    )
    moved = [[row.env, _distances(row.moved)] for row in diagnosis.itertuples() if row.moved]
    caption = (
        "In brackets, the share of rows that would have to change for the histograms to agree."
    )
    features: ReportTable | str = "No feature clearly moved."
    if moved:
        features = ReportTable.of("Features that moved", [column, "Furthest first"], moved, caption)
    return Section("The shift", [losses, features, *_findings(diagnosis, column)])


def setup_section(experiment: Experiment) -> Section:
    table, folds = experiment.table, experiment.folds
    features = counted(len(table.schema.features), "feature")
    overview = (
        f"{table.schema.target} was predicted from {features}"
        f" of {counted(len(folds.rows.y), 'row')}, in {len(table.env_names):,} environments by "
        f"{table.account.divided_by}. In each fold, each method was trained with "
        f"{_seeds(experiment)} and up to "
        f"{counted(experiment.trials, 'hyperparameter setting')}, among which the validation rows "
        f"chose (--select {experiment.request.select})."
    )
    sides = [
        [str(number), listing(task.train_envs), listing(task.test_envs)]
        for number, task in enumerate(folds.tasks, start=1)
    ]
    sides_table = ReportTable.of("Folds", ["Fold", "Trains on", "Tests on"], sides)
    wild = (
        ["The table has wild cells, which `compare --dry-run` names."] if folds.wild_notes else []
    )
    return Section("What was run", [overview, *wild, *folds.notes, sides_table])


def terms_section(experiment: Experiment) -> Section:
    methods = {one.method: one.description for one in experiment.candidates}
    return Section(
        "Terms",
        [
            ReportTable.of("Words", ["Term", "Meaning"], TERMS.items()),
            ReportTable.of("Methods", ["Method", "What it does"], methods.items()),
        ],
    )


def _seeds(experiment: Experiment) -> str:
    """For example, '3 seeds (1 for stack)'."""
    counts = {one.name: len(experiment.seeds_of(one)) for one in experiment.candidates}
    fewer = [f" ({n} for {name})" for name, n in counts.items() if n < len(experiment.seeds)]
    return counted(len(experiment.seeds), "seed") + "".join(fewer)


def _heading(label: str) -> str:
    return label[0].upper() + label[1:]


def _distances(moved: Mapping[str, float]) -> str:
    return _first([f"{name} ({distance:.0%})" for name, distance in moved.items()])


def _first(names: list[str]) -> str:
    more = f" and {len(names) - SHOWN} more" if len(names) > SHOWN else ""
    return ", ".join(names[:SHOWN]) + more


def _findings(diagnosis: pd.DataFrame, column: str) -> list[str]:
    by_shift = diagnosis.sort_values("loss", ascending=False).groupby("shift", sort=False)["env"]
    found = [
        f"In {column} {_first(list(envs))}, {SHIFTS[shift]}."
        for shift, envs in by_shift
        if shift in SHIFTS
    ]
    if found or (diagnosis["shift"] == "too few rows").all():
        return found
    return ["The loss is not clearly higher in any environment than on the validation rows."]

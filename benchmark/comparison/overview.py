"""The opening of a comparison's page: its questions, each answered in a few plain sentences."""

import pandas as pd

from covshift.benchmark.comparison.advice import shift_findings
from covshift.benchmark.comparison.experiment import Experiment
from covshift.benchmark.comparison.lineup import BASELINE, CONSTANT
from covshift.benchmark.comparison.terms import describe_candidate, describe_metric
from covshift.benchmark.comparison.verdict import Verdict
from covshift.benchmark.report.document import decimals_for, figure
from covshift.common.messages import counted, first_few


def what_was_run(experiment: Experiment) -> list[str]:
    table, ordered = experiment.table, experiment.folds.tasks[0].ordered
    schema, tested = table.schema, sum(len(task.test_envs) for task in experiment.folds.tasks)
    kind = f"one of {len(schema.classes)} classes" if schema.classes else "a number"
    others = "earlier" if ordered else "other"
    return [
        f"The task is to predict {schema.target}, {kind}, from "
        f"{counted(len(schema.features), 'feature')}. The {len(experiment.folds.rows.y):,} rows "
        f"are divided by {table.account.divided_by} into {len(table.env_names):,} groups, which "
        "this page calls environments.",
        "To see how a model fares in an environment that is new to it, "
        f"{len(experiment.candidates)} ways of building one were tested in "
        f"{counted(tested, 'environment')}, each time after training on {others} ones only.",
    ]


def what_to_use(verdict: Verdict) -> list[str]:
    chosen = verdict.chosen
    yardstick = "The yardstick is ERM, which means ordinary training."
    if chosen.method != BASELINE:
        yardstick += f" Its best version here is {verdict.erm.name}."
    return [
        verdict.advice(),
        describe_candidate(chosen.candidate),
        f"{yardstick} {verdict.evidence()}",
    ]


def what_to_expect(verdict: Verdict) -> list[str]:
    chosen, decimals = verdict.chosen, decimals_for([verdict.best.mean])
    scale = [describe_metric(chosen.metric)]
    for constant in (one for one in verdict.ranking if one.method == CONSTANT != chosen.method):
        score = figure(constant.mean, decimals)
        scale.append(f"For scale, a constant that ignores the features scores {score}.")
        if "accuracy" in chosen.other_metrics:
            own, other = (one.other_metrics["accuracy"] for one in (chosen, constant))
            scale.append(
                f"{chosen.name} named the right class in {own:.1%} of the rows, and the constant "
                f"in {other:.1%}."
            )
    return [verdict.expectation(), " ".join(scale)]


def what_shifted(experiment: Experiment, verdict: Verdict, diagnosis: pd.DataFrame) -> list[str]:
    distances = pd.DataFrame(diagnosis["moved"].tolist()).max().sort_values(ascending=False)
    moved = "No feature's values clearly differ between the environments."
    if len(distances):
        moved = f"The values of {first_few(distances.index, 3)} differ between the environments."
    return [
        f"The error of {verdict.erm.name} in each new environment was set against its error on "
        "unseen rows of the environments that it trained on.",
        *shift_findings(experiment, diagnosis),
        moved,
    ]

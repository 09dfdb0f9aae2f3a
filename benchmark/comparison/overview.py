"""The opening of a comparison's page: its questions, each answered in a few plain sentences."""

import pandas as pd

from covshift.benchmark.comparison.advice import first_few, shift_findings
from covshift.benchmark.comparison.experiment import Experiment
from covshift.benchmark.comparison.lineup import BASELINE, CONSTANT
from covshift.benchmark.comparison.terms import SCORES, describe_candidate
from covshift.benchmark.comparison.verdict import Verdict
from covshift.benchmark.metrics import METRICS
from covshift.benchmark.report.document import decimals_for, figure
from covshift.common.messages import counted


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
        f"To see how a model fares in an environment that is new to it, "
        f"{len(experiment.candidates)} ways of building one were tested in "
        f"{counted(tested, 'environment')}, each time after training on {others} ones only.",
    ]


def what_to_use(verdict: Verdict) -> list[str]:
    chosen = verdict.chosen
    meaning = describe_candidate(chosen.candidate)
    yardstick = "The yardstick is ERM, which means ordinary training."
    if chosen.method != BASELINE:
        yardstick += f" Its best version here is {verdict.erm.name}."
    return [
        verdict.advice(),
        *([f"What is {chosen.name}? {meaning}"] if meaning else []),
        f"{yardstick} {verdict.evidence()}",
    ]


def what_to_expect(verdict: Verdict) -> list[str]:
    chosen, label = verdict.chosen, METRICS[verdict.chosen.metric].label
    scale = f"The {label} is {SCORES[chosen.metric]}."
    for one in verdict.ranking:
        if one.method == CONSTANT and one is not chosen:
            score = figure(one.mean, decimals_for([verdict.best.mean]))
            scale += f" For scale, a model that ignores the features scores {score}."
    if chosen.metric != "accuracy" and chosen.other_metrics.get("accuracy"):
        right = chosen.other_metrics["accuracy"]
        scale += f" The recommended one named the right class in {right:.1%} of the rows."
    return [verdict.expectation(), scale]


def what_shifted(experiment: Experiment, verdict: Verdict, diagnosis: pd.DataFrame) -> list[str]:
    distances = pd.DataFrame(diagnosis["moved"].tolist()).max().sort_values(ascending=False)
    moved = "No feature's values clearly differ between the environments."
    if len(distances):
        moved = f"The values of {first_few(distances.index)} differ between the environments."
    return [
        f"The error of {verdict.erm.name} in each new environment was set against its error on "
        "unseen rows of the environments that it trained on.",
        *shift_findings(experiment, diagnosis),
        moved,
    ]

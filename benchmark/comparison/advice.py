"""What each kind of shift means, and what the user should do about a comparison's findings."""

from collections.abc import Iterator

import pandas as pd

from covshift.benchmark.comparison.diagnosis import MAX_SPLIT
from covshift.benchmark.comparison.experiment import Experiment
from covshift.benchmark.comparison.lineup import CONSTANT
from covshift.benchmark.comparison.verdict import Verdict
from covshift.common.messages import first_few

MAIN_SHARE = 0.1  # of the model's reliance, from which a feature is worth a second thought
MEANINGS = {
    "P(x)": "the error rose because the inputs moved, while their relation to the target held",
    "P(y|x)": "the error rose because the same inputs go with other targets",
    "both": "the error rose because the inputs moved, and so did their relation to the target",
    "new inputs": "the error rose, and the inputs are so unlike the training rows that the cause "
    "cannot be told",
    "new classes": "the error rose mostly through classes that no training environment holds",
    "unclear": "the error rose, but there are too few rows to tell why",
    "not split": f"the error rose too, but only the {MAX_SPLIT} highest are examined",
}
REMEDIES = {
    "P(x)": "train on rows that cover those inputs. If you have such rows without their targets, "
    "give them as --unlabelled, which adds the methods that are made for this",
    "P(y|x)": "get labelled rows from there, or add the feature that explains the change. No "
    "covariate-shift method can repair it",
    "both": "get labelled rows from there. Covariate-shift methods can repair only the part that "
    "comes from moved inputs",
    "new inputs": "look at the features that moved. If one only restates the environment, as a "
    "month does a season, compare again and --drop it",
    "new classes": "get labelled rows of the new classes, since no method can predict them without",
}


def shift_findings(experiment: Experiment, diagnosis: pd.DataFrame) -> list[str]:
    found = [f"In {where}, {text}." for where, text in _by_shift(experiment, diagnosis, MEANINGS)]
    if found:
        return found
    if (diagnosis["shift"] == "too few rows").all():
        return ["The environments have too few rows to tell whether the error rose."]
    return ["The error is not clearly higher in any new environment than in the familiar ones."]


def next_steps(
    experiment: Experiment,
    verdict: Verdict,
    diagnosis: pd.DataFrame,
    reliance: pd.DataFrame,
    effects: pd.DataFrame,
) -> list[str]:
    steps = []
    if verdict.best.method == CONSTANT:
        steps.append("Look for other features: no model made use of these in a new environment.")
    # No score can show that a column is only measured after the outcome, so the user is asked.
    if len(main := reliance.loc[reliance["share"] >= MAIN_SHARE, "feature"]):
        steps.append(
            f"Check that you will know {first_few(main, 3)} at the time of prediction. A feature "
            "that is recorded after the outcome makes every score too good; --drop leaves it out."
        )
    steps += [f"For {where}, {text}." for where, text in _by_shift(experiment, diagnosis, REMEDIES)]
    if len(changing := effects.loc[effects["changes"], "feature"].unique()):
        steps.append(
            f"The effect of {first_few(changing, 3)} changes between environments, which may "
            "mislead the model in a new one. Compare again with --drop to see whether it does."
        )
    if verdict.too_little_evidence:
        steps.append("To tell the methods apart, compare again with more rows or environments.")
    if experiment.folds.tasks[0].ordered:
        steps.append("Repeat the comparison as new periods arrive, since a drift may go on.")
    return steps


def _by_shift(
    experiment: Experiment, diagnosis: pd.DataFrame, texts: dict[str, str]
) -> Iterator[tuple[str, str]]:
    """The environments of each kind of shift with its text, beginning with the highest loss."""
    by_loss = diagnosis.sort_values("loss", ascending=False)
    for shift, envs in by_loss.groupby("shift", sort=False)["env"]:
        if shift in texts:
            yield experiment.place(first_few(envs, 3)), texts[shift]

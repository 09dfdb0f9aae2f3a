"""The features and the unlabelled rows in words and tables, for the terminal and the page."""

import pandas as pd

from covshift.benchmark.comparison.experiment import Experiment
from covshift.benchmark.comparison.fitted.profile import describe_changes
from covshift.benchmark.comparison.unlabelled import UnlabelledCheck
from covshift.benchmark.comparison.verdict import Verdict
from covshift.benchmark.metrics import METRICS
from covshift.benchmark.report.document import Block, ReportTable, TableCell, decimals_for, figure
from covshift.common.messages import counted

FEATURES = 8  # in a table
STEADY_SHOWN = 3
LEAST_SHARE = 0.01


def leading_effects(reliance: pd.DataFrame, effects: pd.DataFrame) -> pd.DataFrame:
    """One column and outcome for each feature that changes, or else for those most relied on."""
    key = ["feature", "column", "outcome"]
    leading = effects.drop_duplicates("feature")
    if leading["changes"].any():
        return leading.loc[leading["changes"], key].merge(effects)
    return reliance[["feature"]].merge(leading[key]).head(STEADY_SHOWN).merge(effects)


def reliance_table(experiment: Experiment, verdict: Verdict, reliance: pd.DataFrame) -> Block:
    name, schema = verdict.chosen.name, experiment.table.schema
    used = reliance[reliance["share"] >= LEAST_SHARE].head(FEATURES)
    if used.empty:
        return f"{name} relies on no feature in particular."
    decimals = decimals_for(used["change"])
    rows = [
        [
            row.feature,
            TableCell(f"{row.share:.0%}", row.share),
            TableCell.number(row.change, decimals),
        ]
        for row in used.itertuples()
    ]
    caption = (
        f"The mean change in the predicted {'probabilities' if schema.classes else schema.target} "
        "when the feature is taken from another row, and its share over all features."
    )
    return ReportTable.of(f"What {name} relies on", ["Feature", "Share", "Change"], rows, caption)


def changing_effects(
    experiment: Experiment, reliance: pd.DataFrame, effects: pd.DataFrame
) -> Block:
    if effects.empty:
        return "The environments have too few rows to compare the effects of features."
    if not effects["changes"].any():
        return "No feature's effect clearly changes between environments."
    rows = []
    by_feature = leading_effects(reliance, effects).groupby("feature", sort=False)
    for _, own in list(by_feature)[:FEATURES]:
        low, high = own.loc[own["effect"].idxmin()], own.loc[own["effect"].idxmax()]
        decimals = decimals_for([low["effect"], high["effect"]])
        name = f"{low['column']}, for {low['outcome']}" if low["outcome"] else low["column"]
        ends = [(TableCell.number(end["effect"], decimals), end["env"]) for end in (low, high)]
        rows.append([name, *ends[0], *ends[1]])
    schema = experiment.table.schema
    caption = (
        f"The change in {'the log odds' if schema.classes else schema.target} for one standard "
        "deviation of a number, or for a label against the commonest one, with the other leading "
        "features held fixed."
    )
    if len(by_feature) > FEATURES:
        caption += f" The effects of {counted(len(by_feature) - FEATURES, 'more feature')} change."
    header = ["Feature", "Lowest", "In", "Highest", "In"]
    return ReportTable.of("Effects that change between environments", header, rows, caption)


def unlabelled_findings(
    experiment: Experiment, verdict: Verdict, check: UnlabelledCheck
) -> list[str]:
    chosen, place = verdict.chosen, experiment.place(check.nearest)
    others = ", ".join(f"{env}: {distance:.2f}" for env, distance in check.distances[1:4].items())
    distances = f"at a distance of {check.distances.iloc[0]:.2f} on a scale of 0 to 1"
    distances += f" ({others})" if others else ""
    rows = f"The {counted(check.rows, 'unlabelled row')}"
    if check.unlike_all:
        likeness = (
            f"{rows} are unlike every known environment, so the verdict's range may not hold for "
            f"them. The nearest is {place}, {distances}."
        )
    else:
        likeness = f"{rows} most resemble {place}, {distances}."
    if check.nearest in chosen.envs:
        score = chosen.scores[:, chosen.envs.index(check.nearest)].mean()
        shown = figure(score, decimals_for([chosen.mean]))
        likeness += f" There, the {METRICS[chosen.metric].label} of {chosen.name} was {shown}."
    changes = describe_changes(check.changes) or ["No column differs clearly from the table's."]
    return [likeness, *changes]

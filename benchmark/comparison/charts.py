"""The plots of a comparison's page."""

import numpy as np
import pandas as pd

from covshift.benchmark.comparison.experiment import Experiment
from covshift.benchmark.comparison.feature_sections import leading_effects
from covshift.benchmark.comparison.verdict import Verdict
from covshift.benchmark.metrics import METRICS
from covshift.benchmark.report.document import decimals_for, figure
from covshift.benchmark.report.plots import Chart, Plot, Series

NAMES = ("environments", "boxplot", "reliance", "effects")  # of their files
FEATURES, PANELS, ENVIRONMENTS = 15, 6, 14  # the most that are shown
PLAIN, MARKED = "blue", "red"


def environments_chart(experiment: Experiment, verdict: Verdict) -> Chart:
    chosen, label = verdict.chosen, METRICS[experiment.metric].label
    envs, errors = np.array(chosen.envs)[chosen.counted], chosen.errors.mean(axis=0)[chosen.counted]
    decimals = decimals_for([verdict.best.mean])
    rows = [
        _estimate(str(env), score, error, PLAIN, figure(score, decimals))
        for env, score, error in zip(envs, chosen.by_env, errors, strict=True)
    ]
    mean = Series("mean", "", [chosen.mean])
    plot = Plot("", _score_axis(experiment), "", _extremes(rows), [mean])
    title = f"The {label} of {chosen.name}, by {experiment.table.account.divided_by}"
    caption = f"Each line reaches two standard errors to either side.{_which(len(rows))}"
    return Chart("intervals", "environments", title, caption, [plot])


def methods_chart(experiment: Experiment, verdict: Verdict) -> Chart:
    places = [experiment.place(env) for env in verdict.best.envs]
    boxes = [
        Series(
            one.name,
            one.method,
            one.by_env.tolist(),
            names=np.array(places)[one.counted].tolist(),
            colour=PLAIN if one is verdict.chosen else "soft",
        )
        for one in verdict.ranking
    ]
    caption = (
        "Each dot is a test environment, and each box holds the middle half of them. The "
        f"recommended method, {verdict.chosen.name}, is blue."
    )
    plot = Plot("", _score_axis(experiment), "", boxes)
    return Chart("boxplot", "boxplot", "Every method in every test environment", caption, [plot])


def feature_charts(
    experiment: Experiment, reliance: pd.DataFrame, effects: pd.DataFrame
) -> list[Chart]:
    shown = leading_effects(reliance, effects)
    changing = set(shown.loc[shown["changes"], "feature"])
    charts = [_reliance(reliance.head(FEATURES), changing)] if reliance["share"].any() else []
    return [*charts, _effects(shown, experiment.table.schema.target)] if len(shown) else charts


def _reliance(reliance: pd.DataFrame, changing: set[str]) -> Chart:
    bars = [
        Series(name, "", [100 * share], note=f"{share:.0%}", colour=_colour(name in changing))
        for name, share in zip(reliance["feature"], reliance["share"], strict=True)
    ]
    caption = "The longer the bar, the further predictions move when that feature changes."
    if changing.intersection(reliance["feature"]):
        caption += " An orange feature's effect changes between environments."
    plot = Plot("", "Share of all features (%)", "", bars)
    return Chart("bars", "reliance", "What the model relies on", caption, [plot])


def _effects(effects: pd.DataFrame, target: str) -> Chart:
    """A plot for each feature of `effects`, which holds one column and outcome of each."""
    plots = []
    for _, own in list(effects.groupby("feature", sort=False))[:PANELS]:
        first = own.iloc[0]
        rows = [
            _estimate(row.env, row.effect, row.error, _colour(row.changes))
            for row in own.itertuples()
        ]
        outcome = f"the log odds of {first['outcome']}" if first["outcome"] else target
        zero = Series("", "", [0.0])
        plots.append(Plot(first["column"], f"Change in {outcome}", "", _extremes(rows), [zero]))
    caption = (
        "The effect of raising a number by one standard deviation, or of a label against the "
        f"commonest one, with two standard errors.{_which(effects['env'].nunique())}"
    )
    return Chart("intervals", "effects", "Effects in each environment", caption, plots)


def _colour(changes: bool) -> str:
    return MARKED if changes else PLAIN


def _estimate(label: str, value: float, error: float, colour: str, note: str = "") -> Series:
    span = (value - 2 * error, value + 2 * error)
    return Series(label, "", [value], span=span, colour=colour, note=note)


def _extremes(rows: list[Series]) -> list[Series]:
    """All rows if they fit, and otherwise the lowest and the highest, in their own order."""
    order, half = np.argsort([row.y[0] for row in rows]), ENVIRONMENTS // 2
    return [rows[at] for at in sorted({*order[:half], *order[-half:]})]


def _which(count: int) -> str:
    if count <= ENVIRONMENTS:
        return ""
    return f" Of {count} environments, the {ENVIRONMENTS // 2} lowest and highest are shown."


def _score_axis(experiment: Experiment) -> str:
    metric = METRICS[experiment.metric]
    return f"Test {metric.label} ({'higher' if metric.higher_is_better else 'lower'} is better)"

"""Figures of every trial: sensitivity to a hyperparameter, and how well a score selects."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from covshift.benchmark.analysis.labels import LABELS
from covshift.benchmark.analysis.run import Run
from covshift.benchmark.analysis.selection import SCORE_COLUMNS
from covshift.benchmark.analysis.statistics import settle
from covshift.benchmark.analysis.trials import all_trials, relative, varied
from covshift.benchmark.records.manifest import Manifest
from covshift.benchmark.report.crowd import crowd_note, with_crowd
from covshift.benchmark.report.layout import measure
from covshift.benchmark.report.plots import Chart, Plot, Series, file_label

PLOTS_PER_FIGURE = 12
BINS = 6
"""The line of medians has this many points, where a hyperparameter takes more values."""
EVERY_TRIAL = "trials"
"""Ends a figure's name where others have their selection rule."""

_SENSITIVITY = (
    "Each dot is a finished trial's score in its worst test environment, and the lines join "
    "medians. Other hyperparameters vary too. This shows test scores, so do not tune on it."
)
_SELECTION = (
    "Each dot is a finished trial. Choosing by the {rule} score works where a method's dots rise "
    "from left to right."
)


def sensitivity_charts(run: Run, hyperparameter: str = "") -> list[Chart]:
    """For each model, a plot for every method and hyperparameter that varies, or the named one."""
    found: list[Chart] = []
    for model, trials in all_trials(run).groupby("model", sort=False):
        plots = [
            _sensitivity(run.manifest, str(base), name, own)
            for base, own in trials.groupby("base", sort=False)
            for name in varied(own)
            if hyperparameter in ("", name)
        ]
        subject = f"sensitivity to {hyperparameter or 'hyperparameters'}"
        title = f"{run.manifest.title}: {subject} ({model} model)"
        stem = f"sensitivity-{_model_label(run.manifest, model)}"
        if hyperparameter:
            stem += f"-{file_label(hyperparameter)}"
        found += _paged("sensitivity", stem, EVERY_TRIAL, title, _SENSITIVITY, plots)
    return found


def selection_charts(run: Run) -> list[Chart]:
    """For each model and each score on held-out rows, a plot for every task."""
    found: list[Chart] = []
    for model, trials in all_trials(run).groupby("model", sort=False):
        for rule in ("validation", "held-out", "weighted"):
            column = SCORE_COLUMNS[rule]
            scored = trials[np.isfinite(trials[column]) & (trials["role"] != "oracle")]
            plots = [
                _selection(run.manifest, str(task), rule, own)
                for task, own in scored.groupby("task", sort=False)
                if len(own) > 1
            ]
            title = f"{run.manifest.title}: {rule} score against worst test score ({model} model)"
            stem = f"selection-{_model_label(run.manifest, model)}"
            plots = with_crowd(run.manifest, plots)
            caption = " ".join([_SELECTION.format(rule=rule), *crowd_note(plots)])
            found += _paged("selection", stem, rule, title, caption, plots)
    return found


def _model_label(manifest: Manifest, model: object) -> str:
    return file_label(str(model), {cell.model for cell in manifest.cells})


def _paged(
    kind: str, stem: str, ending: str, title: str, caption: str, plots: Sequence[Plot]
) -> Iterator[Chart]:
    for page, start in enumerate(range(0, len(plots), PLOTS_PER_FIGURE), 1):
        name = f"{stem}-{page}-{ending}" if len(plots) > PLOTS_PER_FIGURE else f"{stem}-{ending}"
        yield Chart(kind, name, title, caption, plots[start : start + PLOTS_PER_FIGURE])


def _sensitivity(manifest: Manifest, base: str, name: str, trials: pd.DataFrame) -> Plot:
    trials = trials[[name in params for params in trials["params"]]]
    x, categories = _positions([params[name] for params in trials["params"]])
    if trials["task"].nunique() == 1:
        task = manifest.tasks[trials["task"].iloc[0]]
        scores, label = trials[["worst", "validation"]], measure(task)
    else:
        scores = pd.DataFrame({score: relative(trials, score) for score in ("worst", "validation")})
        label = "Loss / median trial's"
    points = scores.assign(x=x).replace([np.inf, -np.inf], np.nan).dropna(subset="worst")
    few = categories or points["x"].nunique() <= 2 * BINS
    bins = points["x"] if few else points["x"].rank(pct=True).mul(BINS).apply(np.ceil)
    medians = points.groupby(bins.to_numpy()).median()

    def series(text: str, frame: pd.DataFrame, score: str) -> Series:
        return Series(text, "", settle(frame[score]).tolist(), settle(frame["x"]).tolist())

    lines = [series("median worst test score", medians, "worst")]
    if medians["validation"].notna().all():
        lines.append(series("median validation score", medians, "validation"))
    dots = replace(series("trial", points, "worst"), colour="sky")
    return Plot(LABELS.get(base, base), name, label, [dots], lines, categories)


def _positions(values: Sequence[object]) -> tuple[list[float], list[str]]:
    """Numbers stand for themselves. Other values are numbered, and their names are returned."""
    numbers = [v for v in values if isinstance(v, int | float) and not isinstance(v, bool)]
    if len(numbers) == len(values) and np.isfinite(numbers).all():
        return list(map(float, numbers)), []
    texts = [value if isinstance(value, str) else json.dumps(value) for value in values]
    codes, names = pd.factorize(pd.Series(texts), sort=True)
    return codes.tolist(), names.tolist()


def _selection(manifest: Manifest, task: str, rule: str, trials: pd.DataFrame) -> Plot:
    series = [
        Series(
            LABELS.get(str(method), str(method)),
            str(method),
            settle(own["worst"]).tolist(),
            settle(own[SCORE_COLUMNS[rule]]).tolist(),
        )
        for method, own in trials.groupby("method", sort=False)
    ]
    name = measure(manifest.tasks[task])
    return Plot(task, f"{rule.capitalize()} {name}", f"Worst test {name}", series, [])

"""What each figure shows, as plain numbers. `drawing` turns a `Chart` into pictures.

Keeping the two apart lets a report tell that a picture is current without importing matplotlib.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import pandas as pd
from numpy.typing import ArrayLike

from covshift.benchmark.catalogue import choose
from covshift.benchmark.manifest import Manifest, TaskInfo
from covshift.benchmark.metrics import METRICS
from covshift.benchmark.report import captions
from covshift.benchmark.report.layout import by_model, measure
from covshift.benchmark.report.results import Results
from covshift.benchmark.report.selection import ROW
from covshift.benchmark.report.statistics import settle


@dataclass(frozen=True)
class Series:
    """One method's figures. `base` decides the colour, so that a method has one everywhere."""

    label: str
    base: str
    y: Sequence[float]
    x: Sequence[float] = ()
    errors: Sequence[float] = ()


@dataclass(frozen=True)
class Plot:
    """One pair of axes. `references` are controls, oracles and ceilings, drawn as thin lines."""

    title: str
    x_label: str
    y_label: str
    series: Sequence[Series]
    references: Sequence[Series]


@dataclass(frozen=True)
class Chart:
    kind: str
    name: str
    title: str
    caption: str
    plots: Sequence[Plot]


def charts(results: Results, kind: str) -> list[Chart]:
    """The figure of this kind for each model class that has something to show."""
    choose("figure", kind, FIGURES)
    manifest, (describe, caption) = results.run.manifest, FIGURES[kind]
    found = []
    for model, rows in by_model(results.summary[results.summary["seeds"] > 0]):
        plots = [
            plot
            for task, of_task in rows.groupby("task", sort=False)
            for plot in describe(results, manifest.tasks[task], of_task)
        ]
        if plots:
            title = f"{manifest.title} ({model} model, {results.rule} rule)"
            text = f"{caption}; {captions.budget(rows)}."
            found.append(Chart(kind, f"{kind}-{model}-{results.rule}", title, text, plots))
    return found


def _boxplot(results: Results, task: TaskInfo, rows: pd.DataFrame) -> Iterator[Plot]:
    scores = _scores(results, rows)
    boxes, lines = [], []
    for line in rows.itertuples():
        if line.role == "method":
            boxes.append(_series(results.run.manifest, line.method, scores[line.method]))
        else:
            # The same quantity as the far end of a box's whisker.
            sign = METRICS[task.metric].sign
            worst = sign * (sign * scores[line.method]).max()
            lines.append(_series(results.run.manifest, line.method, [worst]))
    yield Plot(task.name, f"Test {measure(task)}", "", boxes, lines)


def _bias(results: Results, task: TaskInfo, rows: pd.DataFrame) -> Iterator[Plot]:
    if not task.test_bias or len(task.test_bias) < 2:
        return
    scores = _scores(results, rows)
    methods, references = [], []
    for line in rows.itertuples():
        own = scores[line.method].rename(dict(task.test_bias)).sort_index()
        series = _series(results.run.manifest, line.method, own, own.index)
        (methods if line.role == "method" else references).append(series)
    yield Plot(task.name, "Test bias r", f"Test {measure(task)}", methods, references)


def _weightings(results: Results, task: TaskInfo, rows: pd.DataFrame) -> Iterator[Plot]:
    manifest = results.run.manifest
    cells = [c for c in manifest.cells if c.task == task.name and "n_envs" in c.fixed]
    counts = rows["method"].map({cell.method: cell.fixed["n_envs"] for cell in cells})
    swept = rows.assign(x=counts, base=rows["method"].map(_bases(manifest))).dropna(subset="x")
    if swept["x"].nunique() < 2:
        return
    for statistic in ("mean", "worst"):
        curves = [
            _series(manifest, str(base), own[statistic], own["x"], own[f"{statistic}_se"])
            for base, own in swept.sort_values("x").groupby("base", sort=False)
        ]
        others = [
            _series(manifest, line.method, [getattr(line, statistic)])
            for line in rows[counts.isna()].itertuples()
        ]
        label = f"{statistic.capitalize()} test {measure(task)}"
        yield Plot(f"{task.name}: {statistic}", "Weightings per step", label, curves, others)


def _train_test(results: Results, task: TaskInfo, rows: pd.DataFrame) -> Iterator[Plot]:
    manifest = results.run.manifest
    pairs, lines = [], []
    for line in rows.itertuples():
        if line.role == "method":
            errors = [line.train_se, line.mean_se]
            pairs.append(_series(manifest, line.method, [line.train, line.mean], errors=errors))
        else:
            lines.append(_series(manifest, line.method, [line.mean]))
    if task.ceiling is not None:
        lines.append(_series(manifest, "ceiling", [task.ceiling]))
    label = measure(task)
    yield Plot(task.name, label[0].upper() + label[1:], "", pairs, lines)


def _scores(results: Results, rows: pd.DataFrame) -> pd.Series:
    """Each method's average over seeds in each environment that counts."""
    scores = results.environments.merge(rows[ROW])
    return scores[scores["counts"]].groupby(["method", "env"])["score"].mean()


def _bases(manifest: Manifest) -> dict[str, str]:
    return {cell.method: cell.base for cell in manifest.cells}


def _series(
    manifest: Manifest, label: str, y: ArrayLike, x: ArrayLike = (), errors: ArrayLike = ()
) -> Series:
    figures = ([float(f"{v:.6g}") for v in settle(values)] for values in (y, x, errors))
    return Series(label, _bases(manifest).get(label, label), *figures)


FIGURES: dict[str, tuple[Callable[[Results, TaskInfo, pd.DataFrame], Iterator[Plot]], str]] = {
    "boxplot": (
        _boxplot,
        "Each dot is a test environment, averaged over seeds. Boxes span the quartiles and "
        "whiskers the range. Lines mark the worst environment of controls and oracles",
    ),
    "bias": (_bias, "The score in each test environment, averaged over seeds"),
    "weightings": (_weightings, "Averages over seeds, with their standard errors"),
    "train-test": (
        _train_test,
        "Averages over seeds, with their standard errors. Lines mark test scores",
    ),
}

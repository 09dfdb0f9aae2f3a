"""Plots of points against two axes: curves over environments, and clouds of trials."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np

from covshift.benchmark.report.document import significant
from covshift.benchmark.report.drawing.axes import (
    FAR,
    Axis,
    category_axis,
    draw_x_axis,
    draw_y_axis,
    linear_axis,
    log_axis,
    usual_limit,
)
from covshift.benchmark.report.drawing.canvas import Canvas, Dots, Point, Stroke, fitted, text_width
from covshift.benchmark.report.drawing.legend import Legend
from covshift.benchmark.report.plots import Plot, Series
from covshift.common.messages import counted, first_few

HEIGHT = 165


def bias(canvas: Canvas, plot: Plot, legend: Legend) -> None:
    """The values of r are spaced evenly, as they crowd together on a true scale."""
    curves = [*plot.series, *plot.references]
    biases = sorted({r for one in curves for r in one.x})
    limit = usual_limit(one.y for one in curves)
    scores = linear_axis(score for one in curves for score in one.y if score <= limit)
    x, y = _frame(canvas, plot, category_axis([f"{r:g}" for r in biases]), scores)

    def points(series: Series) -> list[Point]:
        return _points(x, y, [biases.index(r) for r in series.x], series.y)

    for one in _back_to_front(plot.series):
        colour = legend.colours[one.label]
        canvas.add(Stroke(points(one), colour, 0.8 if one.faint else 1.8, name=one.label))
        for r, score in () if one.faint else zip(one.x, one.y, strict=True):
            name = f"{one.label}, r = {r:g}: {significant(score)}"
            canvas.add(Dots(_points(x, y, [biases.index(r)], [score]), colour, 4.5, name=name))
    for one in plot.references:
        canvas.add(Stroke(points(one), "soft", 1.3, legend.dashes[one.label], one.label))
    _note_off_axis(canvas, [one.label for one in curves if max(one.y) > y.high])


def weightings(canvas: Canvas, plot: Plot, legend: Legend) -> None:
    counts = sorted({count for one in plot.series for count in one.x})
    ends = [
        score + sign * np.nan_to_num(error)
        for one in plot.series
        for score, error in zip(one.y, one.errors, strict=True)
        for sign in (-1, 1)
    ]
    middle, reach = (min(ends) + max(ends)) / 2, FAR * (max(ends) - min(ends))
    near = [one for one in plot.references if abs(one.y[0] - middle) <= reach]
    across = replace(log_axis(counts), ticks=[(count, f"{count:g}") for count in counts])
    x, y = _frame(canvas, plot, across, linear_axis([*ends, *(one.y[0] for one in near)]))
    for one in near:
        line, name = _points(x, y, [x.low, x.high], [one.y[0]] * 2), _with_score(one)
        canvas.add(Stroke(line, "soft", 1.3, legend.dashes[one.label], name))
    for one in plot.series:
        colour = legend.colours[one.label]
        canvas.add(Stroke(_points(x, y, one.x, one.y), colour, 1.8, name=one.label))
        for count, score, error in zip(one.x, one.y, one.errors, strict=True):
            name = f"{one.label}, {count:g} weightings: {significant(score)}"
            canvas.add(
                Stroke(_points(x, y, [count] * 2, [score - error, score + error]), colour),
                Dots(_points(x, y, [count], [score]), colour, name=name),
            )
    _note_off_axis(canvas, [_with_score(one) for one in plot.references if one not in near])


def sensitivity(canvas: Canvas, plot: Plot, legend: Legend) -> None:
    (trials,) = plot.series
    positive = [value for value in trials.x if value > 0]
    if plot.categories:
        room = (canvas.width - 50) / len(plot.categories) - 3
        across = category_axis([fitted(name, max(room, 30)) for name in plot.categories])
    elif positive and min(trials.x) >= 0 and max(positive) >= 20 * min(positive):
        across = log_axis(trials.x)
    else:
        across = linear_axis(trials.x, whole=all(value == round(value) for value in trials.x))
    limit = _limit_of_trials(trials.y)
    shown = (score for one in (trials, *plot.references) for score in one.y if score <= limit)
    x, y = _frame(canvas, plot, across, linear_axis(shown))
    hidden = _cloud(canvas, x, y, trials, legend.colours[trials.label], len(trials.y))
    for one in plot.references:
        line = _points(x, y, one.x, one.y)
        canvas.add(Stroke(line, "soft", 1.6, legend.dashes[one.label], one.label))
    _note_off_axis(canvas, [counted(hidden, "trial")] if hidden else [])


def selection(canvas: Canvas, plot: Plot, legend: Legend) -> None:
    def axis(scores: Sequence[float]) -> Axis:
        limit = _limit_of_trials(scores)
        return linear_axis(score for score in scores if score <= limit)

    across = [score for one in plot.series for score in one.x]
    x, y = _frame(canvas, plot, axis(across), axis([s for one in plot.series for s in one.y]))
    hidden = sum(
        _cloud(canvas, x, y, one, legend.colours[one.label], len(across))
        for one in _back_to_front(plot.series)
    )
    _note_off_axis(canvas, [counted(hidden, "trial")] if hidden else [])


def _frame(canvas: Canvas, plot: Plot, x: Axis, y: Axis) -> tuple[Axis, Axis]:
    """Draw the two axes, and return them with their places on the canvas."""
    canvas.paragraph(plot.y_label, "soft")
    left = max((text_width(text) for _, text in y.ticks), default=0) + 6
    top = canvas.height + 6
    canvas.height = top + HEIGHT
    x, y = x.between(left, canvas.width - 4), y.between(canvas.height, top)
    draw_y_axis(canvas, y, x.start, x.end)
    draw_x_axis(canvas, x, top, plot.x_label, grid=False)
    return x, y


def _points(x: Axis, y: Axis, across: Iterable[float], up: Iterable[float]) -> list[Point]:
    return [(x.at(a), y.at(b)) for a, b in zip(across, up, strict=True) if not math.isnan(a + b)]


def _cloud(canvas: Canvas, x: Axis, y: Axis, series: Series, colour: str, crowd: int) -> int:
    """Draw the trials that are on the axes, and count the others."""
    pairs = zip(series.x, series.y, strict=True)
    shown = [(x.at(a), y.at(b)) for a, b in pairs if a <= x.high and b <= y.high]
    size, opacity = (3.5, 0.6) if crowd > 100 else (7, 0.8)
    canvas.add(Dots(shown, colour, size, opacity, series.label))
    return len(series.x) - len(shown)


def _limit_of_trials(scores: Sequence[float]) -> float:
    """Keeps a few wild trials from flattening the others."""
    usual = float(np.quantile(scores, 0.8))
    return FAR * usual if usual > 0 else math.inf


def _back_to_front(series: Iterable[Series]) -> list[Series]:
    """Many methods end up at ERM, and would hide the line that all are judged against."""
    return sorted(series, key=lambda one: (not one.faint, one.base == "erm"))


def _with_score(series: Series) -> str:
    return f"{series.label} {significant(series.y[0])}"


def _note_off_axis(canvas: Canvas, names: Sequence[str]) -> None:
    if names:
        canvas.paragraph(f"Off the axis: {first_few(names, 3)}", "soft")

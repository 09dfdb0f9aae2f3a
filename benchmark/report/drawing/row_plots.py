"""Plots that give each series a row, and name it at the side, where no two names can overlap."""

import math
from collections.abc import Callable, Sequence

import numpy as np

from covshift.benchmark.report.document import significant
from covshift.benchmark.report.drawing.axes import (
    Axis,
    draw_x_axis,
    linear_axis,
    log_axis,
    usual_limit,
)
from covshift.benchmark.report.drawing.canvas import (
    Canvas,
    Dots,
    Label,
    Patch,
    Stroke,
    fitted,
    text_width,
)
from covshift.benchmark.report.drawing.legend import Legend
from covshift.benchmark.report.drawing.palette import colour_of
from covshift.benchmark.report.plots import Plot, Series

ROW_HEIGHT = 19
_BAR_GAP = 7  # between the bars that join rows

_DrawRow = Callable[[Canvas, Axis, float, Series], None]


def boxplot(canvas: Canvas, plot: Plot, legend: Legend) -> None:
    _rows(canvas, plot, legend, _box, _near([one.y for one in (*plot.series, *plot.references)]))


def train_test(canvas: Canvas, plot: Plot, legend: Legend) -> None:
    groups = [[*one.y, *_error_ends(one)] for one in (*plot.series, *plot.references)]
    _rows(canvas, plot, legend, _pair, _near(groups))


def intervals(canvas: Canvas, plot: Plot, legend: Legend) -> None:
    values = [v for one in (*plot.series, *plot.references) for v in (*one.y, *(one.span or ()))]
    _rows(canvas, plot, legend, _interval, values)


def bars(canvas: Canvas, plot: Plot, legend: Legend) -> None:
    values = [value for one in (*plot.series, *plot.references) for value in one.y]
    _rows(canvas, plot, legend, _bar, [0, *values])


def _rows(
    canvas: Canvas, plot: Plot, legend: Legend, draw_row: _DrawRow, shown: Sequence[float]
) -> None:
    shown = [*shown, *plot.covers]
    axis = log_axis(shown) if plot.log else linear_axis(shown)
    room = min(legend.longest_label, 0.45 * canvas.width)
    labels = [fitted(one.label, room) for one in plot.series]
    notes = [
        f"→ {significant(max(one.y))}" if max(one.y) > axis.high else one.note
        for one in plot.series
    ]
    left, right = room + 8, max(map(text_width, notes), default=0) + 8
    axis = axis.between(left, canvas.width - right - _BAR_GAP * len(plot.joined))
    top = canvas.height + 2
    middles = [top + ROW_HEIGHT * (row + 0.5) for row in range(len(plot.series))]
    canvas.height = bottom = top + ROW_HEIGHT * max(1, len(plot.series))
    draw_x_axis(canvas, axis, top, plot.x_label)
    for one in plot.references:
        name = f"{one.label}: {significant(one.y[0])}" if one.label else ""
        if one.y[0] > axis.high:
            canvas.paragraph(f"Off the axis: {name}", "soft")
        elif math.isfinite(one.y[0]):
            ends = [(axis.at(one.y[0]), y) for y in (top, bottom)]
            canvas.add(Stroke(ends, "soft", 1.3, legend.dashes[one.label], name))
    for one, label, note, y in zip(plot.series, labels, notes, middles, strict=True):
        canvas.add(Label((left - 6, y + 4), label, "end"))
        if np.isfinite(one.y).any():
            draw_row(canvas, axis, y, one)
        if note:
            canvas.add(Label((canvas.width - 1, y + 4), note, "end"))
    for number, (first, last) in enumerate(plot.joined, start=1):
        x = axis.end + _BAR_GAP * number
        canvas.add(Stroke([(x, middles[first] - 4), (x, middles[last] + 4)], "ink", 3))


def _box(canvas: Canvas, axis: Axis, y: float, series: Series) -> None:
    colour, scores = colour_of(series), [score for score in series.y if math.isfinite(score)]
    low, first, middle, third, high = map(axis.at, np.quantile(scores, [0, 0.25, 0.5, 0.75, 1]))
    canvas.add(
        Stroke([(low, y), (high, y)], colour),
        Patch((first, y - 6), third - first, 12, colour, 0.25),
        Stroke([(middle, y - 6), (middle, y + 6)], colour, 2),
    )
    for name, score in zip(series.names or [""] * len(series.y), series.y, strict=True):
        if score <= axis.high:
            subject = f"{series.label}, {name}" if name else series.label
            canvas.add(
                Dots([(axis.at(score), y)], colour, 5, 1, f"{subject}: {significant(score)}")
            )


def _pair(canvas: Canvas, axis: Axis, y: float, series: Series) -> None:
    canvas.add(Stroke([(axis.at(score), y) for score in series.y if math.isfinite(score)], "faint"))
    looks = ("training", "faint"), ("test", "blue")
    for (name, colour), score, error in zip(looks, series.y, series.errors, strict=True):
        if math.isfinite(error):
            ends = [(axis.at(score - error), y), (axis.at(score + error), y)]
            canvas.add(Stroke(ends, colour, 3))
        if math.isfinite(score):
            text = f"{series.label}, {name}: {significant(score)}"
            canvas.add(Dots([(axis.at(score), y)], colour, 8, name=text))


def _interval(canvas: Canvas, axis: Axis, y: float, series: Series) -> None:
    colour, name = colour_of(series), f"{series.label}: {significant(series.y[0])}"
    if series.span and np.isfinite(series.span).all():
        name += f" ({' to '.join(map(significant, series.span))})"
        canvas.add(Stroke([(axis.at(end), y) for end in series.span], colour, 2))
    canvas.add(Dots([(axis.at(series.y[0]), y)], colour, 8, name=name))


def _bar(canvas: Canvas, axis: Axis, y: float, series: Series) -> None:
    start, end = sorted((axis.at(0), axis.at(series.y[0])))
    name = f"{series.label}: {series.note or significant(series.y[0])}"
    canvas.add(Patch((start, y - 6), end - start, 12, colour_of(series), name=name))


def _error_ends(series: Series) -> list[float]:
    pairs = zip(series.y, series.errors, strict=False)
    return [y + sign * error for y, error in pairs for sign in (-1, 1) if math.isfinite(error)]


def _near(groups: Sequence[Sequence[float]]) -> list[float]:
    limit = usual_limit(groups)
    return [value for group in groups for value in group if value <= limit]

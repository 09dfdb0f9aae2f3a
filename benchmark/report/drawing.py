"""Draw a `Chart` with matplotlib, at the width of a two-column page."""

import io
import math
import textwrap
import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib import style
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.colors import to_rgba_array
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import EngFormatter, LogLocator, MaxNLocator
from numpy.typing import ArrayLike
from PIL import Image, PngImagePlugin

from covshift.benchmark.report.layout import listed
from covshift.benchmark.report.palette import style_of
from covshift.benchmark.report.plots import Chart, Plot, Series
from covshift.common.messages import counted, one_line

WIDTH = 7.0  # inches
DPI = 170
STYLE = {
    "font.size": 7.5,
    "axes.titlesize": 8,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.linewidth": 0.6,
    "axes.axisbelow": True,
    "figure.constrained_layout.wspace": 0.05,
    "figure.constrained_layout.hspace": 0.05,
    "grid.color": "#e6e6e6",
    "grid.linewidth": 0.5,
    "lines.linewidth": 1,
    "legend.frameon": False,
    "legend.handlelength": 2.8,
    "pdf.fonttype": 42,  # publishers refuse Type 3 fonts
    "text.parse_math": False,  # a $ in a user's name is a dollar
}
FAR = 4
"""A score is left off an axis that it would stretch this many times, and is noted instead."""


def draw(chart: Chart, stamp: str) -> dict[str, bytes]:
    """The chart as "png" and "pdf", each holding `stamp` in its metadata and no date."""
    png, pdf = io.BytesIO(), io.BytesIO()
    with style.context(["default", STYLE]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from font")
        figure = _figure(chart)
        canvas = FigureCanvasAgg(figure)
        canvas.draw()
        image = Image.fromarray(np.asarray(canvas.buffer_rgba())).convert("RGB")
        figure.set_layout_engine("none")  # laying out is most of the work, and is now done
        figure.savefig(pdf, format="pdf", metadata={"Keywords": stamp, "CreationDate": None})
    comment = PngImagePlugin.PngInfo()
    comment.add_text("Comment", stamp)
    image = image.quantize(palette=_palette(chart), dither=Image.Dither.NONE)
    image.save(png, "png", pnginfo=comment, dpi=(DPI, DPI))
    return {"png": png.getvalue(), "pdf": pdf.getvalue()}


def _palette(chart: Chart) -> Image.Image:
    """Greys, and tints of the chart's colours.

    A palette cuts a PNG to a third of its size. One fitted to the pixels would shift the colours.
    """
    drawn = (series for plot in chart.plots for series in (*plot.series, *plot.references))
    colours = to_rgba_array(sorted({style_of(series.base).colour for series in drawn}))[:, :3]
    greys = np.linspace([0, 0, 0], [1, 1, 1], 24)
    tints = np.linspace(colours, 1, min(12, (256 - len(greys)) // len(colours)), endpoint=False)
    palette = Image.new("P", (1, 1))
    palette.putpalette((255 * np.vstack([greys, *tints])).round().astype(np.uint8).tobytes())
    return palette


def _figure(chart: Chart) -> Figure:
    count = len(chart.plots)
    columns = 2 if count == 4 else min(count, 3)
    rows = math.ceil(count / columns)
    stacked = chart.kind in ("boxplot", "train-test")
    tallest = max(len(plot.series) for plot in chart.plots)
    height = max(1.4, 0.7 + 0.16 * tallest) if stacked else 1.9 if count > 2 else 2.6
    keys = _keys(chart, with_methods=not stacked)
    per_row = max(1, min(7, 110 // (9 + max(map(len, keys), default=0))))
    margins = 1.1 + 0.15 * max(0, math.ceil(len(keys) / per_row) - 3)
    figure = Figure(figsize=(WIDTH, rows * height + margins), dpi=DPI, layout="constrained")
    grid = figure.subplots(rows, columns, squeeze=False).ravel()
    for axes, plot in zip(grid, chart.plots, strict=False):
        axes.set(
            title=shortened(plot.title),
            xlabel=shortened(plot.x_label),
            ylabel=shortened(plot.y_label),
        )
        _PAINTERS[chart.kind](axes, plot)
    for axes in grid[count:]:
        axes.remove()
    heading = [textwrap.fill(one_line(text), 120) for text in (chart.title, chart.caption)]
    figure.suptitle("\n".join(heading), fontsize=7.5)
    if keys:
        # Given outright, as matplotlib drops from its own legends any label that starts with _.
        figure.legend(list(keys.values()), list(keys), loc="outside lower center", ncols=per_row)
    return figure


def _boxplot(axes: Axes, plot: Plot) -> None:
    for position, series in enumerate(plot.series):
        colour = style_of(series.base).colour
        edge = {"color": colour, "linewidth": 0.9}
        axes.boxplot(
            [series.y],
            positions=[position],
            orientation="horizontal",
            whis=(0, 100),
            widths=0.65,
            patch_artist=True,
            manage_ticks=False,
            showfliers=False,
            boxprops={"facecolor": (colour, 0.25), "edgecolor": colour, "linewidth": 0.9},
            medianprops=edge | {"linewidth": 1.5},
            whiskerprops=edge,
            capprops=edge,
        )
        axes.plot(series.y, [position] * len(series.y), ".", color=colour, markersize=2.5)
    _stack(axes, plot)


def _train_test(axes: Axes, plot: Plot) -> None:
    for position, series in enumerate(plot.series):
        colour = style_of(series.base).colour
        axes.plot(series.y, [position] * 2, color=colour, alpha=0.35)
        for y, error, face in zip(series.y, series.errors, ("white", colour), strict=True):
            axes.errorbar(y, position, xerr=error, fmt="o", color=colour, mfc=face, ms=5, capsize=2)
    _stack(axes, plot)


def _stack(axes: Axes, plot: Plot) -> None:
    """Name the methods down the side, where no two labels can overlap."""
    for reference in plot.references:
        axes.axvline(reference.y[0], zorder=1, **_reference(reference))
    axes.set_yticks(
        range(len(plot.series)), [shortened(series.label, 28) for series in plot.series]
    )
    axes.set_ylim(max(1, len(plot.series)) - 0.4, -0.6)
    axes.tick_params(axis="y", length=0)
    if limits := _limits(plot):
        axes.set_xlim(limits)
        for position, series in enumerate(plot.series):
            if max(series.y) > limits[1]:
                label = f"to {max(series.y):.3g} →"
                axes.text(limits[1], position, label, ha="right", va="center", size=6, bbox=_PATCH)
    axes.xaxis.set_major_locator(MaxNLocator("auto", steps=[1, 2, 5, 10]))
    # Written out, labels such as 300,000 would run into each other.
    axes.xaxis.set_major_formatter(EngFormatter(sep="") if axes.get_xlim()[1] > 1e4 else "{x:g}")
    axes.grid(axis="x")


def _bias(axes: Axes, plot: Plot) -> None:
    """The values of r are spaced evenly, as they crowd together on a true scale."""
    biases = sorted({r for series in (*plot.series, *plot.references) for r in series.x})
    for series in plot.series:
        # Many methods end up at erm, and would hide the line that all are judged against.
        layer = 2.5 if series.base == "erm" else 2
        axes.plot(np.searchsorted(biases, series.x), series.y, zorder=layer, **_curve(series))
    for series in plot.references:
        axes.plot(np.searchsorted(biases, series.x), series.y, zorder=3, **_reference(series))
    axes.set_xticks(range(len(biases)), [f"{r:g}" for r in biases], size=6.5, rotation=60)
    axes.grid(axis="y")
    if limits := _limits(plot):
        axes.set_ylim(limits)
        lines = (*plot.series, *plot.references)
        _note_off_axis(axes, [shortened(s.label, 16) for s in lines if max(s.y) > limits[1]])


def _weightings(axes: Axes, plot: Plot) -> None:
    for series in plot.series:
        axes.errorbar(series.x, series.y, series.errors, capsize=2, **_curve(series))
    low, high = axes.get_ylim()
    far = []
    for reference in plot.references:
        if abs(reference.y[0] - (low + high) / 2) <= FAR * (high - low):
            axes.axhline(reference.y[0], **_reference(reference))
        else:
            far.append(f"{shortened(reference.label)} {reference.y[0]:.3g}")
    _note_off_axis(axes, far)
    counts = sorted({count for series in plot.series for count in series.x})
    axes.set_xscale("log", base=2)
    axes.set_xticks(counts, [f"{count:g}" for count in counts])
    axes.minorticks_off()
    axes.grid(axis="y")


def _sensitivity(axes: Axes, plot: Plot) -> None:
    (dots,), (worst, *others) = plot.series, plot.references
    colour = style_of(dots.base).colour
    size, alpha = (3, 0.35) if len(dots.x) > 100 else (8, 0.7)
    axes.plot(dots.x, dots.y, ".", color=colour, markersize=size, alpha=alpha, markeredgewidth=0)
    axes.plot(worst.x, worst.y, color="black", linewidth=1.3)
    for series in others:
        axes.plot(series.x, series.y, **_reference(series))
    positive = [x for x in dots.x if x > 0]
    if plot.categories:
        axes.set_xticks(range(len(plot.categories)), [shortened(c, 14) for c in plot.categories])
    elif positive and min(dots.x) >= 0 and max(positive) >= 20 * min(positive):
        if len(positive) == len(dots.x):
            axes.set_xscale("log")
            if max(positive) < 100 * min(positive):
                axes.xaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
        else:  # a zero switches a penalty off, and belongs at the left end
            powers = np.floor(np.log10([min(positive), max(positive)]))
            decades = 10 ** np.arange(powers[0], powers[1] + 1)
            step = math.ceil(len(decades) / 4)
            axes.set_xscale("symlog", linthresh=decades[0], linscale=step)
            axes.set_xticks([0, *decades[::step]])
            axes.autoscale()
        axes.xaxis.set_major_formatter("{x:g}")
        axes.minorticks_off()
    elif all(x == round(x) for x in dots.x):
        axes.xaxis.set_major_locator(MaxNLocator("auto", integer=True))
    _hide_far_trials(axes, dots.y, [y for series in plot.references for y in series.y])


def _selection(axes: Axes, plot: Plot) -> None:
    for series in plot.series:
        axes.plot(series.x, series.y, **_dots(series))
    x, y = (np.concatenate([getattr(s, axis) for s in plot.series]) for axis in "xy")
    near = _usual(x)
    if not near.all():
        axes.set_xlim(_padded(x[near]))
    axes.xaxis.set_major_locator(MaxNLocator(4))
    if axes.get_xlim()[1] > 1e4:
        axes.xaxis.set_major_formatter(EngFormatter(sep=""))
    _hide_far_trials(axes, np.where(near, y, np.inf), [])


def _hide_far_trials(axes: Axes, y: ArrayLike, always: Sequence[float]) -> None:
    """Keep a few wild trials from flattening the others, and count them."""
    scores = np.asarray(y)
    near = scores[_usual(scores)]
    if len(near) < len(scores):
        axes.set_ylim(_padded(np.append(near, [min(always)] if always else [])))
        _note_off_axis(axes, [counted(len(scores) - len(near), "trial")])
    if axes.get_ylim()[1] > 1e4:
        axes.yaxis.set_major_formatter(EngFormatter(sep=""))
    axes.grid(axis="y")


def _usual(scores: np.ndarray) -> np.ndarray:
    """Mark the scores that are not far above most others."""
    return scores <= FAR * np.quantile(scores[np.isfinite(scores)], 0.8)


def _padded(values: np.ndarray) -> tuple[float, float]:
    margin = np.ptp(values) / 20 or abs(values[0]) / 20 or 1
    return values.min() - margin, values.max() + margin


def _note_off_axis(axes: Axes, names: list[str]) -> None:
    if names:
        axes.set_title(f"{axes.get_title()}\noff the axis: {listed(names, limit=2)}")


def _limits(plot: Plot) -> tuple[float, float] | None:
    """Limits that leave out far-off scores, or None where there are none."""
    groups = [s.y for s in (*plot.series, *plot.references)]
    bound = FAR * float(np.median([max(values) for values in groups]))
    near = [value for values in groups for value in values if value <= bound]
    if len(near) == sum(map(len, groups)) or max(near) == min(near):
        return None
    return _padded(np.array(near))


def _keys(chart: Chart, with_methods: bool) -> dict[str, Line2D]:
    if chart.kind == "sensitivity":
        return {
            "trial": Line2D([], [], ls="", marker=".", color="black", alpha=0.35),
            "median worst test score": Line2D([], [], color="black", linewidth=1.3),
            "median validation score": Line2D([], [], **_reference(Series("", "validation", []))),
        }
    keys, marks_of = {}, _dots if chart.kind == "selection" else _curve
    if chart.kind == "train-test":
        for label, face in (("training", "white"), ("test", "black")):
            keys[label] = Line2D([], [], ls="", marker="o", ms=5, color="black", mfc=face)
    for plot in chart.plots if with_methods else ():
        keys |= {shortened(s.label): Line2D([], [], **marks_of(s)) for s in plot.series}
    for plot in chart.plots:
        keys |= {shortened(s.label): Line2D([], [], **_reference(s)) for s in plot.references}
    return keys


def _curve(series: Series) -> dict[str, Any]:
    colour, marker, _ = style_of(series.base)
    return {"color": colour, "marker": marker, "markersize": 2.8, "linewidth": 0.8}


def _dots(series: Series) -> dict[str, Any]:
    colour, marker, _ = style_of(series.base)
    return {"color": colour, "marker": marker or "+", "ms": 2.8, "mew": 0.4, "ls": "", "alpha": 0.7}


def _reference(series: Series) -> dict[str, Any]:
    colour, _, dashes = style_of(series.base)
    return {"color": colour, "dashes": dashes, "linewidth": 1.1}


def shortened(text: str, limit: int = 40) -> str:
    """Cut from the middle, as long names tend to differ at their ends."""
    text = one_line(text)
    return text if len(text) <= limit else f"{text[: limit // 2]}…{text[-(limit // 2) + 1 :]}"


_PATCH = {"facecolor": "white", "edgecolor": "none", "pad": 1}
_PAINTERS = {
    "boxplot": _boxplot,
    "bias": _bias,
    "weightings": _weightings,
    "train-test": _train_test,
    "sensitivity": _sensitivity,
    "selection": _selection,
}

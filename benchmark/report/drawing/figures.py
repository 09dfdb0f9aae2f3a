"""Lay a `Chart` out: as panels that a page arranges to suit its screen, or as one picture."""

from collections.abc import Callable

from covshift.benchmark.report.drawing import point_plots, row_plots
from covshift.benchmark.report.drawing.canvas import FONT, Canvas
from covshift.benchmark.report.drawing.heat_map import heat_map
from covshift.benchmark.report.drawing.legend import Legend
from covshift.benchmark.report.plots import Chart, Plot

PANEL_WIDTH = 350
"""In pixels. It fits a phone, so that a page never has to shrink a plot's text."""
_GAP, _BORDER = 18, 12

_PAINTERS: dict[str, Callable[[Canvas, Plot, Legend], None]] = {
    "boxplot": row_plots.boxplot,
    "train-test": row_plots.train_test,
    "intervals": row_plots.intervals,
    "bars": row_plots.bars,
    "bias": point_plots.bias,
    "weightings": point_plots.weightings,
    "sensitivity": point_plots.sensitivity,
    "selection": point_plots.selection,
    "heat-map": heat_map,
}


def legend(chart: Chart) -> list[Canvas]:
    return Legend(chart).entries()


def plot_panels(chart: Chart, width: float = PANEL_WIDTH) -> list[Canvas]:
    shared, panels = Legend(chart), []
    for plot in chart.plots:
        canvas = Canvas(width)
        canvas.paragraph(plot.title, size=FONT, bold=True)
        _PAINTERS[chart.kind](canvas, plot, shared)
        panels.append(canvas)
    return panels


def picture(chart: Chart) -> Canvas:
    """The whole chart with its title and caption, for a file of its own."""
    count = len(chart.plots)
    columns = 2 if count == 4 else min(count, 3)
    width = {1: 520, 2: PANEL_WIDTH, 3: 310}[columns]
    inner = Canvas(columns * (width + _GAP) - _GAP)
    inner.paragraph(chart.title, size=FONT + 1, bold=True)
    left, top = inner.width, inner.height
    for entry in legend(chart):
        if left + entry.width > inner.width:
            left, top = 1, inner.height
        inner.place(entry, left, top)
        left += entry.width + 12
    panels = plot_panels(chart, width)
    for start in range(0, count, columns):
        top = inner.height + 8
        for column, panel in enumerate(panels[start : start + columns]):
            inner.place(panel, column * (width + _GAP), top)
    inner.height += 6
    inner.paragraph(chart.caption, "soft")
    whole = Canvas(inner.width + 2 * _BORDER)
    whole.place(inner, _BORDER, _BORDER)
    whole.height += _BORDER
    return whole

"""A grid of ratios, each printed on a colour that says how far it is from 1."""

import math

from covshift.benchmark.report.drawing.canvas import Canvas, Label, Patch, fitted, text_width
from covshift.benchmark.report.drawing.legend import Legend
from covshift.benchmark.report.plots import Plot

FULL_COLOUR = 1.5
"""The ratio at which, or at whose inverse, a cell's colour is strongest."""
_CELL_HEIGHT = 18


def heat_map(canvas: Canvas, plot: Plot, legend: Legend) -> None:
    rows = [fitted(name, 0.38 * canvas.width) for name in plot.categories]
    room = min(legend.longest_label, 140)
    columns = [fitted(one.label, room) for one in plot.series]
    left = max(map(text_width, rows)) + 6
    top = canvas.height + room + 8
    width = min(48, (canvas.width - left) / len(columns))
    for row, text in enumerate(rows):
        canvas.add(Label((left - 5, top + _CELL_HEIGHT * row + 13), text, "end"))
    for column, (one, heading) in enumerate(zip(plot.series, columns, strict=True)):
        x = left + width * column
        canvas.add(Label((x + width / 2 + 4, top - 5), heading, upright=True))
        for row, (table, ratio) in enumerate(zip(plot.categories, one.y, strict=True)):
            if math.isnan(ratio):
                continue
            y, text = top + _CELL_HEIGHT * row, f"{ratio:.{2 if ratio < 9.995 else 0}f}"
            # The colour stops short of full, so that the figure on it can be read in either theme.
            opacity = 0.6 * min(1, abs(math.log(ratio)) / math.log(FULL_COLOUR))
            colour, name = "blue" if ratio < 1 else "red", f"{one.label} on {table}: {text}"
            canvas.add(
                Patch((x, y), width - 1, _CELL_HEIGHT - 1, colour, opacity, name),
                Label((x + width / 2 - 0.5, y + 13), text if ratio < 999 else "≥1k", "middle"),
            )
    canvas.height = top + _CELL_HEIGHT * len(rows) + 2

"""What the colours and dashes of a chart stand for, which is the same in all its plots."""

from collections.abc import Iterator

from covshift.benchmark.report.canvas import Canvas, Dots, Label, Stroke, fitted, text_width
from covshift.benchmark.report.palette import distinct_colours, distinct_dashes
from covshift.benchmark.report.plots import Chart

_SAMPLE = 24  # the length of the line beside each name


class Legend:
    def __init__(self, chart: Chart) -> None:
        self._kind = chart.kind
        self._series = {one.label: one for plot in chart.plots for one in plot.series}
        self.colours = distinct_colours(self._series.values())
        self.dashes = distinct_dashes(one for plot in chart.plots for one in plot.references)

    def draw(self, width: float) -> Canvas:
        canvas, left = Canvas(width), width
        for text, colour, dashes in self._entries():
            text = fitted(text, width - _SAMPLE - 8)
            room = _SAMPLE + 5 + text_width(text)
            if left + room > width:
                left, canvas.height = 1, canvas.height + 17
            y = canvas.height - 8
            canvas.add(
                Dots([(left + _SAMPLE - 6, y)], colour, 7)
                if dashes is None
                else Stroke([(left, y), (left + _SAMPLE, y)], colour, 1.3 if dashes else 2, dashes),
                Label((left + _SAMPLE + 5, y + 4), text),
            )
            left += room + 12
        return canvas

    def _entries(self) -> Iterator[tuple[str, str, tuple[float, ...] | None]]:
        """Each name with its colour and its dashes, which are None for a dot."""
        if self._kind == "train-test":
            yield from (("training", "faint", None), ("test", "blue", None))
        elif self._kind in ("bias", "weightings", "selection", "sensitivity"):
            dashes = None if self._kind in ("selection", "sensitivity") else ()
            named = [label for label, one in self._series.items() if not one.faint]
            yield from ((label, self.colours[label], dashes) for label in named)
            if crowd := len(self._series) - len(named):
                yield f"{crowd} others", "faint", dashes
        yield from ((label, "soft", dashes) for label, dashes in self.dashes.items() if label)

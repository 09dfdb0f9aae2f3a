"""What the colours and dashes of a chart stand for, which is the same in all its plots."""

from collections.abc import Iterator

from covshift.benchmark.report.drawing.canvas import Canvas, Dots, Label, Stroke, fitted, text_width
from covshift.benchmark.report.drawing.palette import distinct_colours, distinct_dashes
from covshift.benchmark.report.plots import Chart

_SAMPLE = 24  # the length of the line beside each name
_LONGEST = 260


class Legend:
    def __init__(self, chart: Chart) -> None:
        self._kind = chart.kind
        self._series = {one.label: one for plot in chart.plots for one in plot.series}
        self.colours = distinct_colours(self._series.values())
        self.longest_label = max(map(text_width, self._series), default=0)
        """Plots leave this much room for their names, so that they line up."""
        self.dashes = distinct_dashes(one for plot in chart.plots for one in plot.references)

    def entries(self) -> list[Canvas]:
        """Each is drawn apart, so that they can flow into as many lines as there is room for."""
        drawn = []
        for name, colour, dashes in self._keys():
            text = fitted(name, _LONGEST)
            canvas = Canvas(_SAMPLE + 6 + text_width(text), 17)
            canvas.add(
                Dots([(_SAMPLE - 6, 9)], colour, 7)
                if dashes is None
                else Stroke([(0, 9), (_SAMPLE, 9)], colour, 1.3 if dashes else 2, dashes),
                Label((_SAMPLE + 5, 13), text),
            )
            drawn.append(canvas)
        return drawn

    def _keys(self) -> Iterator[tuple[str, str, tuple[float, ...] | None]]:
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

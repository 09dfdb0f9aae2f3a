"""Where a number falls along an axis, and which numbers the axis names."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from statistics import median

from covshift.benchmark.report.drawing.canvas import Canvas, Label, Stroke, text_width

FAR = 4
"""A score is left off an axis that it would stretch this many times, and is noted instead."""
_MARGIN = 0.04


@dataclass(frozen=True)
class Axis:
    low: float
    high: float
    ticks: Sequence[tuple[float, str]]
    log: bool = False
    start: float = 0
    """The pixel at which `low` lies."""
    end: float = 1

    def between(self, start: float, end: float) -> "Axis":
        return replace(self, start=start, end=end)

    def at(self, value: float) -> float:
        """The pixel of `value`, or that of the nearer end if it is off the axis."""
        scale = math.log if self.log else float
        low, high, own = map(scale, (self.low, self.high, min(max(value, self.low), self.high)))
        return self.start + (self.end - self.start) * ((own - low) / (high - low))


def linear_axis(values: Iterable[float], *, whole: bool = False) -> Axis:
    """An axis over `values` with up to six round ticks, which are whole numbers if `whole`."""
    finite = [value for value in values if math.isfinite(value)] or [0]
    low, high = min(finite), max(finite)
    margin = _MARGIN * (high - low if high - low > 1e-9 * abs(high) else abs(high) or 1)
    low, high = low - margin, high + margin
    unit = 10.0 ** math.floor(math.log10((high - low) / 6))
    step = max(whole, next(m * unit for m in (1, 2, 5, 10, 20) if (high - low) / (m * unit) <= 6))
    ticks = [k * step for k in range(math.ceil(low / step), math.floor(high / step) + 1)]
    return Axis(low, high, [(tick, tick_text(tick, max(-low, high))) for tick in ticks])


def log_axis(values: Sequence[float]) -> Axis:
    """A logarithmic axis. Zero, which switches a penalty off, lies at its left end."""
    positive = [value for value in values if 0 < value < math.inf] or [1]
    low, high = min(positive), max(positive)
    spread = high / low if high > low else 2
    low, high = low / spread**_MARGIN, high * spread**_MARGIN
    if spread < 4:
        ticks = [value for value, _ in linear_axis(positive).ticks if low <= value <= high]
    else:
        powers = range(math.floor(math.log10(low)), math.ceil(math.log10(high)) + 1)
        steps = (1, 2, 5) if spread < 300 else (1,)
        ticks = [t for power in powers for m in steps if low <= (t := m * 10.0**power) <= high]
    named = [(tick, tick_text(tick, tick)) for tick in ticks]
    if 0 in values:
        low, named = low / spread**0.15, [(0, "0"), *named]
    return Axis(low, high, named, log=True)


def category_axis(names: Sequence[str]) -> Axis:
    return Axis(-0.5, len(names) - 0.5, list(enumerate(names)))


def tick_text(value: float, largest: float) -> str:
    """Written out, labels such as 300,000 would run into each other."""
    for suffix, size, least in (("", 1, 1e9), ("M", 1e6, 1e6), ("k", 1e3, 1e4)):
        if value and largest >= least:
            return f"{value / size:.12g}{suffix}"
    return f"{value:z.12g}"


def usual_limit(groups: Iterable[Sequence[float]]) -> float:
    """The largest score that an axis shows of these groups, most of which it shows whole."""
    tops = [max(group) for group in groups if len(group)]
    return FAR * median(tops) if tops and median(tops) > 0 else math.inf


def draw_x_axis(canvas: Canvas, axis: Axis, top: float, label: str, *, grid: bool = True) -> None:
    """Rule and name the axis along the bottom of `canvas`, which grows to hold it."""
    bottom = canvas.height
    canvas.add(Stroke([(axis.start, bottom), (axis.end, bottom)], "soft"))
    taken = -math.inf
    for value, text in axis.ticks:
        x, half = axis.at(value), text_width(text) / 2
        canvas.add(Stroke([(x, top if grid else bottom), (x, bottom + 3)], "grid"))
        x = max(half, min(x, canvas.width - half))
        if x - half >= taken + 2:
            canvas.add(Label((x, bottom + 15), text, "middle", "soft"))
            taken = x + half
    canvas.height += 19
    half = text_width(label) / 2
    if 0 < 2 * half < canvas.width:
        canvas.height += 15
        middle = min((axis.start + axis.end) / 2, canvas.width - half)
        canvas.add(Label((middle, canvas.height - 4), label, "middle", "soft"))
    else:
        canvas.paragraph(label, "soft")


def draw_y_axis(canvas: Canvas, axis: Axis, left: float, right: float) -> None:
    for value, text in axis.ticks:
        y = axis.at(value)
        canvas.add(Stroke([(left, y), (right, y)], "grid"))
        canvas.add(Label((left - 4, y + 4), text, "end", "soft"))

"""A figure as plain numbers. A `Chart` stands among a page's blocks as a table does.

What the fields of a `Series` mean depends on the kind of chart:

    boxplot      a row for each series; `y` holds its points, and `names` names them
    bars         a row for each series; `y` holds one length
    intervals    a row for each series; `y` holds one estimate, and `span` its interval
    train-test   a row for each series; `y` holds two scores, and `errors` their errors
    heat-map     a column for each series; `y` holds a ratio for each of the plot's `categories`
    bias, weightings, sensitivity, selection
                 points at `x` and `y`
"""

import re
import zlib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass


@dataclass(frozen=True)
class Series:
    """One method's figures. `base` is the method's name, from which its colour follows."""

    label: str
    base: str
    y: Sequence[float]
    x: Sequence[float] = ()
    errors: Sequence[float] = ()
    names: Sequence[str] = ()
    span: tuple[float, float] | None = None
    note: str = ""
    """Printed at the end of its row."""
    colour: str = ""
    """One of `palette.COLOURS`, in place of the method's."""
    faint: bool = False
    """Whether it is one of a crowd, which is drawn in grey behind the others."""


@dataclass(frozen=True)
class Plot:
    """One pair of axes. `references` are controls, oracles and ceilings, drawn as dashed lines.

    In a plot with a row for each series, a reference with no label is a plain line, as at zero.
    """

    title: str
    x_label: str
    y_label: str
    series: Sequence[Series]
    references: Sequence[Series] = ()
    categories: Sequence[str] = ()
    """Where an axis holds no numbers, what the positions 0, 1, ... stand for."""
    log: bool = False
    """Whether the rows lie along a logarithmic axis, as ratios should."""
    covers: Sequence[float] = ()
    """Further values that the axis of the rows must reach, so that plots can share a scale."""
    joined: Sequence[tuple[int, int]] = ()
    """The first and last row of each group that a bar joins."""


@dataclass(frozen=True)
class Chart:
    kind: str
    name: str
    """The stem of its files."""
    title: str
    caption: str
    plots: Sequence[Plot]


def file_label(label: str, others: Iterable[str] = ()) -> str:
    """A user's label as part of a file name that is safe everywhere, and unlike `others`."""
    safe = re.sub(r"[^A-Za-z0-9_-]+", "_", label)[:40]
    twin = any(other != label and other.casefold() == label.casefold() for other in others)
    return safe if safe == label and not twin else f"{safe}_{zlib.crc32(label.encode()):08x}"

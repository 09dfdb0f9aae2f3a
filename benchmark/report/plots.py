"""A figure as plain numbers. `drawing` turns a `Chart` into pictures.

Keeping the two apart lets a report tell that a picture is current without importing matplotlib.
"""

import re
import zlib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass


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
    categories: Sequence[str] = ()
    """Where x is no number, what the positions 0, 1, ... stand for."""


@dataclass(frozen=True)
class Chart:
    kind: str
    name: str
    title: str
    caption: str
    plots: Sequence[Plot]


def file_label(label: str, others: Iterable[str] = ()) -> str:
    """A user's label as part of a file name that is safe everywhere, and unlike `others`."""
    safe = re.sub(r"[^A-Za-z0-9_-]+", "_", label)[:40]
    twin = any(other != label and other.casefold() == label.casefold() for other in others)
    return safe if safe == label and not twin else f"{safe}_{zlib.crc32(label.encode()):08x}"

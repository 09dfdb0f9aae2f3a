"""The colours of the figures, which follow Okabe and Ito's set for colour-blind readers."""

from collections.abc import Iterable
from itertools import cycle

from covshift.benchmark.report.plots import Series

COLOURS = {
    "ink": ("#1b1f24", "#e6e9ed"),
    "soft": ("#59636e", "#a0a9b4"),
    "faint": ("#b9c0c8", "#5d6875"),
    "grid": ("#e4e8ec", "#2b323a"),
    "paper": ("#ffffff", "#14181d"),
    "blue": ("#0072b2", "#4aa8e8"),
    "red": ("#d55e00", "#f07a2e"),
    "gold": ("#e69f00", "#f0c040"),
    "green": ("#009e73", "#2fc49a"),
    "pink": ("#cc79a7", "#e59ac4"),
    "sky": ("#56b4e9", "#b3e0fa"),
}
"""Each colour on light paper and on dark."""

_FIXED = {"erm": "ink", "rsw-mip": "red", "rsw-irm": "gold", "constant": "soft", "catboost": "soft"}
_FREE = ("blue", "green", "pink", "sky", "gold", "red")
_DASHES = ((6, 3), (1.5, 2.5), (7, 2.5, 1.5, 2.5), (3, 3), (11, 2))


def colour_of(series: Series) -> str:
    """The colour of a series that is named beside its marks, and so need not differ from others."""
    return series.colour or _FIXED.get(series.base, "blue")


def distinct_colours(drawn: Iterable[Series]) -> dict[str, str]:
    """A colour for each label of a legend. ERM and RSW have theirs in every figure."""
    series = {one.label: one for one in drawn}
    fixed = {
        label: "faint" if one.faint else one.colour or _FIXED.get(one.base)
        for label, one in series.items()
    }
    free = cycle([colour for colour in _FREE if colour not in fixed.values()] or _FREE)
    return {label: colour or next(free) for label, colour in fixed.items()}


def distinct_dashes(references: Iterable[Series]) -> dict[str, tuple[float, ...]]:
    labels = dict.fromkeys(one.label for one in references if one.label)
    return {"": (), **dict(zip(labels, cycle(_DASHES)))}

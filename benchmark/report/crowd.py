"""Nobody can tell twenty lines apart, so a few methods keep a colour and the others turn grey."""

from collections.abc import Sequence
from dataclasses import replace
from statistics import fmean

from covshift.benchmark.analysis.labels import RSW_METHODS
from covshift.benchmark.metrics import METRICS
from covshift.benchmark.records.manifest import Manifest
from covshift.benchmark.report.plots import Plot

MOST_COLOURS = 6
LEADERS = 2


def with_crowd(manifest: Manifest, plots: Sequence[Plot]) -> list[Plot]:
    """`plots`, each of which is named for its task, with the same methods faint in all."""
    places: dict[str, list[float]] = {}
    for plot in plots:
        sign = METRICS[manifest.tasks[plot.title].metric].sign
        order = sorted(plot.series, key=lambda one: max(sign * score for score in one.y))
        for place, one in enumerate(order):
            places.setdefault(one.base, []).append(place / len(order))
    if len(places) <= MOST_COLOURS:
        return list(plots)
    always = ("erm", *RSW_METHODS)
    others = sorted(
        (method for method in places if method not in always),
        key=lambda method: (-len(places[method]), fmean(places[method])),
    )
    crowd = set(others[LEADERS:])
    return [
        replace(plot, series=[replace(one, faint=one.base in crowd) for one in plot.series])
        for plot in plots
    ]


def crowd_note(plots: Sequence[Plot]) -> list[str]:
    if not any(one.faint for plot in plots for one in plot.series):
        return []
    return [f"ERM, RSW and the {LEADERS} other methods with the best worst case have a colour."]

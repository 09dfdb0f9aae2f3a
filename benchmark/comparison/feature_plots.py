"""The plots of what the model relies on, and of each environment's effects."""

import io
import math
import warnings
from collections.abc import Callable
from functools import partial

import pandas as pd
from matplotlib import style
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, PercentFormatter

from covshift.benchmark.report.drawing import DPI, STYLE, WIDTH, shortened

FEATURES, PANELS, ENVIRONMENTS = 15, 6, 14  # the most that are shown
STEADY, CHANGING = "#0072B2", "#D55E00"


def plot_reliance(reliance: pd.DataFrame, changing: set[str]) -> bytes:
    return _png(partial(_reliance, reliance.head(FEATURES), changing))


def plot_effects(effects: pd.DataFrame, target: str) -> bytes:
    """A panel for each feature of `effects`, which holds one column and outcome of each."""
    return _png(partial(_effects, effects, target))


def _png(paint: Callable[[Figure], None]) -> bytes:
    content = io.BytesIO()
    with style.context(["default", STYLE]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from font")
        figure = Figure(dpi=DPI, layout="constrained")
        paint(figure)
        figure.savefig(content, format="png")
    return content.getvalue()


def _reliance(reliance: pd.DataFrame, changing: set[str], figure: Figure) -> None:
    figure.set_size_inches(WIDTH, 0.9 + 0.18 * len(reliance))
    axes, names = figure.subplots(), reliance["feature"].tolist()
    colours = [CHANGING if name in changing else STEADY for name in names]
    axes.barh(range(len(names)), reliance["share"], height=0.65, color=colours)
    axes.set_yticks(range(len(names)), [shortened(name, 32) for name in names])
    axes.set(ylim=(len(names) - 0.4, -0.6), xlabel="Share of the model's reliance")
    axes.xaxis.set_major_locator(MaxNLocator(6, steps=[1, 2, 5, 10]))
    axes.xaxis.set_major_formatter(PercentFormatter(1, decimals=0))
    axes.tick_params(axis="y", length=0)
    axes.grid(axis="x")
    legend = " Orange: its effect changes between environments." if CHANGING in colours else ""
    figure.suptitle(f"What the model relies on.{legend}", fontsize=7.5)


def _effects(effects: pd.DataFrame, target: str, figure: Figure) -> None:
    panels = [own for _, own in effects.groupby("feature", sort=False)][:PANELS]
    columns = 2 if len(panels) == 4 else min(len(panels), 3)
    rows, tallest = math.ceil(len(panels) / columns), min(max(map(len, panels)), ENVIRONMENTS)
    figure.set_size_inches(WIDTH, 0.45 + rows * (0.8 + 0.15 * tallest))
    for number, own in enumerate(panels, start=1):
        axes, first = figure.add_subplot(rows, columns, number), own.iloc[0]
        title = shortened(first["column"], 30)
        if len(own) > ENVIRONMENTS:
            title += f"\n(the extremes of {len(own)} environments)"
            rank, half = own["effect"].rank(method="first"), ENVIRONMENTS // 2
            own = own[(rank <= half) | (rank > len(own) - half)]
        colour = CHANGING if first["changes"] else STEADY
        axes.axvline(0, color="#777777", linewidth=0.7)
        axes.errorbar(own["effect"], range(len(own)), None, 2 * own["error"], "o", c=colour, ms=3)
        axes.set_yticks(range(len(own)), [shortened(env, 18) for env in own["env"]])
        outcome = f"log odds of {first['outcome']}" if first["outcome"] else target
        axes.set(title=title, xlabel=f"Change in {shortened(outcome, 28)}")
        axes.set_ylim(len(own) - 0.4, -0.6)
        axes.xaxis.set_major_locator(MaxNLocator(4))
        axes.tick_params(axis="y", length=0)
        axes.grid(axis="x")
    figure.suptitle(
        "The effect of one standard deviation, or of a label, in each environment, with two "
        "standard errors.\nOrange effects change clearly, and blue ones do not.",
        fontsize=7.5,
    )

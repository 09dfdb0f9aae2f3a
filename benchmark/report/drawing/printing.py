"""A `Canvas` as PNG and PDF, for papers. Importing matplotlib for them takes a second."""

import io
import warnings
from typing import Any

from matplotlib import style
from matplotlib.artist import Artist
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Rectangle
from matplotlib.text import Text
from matplotlib.transforms import Affine2D

from covshift.benchmark.report.drawing.canvas import Canvas, Dots, Label, Mark, Patch
from covshift.benchmark.report.drawing.palette import COLOURS

_POINTS_PER_INCH = 72  # a pixel of the canvas becomes a point
_SETTINGS = {
    "pdf.fonttype": 42,  # publishers refuse Type 3 fonts
    "text.parse_math": False,  # a $ in a user's name is a dollar
    "lines.scale_dashes": False,
    "lines.solid_capstyle": "butt",
}
_ALIGNMENTS: dict[str, Any] = {"start": "left", "middle": "center", "end": "right"}


def printed(canvas: Canvas, stamp: str) -> dict[str, bytes]:
    """The canvas as "png" and "pdf", each holding `stamp` in its metadata and no date."""
    png, pdf = io.BytesIO(), io.BytesIO()
    with style.context(["default", _SETTINGS]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from font")
        figure = Figure((canvas.width / _POINTS_PER_INCH, canvas.height / _POINTS_PER_INCH))
        from_top_left = Affine2D().scale(1 / canvas.width, -1 / canvas.height).translate(0, 1)
        transform = from_top_left + figure.transFigure
        for layer, mark in enumerate(canvas.marks):
            figure.add_artist(_artist(mark)).set(transform=transform, zorder=layer)
        figure.savefig(png, format="png", dpi=2 * _POINTS_PER_INCH, metadata={"Comment": stamp})
        figure.savefig(pdf, format="pdf", metadata={"Keywords": stamp, "CreationDate": None})
    return {"png": png.getvalue(), "pdf": pdf.getvalue()}


def _artist(mark: Mark) -> Artist:
    colour, _ = COLOURS[mark.colour]
    if isinstance(mark, Label):
        return Text(
            *mark.at,
            mark.text,
            color=colour,
            size=mark.size,
            weight="bold" if mark.bold else "normal",
            horizontalalignment=_ALIGNMENTS[mark.anchor],
            rotation=90 if mark.upright else 0,
            rotation_mode="anchor",
        )
    if isinstance(mark, Patch):
        return Rectangle(mark.corner, mark.width, mark.height, fc=colour, alpha=mark.opacity, lw=0)
    x, y = ([point[axis] for point in mark.points] for axis in (0, 1))
    if isinstance(mark, Dots):
        return Line2D(x, y, c=colour, ls="", marker="o", ms=mark.size, mew=0, alpha=mark.opacity)
    return Line2D(x, y, c=colour, lw=mark.width, ls=(0, mark.dashes) if mark.dashes else "-")

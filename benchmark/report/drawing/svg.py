"""A `Canvas` as SVG. Colours are classes, so that a picture follows the reader's theme."""

from collections.abc import Iterable
from html import escape

from covshift.benchmark.report.drawing.canvas import (
    SMALL_FONT,
    Canvas,
    Dots,
    Label,
    Mark,
    Patch,
    Stroke,
)
from covshift.benchmark.report.drawing.palette import COLOURS
from covshift.common.messages import one_line

_LIGHT, _DARK = (
    "".join(f".{name}{{color:{pair[theme]}}}" for name, pair in COLOURS.items()) for theme in (0, 1)
)
STYLE_SHEET = (
    f"{_LIGHT}@media (prefers-color-scheme:dark){{{_DARK}}}"
    f"svg{{font:{SMALL_FONT}px system-ui,sans-serif}}"
    "text,rect{fill:currentColor}text{pointer-events:none}"
    "path{fill:none;stroke:currentColor;stroke-linejoin:round}.dots{stroke-linecap:round}"
)


def inline(canvas: Canvas, title: str) -> str:
    """For a page that holds `STYLE_SHEET`. Each named mark shows its name when pointed at."""
    marks = "".join(_element(mark, named=True) for mark in canvas.marks)
    return f"<svg {_frame(canvas, title)}>{marks}</svg>"


def standalone(canvas: Canvas, title: str) -> str:
    """For a file. It is shown as an image, in which nothing can be pointed at."""
    paper = Patch((0, 0), canvas.width, canvas.height, "paper")
    return "\n".join(
        [
            f'<svg xmlns="http://www.w3.org/2000/svg" {_frame(canvas, title)}>',
            f"<style>{STYLE_SHEET}</style>",
            *(_element(mark, named=False) for mark in (paper, *_joined(canvas.marks))),
            "</svg>\n",
        ]
    )


def _joined(marks: Iterable[Mark]) -> list[Mark]:
    """Dots without names can share one element, which makes a file a third smaller."""
    joined: list[Mark] = []
    for mark in marks:
        last = joined[-1] if joined else None
        if isinstance(mark, Dots) and isinstance(last, Dots) and mark.look == last.look:
            joined[-1] = last._replace(points=[*last.points, *mark.points])
        else:
            joined.append(mark)
    return joined


def _element(mark: Mark, *, named: bool) -> str:
    if isinstance(mark, Label):
        return _label(mark)
    if isinstance(mark, Patch):
        tag, (x, y) = "rect", mark.corner
        shape = f'x="{_px(x)}" y="{_px(y)}" width="{_px(mark.width)}" height="{_px(mark.height)}"'
        attributes = [f'class="{mark.colour}"', shape]
    else:
        tag, points = "path", [f"{_px(x)} {_px(y)}" for x, y in mark.points]
        if not points:
            return ""
        if isinstance(mark, Dots):  # a line of no length with round ends is the shortest dot
            style, width = f"{mark.colour} dots", mark.size
            path = "".join(f"M{point}h0" for point in dict.fromkeys(points))
        else:
            style, width, path = mark.colour, mark.width, f"M{' '.join(points)}"
        attributes = [f'class="{style}"', f'd="{path}"']
        if width != 1:
            attributes.append(f'stroke-width="{width:g}"')
    if isinstance(mark, Stroke):
        if mark.dashes:
            attributes.append(f'stroke-dasharray="{" ".join(map(_px, mark.dashes))}"')
    elif mark.opacity != 1:
        attributes.append(f'opacity="{mark.opacity:.2f}"')
    ending = f"><title>{_text(mark.name)}</title></{tag}>" if named and mark.name else "/>"
    return f"<{tag} {' '.join(attributes)}{ending}"


def _label(label: Label) -> str:
    x, y = map(_px, label.at)
    optional = {
        f'text-anchor="{label.anchor}"': label.anchor != "start",
        f'font-size="{label.size}"': label.size != SMALL_FONT,
        'font-weight="600"': label.bold,
        f'transform="rotate(-90 {x} {y})"': label.upright,
    }
    attributes = "".join(f" {text}" for text, applies in optional.items() if applies)
    return f'<text class="{label.colour}" x="{x}" y="{y}"{attributes}>{_text(label.text)}</text>'


def _frame(canvas: Canvas, title: str) -> str:
    width, height = _px(canvas.width), _px(canvas.height)
    size = f'viewBox="0 0 {width} {height}" width="{width}" height="{height}"'
    return f'{size} role="img" aria-label="{_text(title)}"'


def _px(value: float) -> str:
    return f"{value:z.1f}".removesuffix(".0")


def _text(text: str) -> str:
    return escape(one_line(text))

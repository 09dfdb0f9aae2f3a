"""The marks that a picture is made of, in pixels from its top left corner.

Figures are laid out here, and not by matplotlib, so that a page can hold them as small SVG that
follows its theme, and so that their bytes do not depend on a machine's fonts or libraries.
"""

import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from covshift.common.messages import one_line

Point = tuple[float, float]
FONT, SMALL_FONT = 12, 11


class Stroke(NamedTuple):
    points: Sequence[Point]
    colour: str
    width: float = 1
    dashes: tuple[float, ...] = ()
    name: str = ""
    """What a reader is told on pointing at the mark."""


class Dots(NamedTuple):
    points: Sequence[Point]
    colour: str
    size: float = 6
    opacity: float = 1
    name: str = ""

    @property
    def look(self) -> tuple[str, float, float]:
        return self.colour, self.size, self.opacity


class Patch(NamedTuple):
    corner: Point
    width: float
    height: float
    colour: str
    opacity: float = 1
    name: str = ""


class Label(NamedTuple):
    at: Point
    """On the text's baseline."""
    text: str
    anchor: Literal["start", "middle", "end"] = "start"
    colour: str = "ink"
    size: int = SMALL_FONT
    bold: bool = False
    upright: bool = False
    """Whether it reads from the bottom up."""


Mark = Stroke | Dots | Patch | Label


@dataclass
class Canvas:
    width: float
    height: float = 0
    marks: list[Mark] = field(default_factory=list)

    def add(self, *marks: Mark) -> None:
        self.marks += marks

    def paragraph(
        self, text: str, colour: str = "ink", size: int = SMALL_FONT, *, bold: bool = False
    ) -> None:
        """Add lines of text at the bottom, and grow to hold them."""
        for line in wrapped(text, (self.width - 2) / (1.14 if bold else 1), size):
            self.height += size + 4
            self.add(Label((1, self.height - 4), line, "start", colour, size, bold))

    def place(self, other: "Canvas", left: float, top: float) -> None:
        def moved(point: Point) -> Point:
            return point[0] + left, point[1] + top

        for mark in other.marks:
            if isinstance(mark, Label):
                self.add(mark._replace(at=moved(mark.at)))
            elif isinstance(mark, Patch):
                self.add(mark._replace(corner=moved(mark.corner)))
            else:
                self.add(mark._replace(points=[moved(point) for point in mark.points]))
        self.height = max(self.height, top + other.height)


_WIDTHS = {
    **dict.fromkeys("ijlI .,:;'|!", 0.32),
    **dict.fromkeys("frt-()[]/\\", 0.41),
    **dict.fromkeys("mwMW%@…→", 1.0),
    **dict.fromkeys("ABCDGHNOQRUVXZ&#<>=+±^~", 0.79),
}


def text_width(text: str, size: int = SMALL_FONT) -> float:
    """An estimate that errs on the wide side: it is that of DejaVu Sans, the widest usual font."""
    return size * sum(
        _WIDTHS.get(letter) or (1 if unicodedata.east_asian_width(letter) in "WF" else 0.64)
        for letter in text
    )


def fitted(text: str, room: float, size: int = SMALL_FONT) -> str:
    """`text`, cut from the middle until it fits, as long names tend to differ at their ends."""
    whole = text = one_line(text)
    kept = min(len(whole), int(room / size * 4))
    while kept > 2 and text_width(text, size) > room:
        kept -= 1
        text = f"{whole[: kept - kept // 2]}…{whole[-(kept // 2) :]}"
    return text


def wrapped(text: str, room: float, size: int = SMALL_FONT) -> list[str]:
    lines: list[str] = []
    for word in one_line(text).split():
        if lines and text_width(f"{lines[-1]} {word}", size) <= room:
            lines[-1] += f" {word}"
        else:
            lines.append(fitted(word, room, size))
    return lines

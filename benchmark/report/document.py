"""What a report holds, apart from any format. All text here is plain; each format escapes it."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import groupby
from typing import NamedTuple

from covshift.benchmark.report.plots import Chart

BOLD = "Bold:"
"""How a caption introduces its best cells. Plain text has no bold, and says "*:" instead."""


class TableCell(NamedTuple):
    """`value` sorts the column, `error` follows a plus-minus sign, `marks` are footnote signs."""

    text: str
    value: float | None = None
    error: str = ""
    best: bool = False
    marks: str = ""
    printed: str = ""
    """What LaTeX and pages show in place of `text`: a method's name as papers print it."""
    link: str = ""
    """The anchor of the `Section` that it leads to on a page."""

    @classmethod
    def number(
        cls, value: float, decimals: int, absent: str = "", error: float = math.nan
    ) -> "TableCell":
        """A figure, or the text `absent` if it is NaN."""
        if math.isnan(value):
            return cls(absent)
        return cls(
            figure(value, decimals), value, "" if math.isnan(error) else figure(error, decimals)
        )


Row = Sequence[TableCell]


@dataclass(frozen=True)
class TableColumn:
    """Neighbouring columns of one `group` share it as a heading. Figures are set flush right."""

    name: str
    group: str = ""
    figures: bool = True


@dataclass(frozen=True)
class Panel:
    """One grid. Its `bands` of rows (methods, controls, oracles) are ruled apart."""

    columns: Sequence[TableColumn]
    bands: Sequence[Sequence[Row]]
    links: Mapping[str, str] = field(default_factory=dict)
    """For a shared heading, the anchor of the `Section` that it leads to on a page."""

    @property
    def rows(self) -> list[Row]:
        return [row for band in self.bands for row in band]

    @property
    def groups(self) -> list[tuple[str, int]]:
        """Each shared heading with the number of columns it spans; empty if there is none."""
        if not any(column.group for column in self.columns):
            return []
        return [(name, len(list(span))) for name, span in groupby(c.group for c in self.columns)]


@dataclass(frozen=True)
class ReportTable:
    """Panels under one caption. A table too wide for a page continues in further panels."""

    title: str
    panels: Sequence[Panel]
    caption: str = ""
    notes: Sequence[str] = ()
    on_paper: "ReportTable | None" = None
    """Where it is too wide to print, the narrower table that LaTeX gets."""

    @classmethod
    def of(
        cls,
        title: str,
        header: Sequence[str],
        rows: Iterable[Sequence[TableCell | str]],
        caption: str = "",
    ) -> "ReportTable":
        """A plain table. A column that holds any `TableCell` with a value is set as figures."""
        cells = [[TableCell(c) if isinstance(c, str) else c for c in row] for row in rows]
        columns = [
            TableColumn(name, figures=any(row[i].value is not None for row in cells))
            for i, name in enumerate(header)
        ]
        return cls(title, [Panel(columns, [cells])], caption)


Block = str | ReportTable | Chart


@dataclass(frozen=True)
class Section:
    """Paragraphs, tables and charts under a heading."""

    title: str
    blocks: Sequence[Block]
    anchor: str = ""


def decimals_for(values: Iterable[float]) -> int:
    """The decimals that give a typical one of `values` three or four significant digits."""
    sizes = sorted(abs(value) for value in values if math.isfinite(value) and value)
    if not sizes:
        return 3
    typical = sizes[len(sizes) // 2]
    # Scores on either side of 1 share their three decimals.
    return max(0, 3 - math.floor(math.log10(typical if typical >= 1 else 5 * typical)))


def figure(value: float, decimals: int) -> str:
    """Fixed notation, unless it would be long enough to stretch a column."""
    fixed = f"{value:z,.{min(decimals, 20)}f}"
    return fixed if len(fixed) <= 12 else f"{value:.2e}"


def significant(value: float) -> str:
    """A figure that stands alone, to three or four significant digits."""
    return figure(value, decimals_for([value]))


def duration(seconds: float) -> TableCell:
    """A time in the unit that reads best."""
    for unit, size in (("h", 3600), ("min", 60), ("s", 1)):
        if seconds >= 1.5 * size:
            return TableCell(f"{seconds / size:.1f} {unit}", seconds)
    return TableCell(f"{seconds * 1000:.0f} ms", seconds)

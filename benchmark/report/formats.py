"""Sections as terminal text, Markdown and LaTeX, and frames as CSV."""

import re
import textwrap
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

import pandas as pd
from tabulate import tabulate

from covshift.benchmark.report import latex
from covshift.benchmark.report.document import BOLD, Panel, ReportTable, Section, TableCell
from covshift.common.messages import one_line

TEXT_WIDTH = 100
_FORMULA = re.compile(r"(?!-[\d.,]+\Z)\s*[=+@-]")  # a negative number is none


def format_sections(sections: Iterable[Section], format: str, figures: str | None = None) -> str:
    """`sections` in the format "text", "markdown" or "latex".

    Charts are left out, unless this is Markdown and `figures` names the folder of their files.
    """
    heading, paragraph, table = _STYLES[format]
    parts = []
    for section in sections:
        if section.title:
            parts.append(heading(section.title))
        for block in section.blocks:
            if isinstance(block, str):
                parts.append(paragraph(block))
            elif isinstance(block, ReportTable):
                parts.append(table(block))
            elif figures is not None:
                parts.append(f"![{escape_markdown(block.title)}]({figures}/{block.name}.svg)")
    return "\n\n".join(parts) + "\n"


def to_csv(frame: pd.DataFrame, digits: int | None = 7, separator: str = ",") -> str:
    """CSV in which an apostrophe precedes any text that a spreadsheet would run as a formula.

    With `digits=None`, a number gets as many digits as it needs to read back the same.
    """

    def inert(value: object) -> object:
        return f"'{value}" if isinstance(value, str) and _FORMULA.match(value) else value

    safe = frame.copy()
    for name in frame.select_dtypes(exclude=["number", "bool"]):
        safe[name] = frame[name].map(inert)
    return safe.rename(columns=inert).to_csv(
        sep=separator,
        index=False,
        float_format=None if digits is None else f"%.{digits}g",
        lineterminator="\n",
    )


def escape_markdown(text: str) -> str:
    """`text` with everything that Markdown would read as markup, maths or a list escaped."""
    escaped = re.sub(r"[\\`*_\[\]<>|&$~#]", r"\\\g<0>", one_line(text))
    return re.sub(r"^(\d*)([-+.)])(?= )", r"\1\\\2", escaped)


def _wrap(text: str, indent: str = "") -> str:
    return textwrap.fill(
        one_line(text), TEXT_WIDTH, subsequent_indent=indent, break_on_hyphens=False
    )


def _text_heading(title: str) -> str:
    return f"{one_line(title)}\n{'=' * len(title)}"


def _text_table(table: ReportTable) -> str:
    caption = table.caption.replace(BOLD, "*:")
    legend = "\n".join([_wrap(caption), *(_wrap(f"- {note}", "  ") for note in table.notes)])
    parts = [one_line(table.title), *map(_text_panel, table.panels), legend.strip()]
    return "\n\n".join(filter(None, parts))


def _text_panel(panel: Panel) -> str:
    columns = [
        _text_column([row[i] for row in panel.rows], column.figures)
        for i, column in enumerate(panel.columns)
    ]
    widths = [
        max(map(len, [one_line(column.name), *cells]))
        for column, cells in zip(panel.columns, columns, strict=True)
    ]
    heads, start = [], 0
    for name, span in panel.groups:
        room = sum(widths[start : start + span]) + 2 * (span - 1)
        start += span
        widths[start - 1] += max(0, len(name) - room)
        heads.append(one_line(name).ljust(room))

    def line(cells: Iterable[str]) -> str:
        return "  ".join(c.ljust(width) for c, width in zip(cells, widths, strict=True)).rstrip()

    lines = ["  ".join(heads).rstrip()] if heads else []
    lines.append(line(one_line(column.name) for column in panel.columns))
    rows = zip(*columns, strict=True)
    for band in panel.bands:
        lines += [line("-" * width for width in widths), *(line(next(rows)) for _ in band)]
    return "\n".join(lines)


def _text_column(cells: Sequence[TableCell], figures: bool) -> list[str]:
    """Figures line up on their last digit, whatever follows them."""
    width = max((len(cell.text) for cell in cells if cell.value is not None), default=0)
    return [
        one_line(cell.text).rjust(width if figures else 0)
        + (f"±{cell.error}" if cell.error else "")
        + ("*" if cell.best else "")
        + (f" {cell.marks}" if cell.marks else "")
        for cell in cells
    ]


def _markdown_table(table: ReportTable) -> str:
    parts = [
        f"**{escape_markdown(table.title)}**" if table.title else "",
        *map(_markdown_panel, table.panels),
        escape_markdown(table.caption),
        "\n".join(f"- {escape_markdown(note)}" for note in table.notes),
    ]
    return "\n\n".join(filter(None, parts))


def _markdown_panel(panel: Panel) -> str:
    """Markdown has no spanning headings or inner rules: a line break and an empty row stand in."""
    header = [
        "<br>".join(escape_markdown(part) for part in (column.group, column.name) if part)
        for column in panel.columns
    ]
    rows: list[list[str]] = []
    for band in panel.bands:
        rows += [[""] * len(header)] if rows else []
        rows += [[_markdown_cell(cell) for cell in row] for row in band]
    return tabulate(rows, header, tablefmt="github", disable_numparse=True)


def _markdown_cell(cell: TableCell) -> str:
    text = f"**{escape_markdown(cell.text)}**" if cell.best else escape_markdown(cell.text)
    error = f" ±{cell.error}" if cell.error else ""
    return text + error + (f"<sup>{escape_markdown(cell.marks)}</sup>" if cell.marks else "")


class _Style(NamedTuple):
    heading: Callable[[str], str]
    paragraph: Callable[[str], str]
    table: Callable[[ReportTable], str]


_STYLES = {
    "text": _Style(_text_heading, _wrap, _text_table),
    "markdown": _Style(lambda t: f"## {escape_markdown(t)}", escape_markdown, _markdown_table),
    "latex": _Style(lambda t: f"% {one_line(t)}", latex.escape, latex.table),
}

"""One self-contained HTML page: no script, style, font or picture is fetched from anywhere."""

import base64
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from html import escape

from covshift.benchmark.analysis.selection import RULES
from covshift.benchmark.report import latex
from covshift.benchmark.report.document import ReportTable, Row, Section
from covshift.benchmark.report.plots import Chart

_NUMBER = re.compile(r"-?[\d,.]+")


@dataclass(frozen=True)
class View:
    """What a part of the page shows under one selection rule. `folded` sections start closed."""

    blocks: Sequence[str | ReportTable] = ()
    folded: Sequence[Section] = ()
    printed: Sequence[ReportTable] = ()
    """Where they differ, the tables of `blocks` as they fit on paper, for the LaTeX button."""


@dataclass(frozen=True)
class PagePart:
    title: str
    by_rule: Mapping[str, View] = field(default_factory=dict)
    pictures: Sequence[tuple[Chart, bytes]] = ()
    always: View = View()


def page(title: str, parts: Sequence[PagePart], rule: str) -> str:
    """The page, with a switch between the rules that its parts have, set to `rule`."""
    from jinja2 import Environment, PackageLoader, StrictUndefined

    environment = Environment(
        loader=PackageLoader(__package__, "assets"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    environment.filters["latex"] = latex.table
    environment.filters["base64"] = lambda content: base64.b64encode(content).decode()
    environment.filters["cells"] = _cells
    rules = {name: RULES[name] for name in RULES if any(name in part.by_rule for part in parts)}
    return environment.get_template("page.html").render(
        title=title, parts=parts, rules=rules, chosen=rule
    )


def _cells(row: Row) -> str:
    """A page holds tens of thousands of cells, which the template would be slow to loop over."""
    cells = []
    for cell in row:
        text = f"<b>{escape(cell.text)}</b>" if cell.best else escape(cell.text)
        text += f"<small> ±{cell.error}</small>" if cell.error else ""
        text += f"<sup>{escape(cell.marks)}</sup>" if cell.marks else ""
        # The page sorts a plain number by its text.
        plain = cell.value is None or _NUMBER.fullmatch(cell.text)
        value = "" if plain else f' data-v="{cell.value:.6g}"'
        cells.append(f"<td{value}>{text}")
    return "".join(cells)

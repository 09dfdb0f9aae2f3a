"""One self-contained HTML page: no script, style, font or picture is fetched from anywhere."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from html import escape

from covshift.benchmark.analysis.selection import RULES
from covshift.benchmark.report import latex, packing
from covshift.benchmark.report.document import Block, ReportTable, Row, Section
from covshift.benchmark.report.drawing import figures, svg
from covshift.benchmark.report.plots import Chart, file_label

_NUMBER = re.compile(r"-?[\d,.]+")
_RULE = re.compile(rf"({'|'.join(RULES)}) rule")


@dataclass(frozen=True)
class View:
    """What a part of the page shows: paragraphs, tables and charts, then sections that unfold."""

    blocks: Sequence[Block] = ()
    folded: Sequence[Section] = ()


@dataclass(frozen=True)
class PagePart:
    """Under its title comes the view of the chosen selection rule, then the one for every rule."""

    title: str
    by_rule: Mapping[str, View] = field(default_factory=dict)
    always: View = View()


def page(title: str, parts: Sequence[PagePart], rule: str, *, pack: bool = False) -> str:
    """The page, with a switch between the rules that its parts have, set to `rule`.

    With `pack`, all but its opening is compressed, which makes the page several times smaller.
    """
    from jinja2 import Environment, PackageLoader, StrictUndefined

    environment = Environment(
        loader=PackageLoader(__package__, "assets"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    environment.tests["chart"] = lambda block: isinstance(block, Chart)
    environment.filters.update(
        anchor=anchor,
        cells=_cells,
        latex=latex.table,
        legend=figures.legend,
        panels=figures.plot_panels,
        sort_key=_sort_key,
        stowed=packing.packed if pack else str,
        svg=svg.inline,
    )
    rules = {name: RULES[name] for name in RULES if any(name in part.by_rule for part in parts)}
    return environment.get_template("page.html").render(
        title=title, parts=parts, rules=rules, chosen=rule, plot_style=svg.STYLE_SHEET
    )


def anchor(title: str) -> str:
    """The name by which a link reaches a part of the page."""
    return latex.slug(title) or file_label(title)


def _sort_key(table: ReportTable) -> str:
    """The same for a table under every rule, so that its order survives the switch."""
    return anchor(_RULE.sub("", table.title))


def _cells(row: Row) -> str:
    """A page holds tens of thousands of cells, which the template would be slow to loop over."""
    cells = []
    for cell in row:
        text = escape(cell.printed or cell.text)
        text = f"<b>{text}</b>" if cell.best else text
        text = f'<a href="#{escape(cell.link)}">{text}</a>' if cell.link else text
        text += f"<small> ±{cell.error}</small>" if cell.error else ""
        text += f"<sup>{escape(cell.marks)}</sup>" if cell.marks else ""
        # The page sorts a plain number by its text.
        plain = cell.value is None or _NUMBER.fullmatch(cell.text)
        value = "" if plain else f' data-v="{cell.value:.6g}"'
        cells.append(f"<td{value}>{text}")
    return "".join(cells)

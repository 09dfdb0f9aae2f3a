"""Tables as LaTeX fragments to `\\input`. They need the booktabs package and nothing else."""

import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

from covshift.benchmark.report.document import Panel, ReportTable, TableCell
from covshift.common.messages import one_line

LINES_PER_PAGE = 90  # in the smallest type
_LETTERS_PER_LINE = 85

_TIGHT = r"\renewcommand{\arraystretch}{0.8}\aboverulesep=1pt \belowrulesep=1.5pt"
_SPELLED = {
    **{sign: "\\" + sign for sign in "&%$#_{}"},
    # Braces stop a leading [ or * from being read as an argument of the row break before it.
    **{sign: f"{{{sign}}}" for sign in "[]*`"},
    **{sign: f"${sign}$" for sign in "<>|"},
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    '"': "''",
    "±": r"$\pm$",
}
_TRANSLATION = str.maketrans(_SPELLED)
_FIGURE = re.compile("[0-9,.]*")
_BEYOND_PDFLATEX = re.compile("[^ -~À-ÏÑ-Ýß-ïñ-ýÿĆćČčĎďĚěĞğİıŁłŃńŇňŐőŒœŘřŚśŞşŠšŤťŮůŰűŹźŻżŽž]")


def escape(text: str) -> str:
    """`text` as LaTeX. pdfLaTeX shows a character that it lacks as a code point, and goes on."""
    if _FIGURE.fullmatch(text):  # nearly every cell
        return text
    spelled = re.sub("-(?=-)", "-{}", one_line(text).translate(_TRANSLATION))
    return _BEYOND_PDFLATEX.sub(
        lambda found: rf"\ifdefined\Umathchar {found[0]}\else{{[U+{ord(found[0]):04X}]}}\fi{{}}",
        spelled,
    )


def table(source: ReportTable) -> str:
    """One float with a label, or several where even small type would overflow a page."""
    source = source.on_paper or source
    # LaTeX numbers its tables itself.
    title = re.sub(r"^(?:Table|Figure) \d+: (.)", lambda found: found[1].upper(), source.title)
    label, remarks = slug(title) or "table", " ".join([source.caption, *source.notes]).strip()
    first, *rest = _pages(source.panels)
    floats = [_float(first, title, label, remarks)]
    floats += [_float(p, f"{title}, continued", f"{label}-{i}") for i, p in enumerate(rest, 2)]
    return "\n\n".join(floats)


def slug(title: str) -> str:
    return "-".join(re.findall("[a-z0-9]+", title.lower().replace("'", "")))


def _pages(panels: Sequence[Panel]) -> Iterator[list[Panel]]:
    page: list[Panel] = []
    for panel in (piece for whole in panels for piece in _pieces(whole)):
        if page and _height([*page, panel]) > LINES_PER_PAGE:
            yield page
            page = []
        page.append(panel)
    yield page


def _pieces(panel: Panel) -> list[Panel]:
    """A panel that is longer than a page, cut into equal parts."""
    count = math.ceil(_height([panel]) / LINES_PER_PAGE)
    size, bands, start = math.ceil(len(panel.rows) / count), [], 0
    for band in panel.bands:
        bands.append(list(enumerate(band, start)))
        start += len(band)
    pieces = ([[row for i, row in band if i // size == k] for band in bands] for k in range(count))
    return [replace(panel, bands=[band for band in piece if band]) for piece in pieces]


def _height(panels: Sequence[Panel]) -> int:
    return sum(len(panel.rows) + len(panel.bands) + 3 for panel in panels)


def _float(panels: Sequence[Panel], title: str, label: str, remarks: str = "") -> str:
    height = _height(panels) + len(remarks) // _LETTERS_PER_LINE
    wide = max(len(panel.columns) for panel in panels) > 5
    size = r"\tiny" if height > 73 else r"\scriptsize" if wide or height > 45 else r"\footnotesize"
    lines = [
        r"\begin{table*}[tp]",
        r"\centering",
        rf"\caption{{{escape(title)}.}}\label{{tab:{label}}}",
        rf"\smallskip{size}",
        r"\setlength{\tabcolsep}{3pt}" if wide else "",
        _TIGHT if height > 45 else "",
        # The box keeps a panel centred even where it is wider than the text.
        "\n\\par\\medskip\n".join(rf"\makebox[\linewidth]{{{_tabular(p)}}}" for p in panels),
        rf"\par\smallskip\parbox{{\linewidth}}{{{escape(remarks)}}}" if remarks else "",
        r"\end{table*}",
    ]
    return "\n".join(filter(None, lines))


def _tabular(panel: Panel) -> str:
    # Flush left keeps the digits in line although the marks after them vary in width.
    lines = [rf"\begin{{tabular}}{{@{{}}{'l' * len(panel.columns)}@{{}}}}", r"\toprule"]
    if panel.groups:
        heads, rules, start = [], [], 1
        for name, span in panel.groups:
            heads.append(rf"\multicolumn{{{span}}}{{c}}{{{escape(name)}}}")
            if name:
                rules.append(rf"\cmidrule(lr){{{start}-{start + span - 1}}}")
            start += span
        lines += [_line(heads), " ".join(rules)]
    lines.append(_line([escape(column.name) for column in panel.columns]))
    for band in panel.bands:
        lines += [r"\midrule", *(_line([_cell(cell) for cell in row]) for row in band)]
    return "\n".join([*lines, r"\bottomrule", r"\end{tabular}"])


def _line(cells: Sequence[str]) -> str:
    # After a rule, booktabs would read a leading ( as its trimming argument.
    guard = "{}" if cells[0].startswith("(") else ""
    return guard + " & ".join(cells) + r" \\"


def _cell(cell: TableCell) -> str:
    text = escape(cell.printed or cell.text)
    text = rf"\textbf{{{text}}}" if cell.best else text
    error = rf"{{\tiny$\pm${cell.error}}}" if cell.error else ""
    # Smashed, a mark does not make its row taller than the others.
    marks = rf"\smash{{\textsuperscript{{{escape(cell.marks)}}}}}" if cell.marks else ""
    return text + error + marks

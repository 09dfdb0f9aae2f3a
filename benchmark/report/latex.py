"""Tables as LaTeX fragments to `\\input`. They need the booktabs package and nothing else."""

import re
from collections.abc import Iterator, Sequence

from covshift.benchmark.report.document import Panel, ReportTable, TableCell
from covshift.common.messages import one_line

LINES_PER_PAGE = 48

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
_BEYOND_PDFLATEX = re.compile("[^ -~À-ÏÑ-Ýß-ïñ-ýÿĆćČčĎďĚěĞğİıŁłŃńŇňŐőŒœŘřŚśŞşŠšŤťŮůŰűŹźŻżŽž]")


def escape(text: str) -> str:
    """`text` as LaTeX. pdfLaTeX shows a character that it lacks as a code point, and goes on."""
    spelled = one_line(text).translate(str.maketrans(_SPELLED))
    spelled = re.sub("-(?=-)", "-{}", spelled)
    return _BEYOND_PDFLATEX.sub(
        lambda found: rf"\ifdefined\Umathchar {found[0]}\else{{[U+{ord(found[0]):04X}]}}\fi{{}}",
        spelled,
    )


def table(source: ReportTable) -> str:
    """One float, or several where the panels would overflow a page."""
    first, *rest = _pages(source.panels)
    # LaTeX numbers its tables itself.
    title = re.sub(r"^(?:Table|Figure) \d+: (.)", lambda found: found[1].upper(), source.title)
    caption = " ".join([f"{title}." if title else "", source.caption, *source.notes]).strip()
    floats = [_float(first, caption), *(_float(p, f"{title}, continued.") for p in rest)]
    return "\n\n".join(floats)


def _pages(panels: Sequence[Panel]) -> Iterator[list[Panel]]:
    page: list[Panel] = []
    for panel in panels:
        if page and sum(len(p.rows) + 4 for p in [*page, panel]) > LINES_PER_PAGE:
            yield page
            page = []
        page.append(panel)
    yield page


def _float(panels: Sequence[Panel], caption: str) -> str:
    wide = max(len(panel.columns) for panel in panels) > 5
    return "\n".join(
        [
            r"\begin{table*}[tp]",
            r"\centering",
            rf"\caption{{{escape(caption)}}}",
            r"\smallskip",
            r"\scriptsize\setlength{\tabcolsep}{3pt}" if wide else r"\footnotesize",
            # The box keeps a panel centred even where it is wider than the text.
            "\n\\par\\medskip\n".join(rf"\makebox[\linewidth]{{{_tabular(p)}}}" for p in panels),
            r"\end{table*}",
        ]
    )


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
    text = rf"\textbf{{{escape(cell.text)}}}" if cell.best else escape(cell.text)
    error = rf"{{\tiny$\pm${cell.error}}}" if cell.error else ""
    return text + error + (rf"\textsuperscript{{{escape(cell.marks)}}}" if cell.marks else "")

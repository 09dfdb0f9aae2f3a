"""Users' text stays text in every format."""

import csv
import io
import shutil
import string
import subprocess
from html import escape

import numpy as np
import pandas as pd
import pytest
from markdown_it import MarkdownIt

from covshift.benchmark.records.manifest import TaskInfo
from covshift.benchmark.report.document import ReportTable, Section, TableCell, figure
from covshift.benchmark.report.formats import format_sections, to_csv
from covshift.benchmark.report.output import write_all

_RNG = np.random.default_rng(0)
NAMES = [
    *("=1+1", "<b>", "a_b & $c%", "a|b", "**x**", "[a](b)", "[x] y", "(r) y", "1. x", "- x", "# x"),
    *(r"\input{x}", "a--b", "&amp;", "~^{", "Zürich", "Łódź", "東京", "ðą🙂"),
    *("".join(_RNG.choice(list(string.punctuation + "ab"), 6)) for _ in range(40)),
]


def everywhere(name):
    return Section(
        name, [name, ReportTable.of(name, ["x", name], [[name, TableCell(name, best=True)]], name)]
    )


def test_markdown_shows_any_name_as_typed():
    markdown = MarkdownIt("commonmark").enable(["table", "strikethrough"])
    for name in NAMES:
        html = markdown.render(format_sections([everywhere(name)], "markdown"))
        shown = escape(name).replace("&#x27;", "'")
        assert html.count(f">{shown}<") == 7, name


def test_a_line_break_or_terminal_code_in_a_name_breaks_no_table():
    for format in ("text", "markdown", "latex"):
        clean, broken = (format_sections([everywhere(n)], format) for n in ("a b c", "a\nb\x1bc"))
        assert clean == broken


def test_a_spreadsheet_runs_no_name_as_a_formula():
    names = ["=1+1", "+1", "-x", "@SUM(A1)", "\t=1", "plain"]
    text = to_csv(pd.DataFrame({"=name": names, "score": -1.5}))
    header, *rows = csv.reader(io.StringIO(text))
    assert header == ["'=name", "score"]
    assert rows == [*([f"'{name}", "-1.5"] for name in names[:-1]), ["plain", "-1.5"]]


def test_figures_stay_short_and_never_read_minus_zero():
    assert [figure(*case) for case in [(423456.7, 0), (-1e-9, 3), (3e30, 3)]] == [
        "423,457",
        "0.000",
        "3.00e+30",
    ]


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex")
def test_latex_tables_compile_with_booktabs_alone(made_up, around, tmp_path):
    methods = {name: around(1 + i / 9, collapsed=True) for i, name in enumerate(NAMES[:19])}
    methods |= {"erm": around(1), "skips": lambda *_: {"outcome": "skipped", "reason": "50% #1"}}
    tasks = [TaskInfo(name, "f", "rmse", "$") for name in NAMES[:7]]
    write_all(made_up(methods, tasks=tasks, seeds=2, title="a_b & $c%"), tmp_path)
    (tmp_path / "tables/names.tex").write_text(
        format_sections(
            [Section("", [ReportTable.of("Names", ["Name"], [[n] for n in NAMES])])], "latex"
        ),
        "utf-8",
    )
    inputs = "".join(rf"\input{{tables/{p.name}}}\clearpage" for p in tmp_path.glob("tables/*.tex"))
    (tmp_path / "paper.tex").write_text(
        rf"\documentclass{{article}}\usepackage{{booktabs}}\begin{{document}}{inputs}\end{{document}}"
    )
    command = ["pdflatex", "-interaction=nonstopmode", "-halt-on-error", "paper.tex"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, errors="replace")
    assert done.returncode == 0, done.stdout[-1500:]
    assert r"a\_b \& \$c\%" in (tmp_path / "tables/validation.tex").read_text("utf-8")

"""Users' text stays text in every format."""

import csv
import io
import re
import string
from html import escape
from pathlib import Path

import numpy as np
import pandas as pd
from markdown_it import MarkdownIt

from covshift.benchmark.analysis.labels import LABELS
from covshift.benchmark.records.manifest import TaskInfo
from covshift.benchmark.report.document import ReportTable, Section, TableCell, figure
from covshift.benchmark.report.formats import format_sections, to_csv
from covshift.benchmark.report.output import render, write_all
from covshift.benchmark.report.published import TABLE1_PANELS
from covshift.methods.registry import get_method, method_names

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


def test_printed_names_are_the_methods_labels():
    assert set(LABELS) <= set(method_names())
    assert {name: get_method(name).label for name in LABELS} == LABELS


def test_table1_is_one_float_with_a_label_and_printed_names_that_fits_a_page(
    made_up, around, pdflatex
):
    names = [*list(LABELS)[:12], "kmeans-irm", "constant", "ridge", "oracle-stable"]
    tasks = list(dict.fromkeys(task for panel in TABLE1_PANELS for task in panel))
    methods = {name: around(1 + i / 9, collapsed=True) for i, name in enumerate(names)}
    run = made_up(methods, tasks=tasks, seeds=2, title="Table 1: the paper's simulations")
    source = render(run, format="latex")
    assert source.count(r"\begin{table*}") == 1
    assert r"\label{tab:the-papers-simulations-linear-model-validation-rule}" in source
    assert "K-means IRM &" in source and "kmeans-irm" not in source
    assert "Float too large" not in pdflatex(source)


def test_latex_tables_compile_with_booktabs_alone(made_up, around, tmp_path, pdflatex):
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
    # The other rules' tables are the same but for their figures.
    names = ("validation", "side-by-side", "details", "names")
    pdflatex("".join(rf"\input{{tables/{name}.tex}}\clearpage" for name in names))
    assert r"a\_b \& \$c\%" in (tmp_path / "tables/validation.tex").read_text("utf-8")


def test_a_table_longer_than_a_page_continues_with_every_row():
    table = ReportTable.of("Long", ["Name"], [[f"row{i}"] for i in range(200)])
    source = format_sections([Section("", [table])], "latex")
    assert re.findall(r"row(\d+)", source) == [str(i) for i in range(200)]
    assert re.findall(r"label{(.*?)}", source) == ["tab:long", "tab:long-2", "tab:long-3"]


def test_latex_prints_a_plug_ins_own_label(covshift, trained, plugin):
    spec = plugin()
    path = Path(spec.rpartition(":")[0])
    source = path.read_text("utf-8")
    path.write_text(source.replace("(Method):", '(Method):\n    label = "My & LS"'), "utf-8")
    covshift("run", "quick", "--methods", spec, "--tasks", "sim1-r2", "--seeds", 1, "--trials", 1)
    assert r"My \& LS &" in covshift("report", "runs/quick", "--format", "latex")[1]

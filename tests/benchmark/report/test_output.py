import io
import re
import subprocess
import sys
from dataclasses import replace

import pandas as pd
import pytest

from covshift.benchmark.analysis.selection import RULES
from covshift.benchmark.records.manifest import TaskInfo
from covshift.benchmark.report.output import conclude, render, write_all
from covshift.benchmark.report.published import TABLE1_PANELS

SIMULATIONS = list(dict.fromkeys(task for panel in TABLE1_PANELS for task in panel))


def row(text, method):
    return next(line for line in text.splitlines() if line.startswith(f"{method} ")).split()[1:]


def prose(text):
    return " ".join(text.split())


def test_a_table_marks_the_best_its_ties_and_collapses(made_up, around):
    methods = {
        "erm": lambda task, seed, trial: [1.0, 3.0 + seed % 2],
        "best": lambda *_: [0.5, 1.0],
        "close": lambda task, seed, trial: [0.9, 1.3 - 0.5 * (seed % 2)],
        "flat": lambda task, seed, trial: {"test_scores": [2, 2.0], "collapsed": seed < 7},
        "constant": lambda *_: {"test_scores": [2, 2.0], "collapsed": True},
        "oracle-stable": lambda *_: [0.1, 0.1],
    }
    text = render(made_up(methods, trials=2))
    assert row(text, "erm") == ["2.250±0.083", "1.768±0.118", "3.500±0.167"]
    assert row(text, "best") == ["0.750±0.000*", "0.354±0.000", "1.000±0.000*"]
    assert row(text, "close")[-1] == "="
    assert row(text, "flat")[-1] == "c7"
    assert row(text, "constant")[-1] == "2.000±0.000", "it is meant to be constant"
    assert "*" not in "".join(row(text, "oracle-stable"))
    assert len(re.findall("^-{5}", text, re.MULTILINE)) == 3, "controls and oracles stand apart"
    assert "10 seeds, 2 trials" in prose(text)


@pytest.mark.parametrize("rule", RULES)
@pytest.mark.parametrize("format", ["text", "markdown", "latex", "csv"])
def test_every_table_names_its_rule_and_model(made_up, around, rule, format):
    text = render(
        made_up({"m": around(1, held_out=1.0, weighted=1.0)}, models=["linear", "mlp"]),
        rule,
        format,
    )
    for model in ("linear", "mlp"):
        assert (f"{model},{rule}" if format == "csv" else f"{model} model, {rule} rule") in text


@pytest.mark.parametrize("format", ["text", "markdown", "latex"])
def test_one_seed_shows_no_error_bar_and_no_tie(made_up, around, format):
    text = render(made_up({"a": around(1), "b": around(2)}, seeds=1), format=format)
    assert not re.search(r"±|\\pm|=", text)
    assert "One seed" in prose(text)


def test_a_table_says_when_its_seeds_are_too_few_to_tell_methods_apart(made_up, around):
    methods = {"a": around(1), "b": around(2)}
    text = render(made_up(methods, seeds=5))
    assert "under 6 seeds" in prose(text)
    assert "=" not in text, "a test that cannot reject shows no tie"
    assert "significant" not in render(made_up(methods, seeds=6))


def test_an_empty_cell_says_why_and_failures_are_counted(made_up):
    broken = {"outcome": "failed", "reason": "KeyError: x"}
    methods = {
        "irm": lambda *_: {"outcome": "skipped", "reason": "it needs environments"},
        "wild": lambda *_: {"outcome": "diverged"},
        "broken": lambda *_: broken,
        "later": lambda *_: None,
        "flaky": lambda task, seed, trial: broken if seed == trial == 1 else [1.0, 2.0],
        "partial": lambda task, seed, trial: None if seed else [0.1, 0.2],
    }
    text = render(made_up(methods, seeds=2, trials=2))
    assert [" ".join(row(text, name)) for name in ("irm", "wild", "broken", "later")] == [
        "skipped",
        "diverged",
        "failed",
        "not run",
    ]
    assert row(text, "flaky")[-1] == "f1"
    assert row(text, "partial")[-1] == "?"
    for note in (
        "IRM skipped on t: it needs environments",
        "5 fits of broken and flaky failed on t: KeyError: x",
        "never selected: 4 fits of wild",
        "Not trained yet: 4 fits of later, 2 fits of partial",
    ):
        assert note in prose(text)


def test_environments_that_are_left_out_are_named(made_up):
    fit = {"test_scores": [9.0, 1.0, float("nan")], "test_rows": [3, 500, 40]}
    text = prose(render(made_up({"m": lambda *_: fit})))
    assert "too few: e0 (3 rows)" in text
    assert "undefined: e2 (40 rows)" in text
    assert "There is no std on t" in text


@pytest.mark.parametrize(
    "fit",
    [None, {"outcome": "skipped"}, {"outcome": "diverged"}, [float("nan")], [0.0, 0.0], [1e300, 1]],
)
def test_a_run_with_nothing_sensible_to_show_still_reports(made_up, tmp_path, fit):
    run = made_up({"erm": lambda *_: fit, "constant": lambda *_: fit}, seeds=2, trials=2)
    written = write_all(run, tmp_path)
    assert not re.search(r"\bnan\b", conclude(run) + render(run, format="html"))
    assert len(written) > len(run.rules) * 4
    for path in written:
        assert "erm" in path.read_text("utf-8").lower()
        assert not re.search(r"\bnan\b", path.read_text("utf-8"))


def test_table1_has_the_papers_layout_and_figures_and_fits_a_terminal(made_up, around):
    methods = {
        "erm": around(1),
        "rsw-mip": around(0.6, collapsed=True),
        "oracle-stable": around(0.3),
    }
    text = render(
        made_up(methods, tasks=SIMULATIONS, published="table1"), ["default", "validation"]
    )
    headings = [
        tuple(line.split()) for line in text.splitlines() if line.lstrip().startswith("sim")
    ]
    assert headings[:6] == [*TABLE1_PANELS, *TABLE1_PANELS]
    assert max(map(len, text.splitlines())) <= 120
    beside = text[text.index("beside the paper") :]
    assert row(beside, "erm")[2::3] == ["0.7812", "1.1525", "1.3393"]
    assert "He et al." in prose(beside)


def test_the_papers_linear_figures_are_never_set_beside_a_network(made_up, around):
    run = made_up({"erm": around(1)}, tasks=["sim1-r2"], models=["mlp"], published="table1")
    assert "paper" not in render(run)


def test_a_row_that_fits_another_model_says_so(made_up, around):
    run = made_up({"erm": around(1), "ridge": around(2)}, models=["mlp"])
    erm, ridge = run.manifest.cells
    manifest = replace(run.manifest, cells=[erm, replace(ridge, own_model="linear")])
    assert "own: Ridge (linear)." in prose(render(replace(run, manifest=manifest)))


def test_tasks_with_different_metrics_say_which_is_which(made_up, around):
    tasks = [TaskInfo("houses", "h", "rmse", "dollars"), TaskInfo("income", "i", "accuracy")]
    text = render(made_up({"m": around(0.9)}, tasks=tasks))
    assert "houses (RMSE in dollars)" in text
    assert "accuracy (higher is better)" in prose(text)


def test_csv_has_one_row_per_task_method_and_model(made_up, around):
    run = made_up({"a": around(1), "b": around(2)}, tasks=["s", "t"], models=["linear", "mlp"])
    table = pd.read_csv(io.StringIO(render(run, format="csv")))
    assert ",".join(table.columns[:9]) == "task,method,model,selection,metric,seeds,mean,std,worst"
    assert len(table.drop_duplicates(["task", "method", "model"])) == len(table) == 8
    assert table.groupby("method")["worst"].mean().tolist() == pytest.approx([1, 2], abs=0.02)


def test_an_unknown_format_names_the_nearest(made_up, around):
    with pytest.raises(ValueError, match="did you mean 'latex'"):
        render(made_up({"m": around(1)}), format="latx")


def test_figures_are_drawn_once_kept_while_current_and_removed_when_stale(
    made_up, around, tmp_path
):
    run = made_up({"erm": around(1), "m": around(2)})
    stem = tmp_path / "figures" / "boxplot-linear-validation"
    png, pdf, svg = map(stem.with_suffix, (".png", ".pdf", ".svg"))
    assert {png, pdf, svg} < set(write_all(run, tmp_path, ["boxplot"]))
    assert png.read_bytes().startswith(b"\x89PNG") and pdf.read_bytes().startswith(b"%PDF")
    assert write_all(run, tmp_path, ["boxplot"]) == write_all(run, tmp_path) == []

    mine = png.with_name("mine.png")
    mine.write_bytes(b"a user's file")
    write_all(made_up({"erm": around(1), "m": around(3)}), tmp_path)
    assert list(png.parent.iterdir()) == [mine]


def test_a_small_run_is_reported_without_the_slow_libraries(made_up, around, tmp_path):
    run = made_up({"rsw-mip": around(1)}, figures=["boxplot"], published="table1")
    plain = made_up({"a": around(1), "b": around(2)})
    pd.to_pickle([run, plain], tmp_path / "runs.pickle")
    script = """
import pathlib, sys, pandas
from covshift.benchmark.report.output import render, write_all
for run in pandas.read_pickle("runs.pickle"):
    render(run), write_all(run, pathlib.Path("out"))
print([name for name in ("matplotlib", "scipy.stats", "sklearn", "torch") if name in sys.modules])
"""
    done = subprocess.run(
        [sys.executable, "-c", script], cwd=tmp_path, capture_output=True, text=True
    )
    assert done.stdout.strip() == "[]", done.stderr


def test_a_folder_that_cannot_be_written_is_named(made_up, around, tmp_path):
    (tmp_path / "taken").write_text("a file")
    with pytest.raises(OSError, match=r"cannot write .*taken"):
        write_all(made_up({"m": around(1)}), tmp_path / "taken")


def test_the_conclusion_says_what_won_under_each_rule_and_where_rsw_stands(made_up):
    def fit(default, tuned, flat=False):
        return lambda task, seed, trial: {
            "test_scores": [(tuned if trial else default) * (1 + seed / 100)],
            "validation": -trial,
            "collapsed": not trial and flat,
        }

    methods = {"erm": fit(2, 2), "rsw-mip": fit(0.5, 3, flat=True), "m": fit(2, 1.5)}
    run = made_up(
        methods | {"constant": fit(1, 1)}, tasks="ab", trials=2, rules=["default", "validation"]
    )
    default, tuned = map(prose, conclude(run).split("\n\n")[1:])
    assert "default rule, the best is RSW-MIP, with 0.25 times ERM's worst-case MSE" in default
    assert "better on 2 of 2 tasks. Of its 20 fits, 20 collapsed" in default
    assert "the best is Constant (a control), with 0.50 times" in tuned
    assert "The best method is m, with 0.75 times" in tuned
    assert "RSW is RSW-MIP, with 1.50 times ERM's worst-case MSE: significantly worse on 2" in tuned


@pytest.mark.parametrize(
    ("levels", "sentence"),
    [
        ({"erm": 1, "m": 9}, "the best is ERM. Next is m, with 9.00 times"),
        ({"erm": 9, "m": 1}, "MSE: too few seeds to test."),
        ({"a": 2, "b": 1}, "the best is b, with a mean rank of 1.0."),
        ({"erm": 1}, "there are no two methods"),
    ],
)
def test_the_conclusion_claims_no_more_than_the_run_shows(made_up, around, levels, sentence):
    run = made_up({name: around(level, noise=0) for name, level in levels.items()}, seeds=3)
    assert sentence in prose(conclude(run))


def test_a_run_ends_with_its_conclusion(covshift, trained):
    small = ("--tasks", "sim1-r2", "--seeds", 1, "--trials", 1)
    status, out, _ = covshift("run", "table1", "--methods", "erm,constant", *small)
    assert status == 0
    assert "validation rule, the best is" in prose(out.split("What these tables show")[1])


def test_settings_that_are_not_set_are_not_shown(made_up, around):
    run = made_up({"m": around(1, params={"rate": None, "steps": 5})}, seeds=1)
    page = render(run, format="html")
    assert "<td>steps 5" in page and "None" not in page

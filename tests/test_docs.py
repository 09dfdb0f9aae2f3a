"""The manual's examples run as printed, and its links lead somewhere."""

import re
import shlex
import shutil
import subprocess
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from covshift import datasets, methods
from covshift.benchmark import theory
from covshift.benchmark.cli import main
from covshift.benchmark.sweep import backends, runner

ROOT = Path(__file__).parents[1]
PAGES = [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")]
SMALL = ["--seeds", "1", "--trials", "2", "--jobs", "1"]
MOST_STEPS = 20


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", (ROOT / page).read_text("utf-8"), re.S | re.M)


def example(page, language, text):
    return next(block for block in blocks(page, language) if text in block)


def commands(page, *starts):
    """A page's commands that start so, as lists of words."""
    lines = [line for block in blocks(page, "sh") for line in block.splitlines()]
    found = [shlex.split(line, comments=True) for line in lines if line.startswith(starts)]
    assert found
    return found


def covshift(*arguments):
    """Run a command, on a small budget if it trains. It must succeed."""
    with pytest.raises(SystemExit) as stop:
        main([*arguments, *(SMALL if arguments[0] in ("run", "compare") else [])])
    assert not stop.value.code, arguments


def run_commands(page, *starts):
    for command in commands(page, *starts):
        covshift(*command[1:])


@pytest.fixture(autouse=True)
def brief_training(tmp_path, monkeypatch):
    """Train for a few steps, in this process and an empty folder. A worker would import torch."""
    usual = methods.Method.schedule

    def brief(method, population):
        schedule = usual(method, population)
        return replace(schedule, steps=min(schedule.steps, MOST_STEPS))

    monkeypatch.setattr(methods.Method, "schedule", brief)
    monkeypatch.setattr(runner, "_backend", lambda *_: backends.in_process())
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def houses():
    rng = np.random.default_rng(1000)
    frame = pd.DataFrame(
        {"area": rng.uniform(30, 200, 200).round(), "age": rng.integers(0, 80, 200)}
    )
    frame["city"], frame["agent"] = rng.choice(["Leeds", "York"], 200), rng.choice(list("abc"), 200)
    frame["price"] = (2000 * frame["area"] + rng.normal(0, 6e4, 200)).round()
    frame.to_csv("houses.csv", index=False)
    frame.drop(columns="price").to_csv("new.csv", index=False)
    return frame


@pytest.mark.parametrize("page", ["README.md", "docs/extending.md"])
def test_a_new_baseline_runs_as_printed(page, capsys):
    source = example(page, "python", "class RiskGap")
    assert len(source.splitlines()) <= 15
    Path("risk_gap.py").write_text(source)
    run_commands(page, "covshift check risk", "covshift run quick --methods")
    assert re.search(r"^risk-gap +\d", capsys.readouterr().out, re.M)


@pytest.mark.parametrize(
    ("page", "name"),
    [
        ("extending", "Outskirts"),
        ("extending", "DeepCoral"),
        ("extending", "Adversary"),
        ("extending", "ResNet"),
        ("reference", "Smoother"),
    ],
)
def test_the_guides_plug_ins_pass_the_check(page, name):
    source = example(f"docs/{page}.md", "python", f"class {name}")
    assert len(source.splitlines()) <= 25
    Path(file := f"{name.lower()}.py").write_text(source)
    covshift("check", file)


def test_the_guides_network_runs_as_printed(capsys):
    Path("resnet.py").write_text(example("docs/extending.md", "python", "class ResNet"))
    run_commands("docs/extending.md", "covshift run quick --tasks mixture")
    assert len(re.findall(r"^groupdro +\d", capsys.readouterr().out, re.M | re.I)) >= 2


def test_the_guides_task_runs_as_printed(capsys):
    Path("causal.py").write_text(example("docs/extending.md", "python", "class LinearCausal"))
    run_commands("docs/extending.md", "covshift check causal", "covshift run quick --tasks causal")
    assert re.search(r"^irm +\d", capsys.readouterr().out, re.M | re.I)


def test_the_method_tutorial_ends_in_a_table_that_compiles(capsys):
    page = "docs/tutorial-method.md"
    for name, language in (
        ("power_mean.py", "python"),
        ("paper.toml", "toml"),
        ("paper.tex", "latex"),
    ):
        (source,) = blocks(page, language)
        Path(name).write_text(source)
    *steps, (*last, _, output) = commands(page, "covshift")  # the last ends in `> table.tex`
    for command in steps:
        covshift(*command[1:])
    capsys.readouterr()
    covshift(*last[1:])
    Path(output).write_text(table := capsys.readouterr().out)
    assert re.search(r"^power.mean & .*\d", table, re.M | re.I)
    assert "opposed" in table and Path("runs/paper/report/report.html").exists()
    if shutil.which("pdflatex"):
        subprocess.run(["pdflatex", "-halt-on-error", "paper.tex"], check=True, input=b"")
        assert Path("paper.pdf").exists()


def test_the_export_example_has_the_documented_columns():
    run_commands("docs/tasks.md", "covshift export")
    table = pd.read_csv("sim1-r2.csv")
    assert list(table.columns[-2:]) == ["y", "env"]
    assert (table["env"] == "train").sum() == 1000


@pytest.mark.parametrize("package", [methods, datasets], ids=["methods", "datasets"])
def test_the_reference_names_all_that_is_exported(package):
    words = set(re.findall(r"\w+", (ROOT / "docs/reference.md").read_text("utf-8")))
    assert set(package.__all__) <= words


def test_the_estimator_examples_run():
    names = {}
    exec(blocks("docs/methods.md", "python")[0], names)
    assert (
        names["ShiftRegressor"]().fit(names["X"], names["y"]).score(names["X"], names["y"]) > 0.99
    )


@pytest.mark.parametrize("page", ["README.md", "docs/own-table.md", "docs/predicting.md"])
def test_compare_and_predict_run_as_printed(page, houses, brief_stack):
    run_commands(page, "covshift compare", "covshift predict")
    assert np.corrcoef(pd.read_csv("prices.csv")["price"], houses["price"])[0, 1] > 0.7


def test_the_readmes_estimator_example_runs():
    names = {}
    exec(example("README.md", "python", "ShiftRegressor"), names)
    assert np.corrcoef(names["model"].predict(names["X"]), names["X"][:, 0])[0, 1] > 0.7


def test_the_theory_table_is_what_the_code_measures():
    def cells(text):
        rows = re.findall(r"^\| (?:sim|independent).* of \d+ +\|$", text, re.M)
        return [float(number) for number in re.findall(r"\d+\.\d\d", "".join(rows))]

    printed = cells((ROOT / "docs/findings.md").read_text("utf-8").split("## Table 1")[0])
    assert printed == pytest.approx(cells(theory.table()), abs=0.011)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings]


def test_the_stack_example_runs(brief_stack):
    names = {}
    exec(blocks("docs/stack.md", "python")[0], names)
    assert sum(names["model"].diagnostics_.values()) == pytest.approx(1)

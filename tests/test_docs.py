"""The manual's examples run as printed, and its links lead somewhere."""

import re
import shlex
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from covshift import methods
from covshift.benchmark import theory
from covshift.benchmark.cli import main

ROOT = Path(__file__).parents[1]
PAGES = [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")]
SMALL = ["--seeds", "1", "--trials", "2", "--jobs", "1"]


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", (ROOT / page).read_text("utf-8"), re.S | re.M)


def run_commands(page, *starts):
    """Run a page's commands that start so, on a small budget."""
    lines = [line for block in blocks(page, "sh") for line in block.splitlines()]
    commands = [shlex.split(line, comments=True)[1:] for line in lines if line.startswith(starts)]
    assert commands
    for command in commands:
        with pytest.raises(SystemExit) as stop:
            main(command + (SMALL if command[0] in ("run", "compare") else []))
        assert not stop.value.code, command


@pytest.fixture
def houses(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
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
def test_a_new_baseline_runs_as_printed(page, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    source = next(block for block in blocks(page, "python") if "class RiskGap" in block)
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
def test_the_guides_plug_ins_pass_the_check(page, name, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    source = next(block for block in blocks(f"docs/{page}.md", "python") if name in block)
    assert len(source.splitlines()) <= 25
    Path(file := f"{name.lower()}.py").write_text(source)
    with pytest.raises(SystemExit) as stop:
        main(["check", file])
    assert not stop.value.code, capsys.readouterr().out
    if name == "ResNet":
        run_commands("docs/extending.md", "covshift run quick --tasks")
        assert len(re.findall(r"^groupdro +\d", capsys.readouterr().out, re.M)) >= 2


def test_the_reference_names_all_that_is_exported():
    words = set(re.findall(r"\w+", (ROOT / "docs/reference.md").read_text("utf-8")))
    assert set(methods.__all__) <= words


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

import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from covshift.benchmark.catalogue import bundled_suites
from covshift.benchmark.suites.reader import Overrides, load_suite
from covshift.benchmark.sweep.plan import make_plan
from covshift.benchmark.sweep.runner import run_suite
from covshift.methods import method_names

BASE = 'tasks = ["sim1-r2", "mixture"]\nmethods = ["erm", "ridge"]\n'


@pytest.fixture
def read(tmp_path):
    def load(text, encoding="utf-8", **overrides):
        (tmp_path / "mine.toml").write_text(text, encoding)
        return load_suite(tmp_path / "mine.toml", Overrides(**overrides))

    return load


def test_the_bundled_suites_plan_without_data_and_hold_every_baseline():
    plans = [make_plan(load_suite(name, Overrides(seeds=1))) for name in bundled_suites()]
    assert {cell.base for plan in plans for cell in plan.manifest.cells} >= set(method_names())


def test_table2s_sigmoid_row_is_table1s_rsw_mip():
    one, two = (
        make_plan(load_suite(name, Overrides(["sim1-r3"], [label]))).jobs.keys()
        for name, label in (("table1", "rsw-mip"), ("table2", "rsw-sigmoid"))
    )
    assert one == two


def test_a_task_overrides_the_suite_and_the_command_line_overrides_both(read):
    text = f"""{BASE}seeds = 4
        method.ridge.first = {{ strength = 1.0 }}
        [task.mixture]
        seeds = 2
        methods = ["ridge"]
        method.ridge.first = {{ strength = 2.0 }}"""
    studies = read(text, "utf-8-sig").studies
    assert [(len(s.seeds), len(s.methods), s.methods[-1].first) for s in studies] == [
        (4, 2, {"strength": 1}),
        (2, 1, {"strength": 2}),
    ]
    studies = read(text, seeds=3, first_seed=7, methods=["erm"]).studies
    assert [(list(s.seeds), s.methods[0].label) for s in studies] == [([7, 8, 9], "erm")] * 2


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("sedes = 3", "did you mean 'seeds'"),
        ("seeds = 'ten'", "seeds must be a whole number"),
        ("seeds = true", "seeds must be a whole number"),
        ("trials = 0", "trials must be at least 1"),
        ("models = 'mlp'", "models must be a list"),
        ("models = ['mpl']", "did you mean 'mlp'"),
        ("rules = ['orakle']", "did you mean 'oracle'"),
        ("figures = ['box']", "did you mean 'boxplot'"),
        ("seeds = = 3", "mine.toml: .*line 3"),
        ("task.mixtur.seeds = 1", "did you mean 'mixture'"),
        ("task.mixture.trails = 1", r"\[task.mixture\]: .*did you mean 'trials'"),
        ("task.mixture = 1", "mixture must be a table"),
        ("method.rigde.params = {}", "did you mean 'ridge'"),
        ("method.ridge.parms = {}", "did you mean 'params'"),
        ("method.ridge.params.strenth = 1", "did you mean 'strength'"),
        ("method.ridge.first.strength = 'big'", "must be a number"),
        ("method.ridge.space.strength = [1, 2]", "like { log_uniform"),
        ("method.ridge.space.strength.loguniform = [1, 2]", "did you mean 'log_uniform'"),
        ("method.ridge.space.strength.log_uniform = [0, 2]", "above 0"),
        ("method.ridge.space.strength.choice = [1, -1, 2]", "must be a number from 0"),
        ("method.erm = { params.steps = 1, space.steps.choice = [2] }", "both fixed"),
    ],
)
def test_a_wrong_key_or_value_gets_one_clear_line(read, text, message):
    with pytest.raises(ValueError, match=message) as error:
        read(BASE + text)
    assert "\n" not in str(error.value)


def test_two_methods_of_one_name_are_refused(read, plugin):
    with pytest.raises(ValueError, match="both called 'ridge'"):
        read(BASE, methods=["ridge", plugin(name="Ridge")])


def test_the_manuals_suite_is_valid(read):
    manual = (Path(__file__).parents[3] / "docs/protocol.md").read_text("utf-8")
    suite = read(re.search(r"```toml\n(.*?)```", manual, re.DOTALL)[1])
    cells = make_plan(suite).manifest.cells
    assert [cell.trials for cell in cells if cell.method == "forest"] == [20, 5]
    (study,) = read(re.findall(r"```toml\n(.*?)```", manual, re.DOTALL)[1]).studies
    assert study.task.load(1000).train.x.shape == (3000, 16)
    assert [entry.label for entry in study.models] == ["trees", "deep"]


def test_a_suite_finds_its_table_and_plugin_and_retrains_when_a_cell_is_edited(
    read, tmp_path, plugin, trained
):
    table = pd.DataFrame(np.random.default_rng(1000).normal(size=(120, 3)), columns=list("aby"))
    table["site"] = ["north", "south"] * 60
    plugin()
    text = """
        tasks = ["mine", "sim1-r2"]
        methods = ["mes méthodes/Shrunk.py:Shrunk"]
        seeds = 1
        trials = 1
        task.mine = { file = "mine.csv", target = "y", env = "site", train = ["north"] }"""
    for value, expected in [(0.5, {"mine", "sim1-r2"}), (0.5, set()), (0.6, {"mine"})]:
        table.loc[0, "a"] = value
        table.to_csv(tmp_path / "mine.csv", index=False)
        trained.clear()
        assert run_suite(read(text), tmp_path / "run").problems() == []
        assert {job.task.name for job in trained} == expected

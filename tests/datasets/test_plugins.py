"""A user's own task: found, given parameters, fingerprinted and checked."""

import pickle
import re
import subprocess
import sys
from dataclasses import dataclass, replace
from pathlib import Path

import cloudpickle
import numpy as np
import pandas as pd
import pytest

from covshift.datasets import Labelled, Rows, Split, TabularTask, Task, get_task, registry
from covshift.datasets.check import check_task

GUIDE = (Path(__file__).parents[2] / "docs/extending.md").read_text("utf-8")
CAUSAL, HOUSES = re.findall(r"^```python\n(.*?)^```", GUIDE.split("## A task")[1], re.S | re.M)


@pytest.fixture
def causal(tmp_path):
    (path := tmp_path / "causal.py").write_text(CAUSAL)
    return path


@pytest.fixture
def houses(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rng = np.random.default_rng(1000)
    frame = pd.DataFrame({"area": rng.random(90), "price": rng.integers(0, 999, 90)})
    frame["city"] = rng.choice(["Leeds", "York"], 90)
    frame.to_csv("houses.csv", index=False)
    Path("houses.py").write_text(HOUSES)
    return frame


def failures(task):
    return {finding.name: finding.detail for finding in check_task(task) if not finding.passed}


def test_the_guides_causal_model_is_short_and_passes_the_check(causal):
    task = get_task(str(causal))
    assert len(CAUSAL.splitlines()) <= 25
    assert (task.name, task.family, task.metric) == ("linear-causal", "linear-causal", "mse")
    assert not task.has_target
    assert not failures(task)
    assert task.load_stable(1000).feature_names == ("cause",)


def test_the_guides_table_passes_the_check_and_its_fingerprint_follows_the_file(houses):
    task = get_task("houses.py")
    assert task.has_target
    assert not failures(task)
    before = task.fingerprint()
    assert get_task("houses.py").fingerprint() == before
    houses.loc[5, "area"] = 2
    houses.to_csv("houses.csv", index=False)
    assert get_task("houses.py").fingerprint() != before


@pytest.fixture
def install(tmp_path, monkeypatch):
    """Make a package in `tmp_path` seem installed, with one entry point for a task."""

    def install(package, entry_point):
        (info := tmp_path / f"{package}-1.dist-info").mkdir()
        (info / "METADATA").write_text(f"Name: {package}\nVersion: 1\n")
        (info / "entry_points.txt").write_text(f"[covshift.tasks]\n{entry_point}\n")
        monkeypatch.syspath_prepend(tmp_path)
        registry._installed.cache_clear()

    yield install
    registry._installed.cache_clear()


def test_a_broken_installed_task_costs_only_itself(install):
    install("broken", "mine = no_such_module:Mine")
    assert "mine" in registry.task_names()
    assert get_task("sim1-r2").name == "sim1-r2"
    with pytest.raises(ValueError, match="cannot load no_such_module"):
        get_task("mine")


def test_two_tasks_of_one_name_are_refused(install):
    install("first", "adult = first:Adult")
    with pytest.raises(ValueError, match="named 'adult', in covshift and first:Adult"):
        get_task("adult")
    install("second", "adult = second:Adult")
    with pytest.raises(ValueError, match=r"named 'adult', in .*second:Adult"):
        get_task("adult")


def test_every_way_of_naming_a_task_gives_the_same_one(causal, install):
    install("causal", "linear-causal = causal:LinearCausal")
    task = get_task(causal)
    specs = [f"{causal}:LinearCausal", "causal:LinearCausal", "linear-causal", type(task), task]
    assert {get_task(spec).fingerprint() for spec in specs} == {task.fingerprint()}
    assert "linear-causal" in registry.task_names()
    del sys.modules["causal"]


def test_parameters_reach_the_rows_and_the_fingerprint(causal):
    task = get_task(causal, {"n_rows": 20, "name": "small"})
    assert (task.name, task.family, len(task.load(1000).train)) == ("small", "linear-causal", 40)
    assert task.fingerprint() != get_task(causal, {"name": "small"}).fingerprint()


def test_the_papers_simulation_takes_other_parameters():
    task = get_task("sim1-r2", {"n_features": 16, "n_train": 3000, "train_bias": 4})
    assert task.load(1000).train.x.shape == (3000, 16)
    assert task.training == {4: 3000}
    assert "train_bias = 4" in task.description
    two = get_task("sim1-r2", {"train_bias": [2, -1.5], "n_train": [90, 10], "test_biases": [3]})
    split = two.load(1000)
    assert (np.bincount(split.train.envs).tolist(), list(split.tests)) == ([90, 10], ["r=3"])


@pytest.mark.parametrize(
    ("params", "message"),
    [
        ({"n_feature": 16}, "did you mean 'n_features'"),
        ({"n_features": "16"}, "n_features must be of type int, not '16'"),
        ({"n_features": True}, "n_features must be of type int"),
        ({"n_features": 7}, "must be even"),
        ({"n_train": 1.5}, "n_train must be of type"),
        ({"n_train": [10, 10]}, "one for each value of train_bias"),
        ({"train_bias": 1}, r"\|r\| > 1"),
        ({"kernel": "g3"}, "g1.*g2"),
        ({"n_train_envs": 3}, "follows from the other parameters"),
        ({"metric": "rmsee"}, "choose from 'mse', 'rmse'"),
        ({"metric": "auc"}, "does not suit n_classes = 0"),
        ([1], "table of names and values"),
    ],
)
def test_a_wrong_parameter_is_refused_in_one_line(params, message):
    with pytest.raises(ValueError, match=message) as error:
        get_task("sim1-r2", params)
    assert "\n" not in str(error.value)


@pytest.mark.parametrize(
    ("spec", "message"),
    [("pathlib:Path", "not a covshift Task"), (3, "not a covshift Task"), (Task, "abstract")],
)
def test_what_is_no_task_is_refused(spec, message):
    with pytest.raises(ValueError, match=message):
        get_task(spec)


def test_an_edited_helper_changes_the_fingerprint_and_a_move_does_not(tmp_path):
    def fingerprint(folder, helper, slope, note=""):
        (tmp_path / folder).mkdir(exist_ok=True)
        # Seed 0's rows do not show the edit, so only the code can.
        (tmp_path / folder / f"{helper}.py").write_text(f"shift = lambda seed: {slope} * seed")
        source = CAUSAL.replace("default_rng(seed)", "default_rng(shift(seed))")
        (path := tmp_path / folder / "task.py").write_text(
            f"from {helper} import shift\n{note}{source}"
        )
        return get_task(path).fingerprint()

    first = fingerprint("a", "task_helper", 1)
    assert fingerprint("b", "moved_task_helper", 1, "# a comment\n") == first
    assert fingerprint("a", "task_helper", 2) != first


def test_a_fingerprint_is_the_same_in_a_new_process(causal):
    causal.write_text(CAUSAL + "\n    link: object = staticmethod(lambda y: y)\n")
    code = "import pickle, sys; print(pickle.load(sys.stdin.buffer).fingerprint())"
    fresh = f"import covshift.datasets as d; print(d.get_task({str(causal)!r}).fingerprint())"
    task = get_task(causal)
    done = subprocess.run(
        [sys.executable, "-P", "-c", f"{code}; {fresh}"],
        input=cloudpickle.dumps(task),
        capture_output=True,
        check=True,
    )
    assert done.stdout.decode().split() == [task.fingerprint()] * 2


class Noise(Task):
    sizes = [30, 10]  # noqa: RUF012
    fault: str = ""

    def load(self, seed):
        rng = np.random.default_rng({"random": None, "constant": 0}.get(self.fault, seed))
        train, validation, test = (
            Rows(rng.normal(size=(n, 2)), rng.normal(size=n)) for n in (*self.sizes, 20)
        )
        test = {
            "leak": Rows.pool([test, train[:1]], rng),
            "narrow": replace(test, x=test.x[:, :1]),
            "column": replace(test, y=test.y[:, None]),
            "nan": replace(test, x=test.x * np.nan),
        }.get(self.fault, test)
        return Split(train, validation, {"test": test}, 1 // (self.fault != "raises") - 1)


@dataclass(frozen=True, kw_only=True)
class Decorated(Noise):
    extra: int = 1


def test_bare_attributes_are_parameters_with_or_without_a_decorator():
    for cls in (Decorated, Noise):
        task = pickle.loads(pickle.dumps(get_task(cls, {"sizes": [8, 4]})))
        assert len(task.load(1000).train) == 8


@pytest.mark.parametrize(
    ("params", "message"),
    [
        ({"fault": "random"}, "from the seed"),
        ({"fault": "constant"}, "same training rows"),
        ({"fault": "leak"}, "1 of the rows of 'test' are also training rows"),
        ({"fault": "narrow"}, r"must have shape \(20, 2\)"),
        ({"fault": "column"}, r"must have shape \[n\]"),
        ({"fault": "nan"}, "NaN"),
        ({"fault": "raises"}, r"ZeroDivisionError.*test_plugins.py, line"),
        ({"n_classes": 2}, "n_classes = 2, but"),
        ({"n_train_envs": 2}, "n_train_envs = 2"),
        ({"unlabelled": True}, "Split.unlabelled"),
        ({"has_stable": True}, "not known"),
    ],
)
def test_the_check_names_each_kind_of_fault(params, message):
    assert not failures(Noise())
    assert re.search(message, " ".join(failures(get_task(Noise, params)).values()))


@pytest.mark.parametrize("name", ["sim1-r2", "mixture", "independent-class"])
def test_the_simulations_pass_the_check(name):
    assert not failures(get_task(name, {"unlabelled": True, "n_test": 20}))


class Labels(TabularTask):
    train_envs = [2021, 2020]  # noqa: RUF012
    test_envs = (2022,)
    labels: tuple = (-1, 1)

    def read(self):
        frame = pd.DataFrame({"x": np.arange(60), "y": np.resize(self.labels, 60)})
        return Labelled.from_frame(frame.assign(year=2020 + frame["x"] // 20), "y", "year")


@pytest.mark.parametrize("labels", [(-1, 1), ("no", "yes"), (False, True), (1, 2), (0.0, 1.0)])
def test_any_two_labels_are_classes_in_sorted_order(labels):
    assert Labels(labels=labels, n_classes=2).table.y[:2].tolist() == [0, 1]


def test_environments_are_numbered_as_the_task_lists_them():
    train = Labels().load(1000).train
    assert train.x[train.envs == 0].min() > train.x[train.envs == 1].max()


@pytest.mark.parametrize(
    ("params", "message"),
    [
        ({"labels": ("a", "b")}, "set n_classes"),
        ({"n_classes": 3}, "holds 2 values"),
        ({"labels": (1, np.nan)}, "'y' is empty in 30 rows"),
        ({"test_envs": ["2023"]}, "unknown environment '2023'"),
        ({"test_envs": ["2021"]}, "in both"),
    ],
)
def test_a_table_that_contradicts_its_task_is_refused(params, message):
    with pytest.raises(ValueError, match=message):
        get_task(Labels, params).load(1000)

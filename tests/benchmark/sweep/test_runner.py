import os
from dataclasses import dataclass, replace

import numpy as np
import pytest
import torch

from covshift.benchmark.analysis.selection import select
from covshift.benchmark.runs import load_run
from covshift.benchmark.suites.reader import Overrides, load_suite
from covshift.benchmark.suites.suite import MethodEntry, Study, Suite
from covshift.benchmark.sweep.plan import SCORING_VERSION, make_plan
from covshift.benchmark.sweep.runner import Resources, estimate, run_suite
from covshift.benchmark.sweep.scoring import measure
from covshift.datasets import Rows, Split, Task, get_task
from covshift.methods import Choice, Method, get_method


@dataclass(frozen=True, kw_only=True)
class Toy(Task):
    name: str = "toy"
    family: str = "toy"
    metric: str = "mse"
    n_train_envs: int = 2
    noise_as_tests: bool = False

    def load(self, seed):
        rng = np.random.default_rng(seed)

        def rows(n, noise=False):
            x = rng.normal(size=(n, 3)).astype(np.float32)
            y = rng.normal(size=n) + x @ [1, 2, 0]
            return Rows(x[::-1] * 9 if noise else x, y, np.arange(n) % 2)

        train, validation = rows(20), rows(40)
        tests = {name: rows(30, self.noise_as_tests) for name in "ab"}
        return Split(train, validation, tests, 0, ("u", "v", "w"))

    load_target = load


def suite(*methods, task=None, seeds=2, trials=3, models=("linear",)):
    entries = [
        m if isinstance(m, MethodEntry) else MethodEntry(get_method(m).name, get_method(m))
        for m in methods
    ]
    return Suite("toy", "Toy", [Study(task or Toy(), entries, models, range(seeds), trials)])


def scores(run):
    return {(r.method, r.seed, r.trial): list(r.test_scores) for r in run.frame.itertuples()}


def test_test_rows_change_neither_the_fits_nor_the_choice(tmp_path, trained):
    clean, noisy = (
        run_suite(suite("ridge", "jtt", task=Toy(noise_as_tests=noise)), tmp_path)
        for noise in (False, True)
    )
    assert scores(clean) != scores(noisy)
    seen = ["params", "train", "validation", "robust", "collapsed"]
    assert clean.frame[seen].equals(noisy.frame[seen])
    for rule in ("validation", "robust"):
        assert select(clean.frame, rule)[seen].equals(select(noisy.frame, rule)[seen])


@pytest.mark.parametrize("asks", [False, True])
def test_a_method_sees_training_rows_alone_and_environments_only_if_it_asks(
    tmp_path, trained, asks
):
    samples = []

    class Spy(Method):
        needs_envs = asks

        def fit(self, population):
            samples.extend(population.samples)
            return super().fit(population)

    run_suite(suite(Spy, seeds=1), tmp_path)
    (sample,), train = samples, Toy().load(0).train
    assert np.array_equal(sample.x, train.x) and np.array_equal(sample.y, train.y)
    assert np.array_equal(sample.envs, train.envs if asks else None)


def test_a_method_that_overwrites_its_rows_harms_no_other(tmp_path, trained, plugin):
    alone = run_suite(suite("erm"), tmp_path / "alone")
    run_suite(suite(plugin("sample.y[:] = 0")), tmp_path / "vandal")
    assert scores(run_suite(suite("erm"), tmp_path / "after")) == scores(alone)


def test_only_what_is_new_is_trained(tmp_path, trained):
    def newly_trained(chosen):
        trained.clear()
        run_suite(chosen, tmp_path)
        return sorted((job.method.name, job.seed) for job in trained)

    assert len(newly_trained(suite("erm", "ridge"))) == 2 * (1 + 3)
    assert newly_trained(suite("ridge", "erm")) == []
    assert newly_trained(suite("erm", "ridge", "constant")) == [("constant", 0), ("constant", 1)]
    assert newly_trained(suite("erm", seeds=3)) == [("erm", 2)]
    assert newly_trained(suite("ridge", trials=4)) == [("ridge", 0), ("ridge", 1)]
    assert newly_trained(suite("erm", task=Toy(noise_as_tests=True))) == [("erm", 0), ("erm", 1)]


def test_editing_a_plugin_retrains_it_alone_and_a_comment_retrains_nothing(
    tmp_path, trained, plugin
):
    run_suite(suite("erm", plugin()), tmp_path)
    trained.clear()
    run_suite(suite("erm", plugin("pass  # a remark")), tmp_path)
    assert trained == []
    run_suite(suite("erm", plugin("factor /= 2")), tmp_path)
    assert [job.method.name for job in trained] == ["shrunk"] * 6


def test_a_reused_folder_shows_only_the_new_settings(tmp_path, trained):
    run_suite(suite("erm", "ridge", seeds=3), tmp_path / "reused")
    strong = suite(MethodEntry("ridge", get_method("ridge"), params={"strength": 9.0}))
    run_suite(strong, tmp_path / "reused")
    assert scores(load_run(tmp_path / "reused")) == scores(run_suite(strong, tmp_path / "new"))


def test_a_damaged_record_is_named_and_trained_again(tmp_path, trained, caplog):
    whole = run_suite(suite("erm", "ridge"), tmp_path)
    (path,) = tmp_path.glob("records/erm-*")
    path.write_bytes(path.read_bytes()[:100])
    trained.clear()
    assert scores(run_suite(suite("erm", "ridge"), tmp_path)) == scores(whole)
    assert [job.method.name for job in trained] == ["erm", "erm"]
    assert f"{path} is damaged" in caplog.text
    caplog.clear()
    load_run(tmp_path)
    assert caplog.text == ""


def test_method_order_changes_nothing_and_seeds_differ(tmp_path, trained):
    first = run_suite(suite("ridge", "jtt"), tmp_path / "a")
    assert scores(first) == scores(run_suite(suite("jtt", "ridge"), tmp_path / "b"))
    ridge = first.frame.query("method == 'ridge' and trial > 0")
    assert ridge["validation"].is_unique and ridge["params"].map(str).is_unique


def test_trial_zero_is_the_published_setting_and_params_hold_in_every_trial(tmp_path, trained):
    entry = MethodEntry(
        "mine",
        get_method("rsw-mip"),
        params={"steps": 2, "sparsity": 0.5},
        first={"strength": 7.0},
        space={"n_envs": Choice(5)},
    )
    params = run_suite(suite(entry, seeds=1), tmp_path).frame["params"]
    assert [(p["steps"], p["sparsity"], p["n_envs"], p["strength"] == 7) for p in params] == [
        (2, 0.5, 3, True),
        (2, 0.5, 5, False),
        (2, 0.5, 5, False),
    ]


def test_a_control_is_trained_once_and_shown_in_each_model_class(tmp_path, trained):
    run = run_suite(suite("constant", seeds=1, models=("linear", "mlp")), tmp_path)
    assert run.frame[["model", "outcome"]].values.tolist() == [["linear", "done"], ["mlp", "done"]]
    assert len(trained) == 1


def test_what_makes_no_sense_is_skipped_with_its_reason(tmp_path, trained):
    run = run_suite(suite("irm", "oracle-stable", task=Toy(n_train_envs=1), seeds=1), tmp_path)
    assert run.frame["outcome"].tolist() == ["skipped", "skipped"]
    assert "training environments" in run.frame["reason"][0]
    assert "stable features" in run.frame["reason"][1]
    assert (trained, run.problems()) == ([], [])


def test_a_diverged_trial_is_final_and_never_selected(tmp_path, trained):
    wild = MethodEntry("erm", get_method("erm"), params={"steps": 20}, first={"rate": 1e12})
    run = run_suite(suite(wild, models=("mlp",)), tmp_path)
    assert run.frame["outcome"].tolist() == ["diverged", "done", "done"] * 2
    for rule in ("validation", "robust", "oracle"):
        assert (select(run.frame, rule)["trial"] > 0).all()
    assert run.problems() == []
    assert "0 of 6 fits" in estimate(suite(wild, models=("mlp",)), tmp_path)
    assert "2 diverged" in run_suite(suite(wild, models=("mlp",), trials=1), tmp_path).problems()[0]


@pytest.mark.parametrize(
    ("fault", "reason"),
    [
        ("raise KeyError('oops')", "KeyError: 'oops'"),
        ("raise SystemExit(3)", "SystemExit: 3"),
        ("factor = np.nan", "not finite"),
        ("return Fit(lambda x: x)", "shape"),
    ],
)
def test_a_faulty_fit_fails_alone_and_is_tried_again(
    tmp_path, trained, plugin, monkeypatch, fault, reason
):
    chosen = suite("erm", plugin(f"if seed and factor == 1 and 'FAULT' in os.environ: {fault}"))
    monkeypatch.setenv("FAULT", "")
    run = run_suite(chosen, tmp_path)
    failed = run.frame.query("outcome != 'done'")
    assert failed[["outcome", "seed", "trial"]].values.tolist() == [["failed", 1, 0]]
    assert reason in run.problems()[0]
    monkeypatch.delenv("FAULT")
    trained.clear()
    assert run_suite(chosen, tmp_path).problems() == load_run(tmp_path).problems() == []
    assert len(trained) == 1


def test_an_error_in_a_population_is_pinned_on_the_trials_that_cause_it(tmp_path, trained):
    class Picky(type(get_method("ridge"))):
        def train(self, population):
            assert (self.strength != 4).all()
            return super().train(population)

    run = run_suite(suite(MethodEntry("picky", Picky(), first={"strength": 4.0})), tmp_path)
    assert run.frame["outcome"].tolist() == ["failed", "done", "done"] * 2


def test_a_dry_run_counts_what_is_left_and_writes_nothing(tmp_path, trained):
    assert "8 of 8 fits to train, about" in estimate(suite("erm", "ridge"), tmp_path / "run")
    assert (os.listdir(tmp_path), trained) == ([], [])
    run_suite(suite("ridge"), tmp_path / "run")
    assert "2 of 8 fits to train" in estimate(suite("erm", "ridge"), tmp_path / "run")


def test_every_method_of_table1_gets_the_same_budget_or_one_trial():
    cells = make_plan(load_suite("table1", Overrides(tasks=["sim1-r2"]))).manifest.cells
    assert {cell.trials for cell in cells} == {1, 20}
    assert all(cell.seeds == list(range(10)) for cell in cells)


def test_scoring_is_unchanged_or_its_version_is_raised():
    split = Toy().load(1000)
    split = replace(split, validation=replace(split.validation, envs=None))
    parts = [split.train, split.validation, *split.tests.values()]
    (fit,) = measure("rmse", split, [rows.x[None, :, 1].astype(float) for rows in parts])
    found = np.hstack([fit["train"], fit["validation"], fit["robust"]])
    assert (SCORING_VERSION, found) == (1, pytest.approx([1.43033, 1.73905, 2.04537], rel=1e-4))
    found = np.hstack([fit["test_scores"], fit["test_half_a"], fit["test_errors"]])
    assert found == pytest.approx([1.77447, 1.70189, 1.98114, 1.9097, 0.23926, 0.19531], rel=1e-4)


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
def test_a_gpu_gives_the_scores_of_the_cpu(tmp_path):
    rsw = MethodEntry("rsw", get_method("rsw-mip"), params={"steps": 50})
    chosen = suite(rsw, "ridge", task=get_task("sim1-r2"), models=("linear", "mlp"))
    cpu, gpu = (run_suite(chosen, tmp_path / d, Resources(1, d)).frame for d in ("cpu", "cuda"))
    assert gpu["validation"].tolist() == pytest.approx(cpu["validation"].tolist(), rel=0.02)

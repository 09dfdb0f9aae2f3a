"""The real suites: what reaches a method, the two selection scores, and tables that are absent."""

import logging
import os
from dataclasses import replace
from functools import lru_cache

import numpy as np
import pandas as pd
import pytest

from covshift.benchmark.suites.reader import Overrides, load_suite
from covshift.benchmark.suites.suite import MethodEntry, Study, Suite
from covshift.benchmark.sweep import training
from covshift.benchmark.sweep.plan import make_plan
from covshift.benchmark.sweep.runner import Resources, run_suite
from covshift.benchmark.sweep.selection_scores import held_out_rows, towards_target
from covshift.datasets import REAL_TABLES, DataUnavailable, Labelled, TabularTask, get_task
from covshift.methods import Method, Tuned, Uniform, get_method, method_names, tune

SEEN = []


class Spy(Method):
    uses_envs = True

    unused: Tuned = tune(0.0, Uniform(0, 1))

    def weights(self, population):
        SEEN.extend(population.samples)


class TargetSpy(Spy):
    needs_target = True


class Sites(TabularTask):
    """The target's level rises by year, and so does a feature."""

    train_envs = ("0", "1", "2")
    test_envs = ("3", "4")
    ordered = True

    def read(self):
        rng, year = np.random.default_rng(1000), np.arange(1000) % 5
        frame = pd.DataFrame({"a": rng.normal(0.3 * year), "b": rng.normal(size=1000)})
        frame = frame.assign(y=frame["b"] + (year == 2) * 5.0, year=year, day=np.arange(1000) // 20)
        return Labelled.from_frame(frame, "y", "year", "day")


def spied(task):
    """All that a spy is given, in the full fits and in those without some environments."""
    SEEN.clear()
    training._splits.clear()
    spy = TargetSpy() if task.unlabelled else Spy()
    study = Study(task, [MethodEntry("spy", spy)], seeds=[1000], trials=2, held_out=["spy"])
    records = training.train(list(make_plan(Suite("s", "s", [study])).jobs.values()), "cpu")
    training._splits.clear()
    assert {record.outcome for record in records} == {"done"}
    names = ("x", "y", "envs", "weight", "blocks", "x_target")
    return [[getattr(sample, name) for name in names] for sample in SEEN], records


@lru_cache(1)
def table_of(name):
    """Both tracks have the same table, and reading it is the slow part."""
    return get_task(name).table


@pytest.mark.parametrize("unlabelled", [False, True])
@pytest.mark.parametrize("name", [Sites, *REAL_TABLES], ids=str)
def test_no_scored_row_and_no_test_label_reaches_a_method(name, unlabelled):
    if name is not Sites and "COVSHIFT_DATA" not in os.environ:
        pytest.skip("needs the public data files")
    task = get_task(name, {"unlabelled": unlabelled})
    vars(task)["table"] = table_of(name)
    given, records = spied(task)

    table, rng = task.table, np.random.default_rng(1000)
    tested = table.rows_of(task.test_envs)
    scored = task._halve(1000)[1] if unlabelled else tested
    rows, y = np.arange(len(table.y)), table.y.copy()
    rows[scored], y[tested] = rng.integers(len(rows), size=len(scored)), rng.permutation(y[tested])
    vars(task)["table"] = replace(table, features=table.features.iloc[rows], y=y)
    again, others = spied(task)

    np.testing.assert_equal(again, given)
    for field in ("validation", "held_out", "weighted"):
        np.testing.assert_equal(getattr(others[0], field), getattr(records[0], field))
    assert others[0].test_scores != records[0].test_scores


def test_the_held_out_score_is_that_of_the_latest_period_without_it():
    (_, without), (record, _) = spied(Sites())
    assert set(without[2]) == {0, 1}
    assert record.held_out == pytest.approx(25, rel=0.01)


@pytest.mark.parametrize("count", range(2, 9))
def test_some_whole_environments_are_held_out_and_some_remain(count):
    envs = np.arange(90) % count
    held = [set(envs[held_out_rows(envs, False, seed)]) for seed in range(1000, 1008)]
    assert all(0 < len(each) < count for each in held) and len(set(map(frozenset, held))) > 1
    assert envs[held_out_rows(envs, True, 1000)].min() == count - len(held[0])


def test_weighted_validation_rows_lean_towards_the_target():
    split = Sites(unlabelled=True).load(1000)
    rows, target = towards_target(split), split.unlabelled[:, 0].mean()
    weighted = np.average(rows.x[:, 0], weights=rows.weight)
    assert abs(weighted - target) < 0.5 * abs(rows.x[:, 0].mean() - target)


def test_the_two_suites_hold_every_method_each_on_its_own_track():
    plain, target = (load_suite(name).studies for name in ("real", "real-target"))
    assert [study.task.name for study in plain] == list(REAL_TABLES)
    assert [(s.task.name, s.task.unlabelled) for s in target] == [(n, True) for n in REAL_TABLES]
    readers = {name for name in method_names() if get_method(name).needs_target}
    assert {entry.label for entry in target[0].methods} == readers | {"erm", "constant"}
    absent = set(method_names()) - {entry.label for entry in plain[0].methods}
    assert absent == readers | {"boosting", "oracle-stable"}


def test_a_table_that_cannot_be_had_is_skipped_and_the_rest_run(tmp_path, monkeypatch, caplog):
    def unavailable(*_):
        raise DataUnavailable("no mirror answers")

    monkeypatch.setattr("covshift.datasets.download.fetch", unavailable)
    budget = {"methods": ["erm"], "models": ["linear"], "seeds": 1}
    suite = load_suite("real", Overrides(["maize", "sim1-r2"], **budget))
    with caplog.at_level(logging.WARNING, "covshift"):
        run = run_suite(suite, tmp_path, Resources(jobs=1))
    assert (list(run.manifest.tasks), run.problems()) == (["sim1-r2"], [])
    assert "Skipping maize: no mirror answers" in caplog.text
    with pytest.raises(DataUnavailable):
        run_suite(load_suite("real", Overrides(["maize"], **budget)), tmp_path / "other")

from dataclasses import fields, replace

import pytest

from covshift.benchmark.metrics import METRICS
from covshift.datasets import get_task, task_names
from covshift.datasets.task import CLASS_METRICS, REGRESSION_METRICS


def test_an_unknown_task_names_the_nearest():
    with pytest.raises(ValueError, match="did you mean 'king-county'"):
        get_task("kingcounty")


def test_fingerprints_differ_and_need_no_files(tmp_path, monkeypatch):
    monkeypatch.setenv("COVSHIFT_DATA", str(tmp_path))
    assert len({get_task(name).fingerprint() for name in task_names()}) == len(task_names()) == 42
    assert not list(tmp_path.iterdir())


def test_a_fingerprint_follows_the_data_and_ignores_prose_and_mirrors():
    task = get_task("adult")
    moved = replace(task, description="", file=replace(task.file, mirrors=()))
    edited = replace(task, file=replace(task.file, sha256="0"))
    assert moved.fingerprint() == task.fingerprint() != edited.fingerprint()


@pytest.mark.parametrize(
    ("name", "fingerprint", "train_mean", "test_mean"),
    [
        ("sim1-r2", "154b3cd4b4bbbf34", 0.0055191, -0.0373189),
        ("sim3-p20", "c7185633e4482f2f", -0.0147801, 0.0130999),
        ("mixture", "4f9102d8681cbdf8", -0.0035041, -0.0410389),
        ("independent-class", "e03fb7609c926450", 0.5020000, -0.0410389),
    ],
)
def test_generated_rows_change_only_with_the_version(name, fingerprint, train_mean, test_mean):
    """If this fails, published records are stale: raise `version`, then update the numbers."""
    task = get_task(name)
    split = task.load(1000)
    assert task.fingerprint() == fingerprint
    assert split.train.y.mean() == pytest.approx(train_mean, abs=1e-6)
    assert next(iter(split.tests.values())).x.mean() == pytest.approx(test_mean, abs=1e-6)


def test_a_field_that_is_added_later_changes_no_fingerprint():
    task = get_task("sim1-r3")
    later = type("Simulation", (type(task),), {"__module__": type(task).__module__, "new": 0})
    same = {field.name: getattr(task, field.name) for field in fields(task)}
    assert later(**same).fingerprint() == task.fingerprint() != later(**same, new=1).fingerprint()
    assert replace(task, version=2).fingerprint() != task.fingerprint()


def test_a_task_may_ask_for_every_metric_that_a_run_can_score():
    assert {*REGRESSION_METRICS, *CLASS_METRICS} == set(METRICS)

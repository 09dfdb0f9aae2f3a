import numpy as np
import pandas as pd
import pytest

from covshift.benchmark.suites.own_table import category_limit, make_tasks, settings
from covshift.datasets.table import load_table


def frame(sizes):
    rng, n = np.random.default_rng(1000), sum(sizes)
    site = np.repeat([f"site {i}" for i in range(len(sizes))], sizes)
    return pd.DataFrame({"x": rng.normal(size=n), "y": rng.normal(size=n), "site": site})


def tasks_of(data, **given):
    options, design = settings({"target": "y", "env": "site", **given})
    return make_tasks(load_table(data, options), "t", design)


@pytest.mark.parametrize("seed", range(1000, 1010))
def test_every_row_is_tested_once_and_never_by_a_model_that_saw_its_environment(seed):
    rng = np.random.default_rng(seed)
    data = frame([60, 60, *rng.choice([1, 3, 20, 50, 200], rng.integers(0, 40))])
    tasks = tasks_of(data)
    assert 2 <= len(tasks) <= 5
    splits = [task.load(seed) for task in tasks]
    tested = np.concatenate([rows.y for split in splits for rows in split.tests.values()])
    assert sorted(tested) == sorted(data["y"])
    for split in splits:
        seen = np.concatenate([split.train.y, split.validation.y])
        assert not any(np.isin(rows.y, seen).any() for rows in split.tests.values())


def test_train_gives_one_task_with_labelled_environments():
    (task,) = tasks_of(frame([50, 50, 50]), train="site 0,site 2")
    assert (task.name, task.fold_of, task.test_envs) == ("t", None, ("site 1",))
    assert np.bincount(task.load(1000).train.envs).tolist() == [40, 40]


def test_periods_are_held_out_in_consecutive_blocks():
    data = frame([600]).assign(site=np.linspace(0, 1, 600))
    tasks = tasks_of(data, periods=6, folds=3)
    assert [env for task in tasks for env in task.test_envs] == list(tasks[0].data.env.categories)


def test_many_tiny_environments_are_pooled_but_never_across_train_and_test():
    (task,) = tasks_of(frame([4] * 200), train=[f"site {i}" for i in range(100)])
    assert np.bincount(task.data.env.codes).min() >= 30
    assert task.data.rows_of(task.train_envs).tolist() == list(range(400))


def test_sampling_spares_small_environments():
    sizes = np.bincount(tasks_of(frame([8000, 4000, 40]), max_rows=2000)[0].data.env.codes)
    assert 1990 <= sizes.sum() <= 2000
    assert sizes[0] > sizes[1] > sizes[2] == 40


def test_the_fingerprint_follows_every_cell():
    data = frame([50, 50])
    edited = data.copy()
    edited.loc[3, "x"] += 1e-9
    first, again, other = (tasks_of(d)[0].fingerprint() for d in (data, data.copy(), edited))
    assert first == again != other


def test_categories_give_way_when_the_encoded_table_would_not_fit():
    labels = pd.Categorical([0], categories=range(100_000))
    wide = pd.DataFrame(dict.fromkeys(range(8), labels))
    assert category_limit(wide, 1000) == 50
    assert 8 * category_limit(wide, 1_000_000) <= 250


@pytest.mark.parametrize(
    ("sizes", "given", "message"),
    [
        ([50, 3], {}, "leaves 3 rows to train on"),
        ([12, 12], {"task": "classification"}, "to validate on"),
        ([50, 50], {"drop": "x", "keep": "site"}, "no feature varies"),
        ([50, 50], {"metric": "auc"}, "for regression is one of rmse, mse"),
        ([50, 50], {"folds": 1}, "--folds must be"),
        ([50, 50], {"dorp": "x"}, "did you mean 'drop'"),
    ],
)
def test_an_impossible_design_is_refused_with_its_cause(sizes, given, message):
    with pytest.raises(ValueError, match=message):
        tasks_of(frame(sizes), **given)

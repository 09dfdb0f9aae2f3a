import numpy as np
import pandas as pd
import pytest

from covshift.benchmark.suites.own_table.design import settings
from covshift.benchmark.suites.own_table.folds import make_folds
from covshift.benchmark.suites.own_table.rows import category_limit
from covshift.datasets.table import load_table


def frame(sizes):
    rng, n = np.random.default_rng(1000), sum(sizes)
    site = np.repeat([f"site {i}" for i in range(len(sizes))], sizes)
    return pd.DataFrame({"x": rng.normal(size=n), "y": rng.normal(size=n), "site": site})


def tasks_of(data, **given):
    options, design = settings({"target": "y", "env": "site", **given})
    return make_folds(load_table(data, options), "t", options, design).tasks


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


def test_ranges_of_a_number_are_held_out_in_consecutive_blocks():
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
        ([50, 50], {"metric": "auc"}, "for regression is one of mse, rmse"),
        ([50, 50], {"group": "site"}, "a single group to train on"),
        ([50, 50], {"folds": 1}, "--folds must be"),
        ([50, 50], {"dorp": "x"}, "did you mean 'drop'"),
    ],
)
def test_an_impossible_design_is_refused_with_its_cause(sizes, given, message):
    with pytest.raises(ValueError, match=message):
        tasks_of(frame(sizes), **given)


def sides_of(task, data, seed=1000):
    """The table's rows that train, validate and test, found by their targets."""
    split = task.load(seed)
    tested = np.concatenate([rows.y for rows in split.tests.values()])
    return [data[data["y"].isin(y)] for y in (split.train.y, split.validation.y, tested)]


def dated(step):
    data = frame([600])
    days = np.random.default_rng(1000).permutation(600)
    return data.assign(site=pd.Timestamp("2020-01-01") + pd.to_timedelta(days * step, "D"))


@pytest.mark.parametrize("given", [{}, {"periods": 2}, {"periods": 3}, {"periods": 200}])
def test_dates_are_tested_forward_and_validated_on_the_latest_rows(given):
    data = dated(2)
    tasks = tasks_of(data, **given)
    for task in tasks:
        train, validation, test = (rows["site"] for rows in sides_of(task, data))
        assert train.max() < validation.min() and validation.max() < test.min()
        assert len(validation) / (len(train) + len(validation)) == pytest.approx(0.2, abs=0.02)
    assert test.max() == data["site"].max()


def years():
    return frame([300]).assign(year=np.arange(300) % 5 + 2011).drop(columns="site")


def test_years_are_tested_forward_unless_each_is_asked_for():
    def sides(**given):
        return [(t.train_envs, t.test_envs) for t in tasks_of(years(), env="year", **given)]

    assert all(max(trained) < min(tested) for trained, tested in sides())
    assert [len(trained) for trained, _ in sides(holdout="each")] == [4] * 5
    assert sides(train="2012..2013") == [(("2012", "2013"), ("2014", "2015"))]
    assert sides(train="2012..2015", holdout="each")[0][1] == ("2011",)
    with pytest.raises(ValueError, match="add --holdout each"):
        sides(train="2012..2015")


def test_forward_takes_numbered_names_and_refuses_to_guess_the_order_of_others():
    data = frame([50, 50])
    assert [task.test_envs for task in tasks_of(data, holdout="forward")] == [("site 1",)]
    with pytest.raises(ValueError, match="in order of time"):
        tasks_of(data.assign(site=["late", "early"] * 50), holdout="forward")


@pytest.mark.parametrize("env", ["site", "year"])
@pytest.mark.parametrize("spanning", [0, 0.1, 1])
@pytest.mark.parametrize("kind", ["copies", "subjects", "both"])
def test_copies_and_subjects_stay_on_one_side_of_every_split(kind, spanning, env):
    rng, unit = np.random.default_rng(1000), np.arange(120).repeat(5)
    place = np.where(rng.random(120)[unit] < spanning, rng.integers(4, size=600), unit % 4)
    data = frame([600]).drop(columns="site").assign(z=rng.normal(size=600))
    if kind != "subjects":
        data = data.iloc[unit * 5].reset_index(drop=True)
    data[env] = place + 2011 if env == "year" else np.array(list("abcd"))[place]
    unit = unit // 2 if kind == "both" else unit
    given = {} if kind == "copies" else {"group": "who"}
    for task in tasks_of(data.assign(who=unit) if given else data, env=env, **given):
        train, validation, test = (set(unit[rows.index]) for rows in sides_of(task, data))
        assert not (train & validation or train & test or validation & test)
        assert len(train) > len(validation) > 0 < len(test)


def test_a_group_that_is_a_whole_environment_is_validated_on_whole():
    data = frame([40] * 5)
    for task in tasks_of(data, group="site"):
        train, validation, _ = (set(rows["site"]) for rows in sides_of(task, data))
        assert (len(train), len(validation - train)) == (3, 1)


def test_row_numbers_lead_back_to_the_table():
    data = frame([400, 300, 200])
    for task in tasks_of(data, max_rows=500):
        split = task.load(1000)
        parts = [split.validation, *split.tests.values()]
        for rows, numbers in zip(parts, task.row_numbers(1000), strict=True):
            np.testing.assert_array_equal(rows.y, data["y"][numbers])


def test_a_long_tailed_target_loses_no_row_and_a_wild_one_may_be_kept():
    data = frame([500, 500])
    assert len(tasks_of(data.assign(y=np.exp(3 * data["y"])))[0].data.y) == 1000
    data.loc[5, "y"] = 9999999
    assert [len(tasks_of(data, task=task)[0].data.y) for task in (None, "regression")] == [
        999,
        1000,
    ]

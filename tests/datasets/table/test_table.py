import os
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from covshift.datasets.table import Options, load_table

N = 300


@pytest.fixture
def rng():
    return np.random.default_rng(1000)


@pytest.fixture
def frame(rng):
    x = rng.normal(size=N)
    return pd.DataFrame({"x": x, "site": rng.choice(list("abc"), N), "y": x + rng.normal(size=N)})


def load(frame, **options):
    return load_table(frame, Options(**{"target": "y", "env": "site"} | options))


@pytest.mark.parametrize(
    ("values", "classes"),
    [
        ([-1, 1], (-1, 1)),
        ([3.0, 4.0, 5.0], (3.0, 4.0, 5.0)),
        ([False, True], (False, True)),
        (["no", "yes"], ("no", "yes")),
        (["01", "02"], ("01", "02")),
        (["1", "2", "other"], ("1", "2", "other")),
        ([100, 250, 900], ()),
        ([0.5, 1.5, 2.25], ()),
    ],
)
def test_the_task_and_the_classes_follow_the_target(values, classes, frame, rng):
    frame["y"] = rng.choice(values, N)
    table = load(frame)
    assert repr(table.schema.classes) == repr(classes)
    assert [classes[k] if classes else k for k in table.y] == list(frame.y)


def test_options_override_the_guesses(frame, rng):
    frame = frame.assign(y=rng.integers(1, 5, N), n=range(N), zip=rng.integers(10, 20, N))
    frame["grade, old"] = rng.integers(0, 3, N)
    guessed = load(frame)
    assert guessed.schema.classes and "n" not in guessed.features
    assert guessed.features.zip.dtype == "category"
    table = load(
        frame, task="regression", keep="N,site", drop=["X"], numeric="zip", categorical="Grade,old"
    )
    assert not table.schema.classes
    assert [(f.name, f.kind) for f in table.schema.features] == [
        ("site", "category"),
        ("n", "number"),
        ("zip", "number"),
        ("grade, old", "category"),
    ]


def test_identifiers_and_constants_go_and_their_lookalikes_stay(frame, rng):
    useless = {
        "row": rng.permutation(N),
        "customerID": rng.integers(0, 10**9, N),
        "name": [f"person {i}" for i in range(N)],
        "unit": "kg",
        "blank": np.nan,
    }
    useful = {
        "income": rng.choice(10**6, N, replace=False),
        "hour": np.arange(N) % 24,
        "paid": rng.normal(size=N),
        "store_id": rng.integers(0, 5, N),
        "ticked": rng.choice(["x", None], N),
    }
    table = load(frame.assign(**useless, **useful))
    assert list(table.features) == ["x", *useful]
    assert table.describe().count("left out: ") == len(useless)


def test_every_row_left_out_is_counted_with_its_reason(frame):
    frame = frame.astype({"y": object})
    frame.loc[:2, "y"] = [None, "NA", "ask Bo"]
    frame.loc[2:4, "site"] = "?"
    table = load(frame)
    assert list(table.features.x) == list(frame.x[5:])
    assert "3 rows with no y" in table.describe() and "'ask Bo'" in table.describe()
    assert "2 rows with no site" in table.describe()


def test_parts_of_the_target_are_named_and_left_out(frame, rng):
    a, b = rng.poisson(20, N), rng.poisson(200, N)
    frame = frame.assign(a=a, b=b, echo=a + b + rng.normal(0, 4, N), y=a + b)
    table = load(frame)
    assert list(table.features) == ["x", "echo"]
    assert "y = a + b" in table.describe()
    assert list(load(frame, keep="a,b").features) == ["x", "a", "b", "echo"]


def test_other_exact_give_aways_are_left_out(frame, rng):
    y, area = rng.uniform(1e5, 1e6, N).round(), rng.uniform(30, 300, N)
    table = load(frame.assign(y=y, log=np.log(y), area=area, rate=(y / area).round(2)))
    assert list(table.features) == ["x"]
    sick = frame.y > 1
    frame = frame.assign(
        score=frame.y,
        y=sick,
        ward=np.where(sick, rng.choice(["A", "B"], N), "home"),
        dose=np.where(sick, rng.normal(size=N), np.nan),
    )
    assert list(load(frame).features) == ["x"]


def test_strong_predictors_are_named_but_kept(frame, rng):
    z = rng.normal(size=N)
    for y in (frame.x + rng.normal(0, 0.05, N), 2 * frame.x - 3 * z):
        table = load(frame.assign(y=y, z=z))
        assert list(table.features) == ["x", "z"]
        assert "Kept; use --drop" in table.describe()


@pytest.mark.parametrize("rows", [25, 60, 300])
def test_noise_gives_nothing_away(rows, rng):
    noise = pd.DataFrame(rng.normal(size=(rows, 40))).assign(site=np.arange(rows) % 2)
    noise["label"] = rng.choice(list("abcdefghij"), rows)
    for y in (rng.normal(size=rows), np.arange(rows) < 6):
        assert "target away" not in load(noise.assign(y=y)).describe()


def test_test_rows_have_no_say_in_the_choice_of_features(frame, rng):
    test = frame.site == "c"
    frame = frame.assign(copy=frame.y, flag=1.0)
    noisy = frame.copy()
    noisy.loc[test, ["y", "flag"]] = rng.normal(size=(test.sum(), 2))
    for table in (load(frame, train="A, b"), load(noisy, train=["b", "a"])):
        assert table.train_envs == (0, 1)
        assert list(table.features) == ["x"]


@pytest.mark.parametrize(
    "names", [["2", "10"], ["jan", "feb", "dec"], ["s2", "s10"], ["<b>", "=1+1", "a_b & $c%"]]
)
def test_environments_keep_their_names_in_natural_order(names, frame, rng):
    frame["site"] = rng.choice(names, N)
    table = load(frame)
    assert table.env_names == tuple(names) and not table.ordered
    assert [names[i] for i in table.envs] == list(frame.site)


@pytest.mark.parametrize("periods", [None, 2, 7])
def test_continuous_columns_are_cut_into_even_consecutive_periods(periods, frame, rng):
    days = pd.Timestamp("2020-01-01") + pd.to_timedelta(rng.integers(0, 900, N), "D")
    for site in (rng.normal(size=N), rng.integers(1900, 2000, N), days):
        table = load(frame.assign(site=site), periods=periods)
        groups = pd.Series(site).groupby(table.envs)
        assert table.consecutive and len(table.env_names) == (periods or 5)
        assert (groups.max().to_numpy()[:-1] < groups.min().to_numpy()[1:]).all()
        assert groups.size().max() < 1.3 * groups.size().min()
    assert table.env_names[0].startswith(f"{days.min():%Y-%m-%d}..")


def test_files_are_environments_and_may_lack_a_column(frame, save):
    north = save(frame[:100].to_csv(index=False), "north.csv")
    south = save(frame[100:].drop(columns="site").to_parquet(), "south.parquet")
    table = load([south, north], env=None, train="North")
    assert table.env_names == ("south", "north") and table.train_envs == (1,)
    assert list(np.bincount(table.envs)) == [200, 100]
    assert table.features.site.isna().sum() == 200 and "no column 'site'" in table.describe()
    with pytest.raises(ValueError, match="given twice"):
        load([north, north], env=None)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"env": "sight"}, "--env column 'sight' was not found; did you mean 'site'"),
        ({"env": None}, "--env, or give one file per environment"),
        ({"env": "Y"}, "both --target and --env"),
        ({"train": "a,d"}, "'d' was not found; there are 'a', 'b', 'c'"),
        ({"train": "a,b,c"}, "none to test on"),
        ({"drop": "x"}, "no column is left"),
        ({"drop": "y"}, "is the target"),
        ({"drop": "x", "keep": "x"}, "both --drop and --keep"),
        ({"periods": 3}, "holds labels"),
        ({"periods": 1}, "--periods must be"),
        ({"task": "ranking"}, "'regression' or 'classification'"),
        ({"task": "classification"}, "300 classes"),
        ({"target": "site", "env": "x", "task": "regression"}, "expected numbers"),
    ],
)
def test_a_wrong_option_is_refused_with_the_way_out(options, message, frame):
    with pytest.raises(ValueError, match=message):
        load(frame, **options)


@pytest.mark.skipif("COVSHIFT_DATA" not in os.environ, reason="needs the public data files")
@pytest.mark.parametrize(
    ("file", "target", "env", "environments", "left_out"),
    [
        ("tables/bike_sharing_hour.csv", "cnt", "season", 4, {"instant", "casual", "registered"}),
        ("tables/bank.csv", "y", "month", 12, set()),
        (
            "tables/penguins_raw.csv",
            "sex",
            "island",
            3,
            {"Sample Number", "Region", "Stage"},
        ),
        ("king_county/kc_house_data.csv", "price", "date", 5, set()),
    ],
)
def test_public_tables_are_understood(file, target, env, environments, left_out):
    path = Path(os.environ["COVSHIFT_DATA"], file)
    if not path.exists():
        pytest.skip(f"{file} is absent")
    table = load_table(path, Options(target, env))
    assert len(table.env_names) == environments
    assert {name for name, role in table.account.roles.items() if "left out" in role} == left_out


def test_pandas_categoricals_keep_their_meaning(frame, rng):
    days = pd.date_range("2020-01-01", periods=N).strftime("%Y-%m-%d")
    frame = frame.assign(y=rng.integers(0, 2, N), grade=rng.integers(0, 5, N), day=days)
    table = load(frame.astype(dict.fromkeys(["y", "grade", "day"], "category")))
    assert table.schema.classes == (0, 1)
    assert [feature.kind for feature in table.schema.features] == ["number", "category", "date"]


@pytest.mark.parametrize("labels", [[0.5, 1.5], ["0", "1"], ["1.0", "2.0"]])
def test_classes_keep_a_frames_own_type(labels, frame, rng):
    assert repr(load(frame.assign(y=rng.choice(labels, N))).schema.classes) == repr(tuple(labels))


def test_codes_stay_text_and_every_merge_is_printed(frame, rng, save):
    frame["county"] = rng.choice(["01001", "48201", "06037"], N)
    frame["side"] = rng.choice(["North", "north ", "South", "NA"], N, p=[0.5, 0.1, 0.3, 0.1])
    path = save(frame.to_csv(index=False))
    table = load(path)
    assert list(table.features.county) == list(frame.county)
    assert "read 'north' as 'North'" in table.describe()
    assert list(load(path, categorical="side").features.side) == list(frame.side.str.strip())


def test_files_in_different_units_are_refused(frame, save):
    paths = [
        save(frame.assign(x=frame.x.astype(str) + unit).to_csv(), f"{unit}.csv")
        for unit in ("kg", "lb")
    ]
    with pytest.raises(ValueError, match=r"column 'x' is in 'lb', but in .* 'kg'"):
        load(paths)


@pytest.mark.parametrize("name", ["patient_id", "Subject", "ref"])
def test_a_repeating_identifier_is_the_group_unless_overruled(name, frame):
    frame[name] = [None, None] + [f"P{i // 5:03}" for i in range(N - 2)]
    table = load(frame)
    assert list(table.features) == ["x"] and "group" in table.account.roles[name]
    assert list(np.bincount(np.bincount(table.groups))) == [0, 2, 0, 1, 0, 59]
    assert load(frame, keep=name).groups is None and load(frame, categorical=name).groups is None


def test_groups_and_weights_are_no_features(frame, rng):
    frame = frame.assign(ward=np.arange(N) % 4, w=rng.uniform(1, 2, N))
    frame.loc[:1, "w"] = [0, np.nan]
    table = load(frame, group="Ward", weight="w")
    assert list(table.features) == ["x"] and list(table.weight) == list(frame.w[2:])
    assert len(set(table.groups)) == 4 and "2 rows with no w" in table.describe()
    with pytest.raises(ValueError, match="negative"):
        load(frame.assign(w=frame.x), weight="w")


def test_numbers_that_could_be_serial_dates_are_pointed_out(frame, rng):
    frame = frame.assign(sold=rng.integers(43000, 44000, N), pay=rng.integers(0, 44000, N))
    for options in ({}, {"env": "sold"}, {"env": "sold", "keep": "sold"}):
        (note,) = load(frame, **options).account.notes
        assert note.startswith("sold: ") and "spreadsheet's dates" in note

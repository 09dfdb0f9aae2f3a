import numpy as np
import pandas as pd
import pytest

from covshift.benchmark.comparison.fitted.profile import ColumnProfile


def draw(rng, n):
    return pd.DataFrame(
        {
            "normal": rng.normal(size=n),
            "skewed": rng.lognormal(size=n),
            "flag": 1.0 * (rng.random(n) < 0.95),
            "gappy": np.where(rng.random(n) < 0.3, np.nan, rng.integers(5, size=n)),
            "kind": pd.Categorical(rng.choice(list("abc"), n, p=[0.8, 0.18, 0.02]), list("abc")),
            "day": np.datetime64("2020-01-01", "ms") + rng.integers(300, size=n).astype("m8[D]"),
        }
    )


@pytest.mark.parametrize("rows", [1, 3, 10, 30, 1000])
def test_unchanged_rows_raise_no_alarm(rows):
    rng = np.random.default_rng(1000)
    profiles = (ColumnProfile.fit(draw(rng, 400)) for _ in range(5))
    alarms = [len(one.check(draw(rng, rows))) > 0 for one in profiles for _ in range(8)]
    assert sum(alarms) <= 1


@pytest.mark.parametrize(
    ("column", "change", "rows", "expected"),
    [
        ("normal", lambda own: 0.5 * own + 1, 200, {"moved"}),
        ("normal", lambda own: own + 4, 200, {"moved", "left its range"}),
        ("normal", lambda own: own + 1000, 1, {"left its range"}),
        ("flag", lambda own: 1 - own, 50, {"moved"}),
        ("gappy", lambda own: own * np.nan, 50, {"went empty"}),
        ("kind", lambda own: own.cat.rename_categories(list("xbc")), 50, {"moved"}),
        ("kind", lambda own: own.mask(own.notna()), 5, {"went empty"}),
        ("day", lambda own: own + np.timedelta64(365, "D"), 10, {"left its range"}),
    ],
)
def test_the_changed_column_alone_is_named(column, change, rows, expected):
    rng = np.random.default_rng(1000)
    profile, new = ColumnProfile.fit(draw(rng, 1000)), draw(rng, rows)
    found = profile.check(new.assign(**{column: change(new[column])}))
    assert (set(found["column"]), set(found["change"])) == ({column}, expected)


def test_copies_of_one_row_are_one_row():
    rng = np.random.default_rng(1000)
    assert ColumnProfile.fit(draw(rng, 500)).check(draw(rng, 1).iloc[[0] * 200]).empty


def test_a_table_of_few_values_is_judged_by_all_of_its_rows():
    rng = np.random.default_rng(1000)
    known, new = (pd.DataFrame(1.0 * (rng.random((900, 7)) < 0.15)).add_prefix("x") for _ in "ab")
    profile = ColumnProfile.fit(known)
    assert profile.check(new).empty
    assert profile.check(new.assign(x3=1 - new["x3"]))["column"].tolist() == ["x3"]


def test_new_subjects_alone_are_no_change():
    rng, subject = np.random.default_rng(1000), np.arange(40).repeat(25)
    tables = [draw(rng, 40).iloc[subject].assign(normal=rng.normal(size=1000)) for _ in range(9)]
    profile = ColumnProfile.fit(tables[0], subject)
    assert not any("moved" in set(profile.check(table)["change"]) for table in tables[1:])


def test_predict_names_them_beside_its_answers(quick, houses, command, tmp_path):
    quick(frame := houses(n=300), out=tmp_path)
    frame.to_csv(new := tmp_path / "new.csv", index=False)
    assert "differ" not in command("predict", tmp_path, new)[2]
    frame.assign(size=frame["size"] + 5, kind=None).to_csv(new, index=False)
    status, out, err = command("predict", tmp_path, new)
    assert status == 0 and len(out.split()) == 301
    assert "size left its range" in err and "kind is empty in 100%" in err

import hashlib
import json
import os
import pickle
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from covshift.datasets import REAL_TABLES, DataUnavailable, get_task
from covshift.datasets.check import check_task
from covshift.datasets.published import PublishedFile
from covshift.datasets.real.declared import RealTable

KNOWN = json.loads((Path(__file__).parent / "sizes.json").read_text())
GUIDE = (Path(__file__).parents[3] / "docs/tasks.md").read_text("utf-8")
real_files = pytest.mark.skipif(not os.environ.get("COVSHIFT_DATA"), reason="needs COVSHIFT_DATA")


@pytest.fixture
def declare(tmp_path, monkeypatch):
    monkeypatch.setenv("COVSHIFT_DATA", str(tmp_path))

    def declare(frame, **fields):
        content = frame.to_csv(index=False).encode()
        (tmp_path / "sites.csv").write_bytes(content)
        settings = {
            "files": (PublishedFile("sites.csv", hashlib.sha256(content).hexdigest(), ()),),
            "train_envs": ("a", "b"),
            "test_envs": ("c", "d"),
            "max_train_rows": 200,
            "max_test_rows": 60,
        }
        names = {"credit": "", "licence": "", "target": "y", "env": "site", "blocks": "day"}
        task = RealTable(**settings | names | fields)
        task.prepare()
        return task

    return declare


def sites(seed=1000):
    """The target numbers the rows. Days differ in size, and span the sites."""
    rng = np.random.default_rng(seed)
    site = rng.choice(list("abcd"), 900, p=[0.55, 0.05, 0.3, 0.1])
    x = np.where(rng.random(900) < 0.1, np.nan, rng.normal(size=900))
    columns = {"site": site, "day": rng.integers(0, 60, 900) ** 2 // 60, "y": np.arange(900)}
    return pd.DataFrame({**columns, "x": x, "u": rng.random(900), "k": rng.choice(["p", "q"], 900)})


def scored(split, part="y"):
    return np.concatenate([getattr(rows, part) for rows in split.tests.values()])


@pytest.mark.parametrize("seed", range(1000, 1004))
def test_rows_are_capped_drawn_by_seed_and_held_out_in_blocks(declare, seed):
    task = declare(sites(seed))
    split = task.load(seed)
    assert len(split.train) + len(split.validation) == 200
    assert 20 <= len(split.validation) <= 60
    assert [len(rows) for rows in split.tests.values()] == [60, 60]
    assert set(split.train.envs) == {0, 1}
    assert not set(split.train.blocks) & set(split.validation.blocks)
    assert set(scored(split)) != set(scored(task.load(seed + 1)))
    assert all(finding.passed for finding in check_task(task))


@pytest.mark.parametrize("seed", range(1000, 1004))
def test_neither_the_oracle_nor_unlabelled_rows_share_a_block_with_scored_rows(declare, seed):
    task = declare(sites(seed), unlabelled=True, max_test_rows=None)
    split, oracle, table = task.load(seed), task.load_target(seed), task.table
    seen = {*oracle.train.blocks, *oracle.validation.blocks}
    assert not seen & set(scored(oracle, "blocks"))
    assert sorted(scored(split)) == sorted(scored(oracle))
    assert len(split.unlabelled) + len(scored(split)) == len(table.rows_of(task.test_envs))
    given = {row.tobytes() for row in split.unlabelled}
    assert not given & {row.tobytes() for row in scored(split, "x")}
    np.testing.assert_array_equal(split.train.x, replace(task, unlabelled=False).load(seed).train.x)


def test_an_environment_of_one_block_is_halved_by_rows(declare):
    frame = sites()
    split = declare(frame.assign(day=frame["site"]), unlabelled=True).load(1000)
    assert min(map(len, (split.validation, split.unlabelled, *split.tests.values()))) >= 30


@pytest.mark.parametrize("blocks", ["day", None])
def test_no_test_label_decides_what_a_method_is_given(declare, blocks):
    frame = sites().assign(y=lambda rows: rows["y"] % 2)
    tested = frame["site"] > "b"
    noise = np.random.default_rng(1000).integers(0, 2, len(frame))
    one, other = (
        declare(rows, blocks=blocks, unlabelled=True, classes=(0, 1)).load(1000)
        for rows in (frame, frame.assign(y=frame["y"].mask(tested, noise)))
    )
    assert (scored(one) != scored(other)).any()
    np.testing.assert_array_equal(one.unlabelled, other.unlabelled)
    np.testing.assert_array_equal(one.train.x, other.train.x)


def test_no_test_row_reaches_the_encoder_or_lies_behind_the_training_rows(declare):
    frame = sites()
    noisy = frame.copy()
    noisy.loc[frame["site"] > "b", ["x", "u", "k"]] = [1e9, np.nan, "unseen"]
    clean, other = declare(frame).load(1000), declare(noisy).load(1000)
    assert clean.feature_names == other.feature_names == ("x", "x (missing)", "u", "k=p", "k=q")
    np.testing.assert_array_equal(clean.train.x, other.train.x)
    np.testing.assert_array_equal(clean.validation.x, other.validation.x)
    assert np.abs(scored(other, "x")).max() < 20, "a wild value is clipped"
    assert other.train.x.base is None


def test_a_prepared_table_travels_without_its_files(declare, tmp_path):
    task = declare(sites())
    copy = pickle.loads(pickle.dumps(pickle.loads(pickle.dumps(task))))
    (tmp_path / "sites.csv").unlink()
    assert copy.fingerprint() == task.fingerprint()
    np.testing.assert_array_equal(copy.load(1000).train.x, task.load(1000).train.x)


def test_a_table_without_its_files_says_where_to_put_them(tmp_path, monkeypatch):
    monkeypatch.setenv("COVSHIFT_DATA", str(tmp_path))
    task = get_task("occupancy")
    offline = replace(task, files=tuple(replace(file, mirrors=()) for file in task.files))
    with pytest.raises(DataUnavailable, match=r"Put it at .*occupancy.datatest\.txt"):
        offline.prepare()


def test_every_table_is_declared_in_full_and_credited():
    """If a fingerprint changes, published records are stale."""
    assert list(KNOWN) == list(REAL_TABLES)
    assert len(REAL_TABLES) == 24
    for task in map(get_task, REAL_TABLES):
        known = KNOWN[task.name]
        assert task.fingerprint() == known["fingerprint"]
        assert (task.train_envs, task.test_envs) == (tuple(known["train"]), tuple(known["test"]))
        assert not task.ordered or sorted(known["train"] | known["test"]) == [
            *task.train_envs,
            *task.test_envs,
        ]
        assert all(url.startswith("https://") for file in task.files for url in file.mirrors)
        assert f"| `{task.name}` | {task.credit} | {task.licence} |" in GUIDE


@real_files
@pytest.mark.parametrize("name", REAL_TABLES)
def test_a_table_has_the_known_environments_sizes_and_rows(name):
    """If this fails, published records are stale: raise `version`, then update the numbers."""
    task, known = get_task(name), KNOWN[name]
    table, split = task.table, task.load(1000)
    assert table.env.value_counts().to_dict() == known["train"] | known["test"]
    assert table.features.shape[1] == known["features"]
    assert len(set(() if table.blocks is None else table.blocks)) == known["blocks"]
    assert table.y.mean() == pytest.approx(known["target_mean"])
    drawn = (split.train, split.validation, split.tests[task.test_envs[-1]])
    assert [rows.y.mean() for rows in drawn] == pytest.approx(known["drawn_means"])
    assert len(split.train) + len(split.validation) == min(6000, sum(known["train"].values()))
    assert [*map(len, split.tests.values())] == [min(1000, n) for n in known["test"].values()]

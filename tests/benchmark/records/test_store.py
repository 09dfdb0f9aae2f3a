import errno
import gzip
import json
import os
import shutil
import threading

import numpy as np
import pyarrow.parquet as pq
import pytest

from covshift.benchmark.records.manifest import Cell, Manifest, TaskInfo
from covshift.benchmark.records.record import FORMAT, Record, to_table
from covshift.benchmark.records.store import Store
from covshift.benchmark.runs import load_run


def record(key, outcome="done", score=1.0):
    return Record(
        key, "t", "erm", "linear", 0, {"l2": 0.5}, outcome, test_envs=["a"], test_scores=[score]
    )


def manifest(keys, method="erm", fingerprint=""):
    cell = Cell("t", method, "linear", "method", method, keys, fingerprint=fingerprint)
    return Manifest("suite", "Title", {"t": TaskInfo("t", "family", "mse")}, [cell])


def folder_with(path, keys, **options):
    store = Store(path)
    with store.locked():
        store.write_manifest(manifest(keys, **options))
        store.add(to_table([record(key) for trials in keys.values() for key in trials]))
    return store


def test_a_moved_folder_gives_the_expected_fits_and_no_others(tmp_path):
    store = folder_with(tmp_path / "here", {0: ["a", "old"]})
    store.write_manifest(manifest({0: ["a", "b"]}))
    frame = load_run(store.folder.rename(tmp_path / "là bas")).frame
    assert frame["outcome"].tolist() == ["done", "missing"]
    assert frame["params"][0] == {"l2": 0.5}
    assert frame["test_scores"][0].tolist() == [1.0]


def test_copying_one_folder_into_another_merges_seeds_and_methods(tmp_path):
    folder_with(tmp_path / "a", {0: ["a"]})
    folder_with(tmp_path / "b", {0: ["a", "b"], 1: ["c"]})
    folder_with(tmp_path / "c", {0: ["d"]}, method="dwr")
    for other in "bc":
        shutil.copytree(tmp_path / other, tmp_path / "a", dirs_exist_ok=True)
    frame = load_run(tmp_path / "a").frame
    assert sorted(frame["key"]) == ["a", "b", "c", "d"]
    assert set(frame["outcome"]) == {"done"}


def test_merged_runs_with_other_settings_are_not_mixed(tmp_path):
    folder_with(tmp_path / "a", {0: ["a"]})
    folder_with(tmp_path / "b", {1: ["b"]}, fingerprint="edited")
    shutil.copytree(tmp_path / "b", tmp_path / "a", dirs_exist_ok=True)
    with pytest.raises(ValueError, match="differ in the code or settings of erm"):
        load_run(tmp_path / "a")


@pytest.mark.parametrize("key", "abcdef")
def test_a_success_outranks_a_failure_in_any_order_of_files(tmp_path, key):
    store = folder_with(tmp_path, {0: [key]})
    store.add(to_table([record(key, "failed")]))
    assert store.read_records()["outcome"].to_pylist() == ["done"]


def test_damage_to_a_record_file_never_changes_a_score(tmp_path):
    store = folder_with(tmp_path, {0: ["a"]})
    store.replace_records(to_table([record(f"k{i}", score=i / 7) for i in range(50)]))
    (path,) = (tmp_path / "records").iterdir()
    whole, expected = path.read_bytes(), store.read_records()["test_scores"].to_pylist()
    rng = np.random.default_rng(1000)
    for position in rng.integers(len(whole), size=200):
        path.write_bytes(whole[:position])
        assert len(store.read_records()) == 0
        path.write_bytes(whole[:position] + bytes([whole[position] ^ 4]) + whole[position + 1 :])
        assert store.read_records()["test_scores"].to_pylist() in ([], expected)


def test_a_damaged_manifest_is_named_and_the_next_run_restores_it(tmp_path):
    store = folder_with(tmp_path, {0: ["a"]})
    (path,) = (tmp_path / "manifests").iterdir()
    path.write_bytes(path.read_bytes()[:-9])
    with pytest.raises(ValueError, match="damaged: repeat"):
        load_run(tmp_path)
    store.write_manifest(manifest({0: ["a"]}))
    assert load_run(tmp_path).frame["outcome"].tolist() == ["done"]


def test_files_of_a_newer_format_are_refused_and_kept(tmp_path):
    store = folder_with(tmp_path, {0: ["a"]})
    (records,) = (tmp_path / "records").iterdir()
    newer = {"covshift_format": str(FORMAT + 1)}
    pq.write_table(pq.read_table(records).replace_schema_metadata(newer), records)
    with pytest.raises(ValueError, match="upgrade covshift"):
        store.read_records()
    (path,) = (tmp_path / "manifests").iterdir()
    path.write_bytes(gzip.compress(json.dumps({"format": FORMAT + 1}).encode()))
    with pytest.raises(ValueError, match="upgrade covshift"):
        store.write_manifest(manifest({0: ["b"]}))
    assert path.exists()


def test_a_full_disk_is_named_and_loses_nothing(tmp_path, monkeypatch):
    def full(descriptor):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    store = folder_with(tmp_path, {0: ["a"]})
    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(OSError, match=r"cannot write .*No space left"):
        store.add(to_table([record("b")]))
    assert store.read_records()["key"].to_pylist() == ["a"]
    assert len(list((tmp_path / "records").iterdir())) == 1


def test_compaction_leaves_a_users_own_files_alone(tmp_path):
    store = folder_with(tmp_path, {0: ["a"]})
    (tmp_path / "records" / "mine.parquet").write_text("mine")
    store.replace_records(to_table([record("b")]))
    assert store.read_records()["key"].to_pylist() == ["b"]
    assert (tmp_path / "records" / "mine.parquet").read_text() == "mine"


def test_a_second_run_on_a_folder_waits_for_the_first(tmp_path, caplog):
    seen = []

    def second():
        with Store(tmp_path).locked():
            seen.extend(Store(tmp_path).read_records()["key"].to_pylist())

    thread = threading.Thread(target=second)
    with Store(tmp_path).locked():
        thread.start()
        while thread.is_alive() and "waiting" not in caplog.text:
            thread.join(0.01)
        Store(tmp_path).add(to_table([record("a")]))
    thread.join()
    assert seen == ["a"]

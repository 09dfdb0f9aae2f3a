from pathlib import Path

import numpy as np
import pytest
from filelock import FileLock, Timeout

from covshift.benchmark import load_model
from covshift.benchmark.comparison import workflow
from covshift.benchmark.comparison.destinations import default_folder


def test_other_files_and_other_targets_get_other_default_folders():
    long = Path("x" * 70 + ".csv")
    runs = [
        ([Path("a/data.csv")], "y by site", None),
        ([Path("b/data.csv")], "y by site", None),
        ([Path("b/data.csv")], "y by site", "Sheet2"),
        ([Path("b/data.csv"), Path("c.csv")], "y by site", None),
        ([long], "y by site", None),
        ([long], "z by site", None),
    ]
    assert len({default_folder(*run) for run in runs}) == len(runs)
    assert default_folder([Path("a/../a/data.csv")], "y by site", None) == default_folder(*runs[0])


@pytest.mark.parametrize(
    "name", ["report/report.html", "report/tables/mine.csv", "choice.parquet", "model.npz"]
)
def test_compare_leaves_the_users_own_files_alone(quick, houses, tmp_path, name):
    (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
    (tmp_path / name).write_text("mine")
    for _ in range(2):  # the refused attempt must not make the folder pass for a run
        with pytest.raises(ValueError, match="would overwrite"):
            quick(houses(n=90), out=tmp_path)
    assert (tmp_path / name).read_text() == "mine"


def test_the_model_is_saved_under_the_lock_and_outlasts_a_stopped_run(
    quick, houses, tmp_path, monkeypatch
):
    def save(model, folder, specs, save=workflow.save_model):
        with pytest.raises(Timeout):
            FileLock(folder / ".lock").acquire(blocking=False)
        save(model, folder, specs)

    def stop(*arguments, **keywords):
        raise KeyboardInterrupt

    monkeypatch.setattr(workflow, "save_model", save)
    quick(houses(n=90), out=tmp_path)
    monkeypatch.setattr(workflow, "run_plan", stop)
    with pytest.raises(KeyboardInterrupt):
        quick(houses(n=120), out=tmp_path)
    assert load_model(tmp_path).rows == 90
    monkeypatch.undo()
    monkeypatch.setattr(np, "savez_compressed", stop)
    with pytest.raises(KeyboardInterrupt):
        quick(houses(n=120), out=tmp_path)
    assert load_model(tmp_path).rows == 90

"""Folders that covshift 0.1.0 wrote, on generated houses, still report and predict.

The expected figures are the ones that it printed.
"""

import io
import shutil
from pathlib import Path

import pandas as pd
import pytest

from covshift.benchmark import load_model

FOLDERS = Path(__file__).parent / "released"
NEW = """size,kind,built
50.5,flat,2003-05-01
80,villa,2010-11-30
120,flat,2001-02-14
250,villa,2008-08-08
"""


@pytest.mark.parametrize(
    ("name", "column", "expected", "tolerance"),
    [
        ("amounts", "price", [99.55729, 189.3036, 237.9113, 534.8277], 1e-3),
        ("boosted", "P(price=odd)", [0.9994938, 0.01437378, 0.9977063, 0.9993375], 0.01),
        ("labels", "P(price=odd)", [0.9250732, 0.1168628, 0.974155, 1], 0.05),
    ],
)
def test_it_predicts_as_it_did(command, tmp_path, name, column, expected, tolerance):
    (tmp_path / "new.csv").write_text(NEW)
    status, out, _ = command("predict", FOLDERS / name, tmp_path / "new.csv")
    assert status == 0
    assert pd.read_csv(io.StringIO(out))[column].tolist() == pytest.approx(expected, abs=tolerance)


def test_it_reports_as_it_did(command, tmp_path):
    status, out, _ = command("report", shutil.copytree(FOLDERS / "amounts", tmp_path / "run"))
    assert status == 0 and "5.464" in out and "ridge" in out


def test_a_new_comparison_may_replace_it(quick, houses, tmp_path):
    folder = shutil.copytree(FOLDERS / "amounts", tmp_path / "run")
    quick(houses(n=90), out=folder)
    assert load_model(folder).rows == 90 and not (folder / "choice.parquet").exists()


def test_its_plugin_runs_only_once_it_is_named_again(command, tmp_path):
    plugin, new = tmp_path / "mine.py", tmp_path / "new.csv"
    plugin.write_text(
        "from covshift.methods import Method\nprint('loading')\nclass Mine(Method): ..."
    )
    new.write_text(NEW)
    rows = pd.read_parquet(FOLDERS / "amounts" / "choice.parquet")
    rows.attrs["setting"] |= {"method": f"{plugin}:Mine", "params": {}}
    rows.to_parquet(tmp_path / "choice.parquet")
    status, _, err = command("predict", tmp_path, new)
    assert status == 2 and "--plugin mine.py" in err and "loading" not in err
    status, out, _ = command("predict", tmp_path, new, "--plugin", plugin)
    assert status == 0 and float(out.split()[1]) == pytest.approx(99.5, abs=1)


def test_it_has_no_intervals_and_says_how_to_get_them(command, tmp_path):
    (tmp_path / "new.csv").write_text(NEW)
    status, _, err = command("predict", FOLDERS / "amounts", tmp_path / "new.csv", "--interval=0.9")
    assert status == 2 and "repeat `covshift compare`" in err

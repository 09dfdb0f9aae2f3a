"""Folders that covshift 0.1.0 wrote, on generated houses, still report and predict.

The expected figures are the ones that it printed.
"""

import io
import shutil
from pathlib import Path

import pandas as pd
import pytest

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
    assert len(pd.read_parquet(folder / "choice.parquet")) == 90

import io
import pickle
import shutil

import numpy as np
import pandas as pd
import pytest

LABELS = ["Average", "Total", "Sum", "flat", "kg"]
PLUGIN = """
import os
import numpy as np
from sklearn.linear_model import LinearRegression
from covshift.methods import Method, get_model

print("loading")

class _Squares(LinearRegression):
    def fit(self, X, y):
        print("fitting")
        return super().fit(np.c_[X, X**2], y)

    def predict(self, X):
        print("predicting")
        os.write(1, b"below Python")
        return super().predict(np.c_[X, X**2])

class Curved(Method):
    model = get_model(_Squares())
"""


@pytest.fixture(scope="module")
def run(quick, houses, tmp_path_factory):
    """A run with a large target, and with labels that look like a spreadsheet's totals."""
    folder = tmp_path_factory.mktemp("my tablé")
    frame = houses(n=300).assign(kind=LABELS * 60)
    frame["price"] = 1_700_000_000 + (100 * frame["price"]).round()
    frame.to_csv(folder / "data.csv", index=False)
    return folder / "run", quick(folder / "data.csv", out=folder / "run").pipeline


@pytest.mark.parametrize("seed", range(1000, 1012))
def test_every_data_row_gets_one_line_in_order_with_all_its_digits(run, command, tmp_path, seed):
    (folder, pipeline), rng = run, np.random.default_rng(seed)
    n = rng.integers(1, 12)
    new = pd.DataFrame({"kind": rng.choice(LABELS, n), "size": rng.normal(size=n).round(2)})
    new["size"] = new["size"].mask(rng.random(n) < 0.3)
    new["id"] = [f"00{i}" for i in range(n)]
    separator, decimal = [",.", ";,", "\t."][seed % 3]
    columns = new[rng.permutation(new.columns)]
    columns.to_csv(tmp_path / "new.csv", sep=separator, decimal=decimal, index=False)
    status, out, _ = command("predict", folder, tmp_path / "new.csv", "--keep", "id")
    written = pd.read_csv(io.StringIO(out), dtype={"id": str})
    assert status == 0 and out.count("\n") == n + 1
    assert written["id"].tolist() == new["id"].tolist()
    assert [float(line.split(",")[1]) for line in out.split()[1:]] == pipeline.predict(new).tolist()


def test_a_large_target_keeps_its_last_digits(run):
    new = pd.DataFrame({"size": [0, 0.01], "kind": "flat"})
    assert np.diff(run[1].predict(new)) == pytest.approx(2, abs=0.3)


@pytest.mark.parametrize(
    ("name", "read"),
    [
        ("p.csv.gz", pd.read_csv),
        ("p.tsv", pd.read_table),
        ("p.parquet", pd.read_parquet),
        ("p.XLSX", lambda path: pd.read_excel(path, engine="calamine")),
    ],
)
def test_the_output_follows_its_suffix_and_may_be_written_again(run, command, tmp_path, name, read):
    new = pd.DataFrame({"size": [0.5, 1e9], "kind": "flat", "id": ["=1+1", "b"], "price": 3})
    new.to_csv(tmp_path / "new.csv", index=False)
    for keep in ("id", "id,price"):
        arguments = (tmp_path / "new.csv", "--keep", keep, "--out", tmp_path / name)
        status, _, err = command("predict", run[0], *arguments)
        assert status == 0 and "1 wild value (1000000000 in data row 2)" in err
    written = read(tmp_path / name)
    assert list(written) == ["id", "price (given)", "price"]
    assert written["id"][0] == ("'=1+1" if "sv" in name else "=1+1")
    np.testing.assert_allclose(written["price"], run[1].predict(new), rtol=1e-14)


def test_classes_come_with_probabilities_after_a_move_and_nothing_is_unpickled(
    quick, houses, command, tmp_path, monkeypatch
):
    frame = houses(n=300)
    quick(frame.assign(price=np.where(frame["price"] > 2, "=1+1", "<b>")), out=tmp_path / "run")
    moved = shutil.move(tmp_path / "run", tmp_path / "moved")
    new = pd.DataFrame({"Kind": ["flat", "hut", None, "flat"], "size": [5.5, -5, 6, -4.5]})
    new.to_csv(tmp_path / "new.csv", index=False)
    for name in ("load", "loads", "Unpickler"):
        monkeypatch.setattr(pickle, name, None)
    status, out, err = command("predict", moved, tmp_path / "new.csv")
    predicted = pd.read_csv(io.StringIO(out))
    assert status == 0 and "on 300 rows" in err and "hut" in err
    assert predicted["price"].tolist() == ["'=1+1", "<b>", "'=1+1", "<b>"]
    np.testing.assert_allclose(predicted.iloc[:, 1:].sum(axis=1), 1, atol=1e-5)


def test_predict_destroys_no_file(run, command, tmp_path):
    folder, data = run[0], run[0].parent / "data.csv"
    new, copy = (shutil.copy(data, tmp_path / name) for name in ("new.csv", "copy.csv"))
    (link := tmp_path / "link.csv").symlink_to(data)
    before = {path: path.read_bytes() for path in (data, new, copy, folder / "model.npz")}
    for out, cause in [
        (new, "would overwrite the input"),
        (data, "would overwrite the training data"),
        (link, "would overwrite the training data"),
        (copy, "holds data with the model's features"),
        (folder / "model.npz", "files of the run"),
        (folder / "report" / "tables" / "validation.csv", "files of the run"),
        (tmp_path / "no" / "p.csv", "a folder that exists"),
        (tmp_path / "p.json", "must end in one of"),
    ]:
        status, _, err = command("predict", folder, new, "--out", out)
        assert status == 2 and cause in err
    assert before == {path: path.read_bytes() for path in before}


def test_a_failed_write_leaves_the_earlier_predictions(run, command, tmp_path, monkeypatch):
    def disk_full(descriptor):
        raise OSError(28, "No space left on device")

    (out := tmp_path / "p.csv").write_text("price\n1\n")
    monkeypatch.setattr("os.fsync", disk_full)
    status, _, err = command("predict", run[0], run[0].parent / "data.csv", "--out", out)
    assert status == 2 and "No space left" in err
    assert list(tmp_path.iterdir()) == [out] and out.read_text() == "price\n1\n"


def test_a_folder_without_a_whole_model_is_refused(run, command, tmp_path):
    data = run[0].parent / "data.csv"
    assert "holds no finished comparison" in command("predict", tmp_path, data)[2]
    (tmp_path / "model.npz").write_bytes((run[0] / "model.npz").read_bytes()[:500])
    assert "is damaged" in command("predict", tmp_path, data)[2]


def test_a_plugin_joins_a_run_predicts_from_anywhere_and_prints_aside(
    houses, command, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    houses(curve=1).to_csv("houses.csv", index=False)
    (tmp_path / "mine.py").write_text(PLUGIN)
    base = ["compare", "houses.csv", "--target=price", "--env=city", "--out=run"]
    assert command(*base, "--methods=ridge")[0] == 0
    status, out, err = command(*base, "--methods=ridge,mine.py")
    assert status == 0 and "3 of 12 fits to train" in err
    assert "Use curved" in out and "loading" not in out

    monkeypatch.chdir(tmp_path / "run")
    status, _, err = command("predict", ".", "../houses.csv")
    assert status == 2 and "--plugin mine.py" in err and "loading" not in err
    moved = shutil.move(tmp_path / "mine.py", tmp_path / "run")
    status, out, err = command("predict", ".", "../houses.csv", "--plugin", moved)
    assert status == 0 and "predicting" in err and "below Python" in err and "fitting" not in err
    assert np.std(pd.read_csv(io.StringIO(out))["price"] - houses(curve=1)["price"]) < 1.1


def test_a_blank_cell_of_a_one_column_file_is_a_row(quick, houses, command, tmp_path):
    pipeline = quick(houses(n=90), drop="kind", out=tmp_path / "run").pipeline
    new = pd.DataFrame({"size": [1.0, np.nan, 3.0, np.nan]}, index=[7, 7, 2, 0])
    new.to_csv(tmp_path / "new.csv", index=False)
    lines = command("predict", tmp_path / "run", tmp_path / "new.csv")[1].split()[1:]
    assert len(lines) == 4 and list(map(float, lines)) == pipeline.predict(new).tolist()

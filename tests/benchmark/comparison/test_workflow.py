import io
import pickle
import shutil

import numpy as np
import pandas as pd
import pytest
from sklearn.pipeline import Pipeline

from covshift.benchmark import compare
from covshift.benchmark.cli import main
from covshift.benchmark.runs import load_run

QUICK = {"models": "linear", "seeds": 2, "first_seed": 1000, "trials": 1, "jobs": 1}
FLAGS = [f"--{name.replace('_', '-')}={value}" for name, value in QUICK.items()]
PLUGIN = """
import numpy as np
from sklearn.linear_model import LinearRegression

class Curved(LinearRegression):
    def fit(self, X, y):
        return super().fit(np.c_[X, X**2], y)

    def predict(self, X):
        return super().predict(np.c_[X, X**2])
"""


def houses(curve=0.0, offset=0.0, n=900):
    """Size differs by city. With `offset`, so does the price of the same house."""
    rng = np.random.default_rng(1000)
    city = np.arange(n) % 3
    size, kind = rng.normal(0.7 * city, 1), rng.choice(["flat", "villa"], n)
    price = (
        2 * size + curve * size**2 + (kind == "villa") + offset * (city == 2) + rng.normal(size=n)
    )
    columns = {"size": size, "kind": kind, "price": price, "city": np.array(list("ABC"))[city]}
    return pd.DataFrame(columns).round(3)


def command(capsys, *arguments):
    with pytest.raises(SystemExit) as stop:
        main([str(argument) for argument in arguments])
    return stop.value.code, *capsys.readouterr()


def test_nothing_beats_erm_where_it_is_right():
    frame = houses()
    result = compare(frame, target="price", env="city", methods="ridge,anchor", **QUICK)
    assert str(result.verdict).startswith("Nothing beats ERM here. Use erm (linear).")
    assert set(result.summary["method"]) == {"erm", "ridge", "anchor", "constant"}
    assert set(result.environments["env"]) == set("ABC")
    assert isinstance(result.pipeline, Pipeline)
    new = pd.DataFrame({"KIND": ["Villa ", "flat"], "size": [0.0, 1.0]})
    assert result.pipeline.predict(new) == pytest.approx([1, 2], abs=0.15)


def test_a_better_model_wins_and_a_shift_of_inputs_is_named():
    result = compare(
        houses(curve=1, n=3000), "price", "city", train="A", methods="boosting", **QUICK
    )
    erm, boosting = (result.summary.set_index("method").at[m, "worst"] for m in ("erm", "boosting"))
    assert result.verdict.gain == pytest.approx(erm - boosting)
    assert str(result.verdict).startswith("Use boosting.")
    assert "The gain comes from the model" in str(result)
    far = result.diagnosis.set_index("env").loc["C"]
    assert (far["shift"], list(far["moved"])) == ("P(x)", ["size"])


def test_a_shift_of_the_outcome_is_named():
    result = compare(houses(offset=3), "price", "city", train="A,B", methods="erm", **QUICK)
    assert result.diagnosis["shift"].tolist() == ["P(y|x)"]
    assert "No covariate-shift method" in " ".join(str(result).split())


def test_a_class_that_only_the_test_environment_holds_is_named_and_still_predicted():
    frame = houses()
    grade = np.where(frame["price"] > 1, "high", "low")
    frame = frame.assign(price=np.where(frame["city"].eq("C") & (frame["size"] > 1), "top", grade))
    result = compare(frame, "price", "city", train="A,B", methods="erm", **QUICK)
    assert result.diagnosis["shift"].tolist() == ["new classes"]
    assert set(result.pipeline.predict(frame)) == {"high", "low", "top"}


@pytest.mark.parametrize(
    ("labels", "predicted"),
    [((-1, 1), (-1, 1)), ((False, True), (False, True)), ((0.5, 2.5), ("0.5", "2.5"))],
)
def test_the_pipeline_answers_in_the_targets_own_labels(labels, predicted):
    frame = houses(n=300)
    frame["price"] = np.array(labels)[1 * (frame["price"] > 2)]
    result = compare(frame, "price", "city", task="classification", methods="erm", **QUICK)
    new = pd.DataFrame({"size": [-4, 6], "kind": "flat"})
    assert tuple(result.pipeline.predict(new)) == predicted


def test_test_rows_change_neither_the_fits_nor_the_choice_of_trial():
    frame = houses()
    noisy = frame.copy()
    noisy.loc[frame["city"] == "C", ["size", "price"]] = np.random.default_rng(0).normal(
        size=(300, 2)
    )
    budget = QUICK | {"trials": 3, "train": "A,B", "methods": "anchor"}
    clean, other = (compare(f, "price", "city", **budget).results.picks for f in (frame, noisy))
    columns = ["method", "seed", "trial", "train", "validation"]
    pd.testing.assert_frame_equal(clean[columns], other[columns])


def test_the_default_methods_all_run_and_suit_a_single_training_environment():
    result = compare(houses(n=180), "price", "city", train="A", seeds=1, trials=1, jobs=1)
    assert result.summary["complete"].all()
    assert {"erm", "rsw-mip", "boosting", "constant"} <= set(result.summary["method"])


@pytest.fixture(scope="module")
def compared(tmp_path_factory):
    """A classification run whose names and labels are all markup of some kind."""
    folder = tmp_path_factory.mktemp("my tablé")
    frame = houses()
    frame["price"] = np.where(frame["price"] > 2, "=1+1", "<b>")
    frame["city"] = frame["city"].map({"A": "=1+1", "B": "<b>", "C": "a_b & $c%"})
    frame.columns = ["<b>", "kind", "a_b & $c%", "=1+1"]
    frame.to_csv(folder / "data.csv", index=False)
    compare(folder / "data.csv", "a_b & $c%", "=1+1", methods="ridge", out=folder / "run", **QUICK)
    return folder, frame


def test_names_stay_text_in_the_report(compared):
    report = compared[0] / "run" / "report"
    page = (report / "report.html").read_text()
    assert "Verdict" in page and "&lt;b&gt;" in page
    assert page.count("<b>") == page.count("</b>")
    assert list(report.glob("figures/boxplot*.png"))
    assert "a_b & $c%" not in (report / "tables" / "validation.tex").read_text()


def test_predict_keeps_order_and_labels_after_a_move_and_unpickles_nothing(
    compared, tmp_path, capsys, monkeypatch
):
    folder, frame = compared
    moved = shutil.copytree(folder / "run", tmp_path / "moved")
    new = pd.DataFrame({"Kind": ["flat", "hut", None, "flat"], "<b>": [5.5, -5, 6, -4.5]})
    new.to_csv(tmp_path / "new.csv", sep=";", decimal=",", index=False)
    for name in ("load", "loads", "Unpickler"):
        monkeypatch.setattr(pickle, name, None)
    status, out, err = command(capsys, "predict", moved, tmp_path / "new.csv")
    predicted = pd.read_csv(io.StringIO(out))
    assert status == 0 and f"on {len(frame)} rows" in err and "hut" in err
    assert predicted["a_b & $c%"].tolist() == ["'=1+1", "<b>", "'=1+1", "<b>"]
    np.testing.assert_allclose(predicted.iloc[:, 1:].sum(axis=1), 1, atol=1e-5)


def test_predict_refuses_clearly(compared, tmp_path, capsys):
    folder, _ = compared
    data = folder / "data.csv"
    damaged = shutil.copytree(folder / "run", tmp_path / "damaged")
    (damaged / "choice.parquet").write_bytes((damaged / "choice.parquet").read_bytes()[:500])
    for arguments, cause in [
        ([tmp_path, data], "holds no finished comparison"),
        ([damaged, data], "is damaged"),
        ([folder / "run", data, "--out", data], "would overwrite the input"),
        ([folder / "run", data, "--out", tmp_path / "no" / "p.csv"], "a folder that exists"),
    ]:
        status, _, err = command(capsys, "predict", *arguments)
        assert status == 2 and cause in err


def test_a_plugin_joins_without_retraining_the_rest_and_predicts(tmp_path, capsys, monkeypatch):
    monkeypatch.chdir(tmp_path)
    houses(curve=1).to_csv("houses.csv", index=False)
    (tmp_path / "mine.py").write_text(PLUGIN)
    base = ["compare", "houses.csv", "--target=price", "--env=city", *FLAGS, "--out=run"]
    assert command(capsys, *base, "--methods=ridge")[0] == 0
    status, out, err = command(capsys, *base, "--methods=ridge,mine.py:Curved", "--jobs=2")
    assert status == 0 and "6 of 24 fits to train" in err
    assert "use curved" in out.lower()
    assert set(load_run("run").frame["task"]) == {"price by city"}

    monkeypatch.chdir(tmp_path / "run")
    assert command(capsys, "predict", ".", "../houses.csv", "--out=p.csv")[0] == 0
    assert np.std(pd.read_csv("p.csv")["price"] - houses(curve=1)["price"]) < 1.1


def test_a_dry_run_explains_the_table_and_writes_nothing(tmp_path, capsys, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for city, rows in houses().groupby("city"):
        rows.drop(columns="city").to_csv(f"{city}.csv", index=False)
    status, out, err = command(capsys, "compare", "A.csv", "B.csv", "--target=price", "--dry-run")
    assert status == 0 and "fits to train" in out and "held out in 2 folds" in err
    assert not (tmp_path / "runs").exists()


def test_a_suite_can_describe_a_table(tmp_path, capsys):
    houses().to_csv(tmp_path / "houses.csv", index=False)
    section = 'file = "houses.csv"\ntarget = "price"\nenv = "city"\ndrop = ["kind"]\nmetric = "mse"'
    (tmp_path / "mine.toml").write_text(f'methods = ["erm"]\n[task.houses]\n{section}')
    assert command(capsys, "run", tmp_path / "mine.toml", *FLAGS, "--out", tmp_path / "run")[0] == 0
    frame = load_run(tmp_path / "run").frame
    assert (set(frame["task"]), set(frame["metric"]), len(frame)) == ({"houses"}, {"mse"}, 6)


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"select": "oracle"}, "unknown selection rule"),
        ({"methods": "rigde"}, "did you mean 'ridge'"),
        ({"models": "mpl"}, "did you mean 'mlp'"),
        ({"seeds": 0}, "at least 1"),
    ],
)
def test_bad_options_are_refused_before_the_file_is_read(given, message):
    with pytest.raises(ValueError, match=message):
        compare("absent.csv", "price", "city", **given)

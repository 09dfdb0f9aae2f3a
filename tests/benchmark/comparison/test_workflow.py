import re

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import Ridge
from sklearn.tree import DecisionTreeRegressor

from covshift.benchmark import compare
from covshift.benchmark.runs import load_run
from covshift.benchmark.sweep import training


def test_nothing_beats_erm_where_it_is_right(quick, houses):
    result = quick(houses(), methods="anchor", seeds=2)
    assert not result.verdict.beats_erm and not result.verdict.too_little_evidence
    assert re.search("Nothing (clearly )?beats ERM here", str(result.verdict))
    assert set(result.summary["method"]) == {"erm", "anchor", "constant"}
    assert set(result.environments["env"]) == set("ABC")
    low, high = result.verdict.chosen.range
    assert 0.7 < low < 1 < high < 1.4


def test_a_better_model_wins_and_a_shift_of_inputs_is_named(quick, houses):
    result = quick(houses(curve=1, n=3000), train="A", methods="boosting")
    assert result.verdict.beats_erm and str(result.verdict).startswith("Use boosting.")
    assert "The gain comes from the model" in str(result.verdict)
    far = result.diagnosis.set_index("env").loc["C"]
    assert (far["shift"], list(far["moved"])) == ("P(x)", ["size"])


def test_a_shift_of_the_outcome_is_named(quick, houses):
    result = quick(houses(offset=3), train="A,B")
    assert result.diagnosis["shift"].tolist() == ["P(y|x)"]
    assert "No covariate-shift method" in " ".join(str(result).split())


def test_a_class_that_only_the_test_environment_holds_is_named_and_still_predicted(quick, houses):
    frame = houses()
    grade = np.where(frame["price"] > 1, "high", "low")
    frame = frame.assign(price=np.where(frame["city"].eq("C") & (frame["size"] > 1), "top", grade))
    result = quick(frame, train="A,B", use="erm")
    assert result.diagnosis["shift"].tolist() == ["new classes"]
    assert set(result.pipeline.predict(frame)) == {"high", "low", "top"}


@pytest.mark.parametrize("weight", [None, "share"])
def test_the_records_the_table_the_diagnosis_and_the_verdict_agree(quick, houses, weight):
    frame = houses(offset=2).assign(share=np.arange(900) % 7 + 1)
    result = quick(frame, seeds=3, weight=weight)
    fits = result.run.frame.query("method == 'erm'").explode(["test_envs", "test_scores"])
    recorded = fits.groupby("test_envs")["test_scores"].mean().astype(float)
    diagnosis, row = result.diagnosis.set_index("env"), result.summary.iloc[0]
    np.testing.assert_allclose(diagnosis["loss"], recorded, rtol=1e-6)
    assert (row["mean"], row["worst"]) == pytest.approx((recorded.mean(), recorded.max()))
    assert row["worst_env"] == diagnosis["loss"].idxmax() == "C"
    assert f"worst was {row['worst']:.3f}, in city C" in str(result.verdict)
    worst = diagnosis.loc["C"]
    assert worst["validation_loss"] == pytest.approx(
        fits.query("test_envs == 'C'")["validation"].mean()
    )
    parts = worst[["validation_loss", "from_x", "from_y_given_x"]]
    assert parts.sum() == pytest.approx(worst["loss"])


def test_a_repeated_run_trains_nothing_unless_predictions_are_lost(
    quick, houses, tmp_path, monkeypatch
):
    first = str(quick(houses(n=300), out=tmp_path))
    trained, fit = [], training.fit_population
    monkeypatch.setattr(
        training, "fit_population", lambda some, **k: trained.extend(some) or fit(some, **k)
    )
    assert str(quick(houses(n=300), out=tmp_path)) == first and not trained
    next(tmp_path.glob("predictions/*")).write_bytes(b"torn")
    assert str(quick(houses(n=300), out=tmp_path)) == first and len(trained) == 1


def test_test_rows_change_neither_the_fits_nor_the_choice_of_trial(quick, houses):
    frame, noisy = houses(), houses()
    noise = np.random.default_rng(1000).normal(size=(300, 2))
    noisy.loc[frame["city"] == "C", ["size", "price"]] = noise
    clean, other = (
        quick(table, trials=3, train="A,B", methods="anchor").run.frame for table in (frame, noisy)
    )
    columns = ["method", "seed", "trial", "train", "validation"]
    pd.testing.assert_frame_equal(clean[columns], other[columns])


@pytest.mark.parametrize("row", [0, 2])  # in a training environment, and in the tested one
@pytest.mark.parametrize("column", ["size", "price"])
def test_a_wild_cell_is_named_and_ruins_no_model(quick, houses, column, row):
    frame = houses(n=300)
    frame.loc[row, column] = 9999999
    result = quick(frame, train="A,B", methods="ridge")
    assert f"1 wild value (9999999 in data row {row + 1})" in str(result)
    assert result.summary.query("method != 'constant'")["worst"].max() < 1.3
    new = pd.DataFrame({"size": [0, 2, -9999999], "kind": "flat"})
    assert result.pipeline.predict(new) == pytest.approx([0, 4, 1.4], abs=0.5)


def test_files_of_noise_that_share_rows_have_no_winner(quick):
    noise = pd.DataFrame(np.random.default_rng(1000).normal(size=(500, 5)), columns=list("abcdy"))
    result = quick([noise[:400], noise[100:]], "y", None, methods="boosting")
    assert not result.verdict.beats_erm and result.verdict.chosen.method != "boosting"
    assert "Found 300 copied rows" in str(result)


def test_small_environments_give_the_best_estimate_and_admit_the_doubt(quick, houses):
    result = quick(houses(n=45), methods="ridge,jtt")
    assert result.verdict.chosen.mean == pytest.approx(result.summary["mean"].min(), rel=1e-5)
    assert "too little evidence to tell" in str(result.verdict)


def test_log_loss_judges_classes_with_accuracy_and_auc_beside_it(quick, houses):
    frame = houses()
    result = quick(frame.assign(price=frame["price"] > frame["price"].quantile(0.97)))
    erm, constant = result.summary.to_dict("records")
    assert (erm["method"], erm["metric"]) == ("erm", "log_loss")
    assert erm["auc"] > 0.9 and constant["auc"] == 0.5 and constant["accuracy"] > 0.95
    assert "Accuracy  AUC" in str(result)


def test_weights_decide_the_fit_and_the_score(quick, houses):
    frame = houses()
    trusted = np.arange(len(frame)) % 2 == 0
    frame = frame.assign(price=frame["price"] + 5 * ~trusted, trust=np.where(trusted, 1, 1e-4))
    result = quick(frame, weight="trust")
    assert result.verdict.chosen.mean == pytest.approx(1, abs=0.1)
    assert result.pipeline.predict(frame[:1].assign(size=0, kind="flat")) == pytest.approx(
        0, abs=0.3
    )


def test_use_overrules_the_ranking_and_may_add_a_method(quick, houses):
    result = quick(houses(n=300), use="constant")
    assert (result.verdict.best.method, result.verdict.chosen.method) == ("erm", "constant")
    assert np.ptp(result.pipeline.predict(houses(n=9))) == 0
    assert quick(houses(n=90), use="JTT:linear").verdict.chosen.name == "jtt (linear)"


@pytest.mark.usefixtures("no_workers")
def test_an_object_is_a_method_and_its_folder_predicts(quick, houses, command, tmp_path):
    houses(n=300).to_csv(data := tmp_path / "houses.csv", index=False)
    result = quick(data, methods=[Ridge(alpha=500)], use="Ridge", out=tmp_path / "run")
    assert "--plugin sklearn" in command("predict", tmp_path / "run", data)[2]
    predicted = command("predict", tmp_path / "run", data, "--plugin=sklearn")[1].split()[1:]
    assert list(map(float, predicted)) == result.pipeline.predict(houses(n=300)).tolist()
    assert np.std(list(map(float, predicted))) < 0.5 * houses(n=300)["price"].std()


@pytest.mark.usefixtures("no_workers")
def test_any_model_can_be_compared_and_an_oracle_is_never_recommended(quick, houses):
    models = ["linear", DecisionTreeRegressor(max_depth=5)]
    result = quick(houses(curve=2), methods="oracle-target", models=models)
    assert result.verdict.chosen.name == "erm (DecisionTreeRegressor)"
    assert "The model matters" in str(result.verdict)
    assert set(result.summary.query("role == 'oracle'")["against_best"]) == {"no result"}
    assert result.pipeline["model"].model.get_params()["max_depth"] == 5


def test_the_default_methods_all_run_and_suit_a_single_training_environment(houses, brief_stack):
    result = compare(houses(n=180), "price", "city", train="A", trials=1, jobs=1)
    assert result.summary["complete"].all()
    assert {"erm", "stack", "ridge", "constant"} == set(result.summary["method"])
    seeds = result.environments.groupby("method")["seed"].nunique()
    assert (seeds["stack"], seeds["erm"]) == (1, 3)
    assert "3 seeds (1 for stack)" in " ".join(str(result).split())
    assert set(result.summary.query("method == 'erm'")["model"]) == {"linear", "mlp", "trees"}


def test_a_method_that_cannot_run_says_why_and_is_not_ranked(quick, houses):
    result = quick(houses(n=180), train="A", methods="groupdro")
    last = result.summary.iloc[-1]
    assert (last["method"], last["against_best"]) == ("groupdro", "no result")
    assert "skipped" in last["note"] and "skipped" in str(result)
    with pytest.raises(ValueError, match=r"groupdro \(linear\) has no complete result"):
        quick(houses(n=180), train="A", use="groupdro")


def test_the_page_says_what_was_run_and_keeps_names_as_text(quick, houses, tmp_path):
    frame = houses(n=300).rename(columns={"size": "<b>", "price": "a_b & $c%"})
    frame["city"] = frame["city"].map({"A": "=1+1", "B": "<b>", "C": "a_b & $c%"})
    quick(frame, "a_b & $c%", methods="ridge", out=tmp_path)
    page = (tmp_path / "report" / "report.html").read_text()
    for words in ("Expect its RMSE", "What was run", "ordinary training", "DISDE", "&lt;b&gt;"):
        assert words in page
    assert page.count("<b>") == page.count("</b>") and 'type="radio"' not in page
    plot = (tmp_path / "report" / "figures" / "boxplot.svg").read_text()
    assert all(f">{name}</text>" in plot for name in ("erm (linear)", "ridge", "constant"))
    assert "control" not in page.split("<main>")[1].split("<script>")[0]
    assert "a_b & $c%" not in (tmp_path / "report" / "tables" / "validation.tex").read_text()


@pytest.mark.usefixtures("no_workers")
def test_a_dry_run_explains_the_table_and_writes_nothing(houses, command, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for city, rows in houses().groupby("city"):
        rows.drop(columns="city").to_csv(f"{city}.csv", index=False)
    status, out, err = command(
        "compare", "A.csv", "B.csv", "--target=price", "--methods=erm", "--dry-run"
    )
    # Two methods in two folds, and the final fit.
    assert status == 0 and "5 of 5 fits to train" in out and "held out in 2 folds" in err
    assert not (tmp_path / "runs").exists()


def test_a_suite_can_describe_a_table_and_compare_leaves_its_run_alone(
    quick, houses, command, tmp_path
):
    houses().to_csv(tmp_path / "houses.csv", index=False)
    section = 'file = "houses.csv"\ntarget = "price"\nenv = "city"\ndrop = ["kind"]\nmetric = "mse"'
    (tmp_path / "mine.toml").write_text(f'methods = ["erm"]\n[task.houses]\n{section}')
    assert command("run", tmp_path / "mine.toml", "--out", tmp_path / "run")[0] == 0
    with pytest.raises(ValueError, match="holds a run of the suite 'mine'"):
        quick(houses(), out=tmp_path / "run")
    frame = load_run(tmp_path / "run").frame
    assert (set(frame["task"]), set(frame["metric"]), len(frame)) == ({"houses"}, {"mse"}, 3)


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"select": "oracle"}, "unknown selection rule"),
        ({"methods": "rigde"}, "did you mean 'ridge'"),
        ({"methods": [Ridge(1), Ridge(2)]}, "both called 'Ridge'"),
        ({"models": "mpl"}, "did you mean 'mlp'"),
        ({"use": "erm:mpl"}, "did you mean 'mlp'"),
        ({"use": "bosting"}, "did you mean 'boosting'"),
        ({"aim": "wrost"}, "did you mean 'worst'"),
        ({"holdout": "forwards"}, "did you mean 'forward'"),
        ({"seeds": 0}, "at least 1"),
    ],
)
def test_bad_options_are_refused_before_the_file_is_read(given, message):
    with pytest.raises(ValueError, match=message):
        compare("absent.csv", "price", "city", **given)

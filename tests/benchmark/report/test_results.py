import numpy as np
import pytest

from covshift.benchmark.analysis.paired import against
from covshift.benchmark.analysis.references import BEST_CONTROL, ERM
from covshift.benchmark.analysis.results import Results
from covshift.benchmark.records.manifest import TaskInfo


def summary(run, rule="validation"):
    return Results(run, rule).summary.set_index("method")


def paired(run, reference):
    found = against(run.manifest, Results(run).summaries, reference)
    return {line.method: test for line, test in found.items()}


@pytest.mark.parametrize(
    ("metric", "worst", "winner"), [("mse", np.max, 0), ("accuracy", np.min, 2)]
)
def test_mean_std_worst_and_errors_follow_their_definitions(made_up, metric, worst, winner):
    scores = np.random.default_rng(1).random((3, 4, 5)) + np.arange(3)[:, None, None]
    methods = {
        f"m{i}": lambda task, seed, trial, own=own: own[seed] for i, own in enumerate(scores)
    }
    table = summary(made_up(methods, tasks=[TaskInfo("t", "t", metric)], seeds=4))
    by_seed = {"mean": scores.mean(2), "std": scores.std(2, ddof=1), "worst": worst(scores, 2)}
    for name, values in by_seed.items():
        np.testing.assert_allclose(table[name], values.mean(1))
        np.testing.assert_allclose(table[f"{name}_se"], values.std(1, ddof=1) / 2)
    assert table["rank"].idxmin() == f"m{winner}"


def test_the_smallest_spread_is_the_best_for_accuracy_too(made_up):
    methods = {"steady": lambda *_: [0.6, 0.61], "high": lambda *_: [0.7, 0.9]}
    lines = Results(made_up(methods, tasks=[TaskInfo("t", "t", "accuracy")])).summaries
    assert [line.best_in for line in lines] == [{"std"}, {"mean", "worst"}]


def test_oracles_and_incomplete_rows_get_no_rank_and_take_none(made_up, around):
    def lacking(where, fit):
        return lambda task, seed, trial: fit if where(seed, trial) else [0.1, 0.2]

    methods = {
        "erm": around(2),
        "constant": around(1),
        "oracle-stable": around(0.5),
        "one-trial-untrained": lacking(lambda seed, trial: (seed, trial) == (3, 1), None),
        "one-seed-diverged": lacking(lambda seed, trial: seed == 3, {"outcome": "diverged"}),
    }
    table = summary(made_up(methods, trials=2))
    assert table["rank"].dropna().to_dict() == {"erm": 2, "constant": 1}
    assert table["worst"].notna().all()
    assert table.index[table["tied"]].tolist() == ["constant"]


def test_models_are_ranked_apart_and_equal_scores_share_their_rank(made_up, around):
    run = made_up({"a": around(1), "b": around(1), "c": around(2)}, models=["linear", "mlp"])
    assert summary(run)["rank"].tolist() == [1.5, 1.5, 1.5, 1.5, 3, 3]


def test_tiny_and_undefined_environments_do_not_become_the_worst(made_up):
    fit = {"test_scores": [9.0, 8.0, 1.0, 2.0, np.nan], "test_rows": [1, 3, 500, 500, 500]}
    row = summary(made_up({"m": lambda *_: fit})).loc["m"]
    assert (row["mean"], row["worst"]) == (1.5, 2)


def test_where_every_environment_is_tiny_all_of_them_count(made_up):
    run = made_up({"m": lambda *_: {"test_scores": [9.0, 1.0], "test_rows": [5, 3]}})
    assert summary(run).at["m", "worst"] == 9


def test_pairing_by_seed_finds_a_small_gain_among_unlike_worlds(made_up):
    def fit(gain):
        return lambda task, seed, trial: [seed + 1 - gain(seed)]

    methods = {
        "erm": fit(lambda seed: 0),
        "better": fit(lambda seed: 0.01),
        "worse": fit(lambda seed: -0.01),
        "erratic": fit(lambda seed: 0.3 * (-1) ** seed),
    }
    found = paired(made_up(methods), ERM)
    verdicts = {method: test.verdict for method, test in found.items()}
    assert verdicts == {"erm": "tie", "better": "win", "worse": "loss", "erratic": "tie"}
    assert found["better"].gain == pytest.approx(0.01)
    assert found["better"].p == pytest.approx(3 * 2 / 2**10)


def test_holm_counts_the_rivals_of_one_task_and_model_only(made_up, around):
    pair = {"erm": around(2), "m": around(1)}
    wide = made_up(pair, tasks=["a", "b", "c"], models=["linear", "mlp"], seeds=6)
    assert paired(wide, ERM)["m"].verdict == "win"
    crowded = made_up(pair | {"other": around(3)}, seeds=6)
    assert paired(crowded, ERM)["m"].verdict == "too few to test"


@pytest.mark.parametrize(
    ("shared", "error", "verdict"), [(True, 0.2, "tie"), (True, 0.05, "win"), (False, 0.2, "win")]
)
def test_on_shared_test_rows_a_win_must_exceed_their_sampling_error(
    made_up, around, shared, error, verdict
):
    errors = [5.0, 5.0, error]  # the last environment is the worst
    methods = {"erm": around(1.1, test_errors=errors), "m": around(1, test_errors=errors)}
    run = made_up(methods, tasks=[TaskInfo("t", "t", "mse", shared_test_rows=shared)])
    assert paired(run, ERM)["m"].verdict == verdict
    assert summary(run).at["erm", "tied"] == (verdict == "tie")


def test_the_best_control_is_the_reference_and_never_an_oracle(made_up, around):
    levels = {"m": 2, "constant": 3, "ridge": 1, "oracle-stable": 0.5}
    run = made_up({name: around(level) for name, level in levels.items()})
    test = paired(run, BEST_CONTROL)["m"]
    assert (test.reference.method, test.verdict) == ("ridge", "loss")


def test_diagnostics_and_collapses_are_those_of_the_selected_fits(made_up):
    def fit(task, seed, trial):
        own = {"collapsed": trial == 0 and seed < 3, "diagnostics": {"ess": 100.0 * (trial + 1)}}
        return {"test_scores": [1.0, 1.0], "test_auc": [0.6, 0.8], "validation": -trial} | own

    run = made_up({"m": fit}, trials=2)
    columns = ["collapsed", "ess", "auc"]
    assert summary(run, "default").loc["m", columns].tolist() == pytest.approx([3, 100, 0.7])
    assert summary(run).loc["m", columns].tolist() == pytest.approx([0, 200, 0.7])

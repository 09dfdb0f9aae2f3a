import numpy as np
import pytest

from covshift.benchmark.analysis.results import Results
from covshift.benchmark.analysis.selection import RULES, SCORE_COLUMNS, select
from covshift.benchmark.records.manifest import TaskInfo


@pytest.mark.parametrize(("metric", "sign"), [("mse", 1), ("accuracy", -1)])
@pytest.mark.parametrize("rule", RULES)
def test_each_rule_picks_its_own_trial(made_up, metric, sign, rule):
    favourite = {
        "default": 0,
        "validation": 1,
        "robust": 2,
        "oracle": 3,
        "held-out": 4,
        "weighted": 5,
    }

    def fit(task, seed, trial):
        score = {name: 0.5 - sign * 0.1 * (trial == best) for name, best in favourite.items()}
        tests = [score["oracle"], 0.5 - sign * 0.3]
        held_out = {column: score[name] for name, column in SCORE_COLUMNS.items()}
        return {**held_out, "test_scores": tests}

    run = made_up({"m": fit}, tasks=[TaskInfo("t", "t", metric)], seeds=2, trials=6)
    assert select(run.frame, rule)["trial"].tolist() == [favourite[rule]] * 2


def test_each_seed_chooses_for_itself_and_the_earliest_of_equals_wins(made_up):
    def fit(task, seed, trial):
        return {"validation": float(trial < seed), "test_scores": [1.0]}

    run = made_up({"m": fit}, seeds=3, trials=4)
    assert select(run.frame, "validation")["trial"].tolist() == [0, 1, 2]


@pytest.mark.parametrize("rule", ["validation", "robust", "oracle"])
@pytest.mark.parametrize("outcome", ["diverged", "failed", "done"])
def test_a_trial_without_scores_is_never_selected(made_up, rule, outcome):
    blank = {"outcome": outcome, "validation": np.nan, "robust": np.nan, "test_scores": [np.nan]}
    run = made_up({"m": lambda task, seed, trial: [9.0] if trial == 1 else blank}, trials=3)
    assert set(select(run.frame, rule)["trial"]) == {1}


@pytest.mark.parametrize("rule", ["validation", "robust", "default"])
def test_only_the_oracle_rule_reads_test_scores(made_up, rule):
    def picks(noise):
        rng = np.random.default_rng(noise)

        def fit(task, seed, trial):
            held_out = np.random.default_rng([seed, trial]).random(2)
            return {"validation": held_out[0], "robust": held_out[1], "test_scores": rng.random(3)}

        return select(made_up({"m": fit}, trials=5).frame, rule)["trial"].tolist()

    assert picks(1) == picks(2)


@pytest.mark.parametrize(("metric", "expected"), [("mse", 3.5), ("rmse", 12.5**0.5)])
def test_the_oracle_rule_is_scored_on_the_half_that_did_not_choose(made_up, metric, expected):
    def fit(task, seed, trial):
        a, b = [(1.0, 3.0), (4.0, 2.0)][trial]
        return {"test_scores": [(a + b) / 2], "test_half_a": [a], "test_half_b": [b]}

    run = made_up({"m": fit}, tasks=[TaskInfo("t", "t", metric)], seeds=1, trials=2)
    assert Results(run, "oracle").summary["worst"].item() == pytest.approx(expected)


def test_the_oracle_rule_gains_nothing_from_luck(made_up):
    rng = np.random.default_rng(0)

    def fit(task, seed, trial):
        a, b = rng.normal(10, 1, (2, 1))
        return {"test_scores": (a + b) / 2, "test_half_a": a, "test_half_b": b}

    worst = Results(made_up({"m": fit}, seeds=100, trials=20), "oracle").summary["worst"].item()
    assert worst == pytest.approx(10, abs=0.25)  # choosing on the scored rows would give 8.7


def test_a_tiny_environment_does_not_steer_the_oracle_rule(made_up):
    def fit(task, seed, trial):
        return {"test_scores": [[2.0, 3.0], [1.0, 9.0]][trial], "test_rows": [500, 3]}

    assert set(select(made_up({"m": fit}, trials=2).frame, "oracle")["trial"]) == {1}


def test_an_unknown_rule_names_the_nearest(made_up, around):
    with pytest.raises(ValueError, match="did you mean 'validation'"):
        select(made_up({"m": around(1)}).frame, "validaton")

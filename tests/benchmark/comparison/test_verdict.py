import numpy as np
import pandas as pd
import pytest

from covshift.benchmark.comparison.lineup import make_lineup
from covshift.benchmark.comparison.out_of_fold import HeldOut, OutOfFold
from covshift.benchmark.comparison.performance import deal_batches, measure_performance
from covshift.benchmark.comparison.significance import gain_over
from covshift.benchmark.comparison.verdict import Verdict, rank
from covshift.benchmark.suites.own_table.rows import TableRows

ERM, RIVAL, _ = make_lineup("jtt", "linear", None).candidates


def performances(sizes, *errors, blocks=None):
    """ERM's and its rivals' scores, from each one's error in every row."""
    codes = np.repeat(np.arange(len(sizes)), sizes)
    env = pd.Categorical.from_codes(codes, [f"e{k}" for k in range(len(sizes))])
    data = TableRows(None, np.zeros(len(codes)), env, blocks=blocks, number=None)
    rows = {name: data.rows_of((name,)) for name in env.categories}
    found = []
    for error in errors:
        tests = {name: HeldOut(own, error[None, own]) for name, own in rows.items()}
        candidate = RIVAL if found else ERM
        found.append(
            measure_performance(candidate, OutOfFold(tests, []), data, "rmse", deal_batches(data))
        )
    return found


def verdict(scored, aim="mean"):
    return Verdict(rank(scored, aim), aim, [], str)


@pytest.mark.parametrize("repeats", [1, 10])
def test_the_best_of_equal_rivals_seldom_passes_for_a_winner(repeats):
    rng, wins = np.random.default_rng(1000), 0
    for _ in range(40):
        errors = rng.normal(size=(6, 120)).repeat(repeats, axis=1)
        scored = performances([60 * repeats] * 2, *errors, blocks=np.arange(120).repeat(repeats))
        wins += verdict(scored).beats_erm
    assert wins <= 2


def test_the_standard_error_is_that_of_the_blocks():
    error = np.random.default_rng(1000).normal(size=400)
    (copied,) = performances([2000] * 2, error.repeat(10), blocks=np.arange(400).repeat(10))
    assert copied.mean_error == pytest.approx(1 / np.sqrt(2 * 400), rel=0.35)


def test_too_few_rows_are_never_a_win_and_never_a_tie():
    error = np.random.default_rng(1000).normal(size=16)
    erm, rival = performances([8, 8], error, error / 10)
    assert not gain_over(rival, erm, "mean", 1).testable
    text = str(verdict([erm, rival]))
    assert text.startswith("Use jtt") and "too little evidence" in text and "too few" in text


def test_one_small_site_does_not_decide():
    sizes, rng = [400] * 10 + [35], np.random.default_rng(1000)
    error = rng.normal(size=sum(sizes))
    error[-2:] = 6  # two bad rows, which the cautious rival gets right
    cautious = 1.3 * rng.choice([-1, 1], sum(sizes))
    erm, rival = performances(sizes, error, cautious)
    assert erm.worst > rival.worst and erm.worst_env == "e10"
    assert verdict([erm, rival]).chosen is verdict([erm, rival], "worst").chosen is erm


def test_aiming_at_the_worst_follows_a_large_bad_environment():
    sizes, rng = [400] * 6, np.random.default_rng(1000)
    error = rng.normal(size=2400) * np.repeat([1, 1, 1, 1, 1, 2], sizes)
    erm, rival = performances(sizes, error, 1.4 * rng.normal(size=2400))
    assert verdict([erm, rival]).chosen is erm
    worst = verdict([erm, rival], "worst")
    assert worst.chosen is rival and worst.beats_erm


def test_the_range_holds_most_new_environments():
    rng, inside = np.random.default_rng(1000), []
    for _ in range(100):
        levels = rng.lognormal(0, 0.3, 54)
        (erm,) = performances([100] * 4, rng.normal(size=400) * levels[:4].repeat(100))
        inside.append(np.mean((levels[4:] > erm.range[0]) & (levels[4:] < erm.range[1])))
    assert np.mean(inside) == pytest.approx(0.8, abs=0.06)

from dataclasses import replace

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
STACK = make_lineup("stack", "linear", None).candidates[1]


def performances(sizes, *errors, blocks=None, first=ERM):
    """The scores of `first` and of its rivals, from each one's error in every row."""
    codes = np.repeat(np.arange(len(sizes)), sizes)
    env = pd.Categorical.from_codes(codes, [f"e{k}" for k in range(len(sizes))])
    data = TableRows(None, np.zeros(len(codes)), env, blocks=blocks, number=None)
    rows = {name: data.rows_of((name,)) for name in env.categories}
    found = []
    for error in errors:
        tests = {name: HeldOut(own, error[None, own]) for name, own in rows.items()}
        candidate = RIVAL if found else first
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


def with_gaps(rng, gaps, rows=300):
    """Stack's performance, and rivals whose losses are exp(gaps) [rival, env] times its own."""
    error = rng.normal(size=rows * gaps.shape[1])
    rivals = [error * np.exp(own).repeat(rows) for own in gaps]
    return performances([rows] * gaps.shape[1], error, *rivals, first=STACK)


def test_allowing_for_luck_chooses_better_than_the_best_score_does():
    rng, regrets = np.random.default_rng(1000), []
    for _ in range(40):
        truth = np.append(0, rng.uniform(0.01, 0.08, 5))
        scored = with_gaps(rng, truth[1:, None] + rng.normal(0, 0.1, (5, 3)), rows=40)
        picks = scored.index(rank(scored, "mean")[0]), np.argmin([one.mean for one in scored])
        regrets.append(truth[list(picks)])
    allowing, naive = np.mean(regrets, axis=0)
    assert allowing < 0.7 * naive


@pytest.mark.parametrize("aim", ["mean", "worst"])
@pytest.mark.parametrize(
    ("gaps", "wins"),
    [
        ([-0.3], True),
        ([-0.2, -0.15, -0.25], True),
        ([-1.5, -0.5, -2.5], True),
        ([-0.02], False),
        ([-0.3, 0.1, 0.1], False),
    ],
)
def test_a_large_or_steady_lead_displaces_stack_and_a_lucky_one_does_not(gaps, wins, aim):
    favourite, rival = with_gaps(np.random.default_rng(1000), np.array([gaps]))
    assert rank([favourite, rival], aim)[0] is (rival if wins else favourite)


def test_a_small_lead_counts_once_many_environments_show_it():
    favourite, rival = with_gaps(np.random.default_rng(1000), np.full((1, 12), -0.03), rows=40)
    assert rank([favourite, rival], "mean")[0] is rival


def test_aiming_at_the_worst_takes_a_rival_that_gives_up_easy_environments():
    error = np.random.default_rng(1000).normal(size=900)
    favourite, even = performances(
        [300] * 3, error * np.repeat([1, 1, 3], 300), 2 * error, first=STACK
    )
    assert rank([favourite, even], "mean")[0] is favourite
    assert rank([favourite, even], "worst")[0] is even


def test_the_verdict_admits_that_it_passed_over_a_better_score():
    favourite, rival = with_gaps(np.random.default_rng(1000), np.array([[-0.2, 0.1, 0.05]]))
    said = verdict([favourite, replace(rival, candidate=ERM)])
    assert str(said).startswith("Use stack.") and not said.beats_erm
    assert "stack is behind erm (linear)" in str(said) and "scored best here" in str(said)


def test_noise_between_seeds_counts_where_only_one_side_has_several():
    error = np.random.default_rng(1000).normal(size=600)
    erm, once = performances([300, 300], error, 0.9 * error)
    assert gain_over(once, replace(erm, scores=erm.scores.repeat(3, axis=0)), "mean", 1).clear
    unsteady = replace(erm, scores=erm.scores * [[0.8], [1], [1.2]])
    assert not gain_over(once, unsteady, "mean", 1).clear

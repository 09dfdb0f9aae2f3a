import numpy as np
import pytest

from covshift.benchmark.comparison.refit import HeldOut, Predicted
from covshift.benchmark.comparison.verdict import margin, row_error
from covshift.datasets import Rows


@pytest.mark.parametrize(("seeds", "rows"), [(1.0, 0.0), (1.0, 0.5), (0.1, 1.0)])
def test_the_best_of_many_useless_rivals_rarely_passes_for_a_winner(seeds, rows):
    rng, rivals, wins, naive_wins = np.random.default_rng(1000), 12, 0, 0
    for _ in range(500):
        gains = rng.normal(0, rows, (rivals, 1)) + rng.normal(0, seeds, (rivals, 3))
        best = gains[gains.mean(axis=1).argmax()]
        wins += best.mean() > margin(best, rows, rivals)
        naive_wins += best.mean() > margin(best, rows, 1)
    assert wins / 500 < 0.1 < naive_wins / 500


def test_one_seed_is_judged_by_the_rows_alone():
    assert margin(np.array([3.0]), 1.0, 1) == pytest.approx(1.645, abs=1e-3)


def held_out(y, guesses):
    return {env: HeldOut(None, None, Predicted(Rows(None, y[env]), guesses[env])) for env in y}


def test_the_row_error_is_paired_and_ignores_tiny_environments():
    rng = np.random.default_rng(1000)
    y = {"worst": rng.normal(0, 3, 900), "easy": rng.normal(0, 1, 900), "tiny": np.array([1e3, 0])}
    zero, near = ({env: np.full(len(v), guess) for env, v in y.items()} for guess in (0, 0.1))
    differences = (y["worst"] - 0.1) ** 2 - y["worst"] ** 2
    error = row_error("mse", held_out(y, zero), held_out(y, near))
    assert error == pytest.approx(differences.std() / 30, rel=0.2)

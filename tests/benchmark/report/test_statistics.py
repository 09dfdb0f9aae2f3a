import numpy as np
import pytest
from scipy import stats

from covshift.benchmark.analysis.statistics import (
    ALPHA,
    holm,
    mean_and_error,
    pairs_needed,
    settle,
    signed_rank_p,
)


@pytest.mark.parametrize("seeds", [1, 2, 6, 10, 25, 150])
def test_signed_rank_p_equals_scipys(seeds):
    differences = np.random.default_rng(seeds).normal(0.3, 1, (20, seeds))
    expected = [stats.wilcoxon(row).pvalue for row in differences]
    assert signed_rank_p(differences) == pytest.approx(expected)


def test_signed_rank_p_is_exact_among_ties_and_zeros():
    for row in np.random.default_rng(0).integers(-2, 4, (5, 8)):
        expected = stats.wilcoxon(row[row != 0], method=stats.PermutationMethod()).pvalue
        assert signed_rank_p([row])[0] == pytest.approx(expected)


def test_no_difference_is_no_evidence():
    assert signed_rank_p([[0, 0, 0], [np.nan] * 3]).tolist() == [1, 1]


def test_holm_steps_down_and_keeps_the_order():
    assert holm([0.01, 0.04, 0.03, 0.005]) == pytest.approx([0.03, 0.06, 0.06, 0.02])
    assert holm([0.6, 0.7]).tolist() == [1, 1]


@pytest.mark.parametrize("comparisons", [1, 2, 13, 25, 26])
def test_pairs_needed_is_where_a_clean_sweep_becomes_significant(comparisons):
    def p(seeds):
        return holm(signed_rank_p(np.tile(np.arange(1, seeds + 1), (comparisons, 1)))).min()

    needed = pairs_needed(comparisons)
    assert p(needed) < ALPHA <= p(needed - 1)


def test_standard_error_divides_by_n_minus_one_and_needs_two_values():
    mean, error = mean_and_error(np.array([[1, 3, np.nan], [5, np.nan, np.nan], [np.nan] * 3]))
    np.testing.assert_allclose(mean, [2, 5, np.nan])
    np.testing.assert_allclose(error, [1, np.nan, np.nan])


def test_the_order_of_summation_does_not_show_in_a_settled_value():
    assert 0.1 + 0.2 + 0.3 != 0.3 + 0.2 + 0.1
    assert settle(0.1 + 0.2 + 0.3) == settle(0.3 + 0.2 + 0.1)

"""Paired tests between methods.

They are computed here because importing `scipy.stats` costs more than all the rest of a small
report; the tests hold them equal to SciPy's.
"""

import math
from functools import cache, lru_cache

import numpy as np
from numpy.typing import ArrayLike, NDArray

Floats = NDArray[np.float64]

ALPHA = 0.05
EXACT_UP_TO = 100
RESAMPLES = 4000
VERDICTS = ("win", "tie", "loss")
UNTESTED = "too few to test"


def signed_rank_p(differences: ArrayLike) -> Floats:
    """Two-sided Wilcoxon p-values, one for each row of paired differences [comparisons, seeds].

    Zeros and NaNs are dropped, and equal sizes share their ranks. The null distribution is exact
    up to `EXACT_UP_TO` pairs and normal beyond.
    """
    return np.array([_signed_rank_p(row) for row in np.asarray(differences, dtype=float)])


def holm(p: ArrayLike) -> Floats:
    """Holm's step-down adjustment of one family of p-values."""
    values = np.asarray(p, dtype=float)
    order = np.argsort(values, kind="stable")
    adjusted = np.empty_like(values)
    adjusted[order] = np.maximum.accumulate(values[order] * np.arange(len(values), 0, -1))
    return np.minimum(adjusted, 1.0)


def verdict(gain: float, p: float, enough: bool) -> str:
    """One of `VERDICTS`, or `UNTESTED` if there were not `enough` pairs for any to be sure."""
    if p < ALPHA:
        return "win" if gain > 0 else "loss"
    return "tie" if enough else UNTESTED


def bootstrap_interval(values: Floats) -> Floats:
    """The percentile bootstrap's interval for the mean, at the level `ALPHA`. It is repeatable."""
    if len(values) < 2:
        return np.full(2, np.nan)
    return np.quantile(_resamples(len(values)) @ values, [ALPHA / 2, 1 - ALPHA / 2])


@lru_cache(maxsize=64)
def _resamples(n: int) -> Floats:
    """The weight that each resample gives to each of `n` values, [RESAMPLES, n]."""
    return np.random.default_rng(n).multinomial(n, np.full(n, 1 / n), RESAMPLES) / n


def mean_and_error(values: Floats) -> tuple[Floats, Floats]:
    """The mean over the last axis and its standard error (divisor n - 1), leaving out NaNs."""
    n = np.sum(~np.isnan(values), axis=-1)
    with np.errstate(all="ignore"):
        mean = np.nansum(values, axis=-1) / n
        variance = np.nansum((values - mean[..., None]) ** 2, axis=-1) / (n - 1)
        return settle(mean), settle(np.sqrt(variance / n))


def critical_difference(methods: int, tables: int) -> float:
    """Nemenyi's: the least gap between two mean ranks that is significant at the level `ALPHA`."""
    step = 0.01
    z = np.arange(-8, 8, step)
    density = np.exp(-(z**2) / 2) / math.sqrt(2 * math.pi)
    below = np.cumsum(density) * step - density * step / 2
    # The distribution of the range of so many standard normal values.
    ranges = np.arange(0, 700, 2)
    chances = [
        methods * step * density[k:] @ (below[k:] - below[: len(z) - k]) ** (methods - 1)
        for k in ranges
    ]
    quantile = round(float(np.interp(1 - ALPHA, chances, ranges * step)), 3)
    return quantile * math.sqrt(methods * (methods + 1) / (12 * tables))


@cache
def pairs_needed(comparisons: int) -> int:
    """The fewest pairs with which any of so many Holm-corrected tests can be significant."""
    return math.floor(math.log2(2 * comparisons / ALPHA)) + 1


def settle(values: ArrayLike) -> Floats:
    """Round away the last bits, which differ between processors and could tip a printed digit."""
    mantissa, exponent = np.frexp(np.asarray(values, dtype=float))
    return np.ldexp(np.round(mantissa * 2.0**36), exponent - 36)


def _signed_rank_p(differences: Floats) -> float:
    differences = differences[np.abs(differences) > 0]
    sizes = np.abs(differences)
    ordered = np.sort(sizes)
    # Twice the average rank, which is a whole number even among ties.
    ranks = np.searchsorted(ordered, sizes, "left") + np.searchsorted(ordered, sizes, "right") + 1
    smaller = min(ranks[differences > 0].sum(), ranks[differences < 0].sum())
    if len(ranks) > EXACT_UP_TO:
        z = (ranks.sum() - 2 * smaller) / math.sqrt(np.square(ranks, dtype=float).sum())
        return math.erfc(z / math.sqrt(2))
    return min(1.0, 2 * _null_cdf(tuple(sorted(ranks.tolist())))[smaller])


@lru_cache(maxsize=256)
def _null_cdf(ranks: tuple[int, ...]) -> Floats:
    """The distribution of the sum of `ranks` when a fair coin keeps or drops each."""
    chance = np.zeros(sum(ranks) + 1)
    chance[0] = 1.0
    for rank in ranks:
        chance = (chance + np.roll(chance, rank)) / 2
    return np.cumsum(chance)

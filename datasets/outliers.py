"""Which values of a numeric column are too far from the others to be taken at face value."""

import numpy as np

WILD_GAP = 50  # in ranges of the values before the gap
TAIL_LENGTH = 20  # in ranges of the central values


def plausible_limits(values: np.ndarray, gap: float = WILD_GAP) -> tuple[float, float]:
    """The limits beyond which a value is wild: a typing error, or a code such as 9999999.

    Walking outwards from the centre, the wild values start at the first gap that is `gap`
    times as wide as all that lies behind. A long tail has no such gap. NaN is ignored.
    """
    values = values[np.isfinite(values)]
    distinct = np.unique(values)
    if len(distinct) < 2:
        return -np.inf, np.inf
    low, high = _central_range(values, distinct)
    high = _before_gap(distinct[distinct >= high], low, gap)
    low = -_before_gap(-distinct[distinct <= low][::-1], -high, gap)
    return low - gap * (high - low), high + gap * (high - low)


def without_far_tails(values: np.ndarray) -> np.ndarray:
    """Finite, varying `values` without the few that would decide their standard deviation."""
    low, high = _central_range(values, np.unique(values))
    reach = TAIL_LENGTH * (high - low)
    return values[(values >= low - reach) & (values <= high + reach)]


def _central_range(values: np.ndarray, distinct: np.ndarray) -> tuple[float, float]:
    """A range with the median and four fifths of the distinct values in it.

    Counting each value once keeps the range wide in a column that is nearly always zero.
    """
    trimmed = min(-(-len(distinct) // 10), (len(distinct) - 1) // 2)
    median = np.quantile(values, 0.5, method="lower")
    low, high = min(distinct[trimmed], median), max(distinct[-1 - trimmed], median)
    if low == high:
        low, high = np.sort(distinct[np.argsort(np.abs(distinct - median))[:2]])
    return float(low), float(high)


def _before_gap(rising: np.ndarray, origin: float, gap: float) -> float:
    steps = np.diff(rising, append=np.inf)
    return float(rising[np.argmax(steps >= gap * (rising - origin))])

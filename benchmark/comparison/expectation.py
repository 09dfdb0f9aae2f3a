"""What to expect of each candidate in a new environment, allowing for the luck of the comparison.

The best of many noisy scores flatters its owner. So each rival's *gap*, the log of its loss over
the favourite's, is replaced by its posterior mean, which needs no further allowance for selection.
The prior says that a single model is usually somewhat behind the favourite, which blends them all.
Its tails are heavy, so a large or a consistent lead is believed.
"""

import numpy as np
from scipy import stats

from covshift.benchmark.comparison.performance import Performance, jackknife_variance

USUAL_GAP, GAP_SCALE, GAP_FREEDOM = 0.05, 0.04, 3  # a Student t
USUAL_SPREAD = 0.08  # of a gap between environments; it counts as one more of them
REFIT_NOISE = 0.02  # the final models are not those of the folds


def expected_gap(rival: Performance, favourite: Performance, aim: str) -> float:
    """The log of the rival's loss over the favourite's, as expected in a new environment."""
    pair, count = (rival, favourite), len(rival.by_env)
    own, other = (_distance(one, one.sign * one.by_env) for one in pair)
    by_batch = [_distance(one, one.losses(aim, one.replicates)) for one in pair]
    from_rows = float(jackknife_variance(np.log(by_batch[0] / by_batch[1])))

    def believed(gap: float, from_envs: float) -> float:
        return posterior_gap(gap, max(from_envs, from_rows) + REFIT_NOISE**2)

    squares = np.square(own / own.mean() - other / other.mean()).sum()
    # A worst case rests on one environment, and may rightly be bought with losses in the others.
    from_envs = (squares + USUAL_SPREAD**2) / count**2 if aim == "mean" else USUAL_SPREAD**2
    gap = np.log(_distance(rival, rival.loss(aim)) / _distance(favourite, favourite.loss(aim)))
    # To lead by still more in some environments must not count against a rival.
    steady = believed(np.log(own / other).max(), (USUAL_SPREAD / count) ** 2)
    return min(believed(gap, from_envs), steady)


def posterior_gap(gap: float, variance: float) -> float:
    """The mean of the true gap, given one that was measured with this variance."""
    reach = 6 * np.sqrt(variance)
    gaps = np.linspace(min(gap, USUAL_GAP) - reach, max(gap, USUAL_GAP) + reach, 4001)
    log_density = stats.t.logpdf(gaps, GAP_FREEDOM, USUAL_GAP, GAP_SCALE)
    log_density -= (gaps - gap) ** 2 / (2 * variance)
    return float(np.average(gaps, weights=np.exp(log_density - log_density.max())))


def _distance(one: Performance, losses: np.ndarray | float) -> np.ndarray:
    """From a perfect score. A score for which higher is better is perfect at 1."""
    return np.maximum(losses + (one.sign < 0), 1e-12)

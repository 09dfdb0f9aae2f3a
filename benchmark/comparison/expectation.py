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
    own, other = (_distance(one, one.loss(aim)) for one in (rival, favourite))
    gap = np.log(own / other)
    by_env = _relative(rival, rival.sign * rival.by_env)
    by_env -= _relative(favourite, favourite.sign * favourite.by_env)
    by_batch = _relative(rival, rival.losses(aim, rival.replicates))
    by_batch -= _relative(favourite, favourite.losses(aim, favourite.replicates))
    from_rows = float(jackknife_variance(by_batch))

    def believed(gap: float, squares: float) -> float:
        between = (squares + USUAL_SPREAD**2) / len(by_env)
        # A worst case rests on one environment, however many there are.
        from_envs = between / len(by_env) if aim == "mean" else between
        return posterior_gap(gap, max(from_envs, from_rows) + REFIT_NOISE**2)

    # To lead by still more in some environments must not count against a rival.
    each = [_distance(one, one.sign * one.by_env) for one in (rival, favourite)]
    least_lead = np.log(each[0] / each[1]).max()
    return min(believed(gap, np.square(by_env).sum()), believed(least_lead, 0))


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


def _relative(one: Performance, losses: np.ndarray) -> np.ndarray:
    distances = _distance(one, losses)
    return distances / distances.mean()

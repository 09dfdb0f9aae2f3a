"""How well a candidate predicts the test environments, and how certain that figure is.

Uncertainty comes from a jackknife: the test rows are dealt, in whole blocks, into the same batches
for every candidate, and each score is taken again with one batch left out.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import stats

from covshift.benchmark.comparison.lineup import Candidate
from covshift.benchmark.comparison.out_of_fold import HeldOut, OutOfFold
from covshift.benchmark.metrics import METRICS, large_enough
from covshift.benchmark.suites.own_table.rows import TableRows
from covshift.benchmark.sweep.scorers import Estimate, score
from covshift.common.seeds import stream

BATCHES = 20
COVERAGE = 0.8  # of the range that is given for a new environment
SHOWN_FOR_CLASSES = ("log_loss", "accuracy", "auc")


@dataclass(frozen=True, eq=False, repr=False)
class Performance:
    """A candidate's scores. A loss is a score with its sign set so that lower is better."""

    candidate: Candidate
    metric: str
    envs: list[str]
    rows: np.ndarray  # [env]
    independent_rows: int  # in the counted environments, where a block is one
    scores: np.ndarray  # [seed, env]
    errors: np.ndarray  # [seed, env], from sampling the rows
    replicates: np.ndarray  # [batch, env], averaged over seeds, without that batch
    other_metrics: dict[str, float]  # each one's mean

    def __repr__(self) -> str:
        return f"{self.name}: {METRICS[self.metric].label} {self.mean:.4g}"

    @property
    def method(self) -> str:
        return self.candidate.method

    @property
    def model(self) -> str:
        return self.candidate.model

    @property
    def name(self) -> str:
        return self.candidate.name

    @property
    def sign(self) -> int:
        return METRICS[self.metric].sign

    @cached_property
    def counted(self) -> np.ndarray:
        """Marks the environments that are large enough, and have a score, to be summarised."""
        return _counted(self.rows, self.scores)

    @cached_property
    def by_env(self) -> np.ndarray:
        """The score of each counted environment."""
        return self.scores.mean(axis=0)[self.counted]

    @property
    def mean(self) -> float:
        return float(self.by_env.mean())

    @property
    def std(self) -> float:
        return float(self.by_env.std(ddof=1)) if len(self.by_env) > 1 else np.nan

    @property
    def worst(self) -> float:
        return self.sign * float(np.max(self.sign * self.by_env))

    @property
    def worst_env(self) -> str:
        return self.envs[np.flatnonzero(self.counted)[np.argmax(self.sign * self.by_env)]]

    def loss(self, aim: str) -> float:
        return float(self.losses(aim, self.scores.mean(axis=0)))

    def losses(self, aim: str, scores: np.ndarray) -> np.ndarray:
        """Summarise scores [..., env] as the loss that `aim` asks to be low.

        For the worst case, each environment is first drawn towards the others as far as its rows
        leave in doubt, or the smallest would be the worst by chance (empirical Bayes).
        """
        # A batch may hold all that an environment has, which then keeps its score.
        scores = np.where(np.isnan(scores), self.scores.mean(axis=0), scores)
        losses = self.sign * scores[..., self.counted]
        if aim == "mean":
            return losses.mean(axis=-1)
        centre = np.average(losses, axis=-1, weights=self.rows[self.counted], keepdims=True)
        return (centre + self._reliability * (losses - centre)).max(axis=-1)

    @cached_property
    def _reliability(self) -> np.ndarray:
        """The share of each environment's distance from the others that is not sampling error."""
        replicates = self.replicates[:, self.counted]
        noise = jackknife_variance(np.where(np.isnan(replicates), self.by_env, replicates))
        share = self.rows[self.counted] / self.rows[self.counted].sum()
        spread = share @ (self.by_env - share @ self.by_env) ** 2
        excess = spread - (share * (1 - share)) @ noise
        if len(share) == 1 or excess <= 0:
            return np.zeros(len(share))
        between = excess / (1 - share @ share)
        return between / (between + noise)

    @property
    def mean_error(self) -> float:
        """The standard error of `mean` that comes from sampling the test rows."""
        return float(np.sqrt(jackknife_variance(self.losses("mean", self.replicates))))

    @property
    def range(self) -> tuple[float, float]:
        """A prediction interval for the score in one more environment like those tested.

        Distances from a perfect score are taken as log-normal. A single environment shows nothing
        of how environments differ, so its range is that of its rows alone.
        """
        count, perfect = len(self.by_env), float(METRICS[self.metric].higher_is_better)
        distance = abs(self.mean - perfect)
        if not distance:
            return self.mean, self.mean
        # An environment without a single error has no logarithm.
        logs = np.log(np.maximum(np.abs(self.by_env - perfect), distance / 20))
        from_rows = self.mean_error * np.sqrt(count) / distance
        spread = max(logs.std(ddof=1) if count > 1 else 0, from_rows) * np.sqrt(1 + 1 / count)
        reach = stats.t.ppf((1 + COVERAGE) / 2, count - 1 or BATCHES - 1) * spread
        near = min(distance, float(np.exp(logs.mean() - reach)))
        far = max(distance, float(np.exp(logs.mean() + reach)))
        return (max(0.0, 1 - far), 1 - near) if perfect else (near, far)


def jackknife_variance(replicates: np.ndarray) -> np.ndarray:
    return (len(replicates) - 1) * replicates.var(axis=0)


def deal_batches(data: TableRows) -> np.ndarray:
    """Each row's batch. Every environment is spread evenly over them, in whole blocks."""
    _, first, block = np.unique(data.row_blocks, return_index=True, return_inverse=True)
    order = np.lexsort((stream(0, "batches").random(len(first)), data.env.codes[first]))
    return np.argsort(order)[block] % BATCHES


def score_rows(metric: str, held: HeldOut, data: TableRows) -> Estimate:
    weight = None if data.weight is None else data.weight[held.rows]
    return score(metric, held.predictions, data.y[held.rows], weight)


def measure_performance(
    candidate: Candidate, predicted: OutOfFold, data: TableRows, metric: str, batches: np.ndarray
) -> Performance | None:
    """Return None if the metric is undefined in every test environment."""
    tests = list(predicted.tests.values())
    scores, errors = np.stack([score_rows(metric, held, data) for held in tests], axis=2)
    rows = np.array([len(held.rows) for held in tests])
    counted = _counted(rows, scores)
    if not counted.any():
        return None

    def without(batch: int, held: HeldOut) -> float:
        kept = batches[held.rows] != batch
        rest = HeldOut(held.rows[kept], held.predictions[:, kept])
        return score_rows(metric, rest, data)[0].mean()

    def mean_of(other: str) -> float:
        others = np.array([score_rows(other, held, data)[0].mean() for held in tests])
        defined = others[counted & ~np.isnan(others)]
        return float(defined.mean()) if len(defined) else np.nan

    scored = np.concatenate(
        [held.rows for held, counts in zip(tests, counted, strict=True) if counts]
    )
    shown = SHOWN_FOR_CLASSES if tests[0].predictions.ndim == 3 else ()
    return Performance(
        candidate,
        metric,
        list(predicted.tests),
        rows,
        len(np.unique(data.row_blocks[scored])),
        scores,
        errors,
        np.array([[without(batch, held) for held in tests] for batch in range(BATCHES)]),
        {other: mean_of(other) for other in shown if other != metric},
    )


def _counted(rows: np.ndarray, scores: np.ndarray) -> np.ndarray:
    defined = ~np.isnan(scores).any(axis=0)
    return defined & large_enough(rows * defined)

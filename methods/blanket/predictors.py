"""What a trained `blanket` is made of. Predicting with it needs no torch."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from covshift.methods.blanket.network import Floats, Mask, SmallNetwork, with_constant
from covshift.methods.fit import Predictor, probabilities
from covshift.methods.sample import Sample

MAJORITY = 0.7  # the quantile of the members' distances from their median that is their spread
HARMLESS_SPREAD = 0.3  # a squared spread, as a share of the committee's squared training error
CLEAR_GAP = 10  # a squared distance from ERM, in squared spreads, that shows ERM to be wrong
FULL_TRUST, NO_TRUST = 0.5, 1.5  # distances beyond a column's training range, in such ranges
MAX_LOGIT = 30


@dataclass(frozen=True)
class Committee:
    """Members that predict in the sample's own units. Each has a network for every output."""

    members: list[list[SmallNetwork]]
    x_mean: Floats
    x_scale: Floats
    y_mean: float
    y_scale: float
    classifies: bool

    @classmethod
    def of(cls, members: list[list[SmallNetwork]], sample: Sample) -> Self:
        scaling = sample.x_mean, sample.x_scale, sample.y_mean, sample.y_scale
        return cls(members, *scaling, sample.n_classes > 0)

    def vote(self, x: np.ndarray) -> tuple[Floats, Floats]:
        """The members' median [row, 1 or class], and their squared spread around it [row]."""
        inputs = with_constant((x - self.x_mean) / self.x_scale)
        votes = np.array([self._predict(member, inputs) for member in self.members])
        median = np.median(votes, axis=0)
        spread = np.quantile(((votes - median) ** 2).sum(axis=2), MAJORITY, axis=0)
        return median / median.sum(axis=1, keepdims=True) if self.classifies else median, spread

    def _predict(self, member: list[SmallNetwork], inputs: Floats) -> Floats:
        outputs = np.column_stack([network(inputs) for network in member])
        if not self.classifies:
            return outputs * self.y_scale + self.y_mean
        logits = outputs.clip(-MAX_LOGIT, MAX_LOGIT)  # of several classes, each against the rest
        return probabilities(logits if len(member) == 1 else -np.logaddexp(0, -logits))


@dataclass(frozen=True)
class Guarded:
    """ERM's prediction, moved towards the committee's as far as each row allows.

    The networks' large weights cancel only near the training rows. Elsewhere, even inside every
    column's range, each goes its own way, and that disagreement hands the row back to ERM.
    """

    committee: Committee
    erm: Predictor
    share: float  # the committee's, on a row where it is trusted fully
    error: float  # its mean squared error on the training rows
    columns: Mask  # those that it reads
    low: Floats  # [column]
    high: Floats

    def __call__(self, x: np.ndarray) -> Floats:
        span = np.where(self.high > self.low, self.high - self.low, 1)
        beyond = (np.maximum(self.low - x, x - self.high) / span)[:, self.columns]
        near = (NO_TRUST - beyond.max(axis=1, initial=0)) / (NO_TRUST - FULL_TRUST)
        reach = NO_TRUST * span
        median, spread = self.committee.vote(x.clip(self.low - reach, self.high + reach))
        erm = self.erm(x)
        change = median.reshape(erm.shape) - erm
        gap = (change**2).reshape(median.shape).sum(axis=1)
        harmless = _ratio(np.full(len(x), HARMLESS_SPREAD * self.error), spread)
        agreed = np.maximum(harmless, 1 - _ratio(CLEAR_GAP * spread, gap))
        return erm + (self.share * near.clip(0, 1) * agreed * change.T).T


def _ratio(part: Floats, whole: Floats) -> Floats:
    """At most 1, which is also what 0 / 0 gives."""
    return np.divide(part, whole, out=np.ones_like(part), where=part < whole)

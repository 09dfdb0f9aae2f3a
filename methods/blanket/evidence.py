"""Compare the selection and the committee with ERM, on held-out environments or blocks.

The search compares networks by leaving out single rows. Where rows depend on each other, as a
patient's visits do, that rewards a network for recognising the patient.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from covshift.common.seeds import stream
from covshift.methods.blanket.network import Floats, Mask
from covshift.methods.blanket.predictors import Committee
from covshift.methods.contract import Method
from covshift.methods.models.constant import Mean
from covshift.methods.packing import Member, fit_population
from covshift.methods.sample import Sample
from covshift.methods.stack.folds import Fold, make_folds

BLOCK_FOLDS = 4
LEAST_TRAINING = 0.25  # a model of a smaller share of the rows says little about the final one
LEAST_GAIN = 0.05  # in held-out environments, for which columns are dropped
PROBABILITY_FLOOR = 1e-4  # so that no one row decides a log loss
PRIOR_SHARE, PRIOR_SPREAD = 0.5, 0.25  # where the rows cannot tell, an even mix is safest
# The committee's best shares that count as none and as all. It beats the single refits that are
# scored, and a little of ERM gains almost nothing.
NO_SHARE, FULL_SHARE = 0.1, 0.8
# Separable classes make every refit certain, and no held-out row objects until the boundary moves.
# With this share, no row's log loss exceeds that of the ERM beside it by more than log 2.
MOST_CLASS_SHARE = 0.5


def validation_folds(sample: Sample, seed: int) -> list[Fold]:
    """Folds of whole environments where there are several, and otherwise of whole blocks."""
    if sample.n_envs > 1:
        folds = [fold for fold in make_folds(sample, seed) if fold.envs is not None]
        if folds := [fold for fold in folds if fold.train.mean() > LEAST_TRAINING]:
            return folds
    blocks = sample.block_numbers
    part = stream(seed, "folds").permutation(blocks.max() + 1)[blocks] % BLOCK_FOLDS
    folds = [Fold(part != index, part == index, None) for index in np.unique(part)]
    return [fold for fold in folds if fold.is_usable(sample)]


@dataclass(frozen=True)
class CrossValidation:
    """Scores a choice beside `erm`, which is trained on each fold's training rows."""

    erm: Method
    sample: Sample
    folds: list[Fold]
    seed: int
    device: str = "cpu"
    _predictions: dict[bytes, list[Floats]] = field(default_factory=dict)

    def columns(self, selected: Mask) -> Mask:
        """The `selected` columns, or all if held-out environments show no clear gain from that.

        Within one environment a proxy only ever helps, so nothing there can judge a selection.
        """
        everything = np.ones_like(selected)
        if selected.all() or all(fold.envs is None for fold in self.folds):
            return selected
        ours, theirs = self._losses(selected), self._losses(everything)
        gains = (ours < theirs).all() and np.mean(ours / theirs) < 1 - LEAST_GAIN
        return selected if gains else everything

    def share(self, refits: Sequence[Committee], columns: Mask) -> float:
        """The committee's share beside ERM on these columns, from one refit for each fold."""
        if not self.folds:
            return PRIOR_SHARE
        shares, x = [], self.sample.x
        for fold, refit, erm in zip(self.folds, refits, self._held_out(columns), strict=True):
            rows = fold.held_out
            change = refit.vote(x[rows])[0] - erm
            shares.append(
                best_share(truth(self.sample)[rows] - erm, change, self.sample.share[rows])
            )
        share = float(np.interp(np.mean(shares), [NO_SHARE, FULL_SHARE], [0, 1]))
        return min(share, MOST_CLASS_SHARE) if self.sample.n_classes else share

    def _losses(self, columns: Mask) -> Floats:
        """ERM's RMSE or log loss in each fold."""
        sample, losses = self.sample, []
        for fold, predicted in zip(self.folds, self._held_out(columns), strict=True):
            y, weight = truth(sample)[fold.held_out], sample.share[fold.held_out]
            if sample.n_classes:
                chance = (y * predicted).sum(axis=1).clip(PROBABILITY_FLOOR)
                losses.append(np.average(-np.log(chance), weights=weight))
            else:
                losses.append(np.average((y - predicted)[:, 0] ** 2, weights=weight) ** 0.5)
        return np.array(losses)

    def _held_out(self, columns: Mask) -> list[Floats]:
        """ERM's predictions [row, 1 or class] from these columns, for each fold's held-out rows."""
        if (key := columns.tobytes()) not in self._predictions:
            sample, erm = self.sample.on_columns(columns), self.erm
            if not columns.any():
                sample, erm = self.sample, Method().on(Mean())
            members = [Member(erm, sample.take(fold.train), self.seed) for fold in self.folds]
            self._predictions[key] = [
                fit.predict(sample.x[fold.held_out]).reshape(fold.held_out.sum(), -1)
                for fit, fold in zip(
                    fit_population(members, device=self.device), self.folds, strict=True
                )
            ]
        return self._predictions[key]


def truth(sample: Sample) -> Floats:
    """The targets as a committee predicts them, [row, 1 or class]."""
    return np.eye(sample.n_classes)[sample.y] if sample.n_classes else sample.y[:, None]


def best_share(error: Floats, change: Floats, weight: Floats) -> float:
    """The least-squares share of `change` that mends `error`, shrunk by its uncertainty."""
    error, change = error.reshape(len(weight), -1), change.reshape(len(weight), -1)
    gains, sizes = weight * (error * change).sum(axis=1), weight * (change**2).sum(axis=1)
    if not sizes.sum() > 0:  # they predict alike, or ERM diverged
        return PRIOR_SHARE
    share = gains.sum() / sizes.sum()
    # A sandwich estimate, since a few rows can carry most of a squared error.
    doubt = (np.linalg.norm(gains - share * sizes) / sizes.sum() / PRIOR_SPREAD) ** 2
    return float(np.clip((share + doubt * PRIOR_SHARE) / (1 + doubt), 0, 1))

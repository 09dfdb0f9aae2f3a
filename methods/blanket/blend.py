"""Mix in the engine's wide MLP, for outcomes that suit it better than the search's networks."""

import numpy as np

from covshift.methods.blanket.network import Floats, Indices, Mask
from covshift.methods.fit import OnColumns, Predictor
from covshift.methods.packing import Member, fit_population
from covshift.methods.sample import Sample
from covshift.methods.stack.predictors import Mixture

FOLDS = 4
MIN_ROWS = 40
PRIOR_SHARE, PRIOR_SPREAD = 0.5, 0.25  # where the rows cannot tell, an even mix is safest
MIN_SHARE = 0.3  # a smaller one gains little, and the MLP extrapolates worse


def blended(
    committee: Predictor, held_out: Floats, rows: Indices, selected: Mask, erm: Member, device: str
) -> Predictor:
    """The committee, with as much of `erm`'s MLP as mends its `held_out` predictions for `rows`."""
    if len(rows) < MIN_ROWS or not selected.any():
        return committee
    sample = erm.sample
    x, members = sample.x[:, selected], []
    for fold in range(FOLDS):
        rest = np.setdiff1d(np.flatnonzero(sample.share), rows[fold::FOLDS])
        part = Sample(x[rest], sample.y[rest], sample.n_classes, sample.share[rest])
        members.append(Member(erm.method, part, erm.seed * FOLDS + fold))
    wide = fit_population(members, device=device)
    if any(fit.diverged for fit in wide):
        return committee
    rival = np.empty_like(held_out)
    for fold, fit in enumerate(wide):
        rival[fold::FOLDS] = fit.predict(x[rows[fold::FOLDS]])
    y = np.eye(sample.n_classes)[sample.y[rows]] if sample.n_classes else sample.y[rows]
    share = best_share(y - held_out, rival - held_out, sample.share[rows])
    if share < MIN_SHARE:
        return committee
    parts = [committee, *(OnColumns(fit.predict, selected) for fit in wide)]
    return Mixture(parts, np.array([1 - share, *[share / FOLDS] * FOLDS]), 1.0)


def best_share(error: Floats, change: Floats, weight: Floats) -> float:
    """The least-squares share of `change` that mends `error`, shrunk by its uncertainty."""
    error, change = error.reshape(len(weight), -1), change.reshape(len(weight), -1)
    gains, sizes = weight * (error * change).sum(axis=1), weight * (change**2).sum(axis=1)
    if not sizes.any():
        return 0.0
    share = gains.sum() / sizes.sum()
    # A sandwich estimate, since a few rows can carry most of a squared error.
    doubt = (np.linalg.norm(gains - share * sizes) / sizes.sum() / PRIOR_SPREAD) ** 2
    return float(np.clip((share + doubt * PRIOR_SHARE) / (1 + doubt), 0, 1))

"""The rows that a stack holds out: whole environments, and a share of all of them."""

import warnings
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from covshift.common.seeds import stream
from covshift.methods.sample import Sample

FOLDS = 3
FORWARD_CUTS = (0.4, 0.6, 0.8)  # shares of the periods that train
CLUSTERS = 6
FAMILIAR_SHARE = 0.25
FEWEST_ROWS = 10  # to train on


@dataclass(frozen=True)
class Fold:
    train: np.ndarray  # [row], bool
    held_out: np.ndarray  # [row], bool
    envs: (
        np.ndarray | None
    )  # [row]: what the held-out rows are scored by; None if they are familiar


def make_folds(sample: Sample, seed: int) -> list[Fold]:
    """Folds of new environments, then one of new rows from the familiar ones."""
    rng, blocks = stream(seed, "folds"), np.arange(len(sample.y))
    if sample.blocks is not None:
        blocks = np.unique(sample.blocks, return_inverse=True)[1]
    envs = sample.envs if sample.envs is not None and sample.n_envs > 1 else None
    ordered = sample.ordered and envs is not None
    if envs is None:
        envs = _clusters(sample, blocks, rng)
    folds = []
    for held_out in _held_out(envs, ordered, rng):
        apart = ~np.isin(blocks, blocks[held_out])
        # Blocks such as days may run through every environment, and then cannot be kept apart.
        train = apart if 2 * apart.sum() > (~held_out).sum() else ~held_out
        folds.append(Fold(train, held_out, envs))
    familiar = rng.permutation(blocks.max() + 1)[blocks] < FAMILIAR_SHARE * (blocks.max() + 1)
    folds.append(Fold(~familiar, familiar, None))
    return [
        fold
        for fold in folds
        if fold.held_out.any() and fold.train.sum() >= FEWEST_ROWS and np.ptp(sample.y[fold.train])
    ]


def _held_out(envs: np.ndarray, ordered: bool, rng: np.random.Generator) -> Iterator[np.ndarray]:
    count = envs.max() + 1
    if ordered:
        cuts = {int(np.clip(round(share * count), 1, count - 1)) for share in FORWARD_CUTS}
        return (envs >= cut for cut in sorted(cuts))
    fold = rng.permutation(count) % FOLDS
    return (fold[envs] == index for index in range(min(FOLDS, count)))


def _clusters(sample: Sample, blocks: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Environments made from the covariates. A block goes with its first row."""
    from sklearn.cluster import KMeans

    model = KMeans(min(CLUSTERS, len(blocks)), random_state=rng.integers(2**31))
    with warnings.catch_warnings(action="ignore"):  # too few distinct rows is harmless
        labels = model.fit_predict(sample.inputs.clip(-3, 3))
    return labels[np.unique(blocks, return_index=True)[1]][blocks]

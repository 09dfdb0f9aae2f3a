"""The rows that a stack holds out: whole environments, and a share of all of them."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from covshift.common.seeds import stream
from covshift.methods.engine.environments import clusters
from covshift.methods.sample import Sample

FOLDS = 3
FORWARD_CUTS = (0.4, 0.6, 0.8)  # shares of the periods that train
CLUSTERS = 6
FAMILIAR_SHARE = 0.25  # of the blocks, held out from all environments alike
FEWEST_TRAINING_ROWS = 10


@dataclass(frozen=True)
class Fold:
    train: np.ndarray  # [row], bool
    held_out: np.ndarray  # [row], bool
    # [row]: the environments that held-out rows are scored by; None if those also trained.
    envs: np.ndarray | None

    def is_usable(self, sample: Sample) -> bool:
        """Whether there are rows to score, and enough to train on, with more than one target."""
        enough = self.held_out.any() and self.train.sum() >= FEWEST_TRAINING_ROWS
        return bool(enough and np.ptp(sample.y[self.train]))


def make_folds(sample: Sample, seed: int) -> list[Fold]:
    """Folds of new environments, then one of new rows from the familiar ones."""
    rng, blocks = stream(seed, "folds"), sample.block_numbers
    envs = sample.envs if sample.envs is not None and sample.n_envs > 1 else None
    ordered = sample.ordered and envs is not None
    if envs is None:
        first_rows = np.unique(blocks, return_index=True)[1]  # a block goes with its first row
        envs = clusters(sample.inputs.clip(-3, 3), CLUSTERS, rng)[first_rows][blocks]
    folds = []
    for held_out in _held_out(envs, ordered, rng):
        apart = ~np.isin(blocks, blocks[held_out])
        # Blocks such as days may run through every environment, and then cannot be kept apart.
        train = apart if 2 * apart.sum() > (~held_out).sum() else ~held_out
        folds.append(Fold(train, held_out, envs))
    familiar = rng.permutation(blocks.max() + 1)[blocks] < FAMILIAR_SHARE * (blocks.max() + 1)
    folds.append(Fold(~familiar, familiar, None))
    return [fold for fold in folds if fold.is_usable(sample)]


def _held_out(envs: np.ndarray, ordered: bool, rng: np.random.Generator) -> Iterator[np.ndarray]:
    count = envs.max() + 1
    if ordered:
        cuts = {int(np.clip(round(share * count), 1, count - 1)) for share in FORWARD_CUTS}
        return (envs >= cut for cut in sorted(cuts))
    fold = rng.permutation(count) % FOLDS
    return (fold[envs] == index for index in range(min(FOLDS, count)))

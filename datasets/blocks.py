"""Setting rows aside in whole blocks, so that rows which depend on each other stay together."""

import numpy as np


def set_aside(
    blocks: np.ndarray, envs: np.ndarray, share: float, rng: np.random.Generator
) -> np.ndarray:
    """Mark about `share`, at most a half, of each environment's rows, in whole random blocks.

    A block that spans environments counts in that of its first row. An environment always keeps
    a block, so one that has a single block gives nothing.
    """
    _, first, block, sizes = np.unique(
        blocks, return_index=True, return_inverse=True, return_counts=True
    )
    block_envs, taken = envs[first], np.zeros(len(sizes), dtype=bool)
    for env in np.unique(block_envs):
        own = rng.permutation(np.flatnonzero(block_envs == env))
        quota = share * sizes[own].sum()
        small = own[sizes[own] <= quota]
        taken[small] = np.cumsum(sizes[small]) - sizes[small] / 2 <= quota
        if not len(small) and len(own) > 1:
            taken[own[sizes[own].argmin()]] = True
    return taken[block]

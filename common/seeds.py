"""Random streams that depend on a seed and on nothing else."""

import zlib

import numpy as np


def stream(seed: int, purpose: str) -> np.random.Generator:
    """An independent random stream for each seed and purpose."""
    return np.random.default_rng([seed, zlib.crc32(purpose.encode())])

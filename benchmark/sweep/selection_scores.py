"""What the selection rules `held-out` and `weighted` need. Neither sees a test label."""

import math
from dataclasses import replace

import numpy as np

from covshift.common.seeds import stream
from covshift.datasets import Rows, Split
from covshift.methods.contract import Method
from covshift.methods.packing import Member, fit_population
from covshift.methods.sample import Sample

HELD_OUT_SHARE = 1 / 3  # of the training environments
MAX_WEIGHT = 20  # times the mean


def held_out_rows(sample_envs: np.ndarray, ordered: bool, seed: int) -> np.ndarray:
    """Mark the rows of a third of the training environments: the latest, if they are periods."""
    envs = np.unique(sample_envs)
    order = envs[::-1] if ordered else stream(seed, "held-out environments").permutation(envs)
    return np.isin(sample_envs, order[: math.ceil(HELD_OUT_SHARE * len(envs))])


def towards_target(split: Split) -> Rows:
    """The validation rows, weighted by a logistic estimate of the target's density ratio."""
    assert split.unlabelled is not None
    x = np.concatenate([split.train.x, split.unlabelled])
    is_target = np.repeat([0, 1], [len(split.train), len(split.unlabelled)])
    (classifier,) = fit_population([Member(Method(), Sample(x, is_target, 2))])
    source, target = classifier.predict(split.validation.x).clip(1e-12).T
    odds = target / source
    weight = (odds / odds.mean()).clip(max=MAX_WEIGHT)
    given = split.validation.weight
    return replace(split.validation, weight=weight if given is None else weight * given)

"""What CORAL and MMD share: a penalty on the distance between two environments' hidden features.

DomainBed averages the distance over all pairs of environments. Each step here draws one pair, and
rows from both by their weights. That has the same expectation, at a cost that does not grow with
the number of environments, and a small environment gets as many rows as a large one.
"""

from collections.abc import Iterator
from typing import ClassVar

import numpy as np
import torch
from torch import Tensor

from covshift.methods import LogUniform, Method, Population, Sample, Step, Tuned, tune
from covshift.methods.engine.population import DRAWN_AHEAD
from covshift.methods.models.contract import Need

ROWS = 32  # from each environment of a pair, as in DomainBed's batches


class _Matching(Method):
    """The mean risk over environments, plus `strength` times a distance between their features."""

    needs: ClassVar[tuple[Need, ...]] = ("features",)
    needs_envs = True

    strength: Tuned = tune(1.0, LogUniform(0.1, 10))

    def distance(self, first: Tensor, second: Tensor) -> Tensor:
        """How far apart [seed, trial] two sets of features [seed, trial, unit, row] are."""
        raise NotImplementedError

    def objective(self, step: Step) -> Tensor:
        if "pairs" not in step.state:
            step.state["pairs"] = pairs(step.population)
        first, second = step.features_of(next(step.state["pairs"])).chunk(2, -1)
        return step.mean(step.risks) + self.strength * self.distance(first, second)


def pairs(population: Population) -> Iterator[Tensor]:
    """Endless rows [seed, 1, column, 2 * ROWS]: half from one environment, half from another."""
    draws = map(_pair_rows, population.samples, population.rngs("pairs of environments"))
    x = population.x.mT
    seeds = torch.arange(len(x), device=x.device)[:, None, None]
    for blocks in zip(*draws, strict=True):
        for rows in torch.as_tensor(np.stack(blocks, 1), device=x.device):
            yield x[seeds, 0, rows.unsqueeze(1)].mT


def _pair_rows(sample: Sample, rng: np.random.Generator) -> Iterator[np.ndarray]:
    """Endless blocks of row numbers [step, 2 * ROWS]."""
    assert sample.envs is not None
    rows = np.flatnonzero(sample.share)
    rows = rows[np.argsort(sample.envs[rows], kind="stable")]
    envs, share = np.unique(sample.envs[rows], return_inverse=True)[1], sample.share[rows]
    # The rows of environment e divide the interval from e to e + 1 by their weights.
    ends, count = np.cumsum(share / np.bincount(envs, share)[envs]), envs[-1] + 1
    while True:
        first = rng.integers(count, size=DRAWN_AHEAD)
        second = (first + rng.integers(1, max(count, 2), DRAWN_AHEAD)) % count
        places = np.column_stack([first, second]).repeat(ROWS, 1)
        yield rows[np.searchsorted(ends[:-1], places + rng.random(places.shape))]

"""Many fits as one: a grid of seeds by trials.

Every tensor in the engine starts with the axes [seed, trial]. What a seed's trials share, such as
its rows and random draws, has a trial axis of length 1 and broadcasts. Rows are the last axis.
"""

import zlib
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import torch
from torch import Tensor

from covshift.methods.losses import Loss, Squared
from covshift.methods.sample import Sample

MODELS = ("linear", "mlp")
TABLE_LAYERS = (64,)
IMAGE_LAYERS = (256, 256)
DRAWN_AHEAD = 100


def hidden_layers(model: str, image: bool) -> tuple[int, ...]:
    return () if model == "linear" else IMAGE_LAYERS if image else TABLE_LAYERS


@dataclass(frozen=True)
class Population:
    """One sample per seed, all of one shape, each fitted `trials` times."""

    samples: Sequence[Sample]
    seeds: Sequence[int]
    trials: int
    loss: Loss
    hidden: tuple[int, ...] = ()
    device: str = "cpu"

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.seeds), self.trials

    @property
    def n_rows(self) -> int:
        return self.samples[0].x.shape[0]

    @property
    def n_columns(self) -> int:
        return self.samples[0].x.shape[1]

    @property
    def image(self) -> bool:
        return self.samples[0].image

    @property
    def linear(self) -> bool:
        return not self.hidden

    @property
    def least_squares(self) -> bool:
        """A linear model under squared loss, which has closed forms."""
        return self.linear and isinstance(self.loss, Squared)

    @cached_property
    def x(self) -> Tensor:
        """Standardised covariates [seed, 1, column, row]."""
        return self.stack([sample.inputs for sample in self.samples]).mT

    @cached_property
    def y(self) -> Tensor:
        """Targets [seed, 1, output, row]."""
        return self.stack([sample.targets for sample in self.samples])

    @cached_property
    def weight(self) -> Tensor:
        """The user's sample weights [seed, 1, row], summing to 1."""
        return self.stack([sample.share for sample in self.samples])

    def tensor(self, values: Any) -> Tensor:
        return torch.as_tensor(values, dtype=torch.float32, device=self.device)

    def stack(self, per_seed: Sequence[np.ndarray]) -> Tensor:
        """One array per seed, as a tensor [seed, 1, ...]."""
        stacked = per_seed[0][None] if len(per_seed) == 1 else np.stack(per_seed)
        return self.tensor(stacked[:, None])

    def rngs(self, purpose: str) -> list[np.random.Generator]:
        """A stream per seed, keyed by purpose, so that no member's draws depend on another's."""
        return [np.random.default_rng([seed, zlib.crc32(purpose.encode())]) for seed in self.seeds]

    def stream(
        self, purpose: str, draw: Callable[[np.random.Generator, int], np.ndarray]
    ) -> Iterator[Tensor]:
        """Endless per-step draws [seed, 1, ...]; `draw(rng, count)` makes `count` at once."""
        rngs = self.rngs(purpose)
        while True:
            block = torch.as_tensor(np.stack([draw(rng, DRAWN_AHEAD) for rng in rngs], axis=1))
            yield from block.to(self.device).unsqueeze(2).unbind()

    def each(self, values: Tensor, compute: Callable[[float], Tensor]) -> Tensor:
        """Run `compute` once per distinct value of a hyperparameter; give each member its own."""
        distinct, which = values.unique(return_inverse=True)
        results = [compute(value) for value in distinct.tolist()]
        if len(results) == 1:
            return results[0]
        options = torch.stack([r.expand(*self.shape, *r.shape[2:]) for r in results], dim=2)
        return options.flatten(0, 1)[range(which.numel()), which.flatten()].unflatten(0, self.shape)


def product(left: Tensor, right: Tensor) -> Tensor:
    """Matrix products over [seed, trial]; a seed's trials share one product where they can."""
    seeds, trials, height, inner = left.shape
    if right.shape[1] == 1:
        tall = torch.bmm(left.reshape(seeds, trials * height, inner), right.squeeze(1))
        return tall.view(seeds, trials, height, -1)
    return left @ right


def normalised(weights: Tensor) -> Tensor:
    """Weights that sum to 1 along the last axis, or stay all zero."""
    return weights / weights.sum(-1, keepdim=True).clamp_min(1e-30)

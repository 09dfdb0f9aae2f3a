"""Many fits as one: a grid of seeds by trials.

Every tensor in the engine starts with the axes [seed, trial]. What a seed's trials share, such as
its rows and random draws, has a trial axis of length 1 and broadcasts. Rows are the last axis.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, TypeVar

import numpy as np
import torch
from torch import Tensor

from covshift.common.seeds import stream
from covshift.methods.engine.losses import Loss, Squared
from covshift.methods.sample import Sample

DRAWN_AHEAD = 100

T = TypeVar("T")


@dataclass(frozen=True)
class Population:
    """One sample per seed, all of one shape, each fitted `trials` times."""

    samples: Sequence[Sample]
    seeds: Sequence[int]
    trials: int
    loss: Loss
    device: str = "cpu"
    keep_history: bool = False  # whether each fit keeps its earlier states, for a training curve
    # Each member's store for `once`, seed by seed. Those that differ only in model share one.
    # A copy made by `replace` has none, since it may hold other samples.
    stages: list[dict[str, Any]] = field(default_factory=list, init=False)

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
    def n_outputs(self) -> int:
        """One for a number or for two classes, and otherwise one for each class."""
        n_classes = self.samples[0].n_classes
        return n_classes if n_classes > 2 else 1

    @property
    def squared(self) -> bool:
        """Whether the loss is squared error, under which a linear model has closed forms."""
        return isinstance(self.loss, Squared)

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

    @cached_property
    def x_target(self) -> Tensor:
        """Unlabelled target rows [seed, 1, column, target row], standardised as `x` is."""
        if any(sample.x_target is None for sample in self.samples):
            raise ValueError("a method that reads target rows must set needs_target = True")
        return self.stack([(s.x_target - s.x_mean) / s.x_scale for s in self.samples]).mT

    def hold_out(self, share: float = 0.2) -> Tensor:
        """Mark about `share` of the rows [seed, 1, row], in whole blocks, for the method's own use.

        To keep them out of training, give them no weight.
        """
        marks = []
        for sample, rng in zip(self.samples, self.rngs("hold-out"), strict=True):
            count = sample.block_numbers.max() + 1
            held_out = rng.permutation(count) < np.clip(round(share * count), 1, count - 1)
            marks.append(held_out[sample.block_numbers])
        return self.stack(marks).bool()

    def members(self, tensor: Tensor) -> np.ndarray:
        """A tensor as an array with an entry for every seed and trial."""
        array = tensor.detach().cpu().numpy()
        return np.broadcast_to(array, (*self.shape, *array.shape[2:]))

    def tensor(self, values: Any) -> Tensor:
        return torch.as_tensor(values, dtype=torch.float32, device=self.device)

    # A written-out gradient may be the first to ask for the rows, and a later stage's autograd
    # could not use a tensor that was made in inference mode.
    @torch.inference_mode(False)
    def stack(self, per_seed: Sequence[np.ndarray]) -> Tensor:
        """One array per seed, as a tensor [seed, 1, ...]."""
        stacked = per_seed[0][None] if len(per_seed) == 1 else np.stack(per_seed)
        return self.tensor(stacked[:, None])

    def rngs(self, purpose: str) -> list[np.random.Generator]:
        """A stream per seed, keyed by purpose, so that no member's draws depend on another's."""
        return [stream(seed, purpose) for seed in self.seeds]

    def stream(
        self, purpose: str, draw: Callable[[np.random.Generator, int], np.ndarray]
    ) -> Iterator[Tensor]:
        """Endless per-step draws [seed, 1, ...]; `draw(rng, count)` makes `count` at once."""
        rngs = self.rngs(purpose)
        while True:
            block = torch.as_tensor(np.stack([draw(rng, DRAWN_AHEAD) for rng in rngs], axis=1))
            yield from block.to(self.device).unsqueeze(2).unbind()

    def once(self, stage: str, compute: Callable[[], Sequence[T]]) -> list[T]:
        """Each member's result of a stage that does not depend on the model, seed by seed.

        Where the same members have been trained with another model, their results are reused.
        """
        if self.stages and all(stage in store for store in self.stages):
            return [store[stage] for store in self.stages]
        results = list(compute())
        for store, result in zip(self.stages, results, strict=False):
            store[stage] = result
        return results

    def tensor_once(self, stage: str, compute: Callable[[], Tensor]) -> Tensor:
        """As `once`, for a stage whose result is a tensor [seed, trial, ...]."""
        members = self.once(stage, lambda: compute().flatten(0, 1).unbind())
        return torch.stack(members).unflatten(0, self.shape)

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

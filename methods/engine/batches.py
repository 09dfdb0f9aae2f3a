"""What a training step reads: rows, or for least squares their second moments."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from functools import cached_property, partial
from itertools import repeat
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from covshift.methods.engine.environments import Redrawn
from covshift.methods.engine.network import Network
from covshift.methods.engine.population import Population, normalised
from covshift.methods.engine.sparse import Pixels, SparseRows

WEIGHTINGS_AHEAD = 128
GATHERED_CELLS = 1 << 15


@dataclass(frozen=True)
class Batch:
    """The rows of one step."""

    x: Tensor  # [seed, trial, column, row]
    y: Tensor  # [seed, trial, output, row]
    weight: Tensor  # [seed, trial, row], summing to 1
    envs: Tensor | None = None  # [seed, trial, env, row], where environments are fixed
    rows: Tensor | None = None  # [seed, row]: their places in the sample, if they are not all of it


class Moments(NamedTuple):
    """One step's second moments, and a way to get the environments that they are taken under."""

    values: Tensor  # [seed, trial, env * term, term]
    envs: Callable[[], Tensor]


class TrainAlone(Exception):
    """Members cannot share this training, as when a parameter lacks the axes [seed, trial]."""


@dataclass
class Feed:
    """The source of a run's batches, environments, moments and random draws."""

    population: Population
    weights: Tensor | None  # [seed, trial, row], on top of the user's
    environments: Tensor | Redrawn | None
    batch_size: int
    changes_rows: bool = False  # whether the method transforms each batch
    state: dict[str, Any] = field(default_factory=dict)
    streams: dict[str, Iterator[Tensor]] = field(default_factory=dict)
    networks: dict[str, Network] = field(default_factory=dict)  # the method's own
    _own: dict[int, Tensor] = field(default_factory=dict)

    @property
    def partial(self) -> bool:
        """Whether a batch holds only some of the rows."""
        return self.batch_size < self.population.n_rows

    def own_parameters(self) -> list[Tensor]:
        """The parameters of the method's own networks and of its state, oldest first."""
        found = [tensor for network in self.networks.values() for tensor in network.parameters]
        plain = list(_parameters_in(self.state.values()))
        if plain and self.population.shape != (1, 1):
            raise TrainAlone
        self._own.update({id(tensor): tensor for tensor in (*found, *plain)})
        return list(self._own.values())

    @cached_property
    def sparse(self) -> SparseRows:
        return SparseRows(self.population.x)

    @cached_property
    def pixels(self) -> list[Pixels]:
        return [Pixels.of(sample) for sample in self.population.samples]

    @cached_property
    def whole(self) -> Batch:
        population = self.population
        weight = population.weight if self.weights is None else population.weight * self.weights
        envs = self.environments if isinstance(self.environments, Tensor) else None
        return Batch(population.x, population.y, normalised(weight), envs)

    @cached_property
    def batches(self) -> Iterator[Batch]:
        """Shuffled passes over the rows, or all rows each time if they fit in one batch."""
        whole, n_rows, size = self.whole, self.population.n_rows, self.batch_size
        rngs = self.population.rngs("batches")
        flat = whole.x.mT.flatten(0, 2)
        offsets = torch.arange(len(rngs), device=flat.device)[:, None] * n_rows
        ahead = max(GATHERED_CELLS // (size * flat.shape[1]), 1) * size

        def take(tensor: Tensor, rows: Tensor) -> Tensor:
            index = rows.view(len(rngs), *[1] * (tensor.ndim - 2), -1)
            return tensor.gather(-1, index.expand(*tensor.shape[:-1], -1)).unflatten(-1, (-1, size))

        def gather(rows: Tensor) -> Iterator[Batch]:
            """Several small batches at once, since each call costs more than its copying."""
            x = flat.index_select(0, (rows + offsets).flatten())
            parts = [
                x.view(len(rngs), 1, -1, size, flat.shape[1]).mT.unbind(2),
                take(whole.y, rows).unbind(-2),
                normalised(take(whole.weight, rows)).unbind(-2),
                repeat(None) if whole.envs is None else take(whole.envs, rows).unbind(-2),
                rows.split(size, 1),
            ]
            return map(Batch, *parts)

        def generate() -> Iterator[Batch]:
            while not self.partial:
                yield whole
            while True:
                orders = np.stack([rng.permutation(n_rows)[n_rows % size :] for rng in rngs])
                for rows in torch.as_tensor(orders, device=flat.device).split(ahead, 1):
                    yield from gather(rows)

        return generate()

    @cached_property
    def weighting_rngs(self) -> list[np.random.Generator]:
        return self.population.rngs("weightings")

    def envs(self, batch: Batch, features: Callable[[], Tensor] | None = None) -> Tensor:
        """A batch's environments [seed, trial, env, row], each summing to 1 or empty."""
        source, weight = self.environments, batch.weight.unsqueeze(2)
        if isinstance(source, Redrawn):
            x = features().detach().float() if features and source.of_features else batch.x
            pairs = zip(x, self.weighting_rngs, strict=True)
            drawn = torch.stack([source.weighting(rows, rng, source.count) for rows, rng in pairs])
            return normalised(weight * drawn)
        return weight if batch.envs is None else normalised(weight * batch.envs)

    @cached_property
    def env_share(self) -> Tensor:
        """Equal shares [seed, trial, env] for the environments that hold any rows."""
        if isinstance(self.environments, Redrawn):
            return normalised(self.population.tensor(np.ones((1, 1, self.environments.count))))
        return normalised(self.envs(self.whole).sum(-1).sign())

    @cached_property
    def pooled_moments(self) -> Tensor:
        return second_moments(self.whole, self.whole.weight.unsqueeze(2)).squeeze(2)

    @cached_property
    def minus_identity(self) -> Tensor:
        """The coefficients [seed, trial, output, output] that the targets have in a residual."""
        eye = torch.eye(self.population.n_outputs, device=self.population.device)
        return (-eye).expand(*self.population.shape, -1, -1)

    @cached_property
    def moments(self) -> Iterator[Moments]:
        """Each step's second moments."""
        if isinstance(self.environments, Redrawn):
            return self._redrawn_moments(self.environments)
        envs = self.envs(self.whole)
        return repeat(Moments(second_moments(self.whole, envs).flatten(2, 3), lambda: envs))

    def _redrawn_moments(self, source: Redrawn) -> Iterator[Moments]:
        """Many steps' weights at once, times every distinct product of two terms."""
        terms = _terms(self.whole)
        size = terms.shape[2]
        left, right = torch.triu_indices(size, size, device=terms.device)
        pairs = (terms[:, :, left] * terms[:, :, right] * self.whole.weight.unsqueeze(2)).mT
        square = left.new_empty(size, size)
        square[left, right] = square[right, left] = torch.arange(len(left), device=terms.device)
        one = int(square[self.population.n_columns, self.population.n_columns])
        steps = max(WEIGHTINGS_AHEAD // source.count, 1)

        def weights(x: Tensor, rng: np.random.Generator) -> Tensor:
            return source.weighting(x, rng, steps * source.count)

        def envs_of(states: list[Any], index: int) -> Tensor:
            """Keeping all weights would spill the cache, so the few that are wanted are redrawn."""
            if again[0] is not states:
                for rng, state in zip(spare_rngs, states, strict=True):
                    rng.bit_generator.state = state
                again[:] = states, torch.stack(list(map(weights, self.whole.x, spare_rngs)))
            own = again[1].split(source.count, 2)[index]
            return normalised(self.whole.weight.unsqueeze(2) * own)

        again: list[Any] = [None, None]  # the latest streams' states, and their weights
        spare_rngs = self.population.rngs("weightings")
        while True:
            states = [rng.bit_generator.state for rng in self.weighting_rngs]
            seeds = zip(self.whole.x, self.weighting_rngs, pairs, strict=True)
            sums = torch.stack([weights(x, rng) @ terms for x, rng, terms in seeds])
            sums = sums / sums[..., one, None]
            block = sums.gather(-1, square.flatten().expand(*sums.shape[:-1], -1))
            for index, values in enumerate(block.view(*sums.shape[:2], steps, -1, size).unbind(2)):
                yield Moments(values, partial(envs_of, states, index))


def _parameters_in(values: Iterable[object]) -> Iterator[Tensor]:
    for value in values:
        if isinstance(value, nn.Parameter | nn.Module):
            found = value.parameters() if isinstance(value, nn.Module) else [value]
            yield from (parameter for parameter in found if parameter.requires_grad)
        elif isinstance(value, list | tuple | dict):
            yield from _parameters_in(value.values() if isinstance(value, dict) else value)


def _terms(batch: Batch) -> Tensor:
    """[x, 1, y] as [seed, 1, term, row]."""
    return torch.cat([batch.x, torch.ones_like(batch.y[:, :, :1]), batch.y], 2)


def second_moments(batch: Batch, envs: Tensor) -> Tensor:
    """Weighted products of [x, 1, y] with itself: [seed, trial, env, term, term]."""
    moments = [
        (terms * env) @ terms.T
        for (terms,), weights in zip(_terms(batch), envs, strict=True)
        for env in weights.flatten(0, 1)
    ]
    return torch.stack(moments).unflatten(0, envs.shape[:3])

"""What a training step reads: rows, or for least squares their second moments."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from itertools import repeat

import numpy as np
import torch
from torch import Tensor

from covshift.methods.environments import Redrawn
from covshift.methods.population import Population, normalised
from covshift.methods.sparse import MOST_NONZERO, Pixels, SparseRows

# Widths up to which second moments are cheaper than rows, for fixed and for redrawn weights.
MOMENT_COLUMNS = 128
REDRAWN_MOMENT_COLUMNS = 40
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


@dataclass
class Feed:
    """The source of a run's batches, environments, moments and random draws."""

    population: Population
    weights: Tensor | None  # [seed, trial, row], on top of the user's
    environments: Tensor | Redrawn | None
    batch_size: int
    state: dict[str, Tensor] = field(default_factory=dict)
    streams: dict[str, Iterator[Tensor]] = field(default_factory=dict)

    @property
    def partial(self) -> bool:
        """Whether a batch holds only some of the rows."""
        return self.batch_size < self.population.n_rows

    @property
    def has_moments(self) -> bool:
        population = self.population
        if isinstance(self.environments, Redrawn):
            narrow = population.n_columns <= REDRAWN_MOMENT_COLUMNS
            return population.least_squares and narrow and not self.partial
        return population.least_squares and population.n_columns <= MOMENT_COLUMNS

    @property
    def is_sparse(self) -> bool:
        redrawn = isinstance(self.environments, Redrawn)
        return redrawn and self.population.linear and not self.partial and self.sparse.worthwhile

    @cached_property
    def sparse(self) -> SparseRows:
        return SparseRows(self.population.x)

    @property
    def is_mostly_blank(self) -> bool:
        population = self.population
        if population.linear or not (population.image and self.partial):
            return False
        return population.device == "cpu" and all(p.density < MOST_NONZERO for p in self.pixels)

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
    def moments(self) -> Iterator[Tensor]:
        """Each step's second moments per environment [seed, trial, env * term, term]."""
        if isinstance(self.environments, Redrawn):
            return self._redrawn_moments(self.environments)
        fixed = second_moments(self.whole, self.envs(self.whole)).flatten(2, 3)
        return iter(lambda: fixed, None)

    def _redrawn_moments(self, source: Redrawn) -> Iterator[Tensor]:
        """Many steps' weights at once, times every distinct product of two terms."""
        terms = _terms(self.whole)
        size = terms.shape[2]
        left, right = torch.triu_indices(size, size, device=terms.device)
        pairs = (terms[:, :, left] * terms[:, :, right] * self.whole.weight.unsqueeze(2)).mT
        square = left.new_empty(size, size)
        square[left, right] = square[right, left] = torch.arange(len(left), device=terms.device)
        one = int(square[self.population.n_columns, self.population.n_columns])
        steps = max(WEIGHTINGS_AHEAD // source.count, 1)
        while True:
            seeds = zip(self.whole.x, self.weighting_rngs, pairs, strict=True)
            sums = torch.stack(
                [source.weighting(x, rng, steps * source.count) @ p for x, rng, p in seeds]
            )
            sums = sums / sums[..., one, None]
            block = sums.gather(-1, square.flatten().expand(*sums.shape[:-1], -1))
            yield from block.view(*sums.shape[:2], steps, -1, size).unbind(2)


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

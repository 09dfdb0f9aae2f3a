"""Environments as rows of sample weights [seed, trial, env, row], fixed or redrawn at each step."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from covshift.methods.engine.population import Population

# Maps one seed's covariates [trial, column, row] to `count` positive weights [trial, count, row].
Weighting = Callable[[Tensor, np.random.Generator, int], Tensor]


@dataclass(frozen=True)
class Redrawn:
    """`count` fresh weightings at every step, of the inputs or of the last hidden layer."""

    weighting: Weighting
    count: int
    of_features: bool = False


def from_labels(labels: Tensor, count: int | None = None) -> Tensor:
    """A row of 0/1 weights for each value of `labels` [seed, trial, row]."""
    values = torch.arange(count or int(labels.max()) + 1, device=labels.device)
    return (labels.unsqueeze(2) == values[:, None]).float()


def given(population: Population) -> Tensor | None:
    """The environments that came with the rows, for a method that declares `needs_envs`."""
    labels = [sample.envs for sample in population.samples if sample.envs is not None]
    return from_labels(population.stack(labels)) if labels else None


def kmeans(population: Population, n_clusters: Tensor | int) -> Tensor:
    """K-means clusters of the covariates. Members with fewer clusters get empty environments."""

    def cluster(count: float) -> Tensor:
        pairs = zip(population.samples, population.rngs("k-means"), strict=True)
        return population.stack([clusters(s.inputs, int(count), rng, s.weight) for s, rng in pairs])

    counts = population.tensor(n_clusters).expand(population.shape)
    return from_labels(population.each(counts, cluster))


def clusters(
    x: np.ndarray, count: int, rng: np.random.Generator, weight: np.ndarray | None = None
) -> np.ndarray:
    """Each row's K-means cluster, of at most `count`."""
    from sklearn.cluster import KMeans

    model = KMeans(min(count, len(x)), random_state=rng.integers(2**31))
    with warnings.catch_warnings(action="ignore"):  # too few distinct rows is harmless
        return model.fit_predict(x, sample_weight=weight)

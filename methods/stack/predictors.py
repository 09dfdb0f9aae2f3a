"""What a trained stack is made of. Predicting with it needs no torch and no scikit-learn."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from covshift.methods.fit import Predictor, probabilities
from covshift.methods.sample import Sample

LEAST_PROBABILITY = 1e-6
MOST_BINS, BINNED_COLUMNS = 10, 400  # for one column, and for all together


@dataclass(frozen=True)
class Mixture:
    """A weighted mean of predictions. Probabilities are then flattened by a temperature."""

    members: list[Predictor]
    weights: np.ndarray
    temperature: float

    def __call__(self, x: np.ndarray) -> np.ndarray:
        mean = np.tensordot(self.weights, [predict(x) for predict in self.members], 1)
        if mean.ndim == 1 or self.temperature == 1:
            return mean
        return probabilities(np.log(mean.clip(LEAST_PROBABILITY)) / self.temperature)


@dataclass(frozen=True)
class Squashed:
    """Numbers as they are near their median, and growing as a logarithm in the tails."""

    centre: np.ndarray  # [column]
    reach: np.ndarray  # [column]: about how far the straight part goes; 0 for an indicator

    @classmethod
    def of(cls, sample: Sample, deviations: float) -> Self:
        low, centre, high = np.quantile(sample.x, [0.16, 0.5, 0.84], axis=0)
        spread = np.where(high > low, (high - low) / 2, sample.x_scale)
        return cls(centre, np.where(sample.indicators, 0, deviations * spread))

    def __call__(self, x: np.ndarray) -> np.ndarray:
        squashed = np.arcsinh((x - self.centre) / np.where(self.reach > 0, self.reach, 1))
        return np.where(self.reach > 0, squashed, x).astype(np.float32)


@dataclass(frozen=True)
class Binned:
    """Each column, and a ramp from 0 to 1 across each quantile bin (Gorishniy et al. 2022)."""

    squashed: Squashed
    columns: np.ndarray  # [bin]
    low: np.ndarray  # [bin]
    high: np.ndarray  # [bin]

    @classmethod
    def of(cls, sample: Sample) -> Self:
        numbers = np.flatnonzero(~sample.indicators)
        count = int(np.clip(BINNED_COLUMNS // max(len(numbers), 1), 1, MOST_BINS))
        edges = np.quantile(sample.x[:, numbers], np.linspace(0, 1, count + 1), axis=0).T
        column, start = np.nonzero(np.diff(edges))
        low, high = edges[column, start], edges[column, start + 1]
        return cls(Squashed.of(sample, 4), numbers[column], low, high)

    def __call__(self, x: np.ndarray) -> np.ndarray:
        ramps = ((x[:, self.columns] - self.low) / (self.high - self.low)).clip(0, 1)
        return np.hstack([self.squashed(x), ramps], dtype=np.float32)


@dataclass(frozen=True)
class OnFeatures:
    """A predictor that was trained on changed inputs."""

    features: Squashed | Binned
    predict: Predictor

    def __call__(self, x: np.ndarray) -> np.ndarray:
        return self.predict(self.features(x))


@dataclass(frozen=True)
class FromRoot:
    """A predictor of the target's square root. `offset` restores the mean that squaring loses."""

    predict: Predictor
    offset: float

    def __call__(self, x: np.ndarray) -> np.ndarray:
        return self.predict(x).clip(0) ** 2 + self.offset


@dataclass(frozen=True)
class Forest:
    """The nodes of all trees in flat arrays. A leaf is its own child."""

    roots: np.ndarray  # [tree]
    column: np.ndarray  # [node]
    threshold: np.ndarray  # [node]
    children: np.ndarray  # [node, 2]: for values up to the threshold, and for those above
    value: np.ndarray  # [node] or [node, class]

    @classmethod
    def of(cls, forest: Any, n_classes: int) -> Self:
        """From a fitted scikit-learn forest."""
        trees = [estimator.tree_ for estimator in forest.estimators_]
        roots = np.cumsum([0, *(tree.node_count for tree in trees[:-1])])
        children = np.concatenate(
            [np.column_stack([t.children_left, t.children_right]) for t in trees], dtype=np.int32
        )
        leaf = children[:, 0] < 0
        children += np.repeat(roots, [tree.node_count for tree in trees]).astype(np.int32)[:, None]
        children[leaf] = np.flatnonzero(leaf)[:, None]
        column, threshold, seen = (
            np.concatenate([getattr(tree, name) for tree in trees])
            for name in ("feature", "threshold", "value")
        )
        value = seen[:, 0, 0]
        if n_classes:
            value = np.zeros((len(seen), n_classes), np.float32)
            value[:, forest.classes_] = seen[:, 0]
        return cls(roots, column.clip(0).astype(np.int32), threshold, children, value)

    def __call__(self, x: np.ndarray) -> np.ndarray:
        cells = np.ascontiguousarray(x, np.float32).ravel()  # the type that the trees were cut in
        nodes = np.tile(self.roots, len(x))
        starts = np.repeat(np.arange(len(x)) * x.shape[1], len(self.roots))
        moving = np.arange(len(nodes))
        while len(moving):
            at = nodes[moving]
            above = cells[starts[moving] + self.column[at]] > self.threshold[at]
            nodes[moving] = reached = self.children[at, above.view(np.uint8)]
            moving = moving[reached != at]
        values = self.value[nodes.reshape(len(x), len(self.roots))]
        return values.mean(axis=1, dtype=float)

"""The base learners that a stack combines: each fails in its own way when the rows move."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import ClassVar

import numpy as np

from covshift.common.seeds import stream
from covshift.methods.contract import Method
from covshift.methods.engine.exact import solve
from covshift.methods.engine.network import Trained
from covshift.methods.engine.population import Population
from covshift.methods.fit import Predictor
from covshift.methods.models.constant import Mean
from covshift.methods.models.contract import Model
from covshift.methods.models.linear import Linear
from covshift.methods.models.mlp import MLP
from covshift.methods.models.trees import Trees
from covshift.methods.packing import Member, fit_population
from covshift.methods.sample import Sample
from covshift.methods.stack.predictors import (
    Binned,
    Forest,
    FromRoot,
    Mixture,
    OnFeatures,
    Squashed,
)

FOREST_ROWS = 20_000  # that one tree sees; its size grows with them
NETWORK_ROWS = 200_000


class _Ridge(Method):
    model: ClassVar[Model] = Linear()

    strength: float = 0.0

    def train(self, population: Population) -> Trained:
        return solve(population, ridge=population.tensor([[self.strength]]))


class _ExtraTrees(Model):
    """Extremely randomised trees (Geurts et al. 2006). They never extrapolate."""

    def fit(self, sample: Sample, seed: int) -> Predictor:
        from sklearn.ensemble import ExtraTreesClassifier, ExtraTreesRegressor

        forest = (ExtraTreesClassifier if sample.n_classes else ExtraTreesRegressor)(
            60, min_samples_leaf=4, max_features=0.5, random_state=seed
        )
        if len(sample.y) > FOREST_ROWS:
            forest.set_params(bootstrap=True, max_samples=FOREST_ROWS)
        return Forest.of(forest.fit(sample.x, sample.y, sample.weight), sample.n_classes)


@dataclass(frozen=True)
class Learner:
    """A method with its model, and what is done to the rows before it sees them."""

    name: str
    method: Method
    prior: float = 1.0  # its weight before any evidence, relative to the others
    features: Callable[[Sample], Squashed | Binned] | None = None
    on_root: bool = False  # learn the square root of a target that is never negative
    copies: int = 1  # from different seeds, in the final fit

    def fit(self, sample: Sample, seed: int, device: str, final: bool = False) -> Predictor | None:
        """The trained predictor, or None if training diverged."""
        if self.features:
            if len(sample.y) > NETWORK_ROWS:
                sample = sample.take(stream(seed, "rows").permutation(len(sample.y))[:NETWORK_ROWS])
            features = self.features(sample)
            changed = replace(sample, x=features(sample.x), feature_groups=None)
            predict = replace(self, features=None).fit(changed, seed, device, final)
            return predict and OnFeatures(features, predict)
        if self.on_root:
            roots = replace(sample, y=np.sqrt(sample.y))
            if (predict := replace(self, on_root=False).fit(roots, seed, device, final)) is None:
                return None
            squares = (
                np.concatenate([predict(sample.x[rows]) for rows in sample.chunks()]).clip(0) ** 2
            )
            return FromRoot(predict, float(sample.share @ (sample.y - squares)))
        seeds = stream(seed, self.name).integers(2**31, size=self.copies if final else 1).tolist()
        fits = fit_population([Member(self.method, sample, each) for each in seeds], device=device)
        sound = [fit.predict for fit in fits if not fit.diverged]
        if len(sound) > 1:
            return Mixture(sound, np.full(len(sound), 1 / len(sound)), 1.0)
        return sound[0] if sound else None


def base_learners(sample: Sample, steps: int | None) -> list[Learner]:
    """The learners for these rows. `steps`, if given, overrides each one's schedule."""
    erm = Method(steps=steps)
    clipped, squashed = (partial(Squashed.of, deviations=reach) for reach in (6, 1.5))
    greedy = Trees(steps=500, leaves=16, leaf_rows=10, leaf_penalty=3.0, column_share=0.6)
    fine = Trees(steps=700, rate=0.07, leaves=24, leaf_rows=8, leaf_penalty=3.0)
    found = [
        # A model of fewer environments often loses to a constant where the final one would not.
        Learner("constant", erm.on(Mean()), prior=0.01),
        Learner("linear", _Ridge(strength=0.003), features=clipped),
        Learner("ridge", _Ridge(strength=0.1), features=clipped),
        Learner("trees", erm.on(Trees())),
        Learner("greedy_trees", erm.on(replace(greedy, random_splits=False))),
        Learner("forest", erm.on(_ExtraTrees())),
        Learner("smooth_mlp", erm.on(MLP(decay=1e-2, steps=600)), features=clipped, copies=2),
        Learner("deep_mlp", erm.on(MLP(depth=2, decay=2e-4)), features=squashed, copies=3),
    ]
    if sample.n_classes:
        return found
    binned = MLP(depth=2, rate=5e-3, steps=800)
    return [
        *found,
        Learner("fine_trees", erm.on(fine), on_root=bool(sample.y.min() >= 0)),
        Learner("binned_mlp", erm.on(binned), features=Binned.of, copies=3),
    ]

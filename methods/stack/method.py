"""Stack: unlike models, weighted by how they fare in environments that they never saw."""

from typing import ClassVar

import numpy as np
from threadpoolctl import threadpool_limits

from covshift.common.seeds import stream
from covshift.methods.contract import Method
from covshift.methods.engine.population import Population
from covshift.methods.fit import Fit, predict_all
from covshift.methods.models.contract import Model, OwnModel
from covshift.methods.sample import Sample
from covshift.methods.stack.combination import Evidence, combine
from covshift.methods.stack.folds import Fold, make_folds
from covshift.methods.stack.learners import Learner, base_learners
from covshift.methods.stack.predictors import Mixture

WEIGHED_ROWS = 12_000  # the folds use no more; the final learners use all
LEAST_WEIGHT = 0.015  # a learner below it is not worth training


class Stack(Method):
    """Linear models, trees and networks, combined on held-out environments. It tunes itself."""

    uses_envs: ClassVar[bool] = True
    tables_only: ClassVar[bool] = True
    model: ClassVar[Model] = OwnModel("stack")

    def fit(self, population: Population) -> list[Fit]:
        pairs = zip(population.samples, population.seeds, strict=True)
        with threadpool_limits(1):
            fits = [self._fit(sample, seed, population.device) for sample, seed in pairs]
        return [fit for fit in fits for _ in range(population.trials)]

    def effort(self, n_classes: int, image: bool) -> float:
        return 20 * max(n_classes / 2.5, 1)

    def _fit(self, sample: Sample, seed: int, device: str) -> Fit:
        learners, some = base_learners(sample, self.steps), sample
        if len(sample.y) > WEIGHED_ROWS:
            some = sample.take(
                stream(seed, "weighed rows").permutation(len(sample.y))[:WEIGHED_ROWS]
            )
        evidence = [
            _evidence(learners, some, fold, seed, device) for fold in make_folds(some, seed)
        ]
        weights, temperature = combine(evidence, np.array([learner.prior for learner in learners]))
        trained = {
            index: predict
            for index in np.flatnonzero(weights >= LEAST_WEIGHT)
            if (predict := learners[index].fit(sample, seed, device, final=True))
        }
        kept = weights[list(trained)] / weights[list(trained)].sum()
        found = {f"weight_{learners[i].name}": float(w) for i, w in zip(trained, kept, strict=True)}
        return Fit(
            Mixture(list(trained.values()), kept, temperature),
            diverged=not trained,
            diagnostics=found | ({"temperature": temperature} if sample.n_classes else {}),
        )


def _evidence(
    learners: list[Learner], sample: Sample, fold: Fold, seed: int, device: str
) -> Evidence:
    """A learner that diverges predicts as the first one does, which is the constant."""
    train, held_out = sample.take(fold.train), sample.take(fold.held_out)
    predictors = [learner.fit(train, seed, device) for learner in learners]
    fits = [Fit(predict or predictors[0]) for predict in predictors]  # type: ignore[arg-type]
    envs = None if fold.envs is None else fold.envs[fold.held_out]
    return Evidence(predict_all(fits, held_out.x), held_out.y, held_out.share, envs)

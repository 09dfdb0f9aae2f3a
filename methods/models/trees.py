"""Gradient-boosted trees (LightGBM), under row weights or under any method's objective."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, ClassVar

import numpy as np
import torch
from torch import Tensor

from covshift.methods.boosted import BoostedTrees, Categories, import_lightgbm
from covshift.methods.engine.batches import Feed
from covshift.methods.engine.loop import Adam, Schedule, Training, checkpoints, seeded
from covshift.methods.engine.network import Network, Trained
from covshift.methods.engine.population import Population
from covshift.methods.engine.step import Step, Unsupported
from covshift.methods.fit import Fit
from covshift.methods.models.constant import Mean
from covshift.methods.models.contract import Cost, Fits, Model, member_sample, on_columns
from covshift.methods.sample import Sample
from covshift.methods.space import Choice, LogUniform, Tuned, Uniform, tune


class Trees(Model):
    """LightGBM with small, randomised and strongly regularised trees."""

    offers: ClassVar[frozenset[str]] = frozenset({"weights", "objective", "gradients"})

    steps: int = 300  # rounds of boosting
    rate: Tuned = tune(0.04, LogUniform(0.02, 0.12), within=(1e-9, 10))
    leaves: Tuned = tune(12, Choice(4, 8, 12, 31), within=(2, 1e5))
    leaf_penalty: Tuned = tune(10.0, LogUniform(1, 100))
    column_share: Tuned = tune(0.8, Uniform(0.4, 1), within=(1e-3, 1))
    leaf_rows: int = 20
    random_splits: bool = True

    def schedule(self, population: Population) -> Schedule:
        return Schedule(self.steps, self.rate, population.n_rows)

    def skip_reason(self, n_classes: int, image: bool) -> str | None:
        return "trees work on the columns of a table, not on pixels" if image else None

    def cost(self, rows: int, columns: int, n_classes: int, image: bool, plain: bool) -> Cost:
        per_round = (1e-4 + 4e-8 * rows + 2e-9 * rows * columns) * (
            n_classes if n_classes > 2 else 1
        )
        return Cost(0, self.steps * (per_round if plain else 2 * per_round + 4e-4))

    def train(self, population: Population, training: Training) -> Trained:
        if training.transform:
            raise Unsupported(self.lacks("parameters"))
        members = list(np.ndindex(population.shape))
        # Under an objective every row stays, since the method's tensors cover them all.
        weighted = training if training.plain else replace(training, weights=None)
        samples, columns = zip(
            *(member_sample(population, weighted, at) for at in members), strict=True
        )
        if not training.plain and not all(sample.x.shape[1] for sample in samples):
            raise ValueError("trees need at least one column to follow an objective")
        boosters = [
            _Booster(self.member(at), sample, population.seeds[at[0]], training.plain)
            for at, sample in zip(members, samples, strict=True)
        ]
        if training.plain:
            for booster in boosters:
                booster.boost(training.schedule.steps)
        else:
            with seeded(population):
                _follow_objective(boosters, population, training)
        steps = checkpoints(training.schedule.steps) if population.keep_history else ()
        fits = [booster.fit(steps) for booster in boosters]
        return Fits(list(map(on_columns, fits, columns)), population)


class _Booster:
    """One member's LightGBM booster. It starts from the best constant."""

    def __init__(self, trees: Trees, sample: Sample, seed: int, plain: bool) -> None:
        self.sample, self.categories = sample, Categories.of(sample)
        self.diverged = False
        shares = (sample.targets @ sample.share).clip(1e-6, 1 - 1e-6)
        if sample.n_classes:
            self.start = np.log(shares if len(shares) > 1 else shares / (1 - shares))
        else:
            self.start = np.zeros(1)
        self.booster: Any = None
        if not np.ptp(sample.x, axis=0).any():
            return
        kind = {0: "regression", 2: "binary"}.get(sample.n_classes, "multiclass")
        params = {
            "objective": kind if plain else "none",
            "num_class": len(self.start),
            "learning_rate": trees.rate,
            "num_leaves": int(trees.leaves),
            "lambda_l2": trees.leaf_penalty,
            "feature_fraction": trees.column_share,
            "min_data_in_leaf": min(trees.leaf_rows, max(len(sample.y) // 10, 1)),
            "extra_trees": trees.random_splits,
            "seed": seed % 2**31,
            # One thread: workers already fill the cores, and beside torch on macOS more crash.
            "num_threads": 1,
            "force_col_wise": True,
            "feature_pre_filter": False,
            "metric": "none",
            "verbosity": -1,
        }
        lightgbm = import_lightgbm()
        data = lightgbm.Dataset(
            self.categories.inputs(sample.x),
            sample.y if sample.n_classes else sample.targets[0],
            weight=sample.share * len(sample.y) if plain and sample.weight is not None else None,
            init_score=np.repeat(self.start, len(sample.y)),
            categorical_feature=self.categories.positions,
            params=params,
        )
        self.booster = lightgbm.Booster(params, data)

    def boost(self, rounds: int) -> None:
        for _ in range(rounds if self.booster else 0):
            self.booster.update()

    def outputs(self) -> np.ndarray:
        """The present outputs for the training rows [output, row], which LightGBM keeps."""
        if self.booster is None:
            return np.tile(self.start[:, None], len(self.sample.y))
        (result,) = self.booster.eval_train(lambda outputs, _: ("", outputs, False))
        return result[2].reshape(len(self.sample.y), -1).T

    def follow(self, gradient: np.ndarray, hessian: np.ndarray) -> None:
        """Add a round of trees that follows these derivatives [output, row]."""
        self.diverged |= not np.isfinite(gradient.sum() + hessian.sum())
        if self.booster and not self.diverged:
            self.booster.update(fobj=lambda *_: (gradient.T.squeeze(), hessian.T.squeeze()))

    def fit(self, history: tuple[int, ...]) -> Fit:
        sample = self.sample
        if self.booster is None:
            return Fit(Mean().fit(sample, 0), precision="float64")
        scaling = self.start, sample.y_mean, sample.y_scale, sample.n_classes > 0
        predict = BoostedTrees(self.booster.model_to_string(), self.categories, *scaling)
        earlier = [(step, replace(predict, rounds=step)) for step in history]
        return Fit(predict, self.diverged, precision="float64", history=earlier)


@dataclass
class TreeStep(Step):
    """A round of boosting. The last layer is the identity on the trees' outputs."""

    current: Tensor | None = None

    @cached_property
    def outputs(self) -> Tensor:
        assert self.current is not None
        return self.current

    @property
    def last_inputs(self) -> Tensor:
        return self.outputs

    def features_of(self, x: Tensor) -> Tensor:
        raise Unsupported(Trees().lacks("features"))

    @cached_property
    def layers(self) -> Any:
        raise Unsupported(Trees().lacks("parameters"))


def _follow_objective(boosters: list[_Booster], population: Population, training: Training) -> None:
    """Boost all members in step, so that one autograd pass serves them all."""
    schedule, network, adam = training.schedule, Network([]), Adam()
    feed = Feed(population, training.weights, training.environments, population.n_rows)
    for index in range(schedule.steps):
        outputs = population.tensor(np.stack([booster.outputs() for booster in boosters]))
        current = outputs.unflatten(0, population.shape).requires_grad_()
        step = TreeStep(network, feed, index, schedule, current=current)
        gradient, hessian, own = derivatives(step, training.objective)
        if own:
            adam.add(step.parameters[len(adam) :], schedule.own_rate)
            adam.step(own, schedule.factor(index))
        parts = (part.flatten(0, 1).cpu().numpy() for part in (gradient, hessian))
        for booster, *both in zip(boosters, *parts, strict=True):
            booster.follow(*both)


def derivatives(
    step: Step, objective: Callable[[Step], Tensor]
) -> tuple[Tensor, Tensor, list[Tensor]]:
    """LightGBM's gradient and Hessian [seed, trial, output, row], and the method's own gradients.

    The gradient is autograd's, times a positive number for each member. The Hessian is the loss's,
    under the weight that the objective gives each row's loss, or the row's own weight if that is
    more. A strong penalty would overshoot, so the gradient is held to the length of ERM's.
    """
    total = objective(step).sum()
    gradient, weight, *own = torch.autograd.grad(
        total, [step.outputs, step.losses, *step.parameters], materialize_grads=True
    )
    with torch.no_grad():
        loss, outputs = step.population.loss, step.outputs
        weight = torch.maximum(weight.abs(), step.batch.weight).unsqueeze(2)
        plain = weight * loss.slope(outputs, step.batch.y)
        lengths = [part.double().square().sum((2, 3), keepdim=True) for part in (plain, gradient)]
        shrink = (lengths[0] / lengths[1].clamp_min(1e-300)).sqrt().clamp_max(1).float()
        # LightGBM's squared error has a factor of one half, and its weights have mean 1.
        scale = (0.5 if step.population.squared else 1) / weight.mean(-1, keepdim=True)
        return gradient * (shrink * scale), weight * loss.hessian_diagonal(outputs) * scale, own

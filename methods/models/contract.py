"""A model owns its shape, its schedule, its search space and its cost, and says what it offers."""

import copy
from collections.abc import Sequence
from dataclasses import dataclass, replace
from importlib.util import find_spec
from typing import ClassVar, Literal, NamedTuple, Self

import numpy as np
import torch
from torch import Tensor

from covshift.methods.engine.loop import Schedule, Training
from covshift.methods.engine.network import Network, Trained
from covshift.methods.engine.population import Population
from covshift.methods.engine.step import Unsupported
from covshift.methods.fit import Fit, OnColumns, Predictor
from covshift.methods.hyperparameters import Hyperparameters
from covshift.methods.sample import Sample
from covshift.methods.space import Distribution

Need = Literal["weights", "objective", "gradients", "parameters", "features"]
NEEDS: dict[str, str] = {
    "weights": "row weights",
    "objective": "an objective of its own",
    "gradients": "gradients in the last layer",
    "parameters": "a network's inputs or parameters",
    "features": "hidden features",
}


class Cost(NamedTuple):
    """Rough seconds on one core. They size batches of work, and no result depends on them."""

    overhead: float  # paid once by a population, whatever its size
    per_fit: float


class Model(Hyperparameters):
    """A learner that takes row weights. Override `fit`; to offer more, override `train`."""

    offers: ClassVar[frozenset[str]] = frozenset({"weights"})
    linear: ClassVar[bool] = False  # whether its outputs are linear in the inputs
    package: ClassVar[str | None] = None  # an optional one, without which the model is skipped
    # While a population trains, each member's own hyperparameters, as [seed][trial].
    members: ClassVar[Sequence[Sequence["Model"]]] = ()

    def fit(self, sample: Sample, seed: int) -> Predictor:
        """Learn from rows in their own units, with `sample.weight` where it is not None."""
        raise NotImplementedError(f"the model {self.name} must override fit")

    def train(self, population: Population, training: Training) -> Trained:
        """Train every member, one after another."""
        if not training.plain:
            raise Unsupported(self.lacks("objective"))
        fits = []
        for at in np.ndindex(population.shape):
            sample, columns = member_sample(population, training, at)
            predict = self.member(at).fit(sample, population.seeds[at[0]])
            fits.append(on_columns(Fit(predict, precision="float64"), columns))
        return Fits(fits, population)

    def space(self, n_classes: int) -> dict[str, Distribution]:
        """What a search varies."""
        return self.declared_space()

    def skip_reason(self, n_classes: int, image: bool) -> str | None:
        """Why this model makes no sense for such a task, if it does not."""
        return None

    def why_unavailable(self) -> str | None:
        """Why this machine cannot train the model. A record from another machine still counts."""
        if self.package and not find_spec(self.package):
            return f"needs the package {self.package}, which is not installed"
        return None

    def schedule(self, population: Population) -> Schedule:
        """How long and how fast it trains. A model without steps has one, on all rows."""
        return Schedule(steps=1, rate=1.0, batch_size=population.n_rows)

    def start(self, population: Population) -> Network:
        """The network that training begins at."""
        raise Unsupported(self.lacks("parameters"))

    def cost(self, rows: int, columns: int, n_classes: int, image: bool, plain: bool) -> Cost:
        """The time of one training; `plain` if the method only weights the rows."""
        return Cost(0, 0.3 * (1 + 3e-6 * rows * columns))

    def cells(self, sample: Sample) -> int:
        """Roughly how many numbers one member's largest tensors hold. It bounds a population."""
        rows, columns = sample.x.shape
        return rows * max(sample.n_classes, 1) + columns**2

    def lacks(self, need: str) -> str:
        return f"needs {NEEDS[need]}, which the model {self.name} does not offer"

    def member(self, at: tuple[int, ...]) -> Self:
        """This model with the hyperparameters of the member at [seed, trial]."""
        return self.members[at[0]][at[1]] if self.members else self  # type: ignore[return-value]

    def for_members(self, members: Sequence[Sequence["Model"]]) -> Self:
        model = copy.copy(self)
        vars(model)["members"] = members
        return model


class OwnModel(Model):
    """Names the model of a method whose `fit` hook does all the training itself."""

    def __init__(self, name: str) -> None:
        vars(self).update(name=name, label=name)


def member_sample(
    population: Population, training: Training, at: tuple[int, ...]
) -> tuple[Sample, np.ndarray | None]:
    """One member's rows under the method's weights, and the mask of its columns if it has one."""
    sample, columns = population.samples[at[0]], None
    if training.weights is not None:
        weight = sample.share * population.members(training.weights)[at]
        if not np.isfinite(weight).all() or weight.min() < 0 or not weight.any():
            raise ValueError("the method's row weights must be finite, not negative, nor all zero")
        sample = replace(sample, weight=weight * sample.total_weight / weight.sum())
        sample = sample if weight.all() else sample.take(weight > 0)
    if training.selected is not None:
        columns = population.members(training.selected)[at].copy()
        sample = sample.on_columns(columns)
    return sample, columns


def on_columns(fit: Fit, columns: np.ndarray | None) -> Fit:
    """A fit that was trained on some of the columns, as one that takes them all."""
    if columns is None:
        return fit
    history = [(step, OnColumns(predict, columns)) for step, predict in fit.history]
    return replace(fit, predict=OnColumns(fit.predict, columns), selected=columns, history=history)


@dataclass
class Fits(Trained):
    """Members that were trained one after another."""

    members: list[Fit]
    population: Population

    def outputs(self, x: Tensor) -> Tensor:
        outputs, inputs = [], self.population.members(x)
        for fit, at in zip(self.members, np.ndindex(self.population.shape), strict=True):
            sample = self.population.samples[at[0]]
            predicted = fit.predict(inputs[at].T * sample.x_scale + sample.x_mean).T
            if not sample.n_classes:
                outputs.append((predicted[None] - sample.y_mean) / sample.y_scale)
                continue
            logits = np.log(predicted.clip(1e-7))
            outputs.append(logits if len(logits) > 2 else logits[1:] - logits[:1])
        return torch.unflatten(self.population.tensor(np.stack(outputs)), 0, self.population.shape)

    def member_fit(self, population: Population, at: tuple[int, ...]) -> Fit:
        return copy.copy(self.members[at[0] * population.trials + at[1]])

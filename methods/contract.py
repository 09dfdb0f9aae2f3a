"""A method is its difference from ERM: subclass `Method` and override the hooks that differ."""

import copy
import dataclasses
import math
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from numbers import Integral, Real
from typing import Any, ClassVar, Literal, Self, dataclass_transform, get_args, get_origin

import torch
from torch import Tensor

from covshift.common.messages import nearest
from covshift.methods import engine, environments
from covshift.methods.batches import Batch, Feed
from covshift.methods.environments import Redrawn
from covshift.methods.exact import solve
from covshift.methods.fit import Fit
from covshift.methods.network import Network
from covshift.methods.population import Population
from covshift.methods.space import Distribution, LogUniform, Tuned, tune
from covshift.methods.step import Step

# The share of `decay` that the wider image network takes, so that one default suits both.
IMAGE_DECAY = 0.3


@dataclass_transform(kw_only_default=True)
class _Declarative(type):
    """Makes each method a dataclass of its hyperparameters, named after its class by default."""

    def __init__(cls, name: str, bases: tuple[type, ...], members: dict[str, Any]) -> None:
        super().__init__(name, bases, members)
        dataclass(kw_only=True)(cls)  # type: ignore[arg-type]
        cls.name = members.get("name", re.sub(r"(?<=[a-z0-9])(?=[A-Z])", "-", name).lower())
        cls.label = members.get("label", cls.name)


class Method(metaclass=_Declarative):
    """Empirical risk minimisation, with a hook for each way of departing from it.

    Hooks handle a whole population: their tensors start with [seed, trial], and each number
    declared with `tune` is such a tensor too. `decay` is the MLP's L2 penalty; `steps`, `rate`
    and `batch_size` override the model's schedule.
    """

    name: ClassVar[str]
    label: ClassVar[str]  # as papers print it
    role: ClassVar[Literal["method", "control", "oracle"]] = "method"
    sees: ClassVar[Literal["train", "stable", "target"]] = "train"
    needs_envs: ClassVar[bool] = False
    tables_only: ClassVar[bool] = False
    # Set where the method brings a model of its own, and so ignores the one that is asked for.
    fixed_model: ClassVar[str | None] = None

    decay: Tuned = tune(1e-3, LogUniform(1e-5, 3e-2))
    steps: int | None = None
    rate: float | None = None
    batch_size: int | None = None

    def weights(self, population: Population) -> Tensor | None:
        """Row weights [seed, trial, row], which multiply the user's."""
        return None

    def environments(self, population: Population) -> Tensor | Redrawn | None:
        """Row weights [seed, trial, env, row], one row of them for each environment."""
        return environments.given(population)

    def transform(self, step: Step, batch: Batch) -> Batch:
        """A change to the batch."""
        return batch

    def objective(self, step: Step) -> Tensor:
        """What each member minimises [seed, trial]."""
        return step.risk

    def gradients(self, step: Step) -> Sequence[Tensor]:
        """The gradient in `step.network.parameters`. Override it only to write it out by hand."""
        parameters = step.network.parameters
        slopes = torch.autograd.grad(self.objective(step).sum(), parameters, materialize_grads=True)
        if step.feed.population.linear:
            return slopes
        decay = self.decay[..., None, None] * (2 * IMAGE_DECAY if step.feed.population.image else 2)
        weights = {id(weight) for weight, _ in step.network.layers}
        return [
            slope.addcmul_(decay, parameter.detach()) if id(parameter) in weights else slope
            for slope, parameter in zip(slopes, parameters, strict=True)
        ]

    def start(self, population: Population) -> Network:
        """Where training begins. Linear models begin at ERM, so stopping early shrinks nothing."""
        return solve(population) if population.linear else Network.random(population)

    def schedule(self, population: Population) -> engine.Schedule:
        stated = {name: getattr(self, name) for name in ("steps", "rate", "batch_size")}
        changes = {name: value for name, value in stated.items() if value is not None}
        return replace(self.default_schedule(population), **changes)

    def default_schedule(self, population: Population) -> engine.Schedule:
        return engine.default_schedule(population)

    def train(self, population: Population) -> Network:
        """Override this for a closed form, or for a method of several stages."""
        return self.minimise(population)

    def minimise(self, population: Population, selected: Tensor | None = None) -> Network:
        """Put the hooks together, on the `selected` columns [seed, trial, column] or on all."""
        weights = self.weights(population)
        if population.linear and not self.overrides("objective", "gradients", "transform"):
            network = solve(population, weights, selected=selected)
        else:
            schedule = self.schedule(population)
            feed = Feed(population, weights, self.environments(population), schedule.batch_size)
            start = replace(self.start(population), selected=selected)
            transform = self.transform if self.overrides("transform") else None
            network = engine.train(start, feed, schedule, self.gradients, transform)
        if weights is not None:
            network.diagnostics["ess"] = weights.sum(-1).square() / weights.square().sum(-1)
        return network

    def fit(self, population: Population) -> list[Fit]:
        """One fit per member, seed by seed. Override it for a model that is not a `Network`."""
        return self.train(population).fits(population)

    def erm(self) -> "Method":
        """Plain ERM on this method's decay and schedule, for a first stage or a refit."""
        return Method(**{f.name: getattr(self, f.name) for f in dataclasses.fields(Method)})

    def space(self, model: str, n_classes: int) -> dict[str, Distribution]:
        """What a search varies, for a model and a number of classes (0 for regression)."""
        fields = dataclasses.fields(self)
        space = {f.name: f.metadata["space"] for f in fields if "space" in f.metadata}
        if (self.fixed_model or model) != "mlp":
            del space["decay"]
        return space

    def defaults(self, model: str) -> dict[str, Any]:
        """Values for the hyperparameters left at None, where the default depends on the model."""
        return {}

    def skip_reason(
        self, model: str, n_classes: int, n_envs: int, image: bool = False
    ) -> str | None:
        """Why this method makes no sense for such a task, if it does not."""
        if self.needs_envs and n_envs < 2:
            return "needs two or more training environments"
        if self.tables_only and image:
            return "works on the columns of a table, not on pixels"
        return None

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        return {
            name: getattr(self, name) for name in self.__dataclass_fields__ if name in vars(self)
        }

    def set_params(self, **params: Any) -> Self:
        known = self.get_params()
        for name, value in params.items():
            if name not in known:
                raise ValueError(
                    f"{self.name} has no hyperparameter {name!r}; {nearest(name, known)}"
                )
            setattr(self, name, value)
        return self

    def resolved(self, model: str) -> Self:
        """A copy with the model's defaults filled in; a ValueError if a value is not allowed."""
        method = copy.copy(self)
        for name, value in self.defaults(model).items():
            if getattr(self, name) is None:
                setattr(method, name, value)
        for field in dataclasses.fields(self):
            if problem := _problem(field, value := getattr(method, field.name)):
                raise ValueError(f"{self.name}: {field.name} = {value!r} {problem}")
        return method

    def per_member(self) -> dict[str, float]:
        """The hyperparameters that may differ within one population."""
        return {
            name: value
            for name, value in vars(self).items()
            if (field := self.__dataclass_fields__.get(name))
            and "space" in field.metadata
            and _is_number(value)
        }

    def overrides(self, *hooks: str) -> bool:
        """Whether this method departs from ERM in any of these hooks."""
        return any(getattr(type(self), hook) is not getattr(Method, hook) for hook in hooks)


def _is_number(value: Any) -> bool:
    return isinstance(value, Real) and not isinstance(value, bool)


def _problem(field: dataclasses.Field[Any], value: Any) -> str | None:
    if value is None and field.default is None:
        return None
    if get_origin(field.type) is Literal and value not in get_args(field.type):
        return f"is unknown; {nearest(value, get_args(field.type))}"
    if field.type in (int, int | None) and not (isinstance(value, Integral) and int(value) > 0):
        return "must be a whole number from 1 up"
    if field.type is bool and not isinstance(value, bool):
        return "must be true or false"
    if field.name == "rate" and not (_is_number(value) and value > 0):
        return "must be a positive number"
    if "space" in field.metadata and _is_number(field.metadata["space"].extremes[0]):
        low, high = field.metadata["within"]
        if not (_is_number(value) and low <= value <= high and math.isfinite(value)):
            return f"must be a number from {low:g} " + (f"to {high:g}" if high < math.inf else "up")
    return None

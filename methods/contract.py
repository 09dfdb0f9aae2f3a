"""A method is its difference from ERM: subclass `Method` and override the hooks that differ."""

import copy
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any, ClassVar, Literal, Self

import torch
from torch import Tensor

from covshift.common.messages import choose
from covshift.methods.engine import environments
from covshift.methods.engine.batches import Batch
from covshift.methods.engine.environments import Redrawn
from covshift.methods.engine.loop import Schedule, Training
from covshift.methods.engine.network import Network, Trained
from covshift.methods.engine.population import Population
from covshift.methods.engine.step import Step
from covshift.methods.fit import Fit
from covshift.methods.hyperparameters import Hyperparameters
from covshift.methods.models.contract import NEEDS, Cost, Model, Need
from covshift.methods.space import Distribution

MODEL = "model__"  # begins the names of the model's hyperparameters, as in scikit-learn
NEEDED_BY_HOOK: dict[str, Need] = {
    "weights": "weights",
    "objective": "objective",
    **dict.fromkeys(("transform", "start", "gradients", "finish"), "parameters"),
}


class Method(Hyperparameters):
    """Empirical risk minimisation, with a hook for each way of departing from it.

    Hooks handle a whole population: their tensors start with [seed, trial], and each number
    declared with `tune` is such a tensor too. `decay`, `steps`, `rate` and `batch_size` override
    the model's own.
    """

    role: ClassVar[Literal["method", "control", "oracle"]] = "method"
    sees: ClassVar[Literal["train", "stable", "target"]] = "train"  # all but the first are oracles
    needs: ClassVar[tuple[Need, ...]] = ()  # of the model, beyond what its hooks imply
    needs_envs: ClassVar[bool] = False
    uses_envs: ClassVar[bool] = False  # takes environment labels, but can do without
    needs_target: ClassVar[bool] = False  # unlabelled rows of the test environments
    tables_only: ClassVar[bool] = False
    # Whether the objective is a fixed convex function of the outputs, which a regression solves.
    convex: ClassVar[bool] = False
    # Whether it has a stage in `Population.once`. A sweep then trains all its models together.
    shares_stage: ClassVar[bool] = False
    # Inside a hook, the model being trained. A class that sets it brings a model of its own.
    model: ClassVar[Model] = None  # type: ignore[assignment]

    decay: float | None = None
    steps: int | None = None
    rate: float | None = None
    batch_size: int | None = None

    # The hooks of training.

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
        """The direction of descent in each of `step.parameters`."""
        total = self.objective(step).sum()
        return torch.autograd.grad(total, step.parameters, materialize_grads=True)

    def start(self, population: Population) -> Network:
        """The network that training begins at."""
        return self.model.start(population)

    def finish(self, step: Step) -> None:
        """Change `step.network` in place, once the last step has been taken."""

    def default_schedule(self, population: Population) -> Schedule:
        return self.model.schedule(population)

    def schedule(self, population: Population) -> Schedule:
        stated = {name: getattr(self, name) for name in ("steps", "rate", "batch_size")}
        changes = {name: value for name, value in stated.items() if value is not None}
        return replace(self.default_schedule(population), **changes)

    def train(self, population: Population) -> Trained:
        """Override this for a closed form, or for a method of several stages."""
        return self.minimise(population)

    def fit(self, population: Population) -> list[Fit]:
        """One fit per member, seed by seed."""
        return self.train(population).fits(population)

    # The hooks that describe a method.

    def space(self, model: Model, n_classes: int) -> dict[str, Distribution]:
        """What a search varies, for a model and a number of classes (0 for regression)."""
        return self.declared_space()

    def defaults(self, model: Model) -> dict[str, Any]:
        """Values for the hyperparameters left at None, where the default depends on the model."""
        return {}

    def skip_reason(
        self, model: Model, n_classes: int, n_envs: int, image: bool = False
    ) -> str | None:
        """Why this method makes no sense for such a task, if it does not."""
        return None

    def equals_erm(self, model: Model, n_classes: int) -> bool:
        """Whether it is known to give ERM's fit here. If it does so unannounced, `check` fails."""
        return self.sees != "train"

    def effort(self, n_classes: int, image: bool) -> float:
        """About how many times as long it takes as one training of its model."""
        return 2 if self.overrides("train") else 1

    def estimate_time(self, rows: int, columns: int, n_classes: int, image: bool) -> Cost:
        """Its time. Override this instead of `effort` for a stage that a population shares."""
        overhead, per_fit = self.model.cost(rows, columns, n_classes, image, not self.descends)
        return Cost(overhead, per_fit * self.effort(n_classes, image))

    # What hooks may call.

    def minimise(self, population: Population, selected: Tensor | None = None) -> Trained:
        """Put the hooks together, on the `selected` columns [seed, trial, column] or on all."""
        weights, descends = self.weights(population), self.descends
        training = Training(
            schedule=self.schedule(population),
            start=partial(self.start, population),
            objective=self.objective,
            gradients=self.gradients,
            plain=not descends,
            convex=self.convex
            and not self.overrides(*NEEDED_BY_HOOK, base=self._declarer("convex")),
            weights=weights,
            selected=selected,
            environments=self.environments(population) if descends else None,
            transform=self.transform if self.overrides("transform") else None,
            finish=self.finish,
        )
        trained = self.model.train(population, training)
        if weights is not None:
            ess = weights.float().sum(-1).square() / weights.float().square().sum(-1)
            trained.diagnostics |= {"ess": ess, "ess_share": ess / population.n_rows}
        return trained

    def erm(self) -> "Method":
        """Plain ERM with this method's model and schedule, for a first stage or a refit."""
        return Method(steps=self.steps, rate=self.rate, batch_size=self.batch_size).on(self.model)

    def on(self, model: Model) -> Self:
        """A copy that trains `model`, unless the method brings a model of its own."""
        method = copy.copy(self)
        vars(method)["model"] = model = self.own_model or model
        for name, value in self.defaults(model).items():
            if getattr(self, name) is None:
                setattr(method, name, value)
        for name in ("decay", "rate"):  # a model searches these, so they must reach it
            if getattr(self, name) is not None and name in model.declared_space():
                method.set_params(**{MODEL + name: getattr(self, name), name: None})
        return method

    # What the rest of covshift asks.

    @property
    def own_model(self) -> Model | None:
        return type(self).model

    @property
    def standing(self) -> str:
        """Its role in a table. Whatever sees more than the training rows is an oracle."""
        return self.role if self.sees == "train" else "oracle"

    @property
    def descends(self) -> bool:
        """Whether it does more to training than weight the rows."""
        return self.overrides(*(NEEDED_BY_HOOK.keys() - {"weights"}))

    def overrides(self, *hooks: str, base: type["Method"] | None = None) -> bool:
        """Whether this method departs from ERM, or from `base`, in any of these hooks."""
        return any(getattr(type(self), h) is not getattr(base or Method, h) for h in hooks)

    def why_skipped(
        self, n_classes: int, n_envs: int, image: bool = False, has_target: bool = False
    ) -> str | None:
        """Why this method cannot train its model on such a task, if it cannot."""
        if self.needs_envs and n_envs < 2:
            return "needs two or more training environments"
        if self.needs_target and not has_target:
            return "needs unlabelled target rows"
        if self.tables_only and image:
            return "works on the columns of a table, not on pixels"
        base = self._declarer("needs")
        implied = [need for hook, need in NEEDED_BY_HOOK.items() if self.overrides(hook, base=base)]
        for need in (*self.needs, *implied):
            if choose("need", need, NEEDS) not in self.model.offers:
                return self.model.lacks(need)
        own = self.skip_reason(self.model, n_classes, n_envs, image)
        return own or self.model.skip_reason(n_classes, image) or self.model.why_unavailable()

    def full_space(self, n_classes: int) -> dict[str, Distribution]:
        """What a search varies in the method and in its model."""
        of_model = {MODEL + name: values for name, values in self.model.space(n_classes).items()}
        return of_model | self.space(self.model, n_classes)

    def all_params(self) -> dict[str, Any]:
        """The hyperparameters of the method and of its model."""
        of_model = {MODEL + name: value for name, value in self.model.get_params().items()}
        return self.get_params() | of_model

    def set_params(self, **params: Any) -> Self:
        of_model = {
            k.removeprefix(MODEL): params.pop(k) for k in list(params) if k.startswith(MODEL)
        }
        if of_model and self.model is None:
            raise ValueError(f"{self.name} has no model yet; set {MODEL}* on the estimator instead")
        if of_model:
            vars(self)["model"] = copy.copy(self.model).set_params(**of_model)
        return super().set_params(**params)

    def configured(self, params: dict[str, Any]) -> Self:
        """A copy with these hyperparameters, such as those of a record."""
        return copy.copy(self).set_params(**params)

    def validate(self) -> None:
        super().validate()
        self.model.validate()

    def _declarer(self, name: str) -> type["Method"]:
        """The class that sets this attribute. It cannot vouch for hooks that a subclass changes."""
        declarer = next(cls for cls in type(self).__mro__ if name in vars(cls))
        return declarer if issubclass(declarer, Method) else Method

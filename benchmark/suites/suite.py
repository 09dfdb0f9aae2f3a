"""What a sweep is asked to train. `reader` reads these from TOML."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

from covshift.benchmark.records.manifest import Presentation
from covshift.datasets.task import Task
from covshift.methods.contract import MODEL, Method
from covshift.methods.models.contract import Model
from covshift.methods.models.registry import get_model
from covshift.methods.space import Distribution

SEEDS = 10
TRIALS = 20


@dataclass(frozen=True)
class Entry:
    """The label that rows of a table carry, with what the suite says of their search."""

    label: str
    params: Mapping[str, Any] = field(default_factory=dict, kw_only=True)
    """Set in every trial, and so not searched."""
    first: Mapping[str, Any] = field(default_factory=dict, kw_only=True)
    """Set in trial 0 alone: the published setting."""
    space: Mapping[str, Distribution] = field(default_factory=dict, kw_only=True)
    """Adds to the declared search space, or replaces parts of it."""


@dataclass(frozen=True)
class ModelEntry(Entry):
    model: Model

    @classmethod
    def of(cls, spec: Any) -> "ModelEntry":
        """An entry from anything that `get_model` takes."""
        if isinstance(spec, ModelEntry):
            return spec
        model = get_model(spec)
        return cls(model.name, model)


@dataclass(frozen=True)
class MethodEntry(Entry):
    method: Method

    def on(self, entry: ModelEntry) -> Self:
        """This method on that model, with the settings of both."""
        if self.method.own_model:
            return replace(self, method=self.method.on(self.method.own_model))
        settings: dict[str, Any] = {
            kind: {MODEL + name: value for name, value in getattr(entry, kind).items()}
            | dict(getattr(self, kind))
            for kind in ("params", "first", "space")
        }
        return replace(self, method=self.method.on(entry.model), **settings)


@dataclass(frozen=True)
class Study:
    """One task, its methods and models, and the budget that they all get."""

    task: Task
    methods: Sequence[MethodEntry]
    models: Sequence[Any] = ("linear",)
    """Each a `ModelEntry`, or anything that `get_model` takes."""
    seeds: Sequence[int] = range(SEEDS)
    trials: int = TRIALS
    keep_predictions: bool = False
    held_out: Collection[str] = ()
    """The methods that are also trained without some environments, for the `held-out` rule."""

    def __post_init__(self) -> None:
        object.__setattr__(self, "models", [ModelEntry.of(model) for model in self.models])
        for kind, entries in (("method", self.methods), ("model", self.models)):
            labels = [entry.label for entry in entries]
            if len(set(labels)) < len(labels):
                raise ValueError(
                    f"two {kind}s are both called {max(labels, key=labels.count)!r}: "
                    f"rename one, or label it in a suite with [{kind}.LABEL] and use = ..."
                )


@dataclass(frozen=True)
class Suite(Presentation):
    name: str
    title: str
    studies: Sequence[Study]
    source: Mapping[str, Any] | None = None
    """The arguments of `load_suite` that give it again."""

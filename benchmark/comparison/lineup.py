"""The methods and models that `compare` tries."""

import inspect
from collections.abc import Sequence, Set
from dataclasses import dataclass
from typing import Any

import pandas as pd

from covshift.benchmark.suites.suite import MethodEntry, ModelEntry
from covshift.common.messages import choose
from covshift.common.plugins import anchored
from covshift.methods import Method, get_method, get_model, model_names

# Names with commas between them, one object, or a list of names and objects.
Specs = Any

BASELINE = "erm"
CONSTANT = "constant"
FAVOURITE = "stack"  # recommended unless the evidence speaks for another
DEFAULT_METHODS = {
    "linear": (BASELINE, "groupdro"),
    "mlp": (BASELINE,),
    "trees": (BASELINE,),
}
WITH_OWN_MODELS = (FAVOURITE, CONSTANT, "ridge")
TARGET_ROW_METHODS = {  # they join where there are unlabelled rows
    "linear": ("importance", "kmm", "prior-em"),
    "mlp": ("target-coral", "target-dann"),
    "trees": ("importance", "prior-em"),
}


@dataclass(frozen=True, eq=False)
class Candidate:
    """A method with a model: one row of the comparison."""

    entry: MethodEntry
    method_spec: Any  # as `get_method` takes it
    model_entry: ModelEntry
    model_spec: Any  # as `get_model` takes it

    @property
    def method(self) -> str:
        return self.entry.label

    @property
    def bound(self) -> Method:
        """The method with the model that it trains."""
        return self.entry.on(self.model_entry).method

    @property
    def own_model(self) -> bool:
        """Whether the method brings a model along, in place of the one asked for."""
        return self.entry.method.own_model is not None

    @property
    def role(self) -> str:
        return self.entry.method.standing

    @property
    def model(self) -> str:
        return self.bound.model.name

    @property
    def name(self) -> str:
        return self.method if self.own_model else f"{self.method} ({self.model})"

    @property
    def description(self) -> str:
        """The first line of the docstring of the method, or of the estimator that it wraps."""
        method = self.entry.method
        kind = type(getattr(method, "estimator", method))
        for text in (kind.__doc__, getattr(inspect.getmodule(kind), "__doc__", None)):
            if text and not text.startswith(f"{kind.__name__}("):  # a dataclass writes its own
                return text.strip().splitlines()[0]
        return ""

    def fits_in(self, frame: pd.DataFrame) -> pd.DataFrame:
        """A run's rows for each of its trials, seeds and folds."""
        own = frame[frame["method"] == self.method]
        return own if self.own_model else own[own["model"] == self.model]


@dataclass(frozen=True)
class Lineup:
    candidates: list[Candidate]
    optional: list[Candidate]  # defaults, which are left out where they cannot run
    forced: list[Candidate]  # what `--use` names; empty if the evidence decides


def make_lineup(methods: Specs, models: Specs, use: str | None, unlabelled: bool = False) -> Lineup:
    given_models = _listed(models) or list(DEFAULT_METHODS)
    named_models = {get_model(spec).name: spec for spec in given_models}
    if len(named_models) < len(given_models):
        raise ValueError("two models have the same name; rename one")
    asked = _listed(methods)
    if asked:
        pairs = [(spec, model) for spec in (BASELINE, *asked, CONSTANT) for model in named_models]
    else:
        extra = TARGET_ROW_METHODS if unlabelled else {}
        pairs = [
            (spec, model)
            for model in named_models
            for spec in (
                *DEFAULT_METHODS.get(model, [BASELINE]),
                *extra.get(model, ()),
                *WITH_OWN_MODELS,
            )
        ]
    found: dict[str, Candidate] = {}
    for spec, model in pairs:
        _add(found, spec, named_models[model])
    forced = [] if use is None else _forced(found, use, named_models)
    optional = (
        []
        if asked
        else [one for one in found.values() if one not in forced and one.method != BASELINE]
    )
    return Lineup(list(found.values()), optional, forced)


def _add(found: dict[str, Candidate], spec: Any, model_spec: Any) -> Candidate:
    method = get_method(spec)
    for other in found.values():
        known = other.entry.method
        if other.method == method.name and (type(known), repr(known)) != (
            type(method),
            repr(method),
        ):
            raise ValueError(f"two methods are both called {method.name!r}; rename one")
    candidate = Candidate(
        MethodEntry(method.name, method), spec, ModelEntry.of(model_spec), model_spec
    )
    return found.setdefault(candidate.name, candidate)


def _forced(found: dict[str, Candidate], use: str, models: dict[str, Any]) -> list[Candidate]:
    """The candidates that `METHOD[:MODEL]` names, added to `found` if it lacks them."""
    spec, _, model = use.strip().rpartition(":")
    known = {name: name for name in model_names()} | models
    if spec and model in known:
        models = {model: known[model]}
    elif spec.casefold() in (one.method.casefold() for one in found.values()):
        choose("model", model, known)
    else:
        spec = use.strip()
    same = [one for one in found.values() if one.method.casefold() == spec.casefold()]
    if fitting := [one for one in same if one.own_model or one.model in models]:
        return fitting
    method_spec = same[0].method_spec if same else anchored(spec)
    return [_add(found, method_spec, model_spec) for model_spec in models.values()]


def _listed(given: Specs) -> list[Any]:
    """Each spec once. A file gets its absolute path, since a worker may run in another folder."""
    if isinstance(given, str):
        given = given.split(",")
    elif not isinstance(given, Sequence | Set):
        given = [] if given is None else [given]
    specs = [anchored(spec.strip()) if isinstance(spec, str) else spec for spec in given]
    return [spec for at, spec in enumerate(specs) if spec != "" and spec not in specs[:at]]

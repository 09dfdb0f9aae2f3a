"""A conformance check for any method, on tiny made-up data."""

import copy
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np

from covshift.methods.contract import Method
from covshift.methods.fit import predict_all
from covshift.methods.population import MODELS
from covshift.methods.sample import Sample
from covshift.methods.sweep import Member, fit_population

KINDS = {"regression": 0, "binary": 2, "multiclass": 3}
ENVS = 3
SHORT = {"steps": 130, "rounds": 1}
SEED = 1000


@dataclass(frozen=True)
class Finding:
    name: str
    passed: bool
    detail: str = ""


class _BrokenError(Exception):
    pass


def toy_sample(n_classes: int, rows: int = 120, seed: int = SEED, useless: int = 0) -> Sample:
    """Two causes, two correlated bystanders, a proxy that differs by environment, then noise."""
    rng = np.random.default_rng(seed)
    envs = np.arange(rows) % ENVS
    x = rng.normal(size=(rows, 5))
    signal = x[:, 0] - x[:, 1] + 0.5 * x[:, 0] * x[:, 1]
    x[:, 2:4] = 0.8 * x[:, :2] + 0.6 * x[:, 2:4]
    x[:, 4] = 0.5 * x[:, 4] + (envs - 0.5) * signal
    y = signal + rng.normal(size=rows) * (0.3 + 0.3 * envs) + 0.5 * envs
    if n_classes:
        y = np.argsort(np.argsort(y)) * n_classes // rows
    return Sample(np.hstack([x, rng.normal(size=(rows, useless))]), y, n_classes, envs=envs)


def check_method(method: Method) -> list[Finding]:
    """Check cloning, then shapes, determinism and effects on each kind of task that it claims."""
    findings = [_attempt("clones", partial(_clones, method))]
    for model in MODELS[:1] if method.fixed_model else MODELS:
        for kind, n_classes in KINDS.items():
            label = f"{method.fixed_model or model} {kind}"
            if reason := method.skip_reason(model, n_classes, ENVS):
                findings.append(Finding(label, True, f"skipped: {reason}"))
            else:
                findings.extend(
                    _Case(method, model, toy_sample(n_classes, useless=3)).findings(label)
                )
    return findings


def _attempt(name: str, check: Callable[[], None]) -> Finding:
    try:
        check()
    except _BrokenError as error:
        return Finding(name, False, str(error))
    except Exception as error:  # the method's own code, which may raise anything
        return Finding(name, False, f"{type(error).__name__}: {error}")
    return Finding(name, True)


def _clones(method: Method) -> None:
    from sklearn.base import clone

    if repr(clone(method)) != repr(method):
        raise _BrokenError("a clone has other hyperparameters")


@dataclass
class _Case:
    method: Method
    model: str
    sample: Sample

    def findings(self, label: str) -> Iterator[Finding]:
        fits = _attempt(f"{label}: fits, with finite predictions of the right shape", self.shapes)
        yield fits
        if fits.passed:
            yield _attempt(f"{label}: repeats itself", self.repeats)
            for name in self.space:
                yield _attempt(f"{label}: {name} has an effect", partial(self.matters, name))
            if self.space:
                yield _attempt(f"{label}: ignores its companions", self.independent)

    @cached_property
    def space(self) -> dict[str, Any]:
        return self.method.space(self.model, self.sample.n_classes)

    def predict(self, *settings: dict[str, Any]) -> np.ndarray:
        own = type(self.method).__dataclass_fields__.keys() & self.method.get_params().keys()
        short = {name: value for name, value in SHORT.items() if name in own}
        methods = [copy.deepcopy(self.method).set_params(**short | each) for each in settings]
        sample = replace(self.sample)
        fits = fit_population([Member(method, sample, SEED) for method in methods], self.model)
        if fits[0].diverged:
            raise _BrokenError("training diverged")
        return predict_all(fits, sample.x)

    @cached_property
    def alone(self) -> np.ndarray:
        return self.predict({})[0]

    @cached_property
    def together(self) -> np.ndarray:
        """Each hyperparameter at both extremes, then the default."""
        return self.predict(*self.extremes, {})

    @cached_property
    def in_full(self) -> np.ndarray:
        """The extremes on the whole schedule, for effects that are slow to show."""
        steps = {"steps": self.method.steps} if "steps" in self.method.get_params() else {}
        return self.predict(*(steps | setting for setting in self.extremes))

    @property
    def extremes(self) -> list[dict[str, Any]]:
        return [{name: end} for name, space in self.space.items() for end in space.extremes]

    def shapes(self) -> None:
        rows, classes = len(self.sample.y), self.sample.n_classes
        if self.alone.shape != (expected := (rows, classes) if classes else (rows,)):
            raise _BrokenError(f"predictions have shape {self.alone.shape}, not {expected}")
        if not np.isfinite(self.alone).all():
            raise _BrokenError("some predictions are not finite")
        if classes and not np.allclose(self.alone.sum(1), 1, atol=1e-4):
            raise _BrokenError("probabilities do not sum to 1")

    def repeats(self) -> None:
        if not np.allclose(self.predict({})[0], self.alone, atol=1e-6):
            raise _BrokenError("one seed gave two fits; draw from population.rngs or step.draw")

    def matters(self, name: str) -> None:
        def inert(predictions: np.ndarray) -> bool:
            low = 2 * list(self.space).index(name)
            return np.allclose(predictions[low], predictions[low + 1], atol=1e-5)

        if inert(self.together) and inert(self.in_full):
            raise _BrokenError(f"both of {self.space[name].extremes} give the same fit")

    def independent(self) -> None:
        # Training amplifies rounding, above all through a ReLU's kink, so the bound is loose.
        if np.abs(self.together[-1] - self.alone).mean() > 0.05 * max(self.alone.std(), 0.1):
            raise _BrokenError("other trials change its fit; reduce only over axes from 2 on")

"""A conformance check for any method or model, on tiny made-up data."""

import pickle
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np

from covshift.common.checks import Broken, Finding, attempt
from covshift.methods.contract import MODEL, Method
from covshift.methods.engine.step import Unsupported
from covshift.methods.fit import Fit, predict_all
from covshift.methods.models.contract import Model
from covshift.methods.models.registry import BUILT_IN
from covshift.methods.packing import Member, fit_population
from covshift.methods.sample import Sample
from covshift.methods.space import Distribution

KINDS = {"regression": 0, "binary": 2, "multiclass": 3}
ENVS = 3
SHORT = {"steps": 130, "rounds": 1}
SEED = 1000
FITS = "fits, with finite predictions of the right shape"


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


def shifted_sample(n_classes: int) -> Sample:
    """A toy sample with environments of unequal size, and target rows that have moved."""
    sample, target = (toy_sample(n_classes, 150, seed, useless=3) for seed in (SEED, SEED + 1))
    rows = np.arange(150)
    kept = sample.take((rows < 60) | (rows % ENVS > 0))
    return replace(kept, x_target=target.x[target.x[:, 0] > -0.3])


def check_method(method: Method) -> list[Finding]:
    """Check cloning, then each model and kind of task that the method does not skip."""
    findings = [attempt("clones", partial(_clones, method))]
    if method.sees != "train":
        findings.append(Finding("is an oracle", True, "it sees more than the training rows"))
    models = [method.own_model] if method.own_model else [cls() for cls in BUILT_IN]
    for model in models:
        for kind, n_classes in KINDS.items():
            case = _Case(method.on(model), shifted_sample(n_classes))
            findings += case.findings(f"{model.name} {kind}", _method_checks)
    return _unless_all_skipped(findings)


def check_model(model: Model) -> list[Finding]:
    """Check the model under ERM, under row weights and, if it offers that, under an objective."""
    findings = [attempt("clones", partial(_clones, model))]
    for kind, n_classes in KINDS.items():
        findings += _Case(Method().on(model), shifted_sample(n_classes)).findings(
            kind, _model_checks
        )
    return _unless_all_skipped(findings)


def _unless_all_skipped(findings: list[Finding]) -> list[Finding]:
    if any(finding.name.endswith(FITS) for finding in findings):
        return findings
    return [*findings, Finding("runs somewhere", False, "every case was skipped")]


def _clones(subject: Method | Model) -> None:
    from sklearn.base import clone

    if repr(clone(subject)) != repr(subject):
        raise Broken("a clone has other hyperparameters")


@dataclass
class _Case:
    method: Method  # with its model
    sample: Sample

    def findings(self, label: str, checks: Any) -> Iterator[Finding]:
        reasons: list[str | None] = []

        def first_fit() -> None:
            reasons.append(self.method.why_skipped(self.sample.n_classes, ENVS, has_target=True))
            try:
                if not any(reasons):
                    self.has_shapes()
            except Unsupported as error:
                reasons.append(str(error))

        fits = attempt(f"{label}: {FITS}", first_fit)
        if any(reasons):
            yield Finding(label, True, f"skipped: {reasons[-1]}")
            return
        yield fits
        if fits.passed:
            for name, check in {"repeats itself": self.repeats, **checks(self)}.items():
                yield attempt(f"{label}: {name}", check)

    def fit(self, *settings: dict[str, Any], method: Method | None = None) -> list[Fit]:
        method, sample = method or self.method, replace(self.sample)
        own = type(method).__dataclass_fields__.keys() & method.get_params().keys()
        short = {name: value for name, value in SHORT.items() if name in own}
        fits = fit_population(
            [Member(method.configured(short | s), sample, SEED) for s in settings]
        )
        if fits[0].diverged:
            raise Broken("training diverged")
        return fits

    def predict(self, *settings: dict[str, Any], method: Method | None = None) -> np.ndarray:
        return predict_all(self.fit(*settings, method=method), self.sample.x)

    @cached_property
    def alone(self) -> np.ndarray:
        return self.predict({})[0]

    def has_shapes(self) -> None:
        rows, classes = len(self.sample.y), self.sample.n_classes
        if self.alone.shape != (expected := (rows, classes) if classes else (rows,)):
            raise Broken(f"predictions have shape {self.alone.shape}, not {expected}")
        if not np.isfinite(self.alone).all():
            raise Broken("some predictions are not finite")
        if classes and not np.allclose(self.alone.sum(1), 1, atol=1e-4):
            raise Broken("probabilities do not sum to 1")

    def repeats(self) -> None:
        if not np.allclose(self.predict({})[0], self.alone, atol=1e-6):
            raise Broken("one seed gave two fits; draw only from the streams of that seed")


@dataclass
class _Search:
    """A case at both extremes of each searched hyperparameter."""

    case: _Case
    space: dict[str, Distribution]

    def checks(self) -> dict[str, Any]:
        effects = {f"{name} has an effect": partial(self.matters, name) for name in self.space}
        return effects | {"ignores its companions": self.independent} if self.space else {}

    @property
    def extremes(self) -> list[dict[str, Any]]:
        return [{name: end} for name, space in self.space.items() for end in space.extremes]

    @cached_property
    def fits(self) -> list[Fit]:
        """Each extreme, then the default."""
        return self.case.fit(*self.extremes, {})

    @cached_property
    def together(self) -> np.ndarray:
        return predict_all(self.fits, self.case.sample.x)

    def selects_by_score(self, fits: list[Fit]) -> bool:
        """Whether these fits scored the columns differently. They may still all keep the same."""
        scored = {repr(fit.diagnostics) for fit in fits if fit.selected is not None}
        return len(scored) > 1

    @cached_property
    def in_full(self) -> np.ndarray:
        """The extremes on the whole schedule, for effects that are slow to show."""
        method = self.case.method
        steps = {"steps": method.steps} if "steps" in method.get_params() else {}
        return self.case.predict(*(steps | setting for setting in self.extremes))

    def matters(self, name: str) -> None:
        low = 2 * list(self.space).index(name)
        if self.selects_by_score(self.fits[low : low + 2]):
            return
        if _same(*self.together[low : low + 2]) and _same(*self.in_full[low : low + 2]):
            raise Broken(f"both of {self.space[name].extremes} give the same fit")

    def independent(self) -> None:
        # Training amplifies rounding, above all through a ReLU's kink, so the bound is loose.
        alone = self.case.alone
        if np.abs(self.together[-1] - alone).mean() > 0.05 * max(alone.std(), 0.1):
            raise Broken("other trials change its fit; reduce only over axes from 2 on")

    def differs_from_erm(self) -> None:
        case = self.case
        erm = partial(case.predict, method=case.method.erm())
        short = erm({})[0]
        if not _same(case.alone, short) or (self.space and not _same(self.together, short)):
            return
        if self.space and self.selects_by_score(self.fits):
            return
        if case.method.uses_envs and case.sample.envs is not None:
            # Held-out environments may rightly have told it to keep to ERM.
            unlabelled = _Case(case.method, replace(case.sample, envs=None))
            return _Search(unlabelled, self.space).differs_from_erm()
        in_full = {"steps": case.method.steps}
        if _same(case.predict(*(in_full | s for s in [{}, *self.extremes])), erm(in_full)[0]):
            raise Broken(
                "it gives ERM's fit; check the names of its hooks, list what it `needs` of a "
                "model, or say so in `equals_erm`"
            )


def _same(first: np.ndarray, second: np.ndarray) -> bool:
    return bool(np.allclose(first, second, atol=1e-5))


def _method_checks(case: _Case) -> dict[str, Any]:
    method, n_classes = case.method, case.sample.n_classes
    space = {k: v for k, v in method.full_space(n_classes).items() if not k.startswith(MODEL)}
    search = _Search(case, space)
    has_own_fit = method.own_model is not None and method.overrides("fit")
    if has_own_fit or method.equals_erm(method.model, n_classes):
        return search.checks()
    return search.checks() | {"differs from ERM": search.differs_from_erm}


class _Reweighted(Method):
    def weights(self, population: Any) -> Any:
        return 0.05 + (population.x[:, :, 1] > 0)


class _Shrunk(Method):
    def objective(self, step: Any) -> Any:
        return step.risk + step.outputs.square().mean((2, 3))


def _model_checks(case: _Case) -> dict[str, Any]:
    model = case.method.model

    def follows(method: Method) -> None:
        if _same(case.predict({}, method=method.on(model))[0], case.alone):
            raise Broken("it gives the same fit without")

    def survives_pickling() -> None:
        import cloudpickle

        predict = pickle.loads(cloudpickle.dumps(case.fit({})[0].predict))
        if not _same(predict(case.sample.x), case.alone):
            raise Broken("its predictions changed")

    checks = _Search(case, case.method.full_space(case.sample.n_classes)).checks()
    checks["follows row weights"] = partial(follows, _Reweighted())
    if "objective" in model.offers:
        checks["follows an objective"] = partial(follows, _Shrunk())
    return checks | {"survives pickling": survives_pickling}

"""What a method is, the engine that trains it, and the scikit-learn estimators.

Names load on first use, so that a sweep does not pay for importing scikit-learn.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from covshift.methods.blanket import Blanket
    from covshift.methods.contract import Method
    from covshift.methods.environments import kmeans
    from covshift.methods.estimators import ShiftClassifier, ShiftRegressor
    from covshift.methods.fit import Fit, predict_all
    from covshift.methods.population import Population
    from covshift.methods.registry import fingerprint, get_method, method_names
    from covshift.methods.rsw import RSW
    from covshift.methods.sample import Sample
    from covshift.methods.space import Choice, LogUniform, Tuned, Uniform, tune
    from covshift.methods.step import Step
    from covshift.methods.sweep import Member, fit_population

__all__ = [
    "RSW",
    "Blanket",
    "Choice",
    "Fit",
    "LogUniform",
    "Member",
    "Method",
    "Population",
    "Sample",
    "ShiftClassifier",
    "ShiftRegressor",
    "Step",
    "Tuned",
    "Uniform",
    "fingerprint",
    "fit_population",
    "get_method",
    "kmeans",
    "method_names",
    "predict_all",
    "tune",
]

_LIGHTEST_FIRST = (
    *("space", "sample", "fit", "population", "step", "environments", "contract", "sweep"),
    *("registry", "rsw", "blanket", "estimators"),
)


def __getattr__(name: str) -> Any:
    if name in __all__:
        for module_name in _LIGHTEST_FIRST:
            module = import_module(f"{__name__}.{module_name}")
            if hasattr(module, name):
                return getattr(module, name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")

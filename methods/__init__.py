"""Methods, models, the engine that trains them, and the scikit-learn estimators.

Every name that a plug-in needs is here. Names load on first use, so that a sweep does not pay for
importing scikit-learn, nor a prediction for importing torch.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from covshift.methods.blanket.method import Blanket
    from covshift.methods.contract import Method
    from covshift.methods.engine.batches import Batch
    from covshift.methods.engine.environments import Redrawn, from_labels, kmeans
    from covshift.methods.engine.exact import solve
    from covshift.methods.engine.loop import Training, descend
    from covshift.methods.engine.network import Gates, Network, Trained
    from covshift.methods.engine.population import Population
    from covshift.methods.engine.schedule import Schedule
    from covshift.methods.engine.step import Step, Unsupported, reverse_gradient
    from covshift.methods.estimators import ShiftClassifier, ShiftRegressor
    from covshift.methods.fit import Fit, Predictor, predict_all
    from covshift.methods.models.contract import Cost, Model, OwnModel
    from covshift.methods.models.linear import Linear
    from covshift.methods.models.mlp import MLP
    from covshift.methods.models.registry import get_model, model_names
    from covshift.methods.models.torch_model import TorchModel
    from covshift.methods.models.trees import Trees
    from covshift.methods.packing import Member, fit_population
    from covshift.methods.registry import fingerprint, get_method, method_names
    from covshift.methods.rsw import RSW
    from covshift.methods.sample import Sample
    from covshift.methods.space import Choice, Distribution, LogUniform, Tuned, Uniform, tune
    from covshift.methods.stack.method import Stack

__all__ = [
    "MLP",
    "RSW",
    "Batch",
    "Blanket",
    "Choice",
    "Cost",
    "Distribution",
    "Fit",
    "Gates",
    "Linear",
    "LogUniform",
    "Member",
    "Method",
    "Model",
    "Network",
    "OwnModel",
    "Population",
    "Predictor",
    "Redrawn",
    "Sample",
    "Schedule",
    "ShiftClassifier",
    "ShiftRegressor",
    "Stack",
    "Step",
    "TorchModel",
    "Trained",
    "Training",
    "Trees",
    "Tuned",
    "Uniform",
    "Unsupported",
    "descend",
    "fingerprint",
    "fit_population",
    "from_labels",
    "get_method",
    "get_model",
    "kmeans",
    "method_names",
    "model_names",
    "predict_all",
    "reverse_gradient",
    "solve",
    "tune",
]

_LIGHTEST_FIRST = (
    *("space", "sample", "fit", "engine.step", "engine.environments", "engine.loop"),
    *("engine.network", "engine.exact", "models.contract", "models.registry", "packing"),
    *("registry", "rsw", "blanket.method", "stack.method", "estimators"),
)


def __getattr__(name: str) -> Any:
    if name in __all__:
        for module_name in _LIGHTEST_FIRST:
            module = import_module(f"{__name__}.{module_name}")
            if hasattr(module, name):
                return getattr(module, name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")

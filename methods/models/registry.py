"""Find a model by its name, file or import path."""

import inspect
from functools import cache
from typing import Any

from torch import nn

from covshift.common import plugins
from covshift.common.messages import choose
from covshift.methods.models.contract import Model
from covshift.methods.models.estimator import EstimatorModel, is_estimator
from covshift.methods.models.linear import Linear
from covshift.methods.models.mlp import MLP
from covshift.methods.models.torch_model import TorchModel
from covshift.methods.models.trees import Trees

BUILT_IN = (Linear, MLP, Trees)


@cache
def _registered() -> dict[str, Any]:
    return {cls.name: cls for cls in BUILT_IN} | plugins.registered("covshift.models", is_model)


def is_model(value: object) -> bool:
    if inspect.isclass(value):
        return issubclass(value, Model | nn.Module) or is_estimator(value)
    return False


def model_names() -> list[str]:
    return list(_registered())


def get_model(spec: Any) -> Model:
    """A model from its name, `file.py:Name`, `module:Name`, a class or an instance.

    That may be a `Model`, a scikit-learn estimator, or a class or function that builds a network.
    """
    target = spec
    if isinstance(spec, str) and plugins.is_path(spec):
        target = plugins.load(spec, is_model)
    elif isinstance(spec, str):
        target = _registered()[choose("model", spec.strip(), model_names())]
    if isinstance(target, nn.Module):
        raise ValueError(
            f"give the class {type(target).__name__}, or a function, that builds the network from "
            "(n_inputs, n_outputs), rather than one network: each fit needs a new one"
        )
    if inspect.isfunction(target) or (inspect.isclass(target) and issubclass(target, nn.Module)):
        return TorchModel(target)
    model = plugins.instantiate(target, spec)
    if isinstance(model, Model):
        return model
    if is_estimator(model):
        return EstimatorModel(model)
    raise ValueError(f"{spec} is not a covshift Model, a network or a scikit-learn estimator")

"""Find a method by its name, file or import path, and fingerprint its code."""

import inspect
from functools import cache
from typing import Any

from covshift.common import plugins
from covshift.common.fingerprint import fingerprint as digest
from covshift.common.messages import choose
from covshift.methods.contract import Method
from covshift.methods.external import External
from covshift.methods.models.estimator import EstimatorModel, is_estimator

# Part of every record's key. Raise it when a change to the shared code changes any result;
# the golden-output tests fail until you do.
ENGINE_VERSION = 2


@cache
def _registered() -> dict[str, Any]:
    return plugins.registered("covshift.methods", _is_method)


def _is_method(value: object) -> bool:
    return inspect.isclass(value) and issubclass(value, Method)


def method_names() -> list[str]:
    return sorted(_registered())


def get_method(spec: Any) -> Method:
    """A method from its name, `file.py:Class`, `module:Class`, a class or an instance."""
    target = spec
    if isinstance(spec, str) and plugins.is_path(spec):
        target = plugins.load(spec, _is_method)
    elif isinstance(spec, str):
        methods = {name.lower(): method for name, method in _registered().items()}
        target = methods[choose("method", spec.strip().lower(), sorted(methods))]
    method = plugins.instantiate(target, spec)
    if isinstance(method, Method):
        return method
    if is_estimator(method):
        return External(estimator=method)
    raise ValueError(f"{spec} is neither a covshift Method nor a scikit-learn estimator")


def fingerprint(method: Method) -> str:
    """A digest of the code of a method and of its model, if it has one yet."""
    model = method.own_model or method.model
    library = (
        [type(model.estimator), vars(model)["version"]] if isinstance(model, EstimatorModel) else []
    )
    return digest([ENGINE_VERSION, type(method), type(model), *library])

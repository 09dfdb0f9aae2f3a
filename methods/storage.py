"""A built-in predictor as plain data: JSON and NumPy arrays, with no code and no pickle."""

import dataclasses
from importlib import import_module
from typing import Any

import numpy as np

from covshift.methods.fit import Predictor

# The only classes that stored data can name, by module. None of these modules imports torch.
STORED = {
    "fit": ("Always", "OnColumns", "Layers"),
    "adjusted": ("Reweighed", "Aggregated"),
    "blanket.network": ("SmallNetwork",),
    "blanket.predictors": ("Committee", "Guarded"),
    "boosted": ("BoostedTrees", "Categories"),
    "stack.predictors": ("Mixture", "Squashed", "Binned", "OnFeatures", "FromRoot", "Forest"),
}
_HOME = {name: f"covshift.methods.{module}" for module, names in STORED.items() for name in names}


class NotBuiltIn(TypeError):
    """The predictor holds code or objects of a plug-in or of another library."""


def to_data(predictor: Predictor) -> tuple[Any, dict[str, np.ndarray]]:
    """A description that JSON can hold, and the arrays that it refers to by name."""
    arrays: dict[str, np.ndarray] = {}

    def describe(value: Any) -> Any:
        if isinstance(value, np.ndarray) and value.dtype.kind in "biuf":
            arrays[name := f"array{len(arrays)}"] = value
            return {"array": name}
        if isinstance(value, np.generic):
            return value.item()
        if isinstance(value, list | tuple):
            return [describe(item) for item in value]
        if isinstance(value, str | int | float | None):
            return value
        kind = type(value)
        if _HOME.get(kind.__name__) != kind.__module__:
            raise NotBuiltIn(f"a {kind.__name__} cannot be stored as plain data")
        fields = {f.name: describe(getattr(value, f.name)) for f in dataclasses.fields(value)}
        return {"class": kind.__name__, "fields": fields}

    return describe(predictor), arrays


def from_data(description: Any, arrays: dict[str, np.ndarray]) -> Any:
    """The inverse of `to_data`. It raises `KeyError` or `TypeError` for anything else."""
    if isinstance(description, list):
        return [from_data(item, arrays) for item in description]
    if not isinstance(description, dict):
        return description
    if "array" in description:
        return arrays[description["array"]]
    name = description["class"]
    fields = {key: from_data(value, arrays) for key, value in description["fields"].items()}
    return getattr(import_module(_HOME[name]), name)(**fields)

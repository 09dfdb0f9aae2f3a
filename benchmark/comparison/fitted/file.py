"""The run folder's `model.npz`: NumPy arrays, one of which holds JSON that describes the rest."""

import json
import zipfile
import zlib
from collections.abc import Sequence
from dataclasses import fields
from pathlib import Path
from typing import Any

import numpy as np

from covshift.benchmark.comparison.fitted import foreign
from covshift.benchmark.comparison.fitted.histogram_trees import as_boosted_trees
from covshift.benchmark.comparison.fitted.intervals import Calibration
from covshift.benchmark.comparison.fitted.model import FittedModel
from covshift.benchmark.comparison.fitted.profile import ColumnProfile
from covshift.common.files import replacing
from covshift.common.plugins import describe_error
from covshift.datasets.coding import TableCoding
from covshift.datasets.table import Schema
from covshift.methods.fit import Predictor
from covshift.methods.storage import NotBuiltIn, from_data, to_data

FILE = "model.npz"
RELEASED_FILE = "choice.parquet"  # which covshift 0.1.0 wrote instead
FORMAT = 1


def save_model(model: FittedModel, folder: Path, specs: Sequence[Any] = ()) -> None:
    """One file, replaced in one step. `specs` name the method and its model, as the user did."""
    predictor, arrays = _stored(model.predictor, specs)
    description = {
        "format": FORMAT,
        **{name: getattr(model, name) for name in ("name", "rows", "classes", "sources")},
        **{name: getattr(model, name).to_dict() for name in ("schema", "coding", "profile")},
        **predictor,
    }
    arrays |= vars(model.calibrated) | {"description": _array(json.dumps(description).encode())}
    with replacing(folder / FILE) as file:
        np.savez_compressed(file, **arrays)
    (folder / RELEASED_FILE).unlink(missing_ok=True)


def read_model(path: Path, plugins: Sequence[str]) -> FittedModel:
    try:
        with path.open("rb") as file, np.load(file, allow_pickle=False) as content:
            arrays = dict(content)
        stored = json.loads(arrays["description"].tobytes())
        parts = _parts(stored, arrays) if stored["format"] <= FORMAT else None
    except (zipfile.BadZipFile, zlib.error, EOFError, KeyError, TypeError, ValueError) as error:
        raise damaged(path) from error
    if parts is None:
        raise ValueError(f"{path} was written by a later covshift; upgrade to read it")
    if "unstored" in stored:
        raise ValueError(
            f"{stored['name']} could not be stored ({stored['unstored']}); predict with "
            "`result.pipeline`, or make its predictor one that can be pickled"
        )
    if "pickle" in arrays:
        parts["predictor"] = foreign.unpack(arrays["pickle"].tobytes(), stored["needs"], plugins)
    return FittedModel(**parts)


def damaged(path: Path) -> ValueError:
    return ValueError(f"{path} is damaged; repeat `covshift compare` to restore it")


def _parts(stored: dict[str, Any], arrays: dict[str, np.ndarray]) -> dict[str, Any]:
    return {name: stored[name] for name in ("name", "rows", "classes")} | {
        "sources": tuple(stored["sources"]),
        "schema": Schema.from_dict(stored["schema"]),
        "coding": TableCoding.from_dict(stored["coding"]),
        "profile": ColumnProfile.from_dict(stored["profile"]),
        "calibration": Calibration(*(arrays[field.name] for field in fields(Calibration))),
        "predictor": from_data(stored.get("predictor"), arrays),
    }


def _stored(predictor: Predictor, specs: Sequence[Any]) -> tuple[dict[str, Any], dict[str, Any]]:
    """The predictor's part of the description, and its arrays."""
    try:
        description, arrays = to_data(as_boosted_trees(predictor) or predictor)
        return {"predictor": description}, arrays
    except NotBuiltIn:
        pass
    try:
        content, needs = foreign.pack(predictor, specs)
    except Exception as error:  # a plug-in's objects may refuse to be pickled in any way
        return {"unstored": describe_error(error)}, {}
    return {"needs": needs}, {"pickle": _array(content)}


def _array(content: bytes) -> np.ndarray:
    return np.frombuffer(content, np.uint8)

"""A folder of covshift 0.1.0, whose `choice.parquet` holds a setting and rows, but no model."""

import logging
from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from covshift.benchmark.comparison.fitted.file import damaged
from covshift.benchmark.comparison.fitted.foreign import place_of, require_named, short_name
from covshift.benchmark.comparison.fitted.model import FittedModel
from covshift.benchmark.comparison.recipe import Recipe
from covshift.common.messages import one_line
from covshift.common.plugins import is_path
from covshift.datasets.table import Schema
from covshift.datasets.tabular import Labelled

log = logging.getLogger(__name__)


def train_released(path: Path, plugins: Sequence[str], device: str) -> FittedModel:
    try:
        rows = pd.read_parquet(path, page_checksum_verification=True)
        stored, rows.attrs = rows.attrs, {}  # pandas would copy them at every step
        if stored["format"] != 1:
            raise damaged(path)
        schema, setting = Schema.from_dict(stored["schema"]), stored["setting"]
    except (OSError, ValueError, KeyError) as error:
        raise damaged(path) from error
    features = rows.iloc[:, 2:].set_axis([feature.name for feature in schema.features], axis=1)
    recipe = Recipe(
        method=_as_named(setting["method"], plugins),
        model=_as_named(setting["model"], plugins),
        params=setting["params"],
        seed=setting["seed"],
        schema=schema,
        data=Labelled(features, rows["0"].to_numpy(), pd.Categorical(rows["1"])),
    )
    name = one_line(recipe.method)
    log.info("Training %s on %s rows, as this folder holds no model.", name, f"{len(rows):,}")
    return recipe.fitted_model(recipe.fit(device), name)


def _as_named(spec: str, plugins: Sequence[str]) -> str:
    """A stored spec, with the user's word for where its code lies in place of the folder's."""
    if not is_path(spec):
        return spec
    require_named([short_name(spec)], plugins)
    if not place_of(spec).endswith(".py"):
        return spec
    given = next(one for one in plugins if short_name(one) == short_name(spec))
    return place_of(given) + spec.removeprefix(place_of(spec))

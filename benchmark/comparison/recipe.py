"""The chosen method, kept as a setting and its rows, and trained whenever it is needed.

Both go into one Parquet file, the setting as JSON in its metadata, so nothing is unpickled.
"""

import json
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import pandas as pd

from covshift.benchmark.analysis.selection import signs
from covshift.benchmark.comparison.pipeline import LabelClassifier, SchemaReader, TablePipeline
from covshift.benchmark.suites.own_table.rows import category_limit
from covshift.common.files import replacing
from covshift.common.plugins import load
from covshift.datasets.encoder import Encoder
from covshift.datasets.table import Schema
from covshift.datasets.tabular import Labelled
from covshift.methods import ShiftRegressor, get_method, get_model

FILE = "choice.parquet"
# Format 1 had no optional columns, none of the fields that have a default, and only text specs.
FORMAT = 2
_OPTIONAL_COLUMNS = ("weight", "blocks")


@dataclass(frozen=True, kw_only=True)
class Recipe:
    method: Any  # a spec, as `methods=` takes it
    model: Any  # likewise
    params: dict[str, Any]
    seed: int
    schema: Schema
    data: Labelled  # every labelled row
    clip: bool = False
    ordered: bool = False  # whether the environments are periods
    env: str | None = None  # as in `SchemaReader`
    periods: int | None = None
    sources: tuple[str, ...] = ()  # the files that the rows came from, which must not be replaced

    def fit(self, device: str = "cpu") -> TablePipeline:
        """A pipeline from a DataFrame, spelled as the original was, to the target's own values."""
        data, bound = self.data, get_method(self.method).on(get_model(self.model))
        method = bound.configured(self.params)
        encoder = Encoder(category_limit(data.features, len(data.y)), self.clip).fit(data.features)
        classes = self.schema.classes
        estimator = (LabelClassifier if classes else ShiftRegressor)(
            method=method,
            model=method.model,
            feature_groups=encoder.feature_groups_,
            random_state=self.seed,
            device=device,
        )
        estimator.fit(
            encoder.transform(data.features),
            pd.Series(classes).to_numpy()[data.y] if classes else data.y,
            sample_weight=data.weight,
            envs=pd.Categorical(data.env.codes, ordered=self.ordered),
            groups=data.blocks,
        )
        reader = SchemaReader(self.schema, self.env, self.periods)
        return TablePipeline([("read", reader), ("encode", encoder), ("model", estimator)])

    def save(self, folder: Path) -> None:
        """One file, replaced in one step, so that a setting never meets another table's rows."""
        data = self.data
        columns = [data.y, data.env.codes, *(column.array for _, column in data.features.items())]
        rows = pd.DataFrame({str(i): column for i, column in enumerate(columns)}, copy=False)
        for name in _OPTIONAL_COLUMNS:
            if (values := getattr(data, name)) is not None:
                rows[name] = values
        setting = {
            name: value for name, value in vars(self).items() if name not in ("schema", "data")
        }
        setting |= {"method": _stored(self.method), "model": _stored(self.model)}
        rows.attrs = {"format": FORMAT, "setting": setting, "schema": self.schema.to_dict()}
        with replacing(folder / FILE) as file:
            rows.to_parquet(file, write_page_checksum=True)

    @classmethod
    def load(cls, folder: Path) -> Self:
        path = folder / FILE
        if not path.is_file():
            raise ValueError(f"{folder} holds no finished comparison; `covshift compare` makes one")
        try:
            rows = pd.read_parquet(path, page_checksum_verification=True)
            stored, rows.attrs = rows.attrs, {}  # pandas would copy them at every step
            version = stored["format"]
        except (OSError, ValueError, KeyError) as error:
            raise ValueError(
                f"{path} is damaged; repeat `covshift compare` to restore it"
            ) from error
        if version > FORMAT:
            raise ValueError(f"{path} was written by a later covshift; upgrade to read it")
        schema, setting = Schema.from_dict(stored["schema"]), stored["setting"]
        optional = {name: rows.pop(name).to_numpy() for name in _OPTIONAL_COLUMNS if name in rows}
        features = rows.iloc[:, 2:].set_axis([feature.name for feature in schema.features], axis=1)
        data = Labelled(features, rows["0"].to_numpy(), pd.Categorical(rows["1"]), **optional)
        setting |= {name: _restored(setting[name]) for name in ("method", "model")}
        return cls(**setting, schema=schema, data=data)


def best_setting(fits: pd.DataFrame, rule: str) -> pd.Series:
    """Of a candidate's fits, one whose setting leads its seed's others most, over all folds.

    Seeds hold out different rows, so their raw validation scores cannot be compared.
    """
    setting = [fits["seed"], fits["trial"]]
    loss = signs(fits) * fits[rule]
    lead = loss.groupby([fits["seed"], fits["fold"]]).transform("median") - loss
    standing = pd.DataFrame({"done": fits["outcome"] == "done", "lead": lead})
    means = standing.groupby(setting).transform("mean")
    return fits.loc[means.sort_values(["done", "lead"], ascending=False).index[0]]


def _stored(spec: Any) -> str | dict[str, Any]:
    """A spec as JSON. An object becomes its class and its arguments, if those bring it back."""
    if isinstance(spec, str):
        return spec
    kind: Any = spec if hasattr(spec, "__qualname__") else type(spec)
    arguments = {} if spec is kind else spec.get_params(deep=False)
    importable = getattr(sys.modules.get(kind.__module__), kind.__name__, None) is kind
    if kind.__module__ == "__main__" or not importable:
        return {"unstored": kind.__name__}
    if spec is kind:
        return f"{kind.__module__}:{kind.__name__}"
    try:
        json.dumps(arguments)
    except TypeError:
        return {"unstored": kind.__name__}
    tuples = [name for name, value in arguments.items() if isinstance(value, tuple)]
    return {"class": f"{kind.__module__}:{kind.__name__}", "arguments": arguments, "tuples": tuples}


def _restored(stored: str | dict[str, Any]) -> Any:
    if isinstance(stored, str):
        return stored
    if "unstored" in stored:
        raise ValueError(
            f"the chosen {stored['unstored']} was a Python object that cannot be stored; predict "
            "with `result.pipeline`, or give it to compare as FILE.py:CLASS"
        )
    kind = load(stored["class"], callable)
    if not (isinstance(kind, type) and hasattr(kind, "get_params")):
        raise ValueError(f"{stored['class']} is neither a method nor a model")
    arguments = stored["arguments"]
    return kind(**arguments | {name: tuple(arguments[name]) for name in stored["tuples"]})

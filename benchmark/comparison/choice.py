"""The chosen method, kept as a setting and its rows, and trained again whenever it is needed.

Both go into one Parquet file, the setting as JSON in its metadata, so nothing is unpickled.
"""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import FunctionTransformer

from covshift.benchmark.analysis.selection import signs
from covshift.benchmark.records.record import FORMAT, require_readable
from covshift.benchmark.suites.own_table import category_limit
from covshift.benchmark.suites.search import configure
from covshift.datasets.encoder import Encoder
from covshift.datasets.table import Schema
from covshift.datasets.tabular import Labelled
from covshift.methods import ShiftClassifier, ShiftRegressor
from covshift.methods.registry import get_method

FILE = "choice.parquet"
CHUNK_ROWS = 100_000


@dataclass(frozen=True)
class Choice:
    method: str  # as `--methods` takes it
    model: str
    params: dict[str, Any]
    seed: int
    schema: Schema
    data: Labelled  # every labelled row

    def fit(self, device: str = "cpu") -> Pipeline:
        """A pipeline from a DataFrame, spelled as the original was, to the target's own values."""
        method, data = configure(get_method(self.method), self.params), self.data
        encoder = Encoder(category_limit(data.features, len(data.y))).fit(data.features)
        classes = self.schema.classes
        estimator = (ShiftClassifier if classes else ShiftRegressor)(
            method=method,
            model=self.model,
            feature_groups=encoder.feature_groups_,
            random_state=self.seed,
            device=device,
        )
        y = _labels(classes)[data.y] if classes else data.y
        envs = data.env.codes if method.needs_envs else None
        estimator.fit(encoder.transform(data.features), y, envs=envs)
        reader = FunctionTransformer(_read, kw_args={"schema": self.schema})
        return Pipeline([("read", reader), ("encode", encoder), ("model", estimator)])

    def save(self, folder: Path) -> None:
        """One file, replaced in one step, so that a setting never meets another table's rows."""
        setting = {name: getattr(self, name) for name in ("method", "model", "params", "seed")}
        columns = [
            self.data.y,
            self.data.env.codes,
            *(c.array for _, c in self.data.features.items()),
        ]
        rows = pd.DataFrame({str(i): column for i, column in enumerate(columns)}, copy=False)
        rows.attrs = {"format": FORMAT, "setting": setting, "schema": self.schema.to_dict()}
        partial = folder / f".{FILE}.{os.getpid()}"
        try:
            rows.to_parquet(partial, write_page_checksum=True)
            partial.replace(folder / FILE)
        finally:
            partial.unlink(missing_ok=True)

    @staticmethod
    def forget(folder: Path) -> None:
        if (folder / FILE).is_file():
            (folder / FILE).unlink()

    @classmethod
    def load(cls, folder: Path) -> Self:
        path = folder / FILE
        if not path.is_file():
            raise ValueError(f"{folder} holds no finished comparison; `covshift compare` makes one")
        try:
            rows = pd.read_parquet(path, page_checksum_verification=True)
            version = rows.attrs["format"]
        except (OSError, ValueError, KeyError) as error:
            raise ValueError(
                f"{path} is damaged; repeat `covshift compare` to restore it"
            ) from error
        require_readable(version, path)
        schema = Schema.from_dict(rows.attrs["schema"])
        features = rows.iloc[:, 2:].set_axis([feature.name for feature in schema.features], axis=1)
        features.attrs = {}  # pandas would copy them at every step
        data = Labelled(features, rows["0"].to_numpy(), pd.Categorical(rows["1"]))
        return cls(**rows.attrs["setting"], schema=schema, data=data)


def best_setting(fits: pd.DataFrame, rule: str) -> pd.Series:
    """Of one row's fits, a fit whose setting leads its seed's others most, over all folds.

    Seeds hold out different rows, so their raw validation scores cannot be compared.
    """
    setting = [fits["seed"], fits["trial"]]
    loss = signs(fits) * fits[rule]
    lead = loss.groupby([fits["seed"], fits["fold"]]).transform("median") - loss
    standing = pd.DataFrame({"done": fits["outcome"] == "done", "lead": lead})
    means = standing.groupby(setting).transform("mean")
    return fits.loc[means.sort_values(["done", "lead"], ascending=False).index[0]]


def _labels(classes: Sequence[object]) -> np.ndarray:
    """scikit-learn takes no fractions as classes, so 2.5 stars become "2.5"."""
    labels = np.array(classes)
    return labels.astype(str) if labels.dtype.kind == "f" and (labels % 1).any() else labels


def _read(frame: pd.DataFrame, schema: Schema) -> pd.DataFrame:
    return schema.read(frame).features


def predictions(pipeline: Pipeline, features: pd.DataFrame, target: str) -> pd.DataFrame:
    """The target for each row that `Schema.read` gave, and for classes, their probabilities."""
    encoder, model = pipeline["encode"], pipeline["model"]
    parts = []
    for start in range(0, len(features), CHUNK_ROWS):
        x = encoder.transform(features.iloc[start : start + CHUNK_ROWS])
        part = {target: model.predict(x)}
        if isinstance(model, ShiftClassifier):
            names = (f"P({target}={label})" for label in model.classes_)
            part |= dict(zip(names, model.predict_proba(x).T, strict=True))
        parts.append(pd.DataFrame(part))
    return pd.concat(parts, ignore_index=True)

"""A trained model with all that it needs to read, check and answer new rows."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from covshift.benchmark.comparison.fitted.few_rows import FewRowsEncoder
from covshift.benchmark.comparison.fitted.intervals import Calibration
from covshift.benchmark.comparison.fitted.profile import ColumnProfile
from covshift.datasets.coding import TableCoding
from covshift.datasets.table import Schema, Source
from covshift.methods.fit import Predictor

CHUNK_ROWS = 4096


@dataclass(frozen=True, repr=False, eq=False)
class FittedModel:
    """What `compare` fitted. Its methods take a DataFrame or a file with the model's features."""

    name: str  # of the method and its model
    rows: int  # that it was trained on
    schema: Schema
    classes: list  # the labels that the probabilities stand for; none for a number
    coding: TableCoding
    predictor: Predictor
    profile: ColumnProfile
    calibration: Calibration | None = None
    sources: tuple[str, ...] = ()  # the files that the rows came from, which must not be replaced

    def __repr__(self) -> str:
        return f"{self.name}, trained on {self.rows:,} rows to predict {self.schema.target}"

    @cached_property
    def classes_(self) -> np.ndarray:
        return pd.Series(self.classes).to_numpy()

    def predict(self, rows: Source) -> np.ndarray:
        """The target of each row, in its own units or labels."""
        outputs = self._outputs(rows)
        return self.classes_[outputs.argmax(axis=1)] if self.classes else outputs

    def predict_proba(self, rows: Source) -> np.ndarray:
        """The probabilities [row, class], in the order of `classes_`."""
        self._require(classes=True, instead="predict")
        return self._outputs(rows)

    def predict_interval(self, rows: Source, level: float = 0.9) -> tuple[np.ndarray, np.ndarray]:
        """The low and high ends that should hold `level` of a new environment's targets."""
        self._require(classes=False, instead="predict_set")
        return self.calibrated.interval(self._outputs(rows), level)

    def predict_set(self, rows: Source, level: float = 0.9) -> list[list]:
        """For each row, the classes among which its own should be, the likeliest first."""
        self._require(classes=True, instead="predict_interval")
        return self.sets(self._outputs(rows), level)

    def check(self, rows: Source) -> pd.DataFrame:
        """The columns that moved, left their range or went empty: one row for each finding."""
        return self.profile.check(self.schema.read(rows).features)

    @property
    def calibrated(self) -> Calibration:
        if self.calibration is None:
            raise ValueError(
                "this folder is of covshift 0.1.0, which kept nothing to calibrate intervals on; "
                "repeat `covshift compare`"
            )
        return self.calibration

    def outputs(self, features: pd.DataFrame) -> np.ndarray:
        """Numbers [row] or probabilities [row, class], for features that `schema` has read."""
        if len(features) <= CHUNK_ROWS:
            return self.predictor(self.coding.apply(features))
        starts = range(0, len(features), CHUNK_ROWS)
        return np.concatenate([self.outputs(features.iloc[at : at + CHUNK_ROWS]) for at in starts])

    def sets(self, probabilities: np.ndarray, level: float) -> list[list]:
        sizes = self.calibrated.members(probabilities, level).sum(axis=1)
        ranked = self.classes_[np.argsort(-probabilities, axis=1, kind="stable")].tolist()
        return [labels[:size] for labels, size in zip(ranked, sizes, strict=True)]

    @cached_property
    def _few_rows(self) -> FewRowsEncoder:
        return FewRowsEncoder(self.schema, self.coding)

    def _outputs(self, rows: Source) -> np.ndarray:
        if (x := self._few_rows.encode(rows)) is not None:
            return self.predictor(x)
        return self.outputs(self.schema.read(rows).features)

    def _require(self, classes: bool, instead: str) -> None:
        if bool(self.classes) != classes:
            kind = "a class" if self.classes else "a number"
            raise ValueError(f"{self.schema.target} is {kind}; use {instead}")

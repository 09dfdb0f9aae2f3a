"""The one encoder that turns any table into a model's inputs."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd
from pandas.api import types
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils.validation import check_is_fitted

CYCLES = {"day": 1.0, "week": 7.0, "year": 365.2425}  # lengths in days


def _numbers(column: pd.Series) -> np.ndarray:
    """Floats, with NaN for whatever is missing or infinite. A date counts days since 1970."""
    if types.is_datetime64_any_dtype(column):
        column = (column.dt.tz_localize(None) - np.datetime64(0, "s")) / np.timedelta64(1, "D")
    elif types.is_timedelta64_dtype(column):
        column = column.dt.total_seconds()
    values = column.to_numpy(dtype=float, na_value=np.nan)
    return np.where(np.isfinite(values), values, np.nan)


@dataclass(frozen=True)
class _Numeric:
    """A number, a flag or a date: its value, its place in each cycle, and whether it is missing."""

    median: float
    centre: float
    scale: float  # 0 where the training rows hold a single value
    cycles: tuple[str, ...]
    has_missing: bool
    clip: bool = False

    @classmethod
    def fit(cls, column: pd.Series, clip: bool) -> Self:
        values = _numbers(column)
        seen = values[~np.isnan(values)]
        if not len(seen):
            return cls(0.0, 0.0, 0.0, (), False)
        low, high = seen.min(), seen.max()
        if np.isin(seen, (low, high)).all():
            # An indicator becomes 0 or 1. Dividing a rare one by its deviation would inflate it.
            median, centre, scale = np.quantile(seen, 0.5, method="lower"), low, high - low
            clip = False
        else:
            usual = seen.clip(*np.quantile(seen, [0.01, 0.99])) if clip else seen
            usual = usual if usual.min() < usual.max() else seen
            median, centre, scale = np.median(seen), usual.mean(), usual.std()
        cycles = tuple(
            cycle
            for cycle, days in CYCLES.items()
            if types.is_datetime64_any_dtype(column)
            and high - low >= days
            and np.ptp(seen % days) > 1e-6
        )
        has_missing = len(seen) < len(values)
        return cls(float(median), float(centre), float(scale), cycles, has_missing, clip)

    def names(self, name: str) -> list[str]:
        waves = [f"{name} ({cycle} {wave})" for cycle in self.cycles for wave in ("sin", "cos")]
        return [name] * bool(self.scale) + waves + [f"{name} (missing)"] * self.has_missing

    def write(self, column: pd.Series, out: np.ndarray) -> None:
        values = _numbers(column)
        missing = np.isnan(values)
        values[missing] = self.median
        parts = [(values - self.centre) / self.scale] if self.scale else []
        if self.clip:
            parts = [part / np.hypot(1, part / 5) for part in parts]
        for cycle in self.cycles:
            angle = 2 * np.pi * values / CYCLES[cycle]
            parts += [np.sin(angle), np.cos(angle)]
        for index, part in enumerate(parts + [missing] * self.has_missing):
            out[:, index] = part


@dataclass(frozen=True)
class _Categorical:
    """One indicator per category. A missing value has none of them set."""

    categories: tuple[str, ...]
    has_other: bool  # one more indicator, for the categories that did not get their own

    @classmethod
    def fit(cls, column: pd.Series, limit: int) -> Self:
        counts = column.astype("string").value_counts().sort_index()
        if len(counts) == 1 and not column.hasnans:
            return cls((), False)
        if len(counts) <= limit:
            return cls(tuple(counts.index), False)
        commonest = counts[counts > 1].nlargest(limit - 1)
        return cls(tuple(sorted(commonest.index)), len(commonest) > 0)

    def names(self, name: str) -> list[str]:
        own = [f"{name}={category}" for category in self.categories]
        return own + [f"{name} (other)"] * self.has_other

    def write(self, column: pd.Series, out: np.ndarray) -> None:
        rows, values = pd.factorize(column)
        own = pd.Index(self.categories, dtype="string").get_indexer(values.astype("string"))
        if self.has_other:
            own[own < 0] = len(self.categories)
        codes = np.append(own, -1)[rows]  # a missing row is -1, so it takes the appended code
        known = np.flatnonzero(codes >= 0)
        out[known, codes[known]] = 1


class Encoder(TransformerMixin, BaseEstimator):
    """Encode a DataFrame as float32 columns, from what the fitted rows alone show.

    Numbers are standardised and indicators stay 0 or 1. A missing number takes the median, and
    gains an indicator if some fitted row lacks it. Dates give a trend and their daily, weekly and
    yearly cycles. Other columns are one-hot, in at most `max_categories` columns each. A column
    that is constant in the fitted rows gives nothing.

    Attributes:
        feature_groups_: for each output column, the number of the feature that it belongs to.
    """

    def __init__(self, max_categories: int = 50, clip: bool = False) -> None:
        self.max_categories = max_categories
        self.clip = clip

    def fit(self, X: pd.DataFrame, y: object = None) -> Self:
        frame = _as_frame(X)
        self.feature_names_in_ = np.asarray(frame.columns, dtype=object)
        self.n_features_in_ = frame.shape[1]
        codings = {name: self._coding(column) for name, column in frame.items()}
        self.codings_ = {name: coding for name, coding in codings.items() if coding.names(name)}
        if not self.codings_:
            raise ValueError("no feature varies among the training rows")
        widths = [len(coding.names(name)) for name, coding in self.codings_.items()]
        self.feature_groups_ = np.repeat(np.arange(len(widths)), widths)
        return self

    def transform(self, X: pd.DataFrame) -> np.ndarray:
        check_is_fitted(self)
        frame = _as_frame(X)
        if absent := [name for name in self.codings_ if name not in frame]:
            raise ValueError(f"the table lacks the column {absent[0]!r}, which the model uses")
        out = np.zeros((len(frame), len(self.feature_groups_)), dtype=np.float32)
        blocks = np.split(out, np.flatnonzero(np.diff(self.feature_groups_)) + 1, axis=1)
        for (name, coding), block in zip(self.codings_.items(), blocks, strict=True):
            try:
                coding.write(frame[name], block)
            except (TypeError, ValueError) as error:
                raise ValueError(
                    f"column {name!r} held numbers or dates when fitted: {error}"
                ) from None
        return out

    def get_feature_names_out(self, input_features: object = None) -> np.ndarray:
        check_is_fitted(self)
        names = [out for name, coding in self.codings_.items() for out in coding.names(name)]
        return np.asarray(names, dtype=object)

    def _coding(self, column: pd.Series) -> _Numeric | _Categorical:
        if column.dtype.kind in "biufmM":
            return _Numeric.fit(column, self.clip)
        return _Categorical.fit(column, self.max_categories)


def _as_frame(table: pd.DataFrame) -> pd.DataFrame:
    frame = pd.DataFrame(table).rename(columns=str).infer_objects()
    if frame.columns.has_duplicates:
        raise ValueError(f"two columns are named {frame.columns[frame.columns.duplicated()][0]!r}")
    return frame

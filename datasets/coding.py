"""What the encoder learns from a table, as plain data that needs no scikit-learn to apply."""

from __future__ import annotations

from dataclasses import asdict, dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd

from covshift.datasets.outliers import plausible_limits, without_far_tails

CYCLES = {"day": 1.0, "week": 7.0, "year": 365.2425}  # lengths in days
UNCLIPPED = 3.0  # standard deviations that are never clipped, however narrow the fitted range
MANY_WILD = 10  # cells; fewer could teach a model nothing of what they stand for
CLIP_ROOM = 3.0  # standard deviations that a clipped value can lie beyond the unclipped range


def as_numbers(column: pd.Series) -> np.ndarray:
    """Floats, with NaN for whatever is missing or infinite. A date counts days since 1970."""
    if column.dtype == object:
        column = column.infer_objects()
    if column.dtype.kind == "M":
        column = (column.dt.tz_localize(None) - np.datetime64(0, "s")) / np.timedelta64(1, "D")
    elif column.dtype.kind == "m":
        column = column.dt.total_seconds()
    if isinstance(column.dtype, np.dtype) and column.dtype != object:
        values = np.asarray(column.values, dtype=float)  # much the quickest way, for a single row
    else:
        values = column.to_numpy(dtype=float, na_value=np.nan)
    return np.where(np.isfinite(values), values, np.nan)


@dataclass(frozen=True)
class NumberCoding:
    """A number, a flag or a date: its value, its place in each cycle, and whether it is missing."""

    median: float
    centre: float
    scale: float  # 0 where the training rows hold a single value
    cycles: tuple[str, ...]
    has_missing: bool
    plausible: tuple[float, float] | None = None  # a value outside counts as missing
    unclipped: tuple[float, float] | None = None  # a standardised value outside is softly clipped

    @classmethod
    def fit(cls, column: pd.Series, clip: bool) -> Self:
        values = as_numbers(column)
        seen = values[~np.isnan(values)]
        if not len(seen):
            return cls(0.0, 0.0, 0.0, (), False)
        usual, plausible, unclipped = seen, None, None
        if clip and np.ptp(seen):
            plausible = plausible_limits(seen)
            seen = seen[(seen >= plausible[0]) & (seen <= plausible[1])]
            usual = without_far_tails(seen)
        low, high = seen.min(), seen.max()
        if np.isin(seen, (low, high)).all():
            # An indicator becomes 0 or 1. Dividing a rare one by its deviation would inflate it.
            median, centre, scale = np.quantile(seen, 0.5, method="lower"), low, high - low
        else:
            median, centre, scale = np.median(seen), usual.mean(), usual.std()
        if plausible:
            ends = (np.array([usual.min(), usual.max()]) - centre) / scale
            unclipped = min(float(ends[0]), -UNCLIPPED), max(float(ends[1]), UNCLIPPED)
        cycles = tuple(
            cycle
            for cycle, days in CYCLES.items()
            if column.dtype.kind == "M" and high - low >= days and np.ptp(seen % days) > 1e-6
        )
        has_missing = bool(np.isnan(values).any()) or len(values) - len(seen) >= MANY_WILD
        return cls(
            float(median), float(centre), float(scale), cycles, has_missing, plausible, unclipped
        )

    def names(self, name: str) -> list[str]:
        value = [name] if self.scale else []
        waves = [f"{name} ({cycle} {wave})" for cycle in self.cycles for wave in ("sin", "cos")]
        return value + waves + ([f"{name} (missing)"] if self.has_missing else [])

    def write(self, column: pd.Series, out: np.ndarray) -> None:
        values = as_numbers(column)
        standardised, missing = self.standardise(values)
        parts = [standardised] if self.scale else []
        for cycle in self.cycles:
            angle = 2 * np.pi * np.where(np.isnan(values), self.median, values) / CYCLES[cycle]
            parts += [np.sin(angle), np.cos(angle)]
        if self.has_missing:
            parts.append(missing)
        for index, part in enumerate(parts):
            out[:, index] = part

    def standardise(self, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The values in standard units, and which of them count as missing."""
        missing = np.isnan(values)
        if self.plausible:
            missing |= (values < self.plausible[0]) | (values > self.plausible[1])
        centred = np.where(missing, self.median, values) - self.centre
        return self._clipped(centred / np.where(self.scale, self.scale, 1)), missing

    def _clipped(self, standardised: np.ndarray) -> np.ndarray:
        if not self.unclipped:
            return standardised
        inside = np.minimum(np.maximum(standardised, self.unclipped[0]), self.unclipped[1])
        excess = standardised - inside
        return inside + excess / np.hypot(1, excess / CLIP_ROOM)


@dataclass(frozen=True)
class CategoryCoding:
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
        return own + ([f"{name} (other)"] if self.has_other else [])

    def write(self, column: pd.Series, out: np.ndarray) -> None:
        rows, distinct = pd.factorize(column.array)
        labels = distinct.tolist()
        if not all(isinstance(label, str) for label in labels):
            labels = pd.Series(distinct).infer_objects().astype("string").tolist()
        unknown = len(self.categories) if self.has_other else -1
        own = [self._positions.get(label, unknown) for label in labels]
        codes = np.array([*own, -1])[rows]  # a missing row is -1, so it takes the last code
        known = np.flatnonzero(codes >= 0)
        out[known, codes[known]] = 1

    @cached_property
    def _positions(self) -> dict[str, int]:
        return {category: position for position, category in enumerate(self.categories)}


@dataclass(frozen=True)
class TableCoding:
    """The coding of each column that varies. `Encoder` describes what it does."""

    columns: dict[str, NumberCoding | CategoryCoding]

    @classmethod
    def fit(cls, frame: pd.DataFrame, max_categories: int, clip: bool) -> Self:
        columns: dict[str, NumberCoding | CategoryCoding] = {
            name: NumberCoding.fit(column, clip)
            if column.dtype.kind in "biufmM"
            else CategoryCoding.fit(column, max_categories)
            for name, column in _by_name(frame.infer_objects()).items()
        }
        varying = {name: coding for name, coding in columns.items() if coding.names(name)}
        if not varying:
            raise ValueError("no feature varies among the training rows")
        return cls(varying)

    @property
    def names(self) -> list[str]:
        """The name of each output column."""
        return [out for name, coding in self.columns.items() for out in coding.names(name)]

    @property
    def feature_groups(self) -> np.ndarray:
        """For each output column, the number of the feature that it belongs to."""
        return np.repeat(np.arange(len(self._widths)), self._widths)

    def apply(self, frame: pd.DataFrame) -> np.ndarray:
        """Encode `frame` as float32 [row, output column]. Its columns are found by name."""
        given = _by_name(frame)
        out, start = np.zeros((len(frame), sum(self._widths)), dtype=np.float32), 0
        for (name, coding), width in zip(self.columns.items(), self._widths, strict=True):
            if name not in given:
                raise ValueError(f"the table lacks the column {name!r}, which the model uses")
            try:
                coding.write(given[name], out[:, start : start + width])
            except (TypeError, ValueError) as error:
                raise ValueError(
                    f"column {name!r} held numbers or dates when fitted: {error}"
                ) from None
            start += width
        return out

    def to_dict(self) -> dict[str, Any]:
        """The coding as values that JSON can hold."""
        return {"columns": [{"name": name, **asdict(c)} for name, c in self.columns.items()]}

    @classmethod
    def from_dict(cls, stored: dict[str, Any]) -> Self:
        """The inverse of `to_dict`."""
        columns = {}
        for column in stored["columns"]:
            fields: dict[str, Any] = {
                key: tuple(value) if isinstance(value, list) else value
                for key, value in column.items()
                if key != "name"
            }
            kind = CategoryCoding if "categories" in fields else NumberCoding
            columns[column["name"]] = kind(**fields)
        return cls(columns)

    @cached_property
    def _widths(self) -> list[int]:
        return [len(coding.names(name)) for name, coding in self.columns.items()]


def _by_name(frame: pd.DataFrame) -> dict[str, pd.Series]:
    columns: dict[str, pd.Series] = {}
    for name, column in frame.items():
        if str(name) in columns:
            raise ValueError(f"two columns are named {str(name)!r}")
        columns[str(name)] = column
    return columns

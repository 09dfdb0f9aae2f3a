"""Encode a few clean rows in one go. Column by column, pandas would take longer than the model."""

from dataclasses import replace

import numpy as np
import pandas as pd

from covshift.datasets.coding import NumberCoding, TableCoding
from covshift.datasets.table import Schema

MAX_ROWS = 32
_PLAIN_NUMBERS = {float, int, bool}


class FewRowsEncoder:
    """Gives what `Schema.read` and `TableCoding.apply` would, where cells need no reading."""

    def __init__(self, schema: Schema, coding: TableCoding) -> None:
        features = {feature.name: feature for feature in schema.features}
        starts = np.flatnonzero(np.diff(coding.feature_groups, prepend=-1))
        start = dict(zip(coding.columns, starts, strict=True))
        numbers = {n: own for n, own in coding.columns.items() if isinstance(own, NumberCoding)}
        self._usable = all(
            features[name].kind == "number" and features[name].convention.unit != "%"
            for name in numbers
        )
        self._names, self._numbers, self._width = set(features), list(numbers), len(coding.names)
        self._indicators = {
            name: {label: start[name] + at for at, label in enumerate(own.categories)}
            for name, own in coding.columns.items()
            if not isinstance(own, NumberCoding)
        }
        self._together = _side_by_side(list(numbers.values()))
        # A number's column is followed by that of its being missing, and either may be absent.
        first = np.array([start[name] for name in numbers], int)
        self._varies = np.array([bool(own.scale) for own in numbers.values()], bool)
        self._has_missing = np.array([own.has_missing for own in numbers.values()], bool)
        self._value_columns = first[self._varies]
        self._missing_columns = (first + self._varies)[self._has_missing]

    def encode(self, frame: object) -> np.ndarray | None:
        """The model's inputs, or None if the rows need the full reader."""
        if not (self._usable and isinstance(frame, pd.DataFrame) and 0 < len(frame) <= MAX_ROWS):
            return None
        place = {name: at for at, name in enumerate(frame.columns.tolist())}
        if len(place) < frame.shape[1] or not self._names <= place.keys():
            return None
        cells = frame.to_numpy(dtype=object)
        numbers = cells[:, [place[name] for name in self._numbers]]
        if not set(map(type, numbers.flat)) <= _PLAIN_NUMBERS:
            return None
        if np.isinf(numbers := numbers.astype(float)).any():
            return None
        x = np.zeros((len(cells), self._width), np.float32)
        standardised, missing = self._together.standardise(numbers)
        x[:, self._value_columns] = standardised[:, self._varies]
        x[:, self._missing_columns] = missing[:, self._has_missing]
        for name, columns in self._indicators.items():
            for row, cell in enumerate(cells[:, place[name]]):
                # A flag or a code is a label too, where training spelled it as Python does.
                if type(cell) not in (str, int, bool) or (label := str(cell)) not in columns:
                    return None
                x[row, columns[label]] = 1
        return x


def _side_by_side(codings: list[NumberCoding]) -> NumberCoding:
    """One coding whose fields are arrays, with an entry for each column."""
    fields = {
        name: np.array([getattr(own, name) for own in codings])
        for name in ("median", "centre", "scale")
    }
    limits = {
        name: tuple(
            np.reshape([getattr(own, name) or (-np.inf, np.inf) for own in codings], (-1, 2)).T
        )
        for name in ("plausible", "unclipped")
    }
    return replace(NumberCoding(0, 0, 0, (), False), **fields, **limits)  # type: ignore[arg-type]

"""Giving a column its type: number, date or category."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from pandas.api import types

from covshift.common.messages import counted, listing
from covshift.datasets.table.dates import (
    date_text,
    days_from_numbers,
    parse_dates,
    to_days,
    to_stamps,
)
from covshift.datasets.table.labels import MISSING_NUMBER, cell_text, to_labels
from covshift.datasets.table.names import words
from covshift.datasets.table.numerals import Floats, parse_numbers, plain_numbers
from covshift.datasets.table.sheet import Sheet

Kind = Literal["number", "date", "category"]

_NEARLY_ALL = 0.9
_SAMPLE = 2_000
_NO_CELLS = pd.Series(dtype="str")


@dataclass
class Column:
    """A typed column: float64 (days since 1970 for dates), or a categorical of strings."""

    name: str
    kind: Kind
    values: pd.Series
    date_order: str | None = None
    unreadable: pd.Series = field(default_factory=lambda: _NO_CELLS)

    def exported(self) -> pd.Series:
        """The values as the rest of the package takes them, with dates as datetime64."""
        return to_stamps(self.values) if self.kind == "date" else self.values

    def spell(self, value: Any) -> str:
        """One of the values as text."""
        return date_text(value) if self.kind == "date" else cell_text(value)

    def as_category(self) -> "Column":
        """The same column with each of its numbers as a label."""
        return Column(self.name, "category", to_labels(self.values), None, self.unreadable)

    def remark(self) -> str:
        """What was lost in reading it, or nothing."""
        if self.unreadable.empty:
            return ""
        count, examples = (
            counted(len(self.unreadable), "cell"),
            listing(self.unreadable.unique(), 3),
        )
        expected = "date" if self.kind == "date" else "number"
        return f"{count} taken as missing for not being a {expected}: {examples}"


@dataclass
class _Reading:
    """One sheet's cells read as numbers or as dates."""

    values: Floats
    unreadable: pd.Series = field(default_factory=lambda: _NO_CELLS)
    doubt: str | None = None
    date_order: str | None = None


def _is_number(cells: pd.Series) -> bool:
    return cells.dtype.kind in "iuf"


def _text(cells: pd.Series) -> pd.Series:
    return cells.astype("str").where(cells.notna())


def _finite(cells: pd.Series, values: Floats) -> _Reading:
    infinite: NDArray[np.bool_] = np.isinf(values)
    if not infinite.any():
        return _Reading(values)
    return _Reading(np.where(infinite, np.nan, values), _text(cells[infinite]))


def _read(cells: pd.Series, kind: Kind, sheet: Sheet, usual_order: str | None) -> _Reading:
    if cells.dtype.kind == "M":
        return _Reading(to_days(cells))
    if cells.dtype.kind == "m":
        return _Reading((cells / pd.Timedelta(hours=1)).to_numpy(np.float64, na_value=np.nan))
    if _is_number(cells) or (types.is_bool_dtype(cells) and kind == "number"):
        return _finite(cells, cells.to_numpy(np.float64, na_value=np.nan))
    cells = _text(cells)
    if kind == "number" and (values := plain_numbers(cells, sheet)) is not None:
        return _finite(cells, values)

    codes, distinct = pd.factorize(cells)
    text = pd.Series(distinct, dtype="str").str.strip()
    gap = text.str.lower().isin(MISSING_NUMBER).to_numpy()
    values, order = np.full(len(text) + 1, np.nan), None  # the last is for code -1
    if kind == "number":
        values[:-1][~gap], doubtful = parse_numbers(text[~gap], sheet)
        advice = (
            "could be a decimal or thousands; give the decimal mark: --decimal . or --decimal ,"
        )
    else:
        values[:-1], order, doubtful = parse_dates(text, sheet.format.date_order, usual_order)
        advice = "could be day first or month first; say --date-order dmy or --date-order mdy"
    values[np.isinf(values)] = np.nan
    unreadable = np.append(np.isnan(values[:-1]) & ~gap, False)[codes]
    doubt = doubtful and f"{sheet.source}, column {cells.name!r}: {doubtful!r} {advice}"
    return _Reading(values[codes], cells[unreadable].str.strip(), doubt, order)


def _reads_as(kind: Kind, cells: pd.Series, sheet: Sheet) -> bool:
    """Whether nearly all the cells, or nearly all their distinct values, are of a kind."""
    reading = _read(cells, kind, sheet, None)
    good, bad = reading.values[~np.isnan(reading.values)], reading.unreadable
    bad = bad[~bad.str.fullmatch(r"(?i)[-+]?inf(inity)?")]
    if len(good) >= _NEARLY_ALL * (len(good) + len(bad)):
        return len(good) > 0
    # Many different numbers beside a word or two, such as "refused", are still numbers.
    return len(np.unique(good)) >= max(5, 4 * bad.nunique())


def _guess(cells: pd.Series, sheet: Sheet) -> Kind | None:
    """The kind of one sheet's cells, or None if they are all missing."""
    if cells.dtype.kind == "M":
        return "date"
    if _is_number(cells) or cells.dtype.kind == "m":
        return "number" if cells.notna().any() else None
    if types.is_bool_dtype(cells):
        return "category"
    text = _text(cells)
    text = text[text.notna() & ~text.isin(["", "NA"])]
    sample = text.iloc[:: max(1, len(text) // _SAMPLE)]
    # Whoever made numbers categorical meant it; Parquet does it to any text, dates included.
    kinds: tuple[Kind, ...] = ("date",) if cells.dtype == "category" else ("number", "date")
    for kind in kinds:
        if _reads_as(kind, sample, sheet):
            return kind
    return "category" if len(text) else None


def _holds_dates(name: str, values: Floats) -> bool:
    """Whether a column named as a date holds numbers like 20141013, or serials of 1954 to 2064."""
    if not {"date", "datetime", "datum"} & set(words(name)):
        return False
    present = np.unique(values[~np.isnan(values)])
    plausible = ((present > 20_000) & (present < 60_000)) | (present > 1e7)
    return bool(len(present) and plausible.all() and not np.isnan(days_from_numbers(present)).any())


def read_labels(name: str, sheets: Sequence[Sheet], known: Sequence[str] | None = None) -> Column:
    """A column as categories, whatever its cells look like."""
    parts = [sheet.cells[name] for sheet in sheets]
    if len(parts) > 1 or parts[0].dtype == object:
        parts = list(map(_text, parts))
    return Column(name, "category", to_labels(pd.concat(parts, ignore_index=True), known))


def read_column(
    name: str, sheets: Sequence[Sheet], kind: Kind | None = None, usual_order: str | None = None
) -> Column:
    """One column of several sheets, each read by its own conventions, with its kind guessed."""
    guesses = [_guess(sheet.cells[name], sheet) for sheet in sheets]
    guessing = kind is None
    if kind is None:
        rows = Counter[Kind]({"number": 0})
        for sheet, guess in zip(sheets, guesses, strict=True):
            if guess:
                rows[guess] += len(sheet.cells)
        kind = rows.most_common(1)[0][0]
    if kind == "category":
        return read_labels(name, sheets)

    readings = []
    for sheet, guess in zip(sheets, guesses, strict=True):
        numbered = kind == "date" and guess == "number"
        reading = _read(sheet.cells[name], "number" if numbered else kind, sheet, usual_order)
        if reading.doubt:
            raise ValueError(reading.doubt)
        if numbered:
            reading.values = days_from_numbers(reading.values)
        readings.append(reading)
    values = readings[0].values if len(sheets) == 1 else np.hstack([r.values for r in readings])
    if guessing and kind == "number" and _holds_dates(name, values):
        kind, values = "date", days_from_numbers(values)
    order = next((reading.date_order for reading in readings if reading.date_order), None)
    slips = [reading.unreadable for reading in readings if len(reading.unreadable)]
    unreadable = pd.concat(slips) if slips else _NO_CELLS
    if not guessing and len(unreadable) > np.isfinite(values).sum():
        found = listing(unreadable.unique(), 3)
        raise ValueError(f"column {name!r}: expected {kind}s, but found {found}")
    return Column(name, kind, pd.Series(values, copy=False), order, unreadable)

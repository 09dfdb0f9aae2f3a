"""Giving a column its type: number, date or category."""

from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from decimal import Decimal
from typing import Any, Literal

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from covshift.common.messages import counted, listing
from covshift.datasets.table import dates, numerals
from covshift.datasets.table.labels import MISSING_NUMBER, cell_text, learn_labels
from covshift.datasets.table.names import words
from covshift.datasets.table.numerals import Floats
from covshift.datasets.table.sheet import Convention, Sheet, as_arrow, may_hold

Kind = Literal["number", "date", "category"]

FEW_LABELS = 20
_SAMPLE = 2_000
_GAPS = pa.array({spelt for gap in MISSING_NUMBER for spelt in (gap, gap.upper(), gap.title())})


@dataclass
class Column:
    """A typed column: float64 (days since 1970 for dates), or a categorical of strings."""

    name: str
    kind: Kind
    values: pd.Series
    convention: Convention = field(default_factory=Convention)
    unreadable: list[str] = field(default_factory=list)
    merges: list[str] = field(default_factory=list)

    def exported(self) -> pd.Series:
        """The values as the rest of the package takes them, with dates as datetime64."""
        return dates.to_stamps(self.values) if self.kind == "date" else self.values

    def spell(self, value: Any) -> str:
        """One of the values as text."""
        return dates.date_text(value) if self.kind == "date" else cell_text(value)

    def remark(self) -> str:
        """What was merged or lost in reading it, or nothing."""
        if self.merges:
            return f"read {', '.join(self.merges)}; --categorical keeps them apart"
        if not self.unreadable:
            return ""
        count, examples = counted(len(self.unreadable), "cell"), dict.fromkeys(self.unreadable)
        return f"{count} taken as missing for not being a {self.kind}: {listing(examples, 3)}"


def read_labels(
    name: str, sheets: Sequence[Sheet], as_written: bool = False, na_is_label: bool = False
) -> Column:
    """A column as categories, whatever its cells look like."""
    values, exact, merges = learn_labels([s.cells[name] for s in sheets], as_written, na_is_label)
    return Column(name, "category", values, Convention(exact=exact), merges=merges)


def read_column(name: str, sheets: Sequence[Sheet], kind: Kind | None = None) -> Column:
    """One column of several sheets. Each has its own spelling, but all must share a unit."""
    if kind == "category":
        return read_labels(name, sheets, as_written=True)
    rows = Counter[Kind | None]({"number": 0})
    for sheet in sheets:
        rows[kind or _guess(sheet.cells[name])] += len(sheet.cells)
    guess = next(found for found, _ in rows.most_common() if found)
    if guess == "category":
        return read_labels(name, sheets)
    parts = [read_cells(name, sheet, guess, Convention(), checked=bool(kind)) for sheet in sheets]
    main = max(range(len(parts)), key=lambda i: bool(parts[i].convention.unit))
    for sheet, part in zip(sheets, parts, strict=True):
        place = f"{sheet.source}, column {name!r}"
        numerals.check_unit(part.convention, parts[main].convention, place, sheets[main].source)
    values = np.hstack([part.values for part in parts]) if len(parts) > 1 else parts[0].values.array
    values = np.asarray(values)
    if kind is None and guess == "number" and _holds_dates(name, values):
        guess, values = "date", dates.days_from_numbers(values)
    convention = parts[main].convention
    if guess == "number":
        convention = replace(convention, unit=convention.unit or "", largest=_largest(values))
    elif not np.isnan(values).all():
        middle = 1970 + (np.nanmin(values) + np.nanmax(values)) / 2 / 365.25
        convention = Convention(date_order=convention.date_order, middle_year=int(middle))
    unreadable = [cell for part in parts for cell in part.unreadable]
    return Column(name, guess, pd.Series(values, copy=False), convention, unreadable)


def read_cells(name: str, sheet: Sheet, kind: Kind, known: Convention, checked: bool) -> Column:
    """One sheet's cells as numbers or dates. If `checked`, most of them must be readable."""
    cells, place = sheet.cells[name], f"{sheet.source}, column {name!r}"
    numbered = kind == "date" and _guess(cells) == "number"
    try:
        values, convention, gaps = _read(cells, "number" if numbered else kind, sheet, known)
    except ValueError as error:
        raise ValueError(f"{place}: {error}") from None
    values = dates.days_from_numbers(values) if numbered else values
    unreadable = []
    if not (finite := np.isfinite(values)).all():
        unreadable = list(map(cell_text, cells[~finite & ~gaps]))
        values = np.where(finite, values, np.nan)
    if checked and len(unreadable) > finite.sum():
        raise ValueError(
            f"{place}: expected {kind}s, but found {listing(dict.fromkeys(unreadable), 3)}"
        )
    convention = replace(convention, largest=_largest(values) if kind == "number" else None)
    return Column(name, kind, pd.Series(values, copy=False), convention, unreadable)


def _largest(values: Floats) -> float | None:
    return float(np.fmax.reduce(np.abs(values), initial=0)) or None


def _read(
    cells: pd.Series, kind: Kind, sheet: Sheet, known: Convention
) -> tuple[Floats, Convention, np.ndarray]:
    """The values, their convention, and which cells say that they are missing."""
    gaps = cells.isna().to_numpy()
    if cells.dtype.kind == "M" and kind == "date":
        return dates.to_days(cells), Convention(), gaps
    if cells.dtype.kind == "m":
        hours = (cells / pd.Timedelta(hours=1)).to_numpy(np.float64, na_value=np.nan)
        return hours, Convention(unit=numerals.DURATION), gaps
    if cells.dtype.kind in "biuf":
        return cells.to_numpy(np.float64, na_value=np.nan), Convention(), gaps
    if kind == "number" and cells.dtype == "str" and (plain := _read_plain(cells, sheet, known)):
        return plain

    stored = np.zeros(len(cells), dtype=bool)
    if kind == "number" and cells.dtype != "str":  # numbers among text need no reading
        stored = np.array([isinstance(x, int | float | np.number | Decimal) for x in cells])
    codes, distinct = pd.factorize(cells[~stored].astype("str"))
    text = pd.Series(distinct, dtype="str").str.strip()
    gap = text.str.lower().isin(MISSING_NUMBER).to_numpy()
    parsed = np.full(len(text) + 1, np.nan)  # the last is for code -1, an empty cell
    if kind == "number":
        parsed[:-1][~gap], convention = numerals.parse_numbers(text[~gap], sheet, known)
    else:
        parsed[:-1], convention = dates.parse_dates(text, sheet.format.date_order, known)
    values, gaps = np.empty(len(cells)), gaps.copy()
    values[~stored], gaps[~stored] = parsed[codes], np.append(gap, True)[codes]
    values[stored] = cells[stored].to_numpy(np.float64) if stored.any() else np.nan
    return values, convention, gaps


def _read_plain(
    cells: pd.Series, sheet: Sheet, known: Convention
) -> tuple[Floats, Convention, np.ndarray] | None:
    """Let Arrow convert a column of bare numbers, where the decimal mark is in no doubt."""
    text, mark = as_arrow(cells), sheet.format.decimal or sheet.decimal
    if mark != ".":
        doubted = mark == "," or known.decimal == "," or sheet.format.separator == ";"
        if doubted and may_hold(cells, "."):
            return None
        if mark == "," and may_hold(cells, ","):
            text = pc.replace_substring(text, ",", ".")
    # A cast that fails takes far longer than one that works, so a few cells go first.
    for masked in (False, True):
        with suppress(pa.ArrowInvalid):
            text = pc.if_else(pc.is_in(text, _GAPS), None, text) if masked else text
            pc.cast(text[:_SAMPLE], pa.float64())
            values = np.asarray(pc.cast(text, pa.float64()))
            mark = mark or ("." if may_hold(cells, ".") else None)
            return values, Convention(mark, ""), np.isnan(values)
    return None


def _guess(cells: pd.Series) -> Kind | None:
    """The kind of one sheet's cells, or None if they are all missing."""
    if cells.dtype.kind in "iufmM":
        kind: Kind = "date" if cells.dtype.kind == "M" else "number"
        return kind if cells.notna().any() else None
    present = cells.dropna() if cells.hasnans else cells
    if len(present) > _SAMPLE:  # runs of cells are far quicker to take than scattered ones
        starts = range(0, len(present), len(present) // 10)
        runs = [present.iloc[i : i + _SAMPLE // 10].to_numpy() for i in starts]
        present = pd.Series(np.concatenate(runs)).astype("str")
    if cells.dtype == "str":
        with suppress(pa.ArrowInvalid):
            bare = pc.cast(pc.replace_substring(as_arrow(present), ",", "."), pa.float64())
            return "number" if np.isfinite(bare).any() else None
    sample = present.astype("str").str.strip()
    sample = sample[~sample.str.lower().isin(MISSING_NUMBER | {"inf", "-inf", "infinity"})]
    if sample.empty:
        return "category" if len(present) and not present.isin(["NA"]).all() else None
    # Whoever made numbers categorical meant it; Parquet does it to any text, dates included.
    if cells.dtype != "category" and sample.str.contains(r"\pN").any():
        parts = numerals.split_numbers(sample)
        few = sample.nunique() <= min(FEW_LABELS, len(sample) / 3)
        if _nearly_all(sample, parts["digits"].notna()):
            return "category" if few and parts["unit"].replace("", None).nunique() > 1 else "number"
    return "date" if _nearly_all(sample, dates.is_date(sample)) else "category"


def _nearly_all(sample: pd.Series, fits: pd.Series) -> bool:
    """Whether the cells that do not fit are slips, and not labels such as the sizes S and M."""
    values, others = sample[fits], sample[~fits]
    if fits.mean() >= (0.9 if others.is_unique else 0.95):
        return True
    # Many different numbers beside a word or two, such as "refused", are still numbers.
    many = values.nunique() > min(FEW_LABELS, len(values) / 2)
    return many and values.nunique() >= max(5, 4 * others.nunique())


def _holds_dates(name: str, values: Floats) -> bool:
    """Whether a column named as a date holds numbers like 20141013, or serials of 1954 to 2064."""
    if not {"date", "datetime", "datum", "day", "dob"} & set(words(name)):
        return False
    present = np.unique(values[~np.isnan(values)])
    plausible = ((present > 20_000) & (present < 60_000)) | (present > 1e7)
    days = dates.days_from_numbers(present)
    return bool(len(present) and plausible.all() and not np.isnan(days).any())

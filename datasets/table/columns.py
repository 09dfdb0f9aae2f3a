"""Giving a column its type: number, date or category."""

from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from decimal import Decimal
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from covshift.common.messages import counted, listing
from covshift.datasets.table import dates, numerals
from covshift.datasets.table.labels import MISSING_NUMBER, cell_text, learn_labels
from covshift.datasets.table.numerals import Floats
from covshift.datasets.table.options import Kind
from covshift.datasets.table.sheet import Convention, Sheet, as_arrow, may_hold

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
    rows = Counter[Kind | None]({"number": 0})
    for sheet in sheets:
        rows[kind or _guess(sheet.cells[name])] += len(sheet.cells)
    guess = next(found for found, _ in rows.most_common() if found)
    if guess == "category":
        return read_labels(name, sheets, as_written=bool(kind))
    parts = [read_cells(name, sheet, guess, Convention(), checked=bool(kind)) for sheet in sheets]
    main = max(range(len(parts)), key=lambda i: bool(parts[i].convention.unit))
    convention = parts[main].convention
    for sheet, part in zip(sheets, parts, strict=True):
        numerals.check_unit(part.convention, convention, sheet.place(name), sheets[main].source)
    own = [part.values for part in parts]
    values = pd.concat(own, ignore_index=True) if len(own) > 1 else own[0]  # concat would copy
    if kind is None and guess == "number" and dates.holds_dates(name, values):
        guess, values = "date", pd.Series(dates.days_from_numbers(values.to_numpy()))
    if guess == "number":
        convention = replace(convention, unit=convention.unit or "", largest=_largest(values))
    else:
        middle = 1970 + (values.min() + values.max()) / 2 / 365.25
        year = int(middle) if values.count() else None
        convention = Convention(date_order=convention.date_order, middle_year=year)
    return Column(name, guess, values, convention, [x for part in parts for x in part.unreadable])


def read_cells(name: str, sheet: Sheet, kind: Kind, known: Convention, checked: bool) -> Column:
    """One sheet's cells as numbers or dates. If `checked`, most of them must be readable."""
    cells = sheet.cells[name]
    try:
        values, convention = (_dates if kind == "date" else _numbers)(cells, sheet, known)
    except ValueError as error:
        raise ValueError(f"{sheet.place(name)}: {error}") from None
    unreadable = []
    if not (read := np.isfinite(values)).all():
        values, lost = np.where(read, values, np.nan), cells[~read].dropna().astype("str")
        unreadable = lost[~_is_gap(lost)].tolist()
    if checked and len(unreadable) > read.sum():
        found = listing(dict.fromkeys(unreadable), 3)
        raise ValueError(f"{sheet.place(name)}: expected {kind}s, but found {found}")
    convention = replace(convention, largest=_largest(values) if kind == "number" else None)
    return Column(name, kind, pd.Series(values, copy=False), convention, unreadable)


def _largest(values: Floats | pd.Series) -> float | None:
    return float(np.fmax.reduce(np.abs(np.asarray(values)), initial=0)) or None


def _is_gap(text: pd.Series) -> pd.Series:
    return text.str.strip().str.lower().isin(MISSING_NUMBER)


def _distinct(cells: pd.Series) -> tuple[np.ndarray, pd.Series]:
    """Each cell's position among the distinct texts, so that each is parsed only once."""
    codes, distinct = pd.factorize(cells.astype("str"), use_na_sentinel=False)
    return codes, pd.Series(distinct, dtype="str").fillna("").str.strip()


def _dates(cells: pd.Series, sheet: Sheet, known: Convention) -> tuple[Floats, Convention]:
    if cells.dtype.kind == "M":
        return dates.to_days(cells), Convention()
    if _guess(cells) == "number":
        return dates.days_from_numbers(_numbers(cells, sheet, known)[0]), Convention()
    codes, text = _distinct(cells)
    days, order = dates.parse_dates(text, sheet.format.date_order, known)
    return days[codes], Convention(date_order=order)


def _numbers(cells: pd.Series, sheet: Sheet, known: Convention) -> tuple[Floats, Convention]:
    if cells.dtype.kind in "biuf":
        return cells.to_numpy(np.float64, na_value=np.nan), Convention()
    if cells.dtype.kind == "m":
        hours = (cells / pd.Timedelta(hours=1)).to_numpy(np.float64, na_value=np.nan)
        return hours, Convention(unit=numerals.DURATION)
    if cells.dtype == "str" and (bare := _bare_numbers(cells, sheet, known)):
        return bare
    # A workbook or a frame may store numbers among text, and those need no reading.
    stored = np.zeros(len(cells), dtype=bool)
    if cells.dtype != "str":
        stored = np.array([isinstance(x, int | float | np.number | Decimal) for x in cells])
    codes, text = _distinct(cells.mask(stored))
    parsed, convention = numerals.parse_numbers(text, sheet, known)
    values = parsed[codes]
    values[stored] = cells[stored].to_numpy(np.float64)
    return values, convention


def _bare_numbers(
    cells: pd.Series, sheet: Sheet, known: Convention
) -> tuple[Floats, Convention] | None:
    """Let Arrow convert a column of bare numbers, where the decimal mark is in no doubt."""
    text, mark = as_arrow(cells), sheet.format.decimal or sheet.decimal
    points = may_hold(cells, ".")
    if points and mark != "." and ("," in (mark, known.decimal) or sheet.format.separator == ";"):
        return None
    if mark == "," and may_hold(cells, ","):
        text = pc.replace_substring(text, ",", ".")
    for masked in (False, True):
        with suppress(pa.ArrowInvalid):
            text = pc.if_else(pc.is_in(text, _GAPS), None, text) if masked else text
            pc.cast(text[:_SAMPLE], pa.float64())  # a cast is slow to fail, so a few cells go first
            values = np.asarray(pc.cast(text, pa.float64()))
            return values, Convention(mark or ("." if points else None), unit="")
    return None


def _sample(cells: pd.Series) -> pd.Series:
    """Cells from all over a column, as text. Runs are far quicker to take than scattered cells."""
    if len(cells) > _SAMPLE:
        starts = range(0, len(cells), len(cells) // 10)
        cells = pd.Series(np.concatenate([cells.iloc[i : i + _SAMPLE // 10] for i in starts]))
    return cells.astype("str")


def _guess(cells: pd.Series) -> Kind | None:
    """The kind of one sheet's cells, or None if they are all missing."""
    present = cells.dropna() if cells.hasnans else cells
    if present.empty:
        return None
    if cells.dtype.kind in "iufmM":
        return "date" if cells.dtype.kind == "M" else "number"
    sample = _sample(present)
    # Whoever made numbers categorical meant it; Parquet does it to any text, dates included.
    if cells.dtype != "category":
        with suppress(pa.ArrowInvalid):
            bare = pc.cast(pc.replace_substring(as_arrow(sample), ",", "."), pa.float64())
            return "number" if np.isfinite(bare).any() else None
    sample = sample[~_is_gap(sample) & ~sample.str.fullmatch("(?i)-?inf(inity)?")].str.strip()
    if sample.empty:
        return None if (present == "NA").all() else "category"
    if not sample.str.contains(r"\pN").any():  # which spares most labels the slow patterns below
        return "category"
    if cells.dtype != "category":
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

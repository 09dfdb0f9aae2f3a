"""Lines among a table's rows that are not data: units, remarks, repeated headers and totals."""

import re
from collections.abc import Collection, Mapping

import numpy as np
import pandas as pd

from covshift.common.messages import counted, listing
from covshift.datasets.table.labels import MISSING_NUMBER, label_key
from covshift.datasets.table.names import column_names, fold, tidy
from covshift.datasets.table.numerals import UNIT
from covshift.datasets.table.sheet import Sheet, may_hold

_NUMERAL = re.compile(r"[^\w\[]{0,3}\d")
_REMARK = re.compile(r"^#\D|^[(*`]|^[-=_]{3}|:\s|^End\b")
_SUM = r"(?:grand |sub-? ?)?totals?|sum|(?:zwischen)?summe|gesamt(?:ergebnis)?|ergebnis"
_SUMMARY = rf"(?i)(?:(.+?) )??(?:({_SUM})|average|mean)(?: (?:for |of )?(.+?))?:?"


def remove_clutter(sheet: Sheet, known: Mapping[str, Collection[str]] | None = None) -> None:
    """Remove the lines that are not data, with a note of each kind, and unnamed empty columns.

    For new rows, `known` has the labels of each feature in training, or none if it held numbers.
    """
    cells = sheet.cells
    for name, column in cells.items():
        if column.dtype == "str" and may_hold(column, " \t") and column.min() < "!":
            cells[name] = column.str.strip().replace("", None)
    present = cells.notna()
    unnamed = cells.columns.str.fullmatch(r"column \d+") & (not sheet.format.no_header)
    cells = cells.loc[:, ~unnamed | present.any()]
    counts = present.to_numpy().sum(axis=1)
    labels = {label_key(label) for own in (known or {}).values() for label in own}

    # In a single column, an empty cell is a row, and no remark can be told from a label.
    wide = cells.shape[1] > 1
    empty = np.flatnonzero(counts == 0).tolist() if wide else []
    remarks = _remarks(cells.iloc[:, 0], counts, labels) if wide else []
    rows = cells.drop(index=[*empty, *remarks]) if empty or remarks else cells
    found = {
        "a remark": remarks,
        "the header again": _repeated_headers(rows),
        "units": _units(rows, known or {}, labels),
        "a total": _totals(rows, labels),
    }
    skipped = set(empty)
    for why, lines in found.items():
        if lines := [line for line in lines if line not in skipped]:
            starts = dict.fromkeys(cells.loc[line].dropna().iloc[0] for line in lines[:20])
            sheet.notes.append(
                f"{counted(len(lines), 'line')} skipped as {why}: {listing(starts, 3)}"
            )
            skipped.update(lines)
    if empty:
        sheet.notes.append(f"{counted(len(empty), 'empty row')} skipped")
    cells = cells.drop(index=list(skipped)).reset_index(drop=True) if skipped else cells
    mixed = [] if sheet.typed else [name for name in cells if cells[name].dtype == object]
    sheet.cells = cells.assign(**{name: _one_type(cells[name]) for name in mixed})


def _one_type(column: pd.Series) -> pd.Series:
    """A workbook's column without its clutter, in which integers stay exact beside gaps."""
    whole = pd.api.types.infer_dtype(column) == "integer"
    return column.astype("Int64") if whole else column.infer_objects()


def _has_words(column: pd.Series) -> bool:
    """Whether a column may hold a word for a total, each of which has one of these letters."""
    return may_hold(column, "tmgTMG") if column.dtype == "str" else column.dtype.kind == "O"


def _remarks(first: pd.Series, counts: np.ndarray, labels: set[str]) -> list[int]:
    """Cells alone on their line that are marked as remarks, or too wordy to be a name."""
    remarks, full = [], np.flatnonzero(counts > 1)
    numbered = all(_NUMERAL.match(str(cell)) for cell in first[full[:20]].dropna())
    for row, text in first[counts == 1].dropna().astype("str").items():
        if _NUMERAL.match(text) or text.lower() in MISSING_NUMBER or label_key(text) in labels:
            continue
        length, below = len(text.split()), row > full.max(initial=-1)
        if (
            _REMARK.search(text)
            or (numbered and len(full) and length > 2)
            or (below and length > 3)
        ):
            remarks.append(row)
    return remarks


def _repeated_headers(rows: pd.DataFrame) -> list[int]:
    names, last = list(map(fold, rows.columns)), rows.iloc[:, -1]
    if last.dtype.kind != "O":
        return []
    alike = rows[last.astype("str").str.lower().str.startswith(rows.columns[-1].lower())]
    lines = zip(alike.index, alike.to_numpy(object, na_value=""), strict=True)
    return [i for i, line in lines if list(map(fold, column_names(line))) == names]


def _units(rows: pd.DataFrame, known: Mapping[str, Collection[str]], labels: set[str]) -> list[int]:
    """The first row, if it has words above the numbers and shares no label with other rows."""
    if len(rows) < 2:
        return []
    top = rows.head(20).to_numpy(object, na_value="")
    words = set()
    for name, column in zip(rows.columns, top.T, strict=True):
        first, *below = map(tidy, column)
        if first.lower() in MISSING_NUMBER:
            continue
        if _NUMERAL.match(first) or label_key(first) in labels or first in below:
            return []
        numerals = [_NUMERAL.match(cell) for cell in below if cell.lower() not in MISSING_NUMBER]
        holds_numbers = not known[name] if name in known else numerals and all(numerals)
        if holds_numbers:
            words.add(first)
    plain = any(re.fullmatch(rf"{UNIT}|[(\[].*[)\]]|.*[/°].*", word) for word in words)
    # A dash says that a number has no unit, unless the table also writes its gaps so.
    dashes = set(top[0]) == {"-", ""} and 1 < (top[0] == "-").sum() == (top == "-").sum()
    return [rows.index[0]] if plain or dashes or len(words) > 1 else []


def _totals(rows: pd.DataFrame, labels: set[str]) -> list[int]:
    """Rows such as 'North Total' or 'Average' that sum up others, and are no label of the data."""
    totals: list[int] = []
    for name, text in (
        (n, column.astype("str")) for n, column in rows.items() if _has_words(column)
    ):
        counts = text.value_counts()
        words = counts.index[counts.index.str.fullmatch(_SUMMARY)]
        # A word on a large share of the rows is an ordinary label.
        words = [
            w for w in words if label_key(w) not in labels and counts[w] <= max(1, len(text) / 3)
        ]
        found = text.index[text.isin(words)]
        adding = _adding_up(rows, found) if len(found) else []
        for row in found:
            before, is_sum, after = re.findall(f"{_SUMMARY}$", text[row])[0]
            alone = all(_NUMERAL.match(str(x)) for x in rows.loc[row].drop(name).dropna())
            at_end = (
                not before
                and not after
                and row >= rows.index[-3:][0]
                and row > rows.index[0]
                and counts[text[row]] == 1
            )
            names_group = counts[text[row]] == 1 and (before or after) in counts.index
            plainly = (
                names_group or re.match("(?i)grand|sub|zwischen", is_sum) or (at_end and alone)
            )
            if row in adding or (is_sum and plainly):
                totals.append(row)
    return sorted(set(totals))


def _adding_up(rows: pd.DataFrame, found: pd.Index) -> list[int]:
    """Those of the found rows whose numbers are the sums or means of the rows that they close."""
    numbers = rows.loc[:, rows.loc[found].notna().any()].astype("str")
    numbers = numbers.apply(pd.to_numeric, errors="coerce")
    own, others = numbers.loc[found], numbers.drop(index=found)
    blocks = others.groupby(np.searchsorted(found, others.index)).agg(["sum", "mean", "count"])
    blocks = blocks.reindex(range(len(found)))
    fits = np.zeros(len(found), dtype=bool)
    for how in ("sum", "mean"):
        several = blocks.xs("count", axis=1, level=1) > 2
        for summary in (blocks.xs(how, axis=1, level=1).where(several), others.agg(how)):
            close = (
                np.isclose(own, summary, rtol=0.002, atol=0.005) & (others.nunique() > 1).to_numpy()
            )
            fits |= close.sum(axis=1) > own.count(axis=1).to_numpy() / 2
    return list(found[fits]) if fits.mean() > 0.5 else []

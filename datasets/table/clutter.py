"""Lines among a table's rows that are not data: remarks, repeated headers, units and totals."""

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


def remove_clutter(sheet: Sheet, known: Mapping[str, Collection[str]]) -> None:
    """Remove the lines that are not data, with a note of each kind, and unnamed empty columns.

    For new rows, `known` has the labels of each feature in training, or none if it held numbers.
    """
    rows = sheet.cells
    for name, column in rows.items():
        if column.dtype == "str" and may_hold(column, " \t") and column.min() < "!":
            rows[name] = column.str.strip().replace("", None)
    present = rows.notna()
    named = ~rows.columns.str.fullmatch(r"column \d+") | sheet.format.no_header
    rows, filled = rows.loc[:, named | present.any()], present.to_numpy().sum(axis=1)
    labels = {label_key(label) for own in known.values() for label in own}

    def skip(lines: list[int], why: str) -> pd.DataFrame:
        if not lines:
            return rows
        starts = dict.fromkeys(rows.loc[line].dropna().iloc[0] for line in lines[:20])
        sheet.notes.append(f"{counted(len(lines), 'line')} skipped as {why}: {listing(starts, 3)}")
        return rows.drop(index=lines)

    # In a single column, an empty cell is a row, and no remark can be told from a label.
    if rows.shape[1] > 1:
        rows = skip(_remarks(rows.iloc[:, 0], filled, labels), "a remark")
        if len(empty := np.flatnonzero(filled == 0)):
            rows = rows.drop(index=empty)
            sheet.notes.append(f"{counted(len(empty), 'empty row')} skipped")
    rows = skip(_repeated_headers(rows), "the header again")
    rows = skip(_units(rows, known, labels), "units")
    rows = skip(_totals(rows, labels), "a total")
    mixed = [] if sheet.typed else [name for name in rows if rows[name].dtype == object]
    rows = rows.assign(**{name: _one_type(rows[name]) for name in mixed})
    sheet.cells = rows.reset_index(drop=True)


def _one_type(column: pd.Series) -> pd.Series:
    """A workbook's column without its clutter, in which integers stay exact beside gaps."""
    whole = pd.api.types.infer_dtype(column) == "integer"
    return column.astype("Int64") if whole else column.infer_objects()


def _is_numeral(cell: object) -> bool:
    return bool(_NUMERAL.match(str(cell)))


def _remarks(first: pd.Series, filled: np.ndarray, labels: set[str]) -> list[int]:
    """Cells alone on their line that are marked as remarks, or too wordy to be a name."""
    remarks, full = [], np.flatnonzero(filled > 1)
    numbered = len(full) and all(map(_is_numeral, first[full[:20]].dropna()))
    for row, text in first[filled == 1].dropna().astype("str").items():
        if _is_numeral(text) or text.lower() in MISSING_NUMBER or label_key(text) in labels:
            continue
        length, below = len(text.split()), row > full.max(initial=-1)
        if _REMARK.search(text) or (numbered and length > 2) or (below and length > 3):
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
    top, words = rows.head(20).to_numpy(object, na_value=""), set()
    for name, column in zip(rows.columns, top.T, strict=True):
        first, *below = map(tidy, column)
        if first.lower() in MISSING_NUMBER:
            continue
        if _is_numeral(first) or label_key(first) in labels or first in below:
            return []
        numerals = [_is_numeral(cell) for cell in below if cell.lower() not in MISSING_NUMBER]
        holds_numbers = not known[name] if name in known else numerals and all(numerals)
        if holds_numbers:
            words.add(first)
    plain = any(re.fullmatch(rf"{UNIT}|[(\[].*[)\]]|.*[/°].*", word) for word in words)
    # A dash says that a number has no unit, unless the table also writes its gaps so.
    dashes = set(top[0]) == {"-", ""} and 1 < (top[0] == "-").sum() == (top == "-").sum()
    return [rows.index[0]] if plain or dashes or len(words) > 1 else []


def _totals(rows: pd.DataFrame, labels: set[str]) -> list[int]:
    """Rows such as 'North Total' or 'Average' that sum up others, and are no label of the data."""
    totals = set()
    for name, column in rows.items():
        # Every word for a total has one of these letters, and columns of numbers have none.
        if column.dtype.kind != "O" or (column.dtype == "str" and not may_hold(column, "tmgTMG")):
            continue
        text = column.astype("str")
        distinct = pd.Index(text.unique()).dropna()
        words = {
            w for w in distinct[distinct.str.fullmatch(_SUMMARY)] if label_key(w) not in labels
        }
        if words:  # one that follows itself is an ordinary label
            words -= set(text[text == text.shift()].unique())
        if words:
            found = text[text.isin(words)]
            totals.update(_adding_up(rows, found.index))
            totals.update(_named_totals(rows.drop(columns=name), found, distinct))
    return sorted(totals)


def _named_totals(beside: pd.DataFrame, found: pd.Series, groups: pd.Index) -> pd.Index:
    """Those of the found rows that can only be totals, whether or not their numbers add up."""
    before, word, after = (part for _, part in found.str.extract(f"{_SUMMARY}$").items())
    group = before.fillna(after)
    at_the_end = group.isna() & found.index.isin(beside.index[1:][-3:])
    once = word.notna() & ~found.duplicated(keep=False) & (at_the_end | group.isin(groups))
    bare = [row for row in found.index[once] if all(map(_is_numeral, beside.loc[row].dropna()))]
    return found.index[word.str.match("(?i)grand|sub|zwischen") | found.index.isin(bare)]


def _adding_up(rows: pd.DataFrame, found: pd.Index) -> list[int]:
    """Those of the found rows whose numbers are the sums or means of the rows that they close."""
    names = [name for name, cell in rows.loc[found[0]].items() if _is_numeral(cell)][-3:]
    if not names:
        return []
    text = rows[names].astype("str").replace(",", ".", regex=True)
    numbers = text.apply(pd.to_numeric, errors="coerce")
    own, others = numbers.loc[found], numbers.drop(index=found)
    blocks = others.groupby(np.searchsorted(found, others.index))
    several, varies = blocks.count() > 2, (others.max() > others.min()).to_numpy()
    fits = np.zeros(len(found), dtype=bool)
    for how in ("sum", "mean"):
        for summary in (blocks.agg(how).where(several).reindex(range(len(found))), others.agg(how)):
            close = np.isclose(own, summary, rtol=0.002, atol=0.005) & varies
            fits |= close.sum(axis=1) > len(names) / 2
    return list(found[fits]) if fits.mean() > 0.5 else []

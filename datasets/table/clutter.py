"""Lines among a table's rows that are not data: units, remarks, repeated headers and totals."""

import re
from collections import Counter
from collections.abc import Collection, Iterator, Mapping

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
            count = counted(len(lines), "line")
            sheet.notes.append(f"{count} skipped as {why}: {listing(starts, 3)}")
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
    numbered = len(full) and all(_NUMERAL.match(str(cell)) for cell in first[full[:20]].dropna())
    for row, text in first[counts == 1].dropna().astype("str").items():
        if _NUMERAL.match(text) or text.lower() in MISSING_NUMBER or label_key(text) in labels:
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
    totals = set()
    for name in filter(lambda name: _has_words(rows[name]), rows.columns):
        text = rows[name].astype("str")
        distinct = pd.Index(text.unique()).dropna()
        words = [
            w for w in distinct[distinct.str.fullmatch(_SUMMARY)] if label_key(w) not in labels
        ]
        if not words:
            continue
        # A word that follows itself is an ordinary label.
        ordinary = text[text == text.shift()].unique()
        found = text[text.isin(words) & ~text.isin(ordinary)]
        if len(found):
            totals.update(_adding_up(rows, found.index))
            totals.update(_plain_totals(rows.drop(columns=name), found, set(distinct)))
    return sorted(totals)


def _plain_totals(beside: pd.DataFrame, found: pd.Series, groups: set[str]) -> Iterator[int]:
    """Those of the found rows that can only be totals, whether or not their numbers add up."""
    lines = beside.loc[found.index].to_numpy(object, na_value="")
    counts = Counter(found)
    for row, label, line in zip(found.index, found, lines, strict=True):
        before, word, after = re.findall(f"{_SUMMARY}$", label)[0]
        group = before or after
        in_place = group in groups if group else row in beside.index[1:][-3:]
        only_numbers = all(_NUMERAL.match(str(cell)) for cell in line if cell != "")
        explicit = re.match("(?i)grand|sub|zwischen", word)
        if explicit or (word and in_place and only_numbers and counts[label] == 1):
            yield row


def _adding_up(rows: pd.DataFrame, found: pd.Index) -> list[int]:
    """Those of the found rows whose numbers are the sums or means of the rows that they close."""
    names = [name for name, cell in rows.loc[found[0]].items() if _NUMERAL.match(str(cell))][-3:]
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

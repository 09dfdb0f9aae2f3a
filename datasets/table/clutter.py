"""Lines among a table's rows that are not data: units, remarks, repeated headers and totals."""

import re
from collections.abc import Sequence

import numpy as np
import pandas as pd

from covshift.common.messages import counted, listing
from covshift.datasets.table.labels import MISSING_NUMBER
from covshift.datasets.table.names import column_names, fold, tidy
from covshift.datasets.table.sheet import Sheet

_NUMERAL = re.compile(r"\W{0,3}\d")
_REMARK = r"^[#(*`]|^[-=_]{3}|\S\s+\S.*\s|:\s|^End\b"
_TOTAL = re.compile(r"((grand |sub-? ?)?totals?|sum|summe|gesamt|average|mean):?", re.IGNORECASE)


def is_units_row(rows: Sequence[Sequence[str]]) -> bool:
    """Whether the first row has no number, and has words over most of the columns of numbers."""
    if len(rows) < 3 or any(map(_NUMERAL.match, rows[0])):
        return False
    worded = []
    for first, *cells in zip(*rows[:20], strict=False):
        present = [cell for cell in cells if tidy(cell).lower() not in MISSING_NUMBER]
        if present and all(map(_NUMERAL.match, present)):
            worded.append(tidy(first).lower() not in MISSING_NUMBER)
    return sum(worded) >= max(2, len(worded) / 2)


def remove_clutter(sheet: Sheet, titles: Sequence[str]) -> None:
    """Remove the lines that are not data, with a note of each kind, and unnamed empty columns."""
    filled = np.zeros(len(sheet.cells), dtype=np.int32)
    unused = []
    for (name, column), title in zip(sheet.cells.items(), titles, strict=True):
        present = column.notna()
        if pd.api.types.is_string_dtype(column):
            present &= column.str.strip() != ""
        filled += present.to_numpy()
        if not tidy(title) and not present.any():
            unused.append(name)
    cells = sheet.cells.drop(columns=unused)
    first = cells.iloc[:, 0].astype("str").str.strip()

    # A lone cell is a remark only in a table that is wide enough for it to stand out.
    remark = (filled == 1) & (cells.shape[1] > 2)
    remark[remark] = first[remark].str.contains(_REMARK)
    keep = (filled > 0) & ~remark
    found = {
        "a remark": remark,
        "the header again": _repeated_headers(cells, first),
        "a total": _totals(cells, keep),
    }
    for why, rows in found.items():
        if rows.any():
            count = counted(int(rows.sum()), "line")
            sheet.notes.append(f"{count} skipped as {why}: {listing(first[rows].unique(), 3)}")
            keep &= ~rows
    if empty := int((filled == 0).sum()):
        sheet.notes.append(f"{counted(empty, 'empty row')} skipped")
    sheet.cells = cells if keep.all() else cells[keep].reset_index(drop=True)


def _repeated_headers(cells: pd.DataFrame, first: pd.Series) -> np.ndarray:
    names = list(map(fold, cells.columns))
    repeated = (first.str.lower() == cells.columns[0].lower()).to_numpy(copy=True)
    for row in np.flatnonzero(repeated):
        repeated[row] = list(map(fold, column_names(cells.iloc[row]))) == names
    return np.asarray(repeated)


def _totals(cells: pd.DataFrame, candidates: np.ndarray) -> np.ndarray:
    """The last rows that begin with a word such as 'Total', unless it is a label of other rows."""
    total = np.zeros(len(cells), dtype=bool)
    for row in np.flatnonzero(candidates)[::-1]:
        name, label = next((n, c) for n, c in cells.iloc[row].dropna().items() if str(c).strip())
        if not _TOTAL.fullmatch(str(label).strip()) or (cells[name] == label).sum() > 1:
            break
        total[row] = True
    return total

"""Workbooks, whose cells keep the types that they are stored with."""

import io
import re
import zipfile
from collections.abc import Sequence
from typing import Any

import pandas as pd
from python_calamine import CalamineWorkbook, SheetVisibleEnum

from covshift.common.messages import listing
from covshift.datasets.table.header import check_header, find_header
from covshift.datasets.table.names import column_names, match
from covshift.datasets.table.options import Format
from covshift.datasets.table.sheet import Sheet


def read_workbook(data: bytes, source: str, wanted: Sequence[str], format: Format) -> Sheet:
    """Read the one worksheet that names the wanted columns."""
    with CalamineWorkbook.from_filelike(io.BytesIO(data)) as book:
        names = [s.name for s in book.sheets_metadata if s.visible == SheetVisibleEnum.Visible]
        if format.sheet is not None:
            names = [match(format.sheet, book.sheet_names, f"{source}: --sheet")]
        sparse = _has_stray_cells(data)
        grids = {n: _streamed_rows(data, n) if sparse else _rows(book, n, data) for n in names}
    headers = {n: find_header(rows, wanted, format) for n, rows in grids.items()}
    best = max(headers, key=lambda name: (headers[name].matches, bool(headers[name].titles)))
    header = headers[best]
    check_header(header, source, wanted, format)
    if len(tied := [name for name in headers if 0 < headers[name].matches == header.matches]) > 1:
        raise ValueError(
            f"{source} has such a table in sheets {listing(tied)}; choose with --sheet"
        )

    rows = grids[best][header.start :]
    titled = [i for i, title in enumerate(header.titles) if title]
    # Beside a single column, a blank row above the last value is an empty cell.
    used = [i for i, row in enumerate(rows) if any(c is not None for c in row[: titled[-1] + 1])]
    rows = rows[: max(used, default=-1) + 1] if len(titled) == 1 else [rows[i] for i in used]
    cells = {}
    for i, name in enumerate(column_names(header.titles)):
        column = [row[i] if i < len(row) else None for row in rows]
        if header.titles[i] or column.count(None) < len(column):
            cells[name] = pd.Series(list(map(_as_shown, column)), dtype=object)
    return Sheet(source, pd.DataFrame(cells), format)


def _as_shown(cell: Any) -> Any:
    """A workbook stores 2020 as 2020.0."""
    return int(cell) if type(cell) is float and cell.is_integer() and abs(cell) < 1e18 else cell


def _rows(book: CalamineWorkbook, name: str, data: bytes) -> list[Any]:
    merges = b"opendocument" not in data[:200]  # calamine cannot list those of OpenDocument
    worksheet = book.get_sheet_by_name(name, load_merged_cells=merges)
    rows: list[Any] = worksheet.to_python(skip_empty_area=False, empty_as_none=True)
    for (top, left), (bottom, _) in worksheet.merged_cell_ranges if merges else ():
        _fill_down(rows, top, bottom, left)
    return rows


def _fill_down(rows: list[Any], top: int, bottom: int, left: int) -> None:
    """A cell merged down a column stands for each of its rows."""
    for i in range(top + 1, min(bottom + 1, len(rows))):
        rows[i] = [*rows[i][:left], *rows[top][left : left + 1], *rows[i][left + 1 :]]


def _has_stray_cells(data: bytes) -> bool:
    """Whether a worksheet spans far more cells than it holds. Calamine would allocate them all."""
    if not data.startswith(b"PK"):
        return False
    archive = zipfile.ZipFile(io.BytesIO(data))
    for member in archive.infolist():
        if re.fullmatch(r"xl/worksheets/[^/]+\.xml", member.filename):
            start = archive.open(member).read(100_000)
            corners = re.findall(rb'(?:<dimension ref="\w+:|<c r=")([A-Z]+)(\d+)"', start)
            width = max((26 ** len(letters) for letters, _ in corners), default=0)
            height = max((int(row) for _, row in corners), default=0)
            if width * height > max(1_000_000, member.file_size):
                return True
    return False


def _streamed_rows(data: bytes, name: str) -> list[Any]:
    import openpyxl  # slow to import, and seldom needed

    worksheet = openpyxl.load_workbook(io.BytesIO(data), read_only=True, data_only=True)[name]
    worksheet.reset_dimensions()
    rows = list(worksheet.iter_rows(values_only=True))
    archive = zipfile.ZipFile(io.BytesIO(data))
    if any(b"<mergeCell " in archive.read(member) for member in archive.namelist()):
        for merged in openpyxl.load_workbook(io.BytesIO(data))[name].merged_cells.ranges:
            _fill_down(rows, merged.min_row - 1, merged.max_row - 1, merged.min_col - 1)
    return rows

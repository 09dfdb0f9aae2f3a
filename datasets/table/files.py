"""Opening a source, whatever its container: text, a workbook, Parquet or a DataFrame."""

import gzip
import json
import os
import zipfile
import zlib
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, TypeAlias

import pandas as pd
import pyarrow as pa
import pyarrow.parquet
from python_calamine import CalamineError, CalamineWorkbook, SheetVisibleEnum

from covshift.common.messages import listing
from covshift.datasets.table.delimited import as_csv, find_header, read_delimited
from covshift.datasets.table.names import column_names, match
from covshift.datasets.table.numerals import decimal_mark
from covshift.datasets.table.options import MAX_BYTES, MAX_COLUMNS, MAX_ROWS, Format, check_limit
from covshift.datasets.table.sheet import Sheet

Source: TypeAlias = pd.DataFrame | str | os.PathLike[str]

_ZIP, _XLS, _PARQUET, _GZIP = b"PK\x03\x04", b"\xd0\xcf\x11\xe0", b"PAR1", b"\x1f\x8b"


def read_sheet(source: Source, wanted: Sequence[str], format: Format) -> Sheet:
    """Read the table whose header names the wanted columns. Content decides, not the suffix."""
    if isinstance(source, pd.DataFrame):
        return _from_frame(source, "the table", wanted, format)
    path = Path(source).expanduser()
    with path.open("rb") as file:
        check_limit(path, path.stat().st_size, MAX_BYTES, "bytes")
        start = file.peek(4)
        try:
            if start.startswith(_PARQUET):
                return _from_parquet(path, wanted, format)
            if start.startswith((_ZIP, _XLS)):
                return _from_workbook(path, wanted, format)
            stream = gzip.GzipFile(fileobj=file) if start.startswith(_GZIP) else file
            data = stream.read(MAX_BYTES + 1)
        except (
            CalamineError,
            EOFError,
            gzip.BadGzipFile,
            pa.ArrowException,
            zipfile.BadZipFile,
            zlib.error,
        ) as error:
            cause = str(error).partition("\n")[0]
            raise ValueError(f"{path} is damaged, locked or not a table: {cause}") from error
    check_limit(path, len(data), MAX_BYTES, "bytes")
    data = _as_utf8(data, path, format.encoding)
    return read_delimited(data, str(path), wanted, format)


def _as_utf8(data: bytes, path: Path, encoding: str | None) -> bytes:
    encoding = encoding or json.detect_encoding(data)  # UTF-8, -16 or -32, marked or not
    if encoding == "utf-8" and data.isascii():
        return data  # spares a large file two copies
    try:
        return data.decode(encoding).encode()
    except LookupError:
        raise ValueError(f"--encoding {encoding!r} is not known; try 'cp1252'") from None
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise ValueError(
            f"{path}, line {line}: this is not {encoding} text; name the encoding with --encoding "
            "(Excel on a Western Windows writes cp1252), or save the file as UTF-8"
        ) from None


def _from_frame(frame: pd.DataFrame, source: str, wanted: Sequence[str], format: Format) -> Sheet:
    check_limit(source, len(frame), MAX_ROWS, "rows")
    check_limit(source, frame.shape[1], MAX_COLUMNS, "columns")
    # An index is not data, unless the user asks for it by name.
    levels = [name for name in frame.index.names if name in wanted and name not in frame.columns]
    cells = (frame.reset_index(levels) if levels else frame).reset_index(drop=True)
    cells.columns = pd.Index(column_names(cells.columns))
    text = cells.head(200).select_dtypes(exclude="number").to_numpy().ravel()
    decimal = format.decimal or decimal_mark(cell for cell in text if isinstance(cell, str))
    return Sheet(source, cells, format, decimal)


def _from_parquet(path: Path, wanted: Sequence[str], format: Format) -> Sheet:
    with pyarrow.parquet.ParquetFile(path) as file:
        rows, columns = file.metadata.num_rows, file.metadata.num_columns
        check_limit(path, rows, MAX_ROWS, "rows")
        check_limit(path, rows * columns, MAX_BYTES // 8, "cells")
        return _from_frame(file.read().to_pandas(date_as_object=False), str(path), wanted, format)


def _from_workbook(path: Path, wanted: Sequence[str], format: Format) -> Sheet:
    """Read the one worksheet that names the wanted columns, by the same rules as text."""
    if zipfile.is_zipfile(path):
        with zipfile.ZipFile(path) as archive:
            size = sum(member.file_size for member in archive.infolist())
        check_limit(path, size, MAX_BYTES, "bytes once unpacked")
    with path.open("rb") as file, CalamineWorkbook.from_filelike(file) as book:
        names = [s.name for s in book.sheets_metadata if s.visible == SheetVisibleEnum.Visible]
        if format.sheet is not None:
            names = [match(format.sheet, book.sheet_names, f"{path}: --sheet")]
        merges = path.suffix.lower() != ".ods"  # calamine cannot list those of OpenDocument
        texts = {name: as_csv(_worksheet_rows(book, name, merges)) for name in names}
    headers = {name: find_header(text, wanted, ",") for name, text in texts.items()}
    matches = {name: header.matches for name, header in headers.items() if header}
    if not matches:
        raise ValueError(f"{path} is empty")
    best = [name for name in matches if matches[name] == max(matches.values())]
    if len(best) > 1 and matches[best[0]]:
        raise ValueError(f"{path} has such a table in sheets {listing(best)}; choose with --sheet")
    return read_delimited(texts[best[0]], str(path), wanted, replace(format, separator=","))


def _worksheet_rows(book: CalamineWorkbook, name: str, merges: bool) -> list[list[Any]]:
    worksheet = book.get_sheet_by_name(name, load_merged_cells=merges)
    rows: list[list[Any]] = worksheet.to_python(skip_empty_area=False)
    # A cell merged down a column stands for each of its rows.
    for (top, left), (bottom, _) in worksheet.merged_cell_ranges if merges else ():
        for row in rows[top + 1 : bottom + 1]:
            row[left : left + 1] = rows[top][left : left + 1]
    return [[_number_cell(c) if type(c) is float else c for c in row] for row in rows]


def _number_cell(value: float) -> str:
    """A stored number as text that has one reading: 2020 for 2020.0, and 1.2340 for 1.234."""
    text = repr(value).removesuffix(".0")
    return text + "0" if text[-4:-3] == "." and "e" not in text else text

"""Delimited text: finding the header and reading the rows under it."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import islice

import pandas as pd
import pyarrow as pa
import pyarrow.csv

from covshift.common.messages import counted, listing
from covshift.datasets.table.clutter import is_units_row, remove_clutter
from covshift.datasets.table.names import column_names, fold
from covshift.datasets.table.numerals import decimal_mark
from covshift.datasets.table.options import MAX_BYTES, MAX_COLUMNS, MAX_ROWS, Format, check_limit
from covshift.datasets.table.sheet import Sheet

_HEADER_ROWS = 100  # how far down the header may be
_SAMPLE_CELLS = 50_000
_SEPARATORS = ",;\t| "


@dataclass(frozen=True)
class Header:
    """A header row and where it is."""

    cells: list[str]
    separator: str
    lines: int  # lines of the file up to and including the header
    matches: int  # how many of the wanted names it holds


def _rows(data: bytes, separator: str) -> Iterator[tuple[int, list[str]]]:
    """Each row with the number of its last line."""
    csv.field_size_limit(MAX_BYTES)
    text = io.TextIOWrapper(io.BytesIO(data), "utf-8", newline="")
    reader = csv.reader(text, delimiter=separator, skipinitialspace=True)
    return ((reader.line_num, row) for row in reader)


def _filled(row: Sequence[str]) -> int:
    return sum(bool(cell.strip()) for cell in row)


def as_csv(rows: Iterable[Sequence[object]], separator: str = ",") -> bytes:
    """Rows as regular delimited text."""
    text = io.TextIOWrapper(buffer := io.BytesIO(), "utf-8", newline="")
    csv.writer(text, delimiter=separator).writerows(rows)
    text.flush()
    return buffer.getvalue()


def find_header(data: bytes, wanted: Sequence[str], separator: str | None) -> Header | None:
    """The first row that names most of the wanted columns, under the separator that fits best."""
    keys = set(map(fold, wanted))
    best, best_score = None, (False, 0, False, 0)
    for mark in separator or _SEPARATORS:
        head = (entry for entry in _rows(data[:2_000_000], mark) if _filled(entry[1]))
        rows = list(islice(head, _HEADER_ROWS))
        if not rows:
            continue
        width = Counter(len(row) for _, row in reversed(rows)).most_common(1)[0][0]
        # A title may hold a wanted name too, but it fills few of the table's columns.
        ranks = [(len(keys & set(map(fold, row))), 2 * _filled(row) > width) for _, row in rows]
        start = ranks.index(max(ranks))
        (lines, cells), matches = rows[start], ranks[start][0]
        regular = len(cells) == width > 1
        # Spaces are also in titles and labels, so they separate only what nothing else does.
        if mark == " " and best is not None and not (regular and best_score[3] == 1):
            continue
        score = (matches > 0, matches, regular, len(cells))
        if score > best_score:
            best, best_score = Header(cells, mark, lines, matches), score
    return best


def read_delimited(data: bytes, source: str, wanted: Sequence[str], format: Format) -> Sheet:
    """Read UTF-8 text whose header names the wanted columns."""
    header = find_header(data, wanted, format.separator)
    if header is None:
        raise ValueError(f"{source} is empty")
    check_limit(source, len(header.cells), MAX_COLUMNS, "columns")
    format = replace(format, separator=header.separator)
    rows = _rows(data, header.separator)
    body = ((line, row) for line, row in rows if line > header.lines and _filled(row))
    numbered = list(islice(body, max(20, _SAMPLE_CELLS // len(header.cells))))
    if not header.matches or not numbered:
        # The caller reports the names that are missing, which says more than any fault in the rows.
        return Sheet(source, pd.DataFrame(columns=column_names(header.cells)), format)
    sample = [row for _, row in numbered]
    decimal = format.decimal or decimal_mark(cell for row in sample for cell in row)
    sheet = Sheet(source, pd.DataFrame(), format, decimal)
    if is_units_row(sample):
        header = replace(header, lines=numbered[0][0])
        sheet.notes.append(f"1 line skipped as units: {listing(filter(None, sample.pop(0)), 3)}")

    cells = None
    # Arrow takes neither runs of spaces as one separator, nor a space before a quote.
    if header.separator != " " and f'{header.separator} "'.encode() not in data[:1_000_000]:
        with suppress(pa.ArrowInvalid):  # rows of unequal length
            cells = _parse(data, header, sample, decimal)
    if cells is None:
        data = as_csv(_squared(data, header, sheet), header.separator)
        cells = _parse(data, replace(header, lines=0), sample, decimal)
    sheet.cells = cells
    check_limit(source, len(sheet.cells), MAX_ROWS, "rows")
    _check_quotes(sheet, header)
    remove_clutter(sheet, header.cells)
    return sheet


def _parse(
    data: bytes, header: Header, sample: list[list[str]], decimal: str | None
) -> pd.DataFrame:
    """Let Arrow convert the columns that hold plain numbers, and leave all others as text."""
    # With semicolons and no sign of the mark, 1.234 is ambiguous, so no mark may match.
    mark = decimal or ("\x7f" if header.separator == ";" else ".")
    plain = re.compile(rf"(-?(0|[1-9]\d*)({re.escape(mark)}\d+)?([eE][-+]?\d+)?)?")
    missing = ["", "NA", "N/A", "NaN", "nan", "NULL", "null", "?"]
    names = column_names(header.cells)
    full = [row for row in sample if len(row) >= len(names)]
    # The first column stays text so that an empty row differs from a row of missing values.
    text = {names[0]: pa.string()}
    for name, cells in zip(names, zip(*full, strict=False), strict=False):
        values = set(cells).difference(missing)
        if not values or not all(map(plain.fullmatch, values)):
            text[name] = pa.string()
    table = pyarrow.csv.read_csv(
        pa.BufferReader(data),
        pyarrow.csv.ReadOptions(column_names=names, skip_rows=header.lines, block_size=1 << 21),
        pyarrow.csv.ParseOptions(delimiter=header.separator, newlines_in_values=b'"' in data),
        pyarrow.csv.ConvertOptions(column_types=text, null_values=missing, decimal_point=mark),
    )
    return table.to_pandas(split_blocks=True, self_destruct=True)


def _squared(data: bytes, header: Header, sheet: Sheet) -> Iterator[list[str]]:
    """The rows, all as wide as the header. Only empty cells may be cut off."""
    width, short = len(header.cells), []
    named = max(i for i, cell in enumerate(header.cells, 1) if cell.strip())
    for line, row in _rows(data, header.separator):
        if line <= header.lines or (len(row) != width and not _filled(row)):
            continue
        if row[0].startswith("#") and len(row) != width:
            row = [" ".join(row)]
        if _filled(row[width:]):
            raise ValueError(
                f"{sheet.source}, line {line}: {len(row)} cells under a header of {width}; "
                f"put quotes around any cell that holds {header.separator!r}"
            )
        if 1 < len(row) < named:
            short.append(line)
        yield row[:width] + [""] * (width - len(row))
    if short:
        sheet.notes.append(
            f"{counted(len(short), 'row')} with fewer cells than the header (the first is line "
            f"{short[0]}): the last columns are taken as missing"
        )


def _check_quotes(sheet: Sheet, header: Header) -> None:
    """Refuse a quote that was never closed, which hides the rows after it inside one cell."""
    separators = len(header.cells) - 1
    for name, column in sheet.cells.select_dtypes(exclude="number").items():
        if not separators or not pd.api.types.is_string_dtype(column):
            continue
        for cell in column[column.str.contains("\n", regex=False, na=False)]:
            lines = cell.split("\n")
            if any(line.count(header.separator) == separators for line in lines[1:-1]):
                raise ValueError(
                    f"{sheet.source}, column {name!r}: the quote before {listing(lines[:1])} is "
                    "not closed and swallows the rows below it"
                )

"""Delimited text, read into columns of text."""

import codecs
import csv
import io
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import islice

import pandas as pd
import pyarrow as pa
import pyarrow.csv

from covshift.common.messages import counted, listing
from covshift.datasets.table.header import Header, check_header, filled, find_header
from covshift.datasets.table.names import column_names
from covshift.datasets.table.options import MAX_BYTES, MAX_ROWS, Format, check_limit
from covshift.datasets.table.sheet import Sheet, may_hold


def read_delimited(data: bytes, source: str, wanted: Sequence[str], format: Format) -> Sheet:
    """Read UTF-8 text whose header names the wanted columns."""
    separator, header = _find_separator(data[:2_000_000], wanted, format)
    check_header(header, source, wanted, format)
    names = column_names(header.titles)
    format = replace(format, separator=separator if len(names) > 1 else None)
    sheet = Sheet(source, pd.DataFrame(columns=names), format)
    if not header.matches:
        return sheet  # the names that are missing say more than any fault in the rows
    rows = _rows(data, separator)
    skip = max((line for line, _ in islice(rows, header.start)), default=0)
    # Arrow takes no runs of spaces, no space before a quote, and no row of another length.
    if separator != " " and len(names) > 1 and f'{separator} "'.encode() not in data[:1_000_000]:
        with suppress(pa.ArrowInvalid):
            sheet.cells = _parse(data, names, separator, skip)
    if sheet.cells.empty:
        sheet.cells = _parse(_regular_csv(rows, header.titles, sheet), names, ",", skip=1)
    check_limit(source, len(sheet.cells), MAX_ROWS, "rows")
    if b'"' in data and len(names) > 1:
        _check_quotes(sheet, separator)
    return sheet


def _rows(data: bytes, separator: str) -> Iterator[tuple[int, list[str]]]:
    """Each row with the number of its last line."""
    csv.field_size_limit(MAX_BYTES)
    text = io.TextIOWrapper(io.BytesIO(data), "utf-8", "replace", newline="")
    lines = (line.replace("\t", " ").strip() for line in text) if separator == " " else text
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    return ((reader.line_num, row) for row in reader)


def _find_separator(start: bytes, wanted: Sequence[str], format: Format) -> tuple[str, Header]:
    """The separator under which a row names the most columns, and the rows are equally wide."""
    headers = {}
    for mark in format.separator or "\t;|, ":
        headers[mark] = find_header((row for _, row in _rows(start, mark)), wanted, format)
    dividing = [mark for mark, header in headers.items() if len(header.titles) > 1]
    # Spaces are also in titles and labels, so they must show themselves by regular rows or by runs.
    if " " in dividing[1:] and not headers[" "].regular:
        del headers[" "]
    fit = {m: (h.matches, m in dividing and h.regular, m in dividing) for m, h in headers.items()}
    best = max(fit, key=fit.__getitem__)
    if best == "\t" and fit.get(" ") == fit[best] and start.count(b"  ") > start.count(b"\n"):
        best = " "
    return best, headers[best]


def _parse(data: bytes, names: list[str], separator: str, skip: int) -> pd.DataFrame:
    return pyarrow.csv.read_csv(
        pa.BufferReader(data),
        pyarrow.csv.ReadOptions(column_names=names, skip_rows=skip, block_size=1 << 22),
        pyarrow.csv.ParseOptions(
            delimiter=separator, newlines_in_values=b'"' in data, ignore_empty_lines=len(names) > 1
        ),
        pyarrow.csv.ConvertOptions(
            column_types=dict.fromkeys(names, pa.large_string()),
            null_values=[""],
            strings_can_be_null=True,
        ),
    ).to_pandas()


def _regular_csv(rows: Iterator[tuple[int, list[str]]], titles: list[str], sheet: Sheet) -> bytes:
    """The rows written again, with commas and all as wide as the header."""
    width, text, short = len(titles), io.BytesIO(), []
    writer = csv.writer(codecs.getwriter("utf-8")(text))
    writer.writerow(range(width))
    for line, row in rows:
        if len(row) == width:
            writer.writerow(row)
        elif not filled(row):
            writer.writerow([])
        elif not filled(row[width:]) and not any(titles[len(row) :]):  # only separators differ
            writer.writerow((row + [""] * width)[:width])
        elif len(row) == 1 or re.match(r"#\D|.*:\s", row[0] + " "):  # a remark
            writer.writerow([" ".join(row)] + [""] * (width - 1))
        elif len(row) < width:  # spreadsheets may leave off the empty cells that end a row
            short.append(line)
            writer.writerow(row + [""] * (width - len(row)))
        else:
            raise ValueError(
                f"{sheet.source}, line {line}: {len(row)} cells under a header of {width}; "
                "put quotes around any cell that holds the separator"
            )
    if short:
        sheet.notes.append(
            f"{counted(len(short), 'row')} with fewer cells than the header (the first is line "
            f"{short[0]}): the last columns are taken as missing"
        )
    return text.getvalue().rstrip(b"\r\n") + b"\n"


def _check_quotes(sheet: Sheet, separator: str) -> None:
    """Refuse a quote that was never closed, which hides the rows after it inside one cell."""
    for name, column in sheet.cells.items():
        for cell in column[column.str.contains("\n")] if may_hold(column, "\n") else ():
            first, *lines = cell.split("\n")
            if any(line.count(separator) == sheet.cells.shape[1] - 1 for line in lines[:-1]):
                raise ValueError(
                    f"{sheet.source}, column {name!r}: the quote before {listing([first])} is "
                    "not closed and swallows the rows below it"
                )

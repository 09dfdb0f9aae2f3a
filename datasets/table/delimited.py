"""Delimited text, read into columns of text."""

import csv
import io
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import islice

import pandas as pd
import pyarrow as pa
import pyarrow.csv

from covshift.common.messages import counted, listing
from covshift.datasets.table.header import HEADER_ROWS, Header, check_header, filled, find_header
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
    lines = max((line for line, _ in islice(rows, header.start)), default=0)
    table = None
    # Arrow takes no runs of spaces, no space before a quote, and no blank line as a cell.
    if separator != " " and len(names) > 1 and f'{separator} "'.encode() not in data[:1_000_000]:
        with suppress(pa.ArrowInvalid):  # rows of unequal length
            table = _parse(data, names, separator, lines)
    if table is None:
        text = io.TextIOWrapper(buffer := io.BytesIO(), "utf-8", newline="", write_through=True)
        csv.writer(text).writerow(names)
        csv.writer(text).writerows(_squared(rows, header, sheet))
        table = _parse(buffer.getvalue(), names, ",", 1)
    check_limit(source, len(table), MAX_ROWS, "rows")
    sheet.cells = table.to_pandas()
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
    headers, scores = {}, {}
    for mark in format.separator or "\t;|, ":
        rows = [row for _, row in islice(_rows(start, mark), HEADER_ROWS)]
        header = headers[mark] = find_header(rows, wanted, format)
        divides = len(header.titles) > 1
        scores[mark] = (header.matches, divides and header.regular, divides, header.regular)
    best = max(scores, key=scores.__getitem__)
    # Spaces are also in titles and labels, so they must show themselves by regular rows or by runs.
    rivals = [mark for mark in scores if mark != " " and len(headers[mark].titles) > 1]
    runs = start.count(b"  ") > start.count(b"\n")
    if best == " " and rivals and not headers[" "].regular:
        best = max(rivals, key=scores.__getitem__)
    elif best == "\t" and runs and scores.get(" ") == scores[best]:
        best = " "
    return best, headers[best]


def _parse(data: bytes, names: list[str], separator: str, skip: int) -> pa.Table:
    return pyarrow.csv.read_csv(
        pa.BufferReader(data),
        pyarrow.csv.ReadOptions(column_names=names, skip_rows=skip, block_size=1 << 22),
        pyarrow.csv.ParseOptions(delimiter=separator, newlines_in_values=b'"' in data),
        pyarrow.csv.ConvertOptions(
            column_types=dict.fromkeys(names, pa.large_string()),
            null_values=[""],
            strings_can_be_null=True,
        ),
    )


def _squared(
    rows: Iterator[tuple[int, list[str]]], header: Header, sheet: Sheet
) -> Iterator[list[str]]:
    """The rows, all as wide as the header. Only empty cells may be cut off."""
    width, short, blanks = len(header.titles), [], 0
    for line, row in rows:
        if not row or (len(row) != width and not filled(row)):
            blanks += 1
            continue
        if width == 1:  # a blank line between rows is then an empty cell
            yield from [[""]] * blanks
        blanks = 0
        if row[0].startswith("#") and len(row) != width:
            row = [" ".join(row)]
        if len(row) > width and filled(row[width:]):
            raise ValueError(
                f"{sheet.source}, line {line}: {len(row)} cells under a header of {width}; "
                "put quotes around any cell that holds the separator"
            )
        if 1 < len(row) < width and any(header.titles[len(row) :]):
            short.append(line)
        yield row[:width] + [""] * (width - len(row))
    if short:
        sheet.notes.append(
            f"{counted(len(short), 'row')} with fewer cells than the header (the first is line "
            f"{short[0]}): the last columns are taken as missing"
        )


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

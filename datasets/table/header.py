"""Finding the header, which is the row that names the wanted columns."""

import re
from collections.abc import Iterable, Sequence
from itertools import islice
from statistics import mode
from typing import Any, NamedTuple

from covshift.common.messages import listing
from covshift.datasets.table.names import fold, tidy
from covshift.datasets.table.options import MAX_COLUMNS, Format, check_limit

_HEADER_ROWS = 100  # how far down the header may be
_LONGEST_NAME = 1_000


class Header(NamedTuple):
    """The titles of the columns, and how well they fit."""

    titles: list[str]
    start: int  # the position of the first row under it
    matches: int  # how many of the wanted names it holds
    regular: bool  # whether most rows are as wide as it is


def filled(row: Sequence[Any]) -> int:
    """How many of a row's cells hold something."""
    return sum(cell is not None and bool(str(cell).strip()) for cell in row)


def find_header(lines: Iterable[Sequence[Any]], wanted: Sequence[str], format: Format) -> Header:
    """The first row that names most of the wanted columns, or else the names in `format`."""
    rows = {i: row for i, row in enumerate(islice(lines, _HEADER_ROWS)) if filled(row)}
    if not rows:
        return Header([], 0, 0, False)
    if format.no_header or format.names:
        width = mode(map(len, rows.values()))
        titles = list(format.names) or [f"column {i + 1}" for i in range(width)]
        start, matches = (
            min(i for i, row in rows.items() if filled(row) > 1 or len(row) == width),
            1,
        )
    else:
        keys, most, ranks = set(map(fold, wanted)), max(map(filled, rows.values())), {}
        for i, row in rows.items():
            names = {fold(cell) for cell in row if len(str(cell)) < _LONGEST_NAME}
            # A title may hold a wanted name too, but it fills few of the table's columns.
            ranks[i] = (len(keys & names), 2 * filled(row) > most)
            if ranks[i] == (len(keys), True):
                break
        top = max(ranks, key=ranks.__getitem__)
        titles = ["" if cell is None else tidy(cell) for cell in rows[top]]
        start, matches = top + 1, ranks[top][0]
    fits = [len(row) == len(titles) for i, row in rows.items() if i >= start]
    return Header(titles, start, matches, regular=2 * sum(fits) >= len(fits))


def check_header(header: Header, source: str, wanted: Sequence[str], format: Format) -> None:
    """Refuse a file that is empty, too wide, or evidently without the header that it needs."""
    if not header.titles:
        raise ValueError(f"{source} is empty")
    check_limit(source, filled(header.titles), MAX_COLUMNS, "columns")
    if format.names and not header.regular:
        raise ValueError(f"{source} does not have the {len(format.names)} columns of --names")
    numbers = [title for title in header.titles if re.fullmatch(r"-?[\d.,]+", title)]
    if not header.matches and 4 * len(numbers) >= len(header.titles):
        raise ValueError(
            f"{source}: no row names {listing(wanted, 3)}, and {listing(header.titles, 3)} look "
            "like data; if there is no header, say --no-header, or name the columns with --names"
        )

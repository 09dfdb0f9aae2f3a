"""Finding the header, which is the row that names the wanted columns."""

import re
from collections import Counter
from collections.abc import Sequence
from typing import Any, NamedTuple

from covshift.common.messages import listing
from covshift.datasets.table.names import fold, tidy
from covshift.datasets.table.options import MAX_COLUMNS, Format, check_limit

HEADER_ROWS = 100  # how far down the header may be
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


def find_header(rows: Sequence[Sequence[Any]], wanted: Sequence[str], format: Format) -> Header:
    """The first row that names most of the wanted columns, or else the names in `format`."""
    sizes = list(map(filled, rows))
    used = [i for i, size in enumerate(sizes) if size]
    if not used:
        return Header([], 0, 0, False)
    if format.no_header or format.names:
        width = Counter(len(rows[i]) for i in used).most_common(1)[0][0]
        start = next((i for i in used if sizes[i] > 1 or len(rows[i]) == width), 0)
        titles = list(format.names) or [f"column {i + 1}" for i in range(width)]
        regular = sum(len(rows[i]) == len(titles) for i in used) >= 0.8 * len(used[start:])
        return Header(titles, start, 1, regular)
    keys, most, ranks = set(map(fold, wanted)), max(sizes), {}
    for i in used:
        names = {fold(cell) for cell in rows[i] if len(str(cell)) < _LONGEST_NAME}
        # A title may hold a wanted name too, but it fills few of the table's columns.
        ranks[i] = (len(keys & names), 2 * sizes[i] > most)
        if ranks[i] == (len(keys), True):
            break
    top = max(ranks, key=ranks.__getitem__)
    titles = ["" if cell is None else tidy(cell) for cell in rows[top]]
    fits = [len(rows[i]) == len(titles) for i in used if i > top]
    return Header(titles, top + 1, ranks[top][0], sum(fits) >= 0.5 * len(fits))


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

"""Matching the names that people type against the names in a table."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence

from covshift.common.messages import listing, nearest

_INVISIBLE = re.compile(r"\x1b\[[\d;]*m|[\x00\x1a\ufeff\u200b\u200e\u200f\u00ad]")


def tidy(text: object) -> str:
    """Text without invisible marks or surplus white space."""
    return " ".join(_INVISIBLE.sub("", unicodedata.normalize("NFC", str(text))).split())


def fold(name: object) -> str:
    """What is left of a name when case, spaces, underscores and inner hyphens do not count."""
    return re.sub(r"[ _]|(?<=[^\W\d])-", "", tidy(name).casefold())


def words(name: str) -> list[str]:
    """The lower-case words of a name such as `customerID` or `zip_code`."""
    return re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower())


def column_names(cells: Iterable[object]) -> list[str]:
    """Tidy and distinct names for a header's cells."""
    names: dict[str, None] = {}
    copies: Counter[str] = Counter()
    for position, cell in enumerate(cells, 1):
        name = base = tidy(cell) or f"column {position}"
        while name in names:
            copies[base] += 1
            name = f"{base} ({copies[base] + 1})"
        names[name] = None
    return list(names)


def candidates(name: object, choices: Sequence[str]) -> list[str]:
    """The choices that a name may mean; its exact spelling settles a tie."""
    if tidy(name) in choices:
        return [tidy(name)]
    folded = fold(name)
    return [choice for choice in choices if fold(choice) == folded]


def match(name: object, choices: Sequence[str], what: str) -> str:
    """The one choice that a name means, or an error that offers the nearest."""
    found = candidates(name, choices)
    if len(found) == 1:
        return found[0]
    if found:
        raise ValueError(f"{what} {name!r} could be any of {listing(found)}; spell it exactly")
    raise ValueError(f"{what} {name!r} was not found; {nearest(name, choices)}")


def match_all(names: Sequence[object], choices: Sequence[str], what: str) -> list[str]:
    """Match comma-separated names, any of which may hold commas itself."""
    found = []
    for item in [names] if isinstance(names, str | int | float) else names:
        pieces = str(item).split(",")
        while pieces:
            spans = range(len(pieces), 1, -1)
            size = next((n for n in spans if candidates(",".join(pieces[:n]), choices)), 1)
            if name := ",".join(pieces[:size]).strip():
                found.append(match(name, choices, what))
            del pieces[:size]
    return list(dict.fromkeys(found))

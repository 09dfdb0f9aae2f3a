"""The phrases that messages to a user are made of."""

from collections.abc import Iterable, Sequence
from difflib import get_close_matches


def nearest(name: object, choices: Iterable[str]) -> str:
    """The end of a message about an unknown name: the likely one, or else the choices."""
    by_key = {choice.casefold(): choice for choice in choices}
    key = str(name).casefold()
    close = get_close_matches(key, by_key, n=1) or [k for k in by_key if k.startswith(key)]
    if close:
        return f"did you mean {by_key[close[0]]!r}?"
    return f"there are {listing(by_key.values(), 20)}"


def choose(kind: str, name: str, choices: Iterable[str]) -> str:
    """Return `name` if it is one of `choices`; otherwise raise an error that offers the nearest."""
    choices = list(choices)
    if name not in choices:
        raise ValueError(f"unknown {kind} {name!r}; {nearest(name, choices)}")
    return name


def listing(names: Iterable[object], most: int = 8) -> str:
    """The first few names, quoted and short enough for a one-line message."""
    shown = [repr(text if len(text) <= 40 else text[:37] + "...") for text in map(str, names)]
    more = f" and {len(shown) - most:,} more" if len(shown) > most else ""
    return ", ".join(shown[:most]) + more


def in_series(items: Sequence[str]) -> str:
    """One or more items as a sentence lists them: 'a, b and c'."""
    return " and ".join(filter(None, [", ".join(items[:-1]), items[-1]]))


def first_few(names: Iterable[str], most: int = 8) -> str:
    """Distinct names as a sentence lists them: 'a, b and c', or 'a, b and 7 more'."""
    shown = list(dict.fromkeys(names))
    if len(shown) > most:
        shown[most:] = [f"{len(shown) - most:,} more"]
    return in_series(shown)


def capitalised(text: str) -> str:
    """Unlike `str.capitalize`, it leaves the capitals of 'RMSE in dollars' alone."""
    return text[:1].upper() + text[1:]


def counted(count: int, noun: str) -> str:
    """A count with its noun: '1 row', '2,500 rows'."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def one_line(text: str) -> str:
    """`text` without the line breaks and control codes that would break a row or a terminal."""
    return text if text.isprintable() else "".join(c if c.isprintable() else " " for c in text)

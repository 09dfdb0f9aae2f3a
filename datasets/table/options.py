"""What a user may say about a table, and how large a table may be."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal, Self

from covshift.common.messages import listing
from covshift.datasets.table.names import match, match_all

Kind = Literal["number", "date", "category"]

MAX_BYTES = 2_000_000_000
MAX_ROWS = 20_000_000
MAX_COLUMNS = 10_000
MAX_CLASSES = 100
MAX_ENVIRONMENTS = 10_000


def check_limit(source: object, count: int, limit: int, what: str) -> None:
    """Refuse input that is past a limit."""
    if count > limit:
        raise ValueError(f"{source} has more than {limit:,} {what}, which is the limit")


def _check_choice(flag: str, value: str | None, *choices: str) -> None:
    if value is not None and value not in choices:
        raise ValueError(f"{flag} must be {' or '.join(map(repr, choices))}, not {value!r}")


@dataclass(frozen=True)
class Format:
    """How a file is written. Whatever is None is worked out from the file."""

    separator: str | None = None
    decimal: str | None = None
    date_order: str | None = None
    encoding: str | None = None
    sheet: str | None = None
    no_header: bool = False
    names: Sequence[str] = ()  # of the columns, in a file that has no header

    def __post_init__(self) -> None:
        _check_choice("--decimal", self.decimal, ".", ",")
        _check_choice("--date-order", self.date_order, "dmy", "mdy", "ymd")
        given = [self.names] if isinstance(self.names, str) else self.names
        names = tuple(name.strip() for item in given for name in item.split(","))
        object.__setattr__(self, "names", names)
        if self.separator in ("tab", r"\t"):
            object.__setattr__(self, "separator", "\t")
        if self.separator is not None and len(self.separator.encode()) != 1:
            raise ValueError(f"--separator must be one character or 'tab', not {self.separator!r}")


@dataclass(frozen=True)
class Options:
    """The question put to a table. Everything after `target` overrides a guess.

    A list of names is a sequence, one string with commas, or a sequence of such strings.
    """

    target: str
    env: str | None = None
    train: Sequence[str] = ()
    drop: Sequence[str] = ()
    keep: Sequence[str] = ()
    categorical: Sequence[str] = ()
    numeric: Sequence[str] = ()
    task: str | None = None
    periods: int | None = None
    format: Format = field(default_factory=Format)
    group: str | None = None
    weight: str | None = None

    def __post_init__(self) -> None:
        _check_choice("--task", self.task, "regression", "classification")
        if self.periods is not None and not 2 <= self.periods <= MAX_ENVIRONMENTS:
            raise ValueError(f"--periods must be 2 to {MAX_ENVIRONMENTS:,}, not {self.periods}")

    def matched(self, columns: Sequence[str]) -> Self:
        """The same options, with each column's name as the table spells it."""
        found: dict[str, Any] = {}
        for flag in ("target", "env", "group", "weight"):
            if (name := getattr(self, flag)) is not None:
                found[flag] = match(name, columns, f"--{flag} column")
                if flag != "target" and found[flag] == found["target"]:
                    raise ValueError(f"{found[flag]!r} cannot be both --target and --{flag}")
        for flag in ("drop", "keep", "categorical", "numeric"):
            found[flag] = match_all(getattr(self, flag), columns, f"--{flag} column")
        for one, other in (("drop", "keep"), ("categorical", "numeric")):
            if both := [name for name in found[one] if name in found[other]]:
                raise ValueError(f"{listing(both)} cannot be in both --{one} and --{other}")
        if found["target"] in found["drop"] + found["keep"]:
            raise ValueError(f"{self.target!r} is the target, so it cannot be in --drop or --keep")
        return replace(self, **found)

    def kind(self, column: str | None) -> Kind | None:
        """The kind that the user has given a column, in options that have been matched."""
        if column in self.categorical:
            return "category"
        return "number" if column in self.numeric else None

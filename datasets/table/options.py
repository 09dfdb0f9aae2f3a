"""What a user may say about a table, and how large a table may be."""

from collections.abc import Sequence
from dataclasses import dataclass, field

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

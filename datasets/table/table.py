"""A loaded table, and the account of it that the user reads before anything is trained."""

from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from covshift.common.messages import counted, listing, one_line
from covshift.datasets.table.columns import Column
from covshift.datasets.table.leaks import Leak
from covshift.datasets.table.schema import Schema

_MOST_LINES = 60
_OVERRIDES = "--task, --drop, --keep, --categorical, --numeric, --periods, --group"
_SERIAL_DATES = (32_874, 51_136)  # 1990 to 2040, as a spreadsheet counts days


@dataclass
class Account:
    """The decisions made while loading a table, in words."""

    sources: list[str]
    rows_read: int
    roles: dict[str, str]  # for every column of the source
    notes: list[str]
    divided_by: str = ""
    rows_left_out: list[str] = field(default_factory=list)
    leaks: list[str] = field(default_factory=list)

    def add_feature(self, column: Column) -> None:
        """Record that a column is used, and as what."""
        role = self.roles[column.name]
        parts = [f"{role} and {column.kind}" if role else column.kind]
        if column.kind == "category":
            parts.append(counted(len(column.values.cat.categories), "label"))
        if column.convention.unit:
            parts.append(f"in {column.convention.unit}")
        if missing := int(column.values.isna().sum()):
            parts.append(f"{missing:,} missing")
        self.roles[column.name] = ", ".join(parts)
        self.add_remark(column)
        self.add_doubt_of_dates(column)

    def add_doubt_of_dates(self, column: Column) -> None:
        """Say if a column's numbers could be dates, which only its name could settle."""
        low, high = _SERIAL_DATES
        if low < (column.convention.largest or 0) < high and column.values.min() > low:
            advice = "if these are a spreadsheet's dates, put 'date' in the column's name"
            self.notes.append(f"{column.name}: read as numbers; {advice}")

    def add_remark(self, column: Column) -> None:
        """Record what was merged or lost in reading a column."""
        if remark := column.remark():
            self.notes.append(f"{column.name}: {remark}")

    def add_leak(self, leak: Leak, left_out: list[str]) -> None:
        """Record columns that give the target away, and what was done about them."""
        advice = "Kept; use --drop if it is not known at the time of prediction."
        if left_out:
            advice = f"Left out {listing(left_out)}; use --keep if known at the time of prediction."
        self.roles |= dict.fromkeys(left_out, "left out: gives the target away")
        self.leaks.append(f"{leak.how}. {advice}")


@dataclass(frozen=True, eq=False)
class Table:
    """The usable rows and columns of a user's table."""

    features: pd.DataFrame  # float64, datetime64 or categorical
    y: np.ndarray  # float64 amounts, or int64 indices into schema.classes
    envs: np.ndarray  # int64 indices into env_names
    env_names: tuple[str, ...]
    train_envs: tuple[int, ...]  # empty unless the user has named them
    ordered: bool  # whether the environments are in time order, from the earliest
    schema: Schema
    account: Account
    consecutive: bool = False  # whether they follow each other, in time or as ranges of a number
    groups: np.ndarray | None = None  # int64; the rows of one subject share a value
    weight: np.ndarray | None = None  # positive float64
    time: np.ndarray | None = None  # float64; orders the rows within a consecutive environment

    def describe(self) -> str:
        """The task, each column's role, the environments, and everything that was left out."""
        account = self.account
        roles = list(account.roles.items())
        if len(roles) > _MOST_LINES:
            roles.sort(key=lambda item: item[0] in self.features)  # what is not used must show
        sizes = []
        for i, (name, rows) in enumerate(zip(self.env_names, np.bincount(self.envs), strict=True)):
            use = ("train" if i in self.train_envs else "test") if self.train_envs else ""
            sizes.append((name, f"{counted(rows, 'row'):>14}  {use}".rstrip()))
        cut = ", in time order" if self.ordered else ""
        lines = [
            f"Read {counted(account.rows_read, 'row')} and {counted(len(roles), 'column')} from "
            f"{', '.join(account.sources)}; using {len(self.y):,} and "
            f"{counted(self.features.shape[1], 'feature')}.",
            f"Task: {_task(self.schema, self.y)}",
            *_section("Columns", _aligned(roles)),
            *_section("Columns that give the target away", account.leaks),
            *_section(f"Environments, by {account.divided_by}{cut}", _aligned(sizes)),
            *_section("Rows left out", account.rows_left_out),
            *_section("Notes", account.notes),
            "",
            f"To change a guess: {_OVERRIDES}.",
        ]
        # Control characters in a name or label must not reach the terminal.
        return "\n".join(map(one_line, lines))


def _section(title: str, lines: list[str]) -> list[str]:
    more = [f"... and {len(lines) - _MOST_LINES:,} more"] if len(lines) > _MOST_LINES else []
    return ["", title, *(f"  {line}" for line in lines[:_MOST_LINES] + more)] if lines else []


def _aligned(pairs: list[tuple[str, str]]) -> list[str]:
    width = min(40, max(len(name) for name, _ in pairs))
    return [f"{name:<{width}}  {text}" for name, text in pairs]


def _task(schema: Schema, y: np.ndarray) -> str:
    if not schema.classes:
        return f"regression of {schema.target} (from {y.min():,.7g} to {y.max():,.7g})"
    shares = [f"{label} {np.mean(y == k):.1%}" for k, label in enumerate(schema.classes[:10])]
    shown = ", ".join([*shares, "..."] if len(schema.classes) > 10 else shares)
    return f"classification of {schema.target}, {len(schema.classes)} classes ({shown})"

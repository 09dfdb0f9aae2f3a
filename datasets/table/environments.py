"""Dividing rows into environments: by a column's values, by ranges of it, or by file."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from covshift.common.messages import listing
from covshift.datasets.table import roles
from covshift.datasets.table.columns import Column, read_column, read_labels
from covshift.datasets.table.labels import MONTHS
from covshift.datasets.table.names import candidates, column_names, match_all, words
from covshift.datasets.table.options import MAX_ENVIRONMENTS, Options, check_limit
from covshift.datasets.table.sheet import Sheet

_DEFAULT_PERIODS = 5
_PART_OF_YEAR = MONTHS | {"winter": 1, "spring": 4, "summer": 7, "autumn": 10, "fall": 10}
_PART_NAME = rf"(?<![a-z])(?:{'|'.join(_PART_OF_YEAR)})(?![a-z])"
# A year alone or in 202003 or 20200325, or the two digits that end 'Jan-20', 'Q1 20' or 'FY20'.
_YEAR = r"(?<!\d)(?:1[89]|20)\d\d(?=(?:[01]\d(?:[0-3]\d)?)?(?!\d))"
_SHORT_YEAR = rf"(?:{_PART_NAME}|\bq[1-4]|\bfy)[- '/]?(\d\d)$"


class Division(NamedTuple):
    """Each row's environment, and whether the environments follow each other in time or size."""

    codes: np.ndarray
    names: list[str]
    ordered: bool = False
    consecutive: bool = False


def read_environment(sheets: list[Sheet], options: Options) -> Column:
    """The column that divides the rows. Unless it is cut into ranges, its cells are names."""
    if (name := options.env) is None:
        return _file_column(sheets)
    column = read_column(name, sheets, options.kind(name))
    if options.kind(name) or options.periods:
        return column
    if column.kind == "category":
        return read_labels(name, sheets, na_is_label=not any(map(_marks_gaps_with_na, sheets)))
    if roles.is_continuous(column) and not roles.is_written_as_code(column, sheets):
        return column
    labels = read_labels(name, sheets)
    months = labels.values.cat.categories.str.fullmatch(r"\w+\W+\w+").all()
    if column.kind == "date":
        return labels if months else column
    return column if roles.is_time(column) else labels


def _marks_gaps_with_na(sheet: Sheet) -> bool:
    """Whether NA stands among numbers, as in a file from R, and so is no region's name."""
    columns = (cells.astype("str") for _, cells in sheet.cells.head(2000).items())
    return any((text == "NA").any() and text.str.match(r"-?\d").any() for text in columns)


def divide(column: Column, periods: int | None) -> Division:
    """One environment for each value, or for each range of a continuous column."""
    timed = roles.is_time(column)
    if periods or roles.is_continuous(column):
        codes, names = _by_range(column, periods or _DEFAULT_PERIODS)
        division = Division(codes, names, timed, consecutive=True)
    else:
        codes, distinct = pd.factorize(column.values, sort=True)
        division = Division(codes, list(map(column.spell, distinct)), timed, timed)
        if column.kind != "date" and not roles.is_named_code(column.name):
            division = _in_time_order(division)
    check_limit(repr(column.name), len(division.names), MAX_ENVIRONMENTS, "environments")
    if len(division.names) < 2:
        only = listing(division.names)
        raise ValueError(f"{column.name!r} gives one environment, {only}; two are needed")
    return division


def _by_range(column: Column, periods: int) -> tuple[np.ndarray, list[str]]:
    """Consecutive ranges of about equal row counts. Equal values stay together, as do days."""
    if column.kind == "category":
        raise ValueError(f"--periods needs numbers or dates, but {column.name!r} holds labels")
    values = column.values.to_numpy()
    if column.kind == "date" and np.ptp(values) >= 10 * periods:
        values = np.floor(values)
    distinct, position, counts = np.unique(values, return_inverse=True, return_counts=True)
    middle = (np.cumsum(counts) - counts / 2) / len(values)
    _, starts, period = np.unique(
        np.floor(middle * periods), return_index=True, return_inverse=True
    )
    bounds = np.column_stack([distinct[starts], distinct[np.append(starts[1:], 0) - 1]])
    if column.kind == "number" and not roles.is_whole(column.values):
        rounded = np.vectorize(lambda value: float(f"{value:.5g}"))(bounds)
        bounds = rounded if len(np.unique(rounded, axis=0)) == len(bounds) else bounds
    names = ["..".join(dict.fromkeys(map(column.spell, ends))) for ends in bounds]
    return period[position], column_names(names)


def _in_time_order(division: Division) -> Division:
    """Sort names such as 2020Q1, 'Jan 2020' or sales_2019, if they differ in their time alone."""
    times, wordings = [], set()
    for name in map(str.casefold, division.names):
        if year := re.search(_YEAR, name):
            number, (start, end) = int(year[0]), year.span()
        elif year := re.search(_SHORT_YEAR, name):
            number, (start, end) = (int(year[1]) - 69) % 100 + 1969, year.span(1)
        else:
            return division
        rest = f"{name[:start]} {name[end:]}"
        parts = [_PART_OF_YEAR[part] for part in re.findall(_PART_NAME, rest)]
        times.append([number, *parts, *map(int, re.findall(r"\d+", rest))])
        wordings.add(tuple(words(re.sub(rf"{_PART_NAME}|\d", " ", rest))))
    if any(len(time) == 3 and time[1] > 12 for time in times):  # the day stands before the month
        times = [[year, *reversed(rest)] for year, *rest in times]
    if len(wordings) > 1 or len(set(map(tuple, times))) < len(times):
        return division
    order = sorted(range(len(times)), key=times.__getitem__)
    names = [division.names[i] for i in order]
    return Division(np.argsort(order)[division.codes], names, ordered=True, consecutive=True)


def _file_column(sheets: list[Sheet]) -> Column:
    """A column that names each row's file, as briefly as tells the files apart."""
    paths = [Path(sheet.source) for sheet in sheets]
    spellings = (
        [Path(re.sub(r"\.(gz|bz2|xz|zip|zst)$", "", path.name)).stem for path in paths],
        [path.name for path in paths],
        [path.parent.name for path in paths],
    )
    distinct = (names for names in spellings if len(set(names)) == len(paths) and all(names))
    names = column_names(next(distinct, paths))
    codes = np.repeat(np.arange(len(paths)), [len(sheet.cells) for sheet in sheets])
    return Column("file", "category", pd.Series(pd.Categorical.from_codes(codes, names)))


def training_environments(division: Division, train: Sequence[str]) -> tuple[int, ...]:
    """The environments that `--train` names, one by one or as a range such as 2011..2013."""
    names, chosen = division.names, set[int]()
    for item in [train] if isinstance(train, str | int | float) else train:
        item = str(item)
        for piece in item.split(",") if ".." in item else [item]:
            if ".." in piece and not candidates(piece, names):
                chosen.update(_in_range(division, piece))
            else:
                chosen.update(map(names.index, match_all(piece, names, "--train environment")))
    if len(chosen) == len(names):
        raise ValueError("--train names every environment, which leaves none to test on")
    return tuple(sorted(chosen))


def _in_range(division: Division, span: str) -> list[int]:
    """The environments that lie wholly between two names, numbers or dates."""
    if not division.consecutive:
        raise ValueError(f"--train {span} is a range, but {listing(division.names)} have no order")
    low, _, high = map(str.strip, span.partition(".."))
    firsts = [name.split("..")[0] for name in division.names]
    lasts = [name.split("..")[-1] for name in division.names]
    inside = (_side(firsts, low) >= 0) & (_side(lasts, high) <= 0)
    if not inside.any():
        raise ValueError(f"--train {span} holds none of {listing(division.names)}")
    return np.flatnonzero(inside).tolist()


def _side(ends: list[str], bound: str) -> np.ndarray:
    """For each end, a number that is negative before the bound and positive after it."""
    if not bound:
        return np.zeros(len(ends))
    if found := candidates(bound, ends):
        return np.arange(len(ends)) - ends.index(found[0])
    numbers = pd.to_numeric(pd.Series([*ends, bound]), errors="coerce").to_numpy()
    if not np.isnan(numbers).any():
        return numbers[:-1] - numbers[-1]
    if not all(re.match(r"\d{4}(\D|$)", text) for text in [*ends, bound]):
        raise ValueError(f"--train: {bound!r} is not among {listing(ends)}")
    # Names that begin with the year sort as text, and 2020 stands for all of 2020.
    starts = np.array([end[: len(bound)] for end in ends])
    return (starts > bound).astype(int) - (starts < bound)

"""From files to a table that is ready to learn from, with an account of every guess."""

import os
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd

from covshift.common.messages import counted, listing
from covshift.datasets.table import environments, roles
from covshift.datasets.table.clutter import remove_clutter
from covshift.datasets.table.columns import FEW_LABELS, Column, Kind, read_column, read_labels
from covshift.datasets.table.description import Account, describe
from covshift.datasets.table.files import Source, read_sheet
from covshift.datasets.table.leaks import find_leaks
from covshift.datasets.table.names import candidates, match, match_all
from covshift.datasets.table.numerals import decimal_mark
from covshift.datasets.table.options import MAX_ROWS, Options, check_limit
from covshift.datasets.table.schema import Feature, Label, Schema
from covshift.datasets.table.sheet import Sheet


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
        """What was understood, as plain text."""
        return describe(self)


def load_table(sources: Source | Sequence[Source], options: Options) -> Table:
    """Read one or several sources, and settle the task, the environments and the features."""
    several = isinstance(sources, Sequence) and not isinstance(sources, str)
    sheets = _read_sheets(list(sources) if several else [sources], options)  # type: ignore
    names = list(sheets[0].cells.columns)
    named = _named_columns(options, names)
    kinds, drop, keep = _overrides(options, names, named["target"])
    account = Account(
        sources=[sheet.source for sheet in sheets],
        rows_read=sum(len(sheet.cells) for sheet in sheets),
        roles=dict.fromkeys(names, "") | dict.fromkeys(drop, "left out: as asked"),
        notes=[f"{sheet.source}: {note}" for sheet in sheets for note in sheet.notes],
        divided_by=named.get("environment", "file"),
    )
    account.roles |= {name: role for role, name in reversed(named.items())}
    check_limit("the table", account.rows_read, MAX_ROWS, "rows")

    target = _read_target(named["target"], sheets, kinds.get(named["target"]), options.task)
    env_name = named.get("environment")
    env = environments.read_environment(
        env_name, sheets, kinds.get(env_name or ""), options.periods
    )
    weight = _read_weight(named["weight"], sheets) if "weight" in named else None
    rows = _usable_rows([target, env, weight] if weight else [target, env], account)
    y, classes = _outcome(target, rows, sheets, options.task)
    env = _rows_of(env, rows)
    division = environments.divide(env, options.periods)
    train = environments.training_environments(division, options.train)

    used = [name for name in names if not account.roles[name] or name in keep]
    columns = [_rows_of(_read_feature(name, sheets, kinds.get(name)), rows) for name in used]
    if "group" in named:
        group: Column | None = _rows_of(read_labels(named["group"], sheets), rows)
    elif group := roles.repeating_identifier([c for c in columns if c.name not in {*keep, *kinds}]):
        columns = [column for column in columns if column is not group]
        account.roles[group.name] = "group: an identifier that repeats"
    # With fixed test environments, their rows have no say in which columns are used.
    judged = np.isin(division.codes, train) if train else slice(None)
    columns = _choose_features(columns, y, judged, keep, set(kinds), target.name, account)
    for column in columns:
        account.add_feature(column)
    return Table(
        features=pd.DataFrame({column.name: column.exported() for column in columns}, copy=False),
        y=y,
        envs=division.codes.astype(np.int64),
        env_names=tuple(division.names),
        train_envs=train,
        ordered=division.ordered,
        schema=Schema(target.name, tuple(classes), tuple(map(Feature.of, columns)), tuple(names)),
        account=account,
        consecutive=division.consecutive,
        groups=_group_codes(group.values) if group else None,
        weight=weight.values.to_numpy()[rows] if weight else None,
        time=env.values.to_numpy() if division.consecutive and env.kind != "category" else None,
    )


def _read_sheets(sources: list[Source], options: Options) -> list[Sheet]:
    """The sheets without their clutter, all with the same columns in the same spelling."""
    if not sources or (options.env is None and len(sources) == 1):
        raise ValueError("name the environment column with --env, or give one file per environment")
    paths = Counter(Path(s).resolve() for s in sources if isinstance(s, str | os.PathLike))
    if twice := [path.name for path, count in paths.items() if count > 1]:
        raise ValueError(f"{listing(twice)} is given twice, which would test on training rows")
    needed = {"--target": options.target} | ({"--env": options.env} if options.env else {})
    wanted = [name for name in (*needed.values(), options.group, options.weight) if name]

    sheets, names = [], list[str]()
    for source in sources:
        sheet = read_sheet(source, wanted, options.format)
        own = list(sheet.cells.columns)
        for flag, name in needed.items():
            found = match(name, own, f"{sheet.source}: {flag} column")
            if f"{found} (2)" in own and not sheet.cells[found].equals(sheet.cells[f"{found} (2)"]):
                raise ValueError(f"{sheet.source} has two columns named {found!r}; rename one")
        remove_clutter(sheet)
        if sheet.cells.empty:
            raise ValueError(f"{sheet.source} has no rows under its header")
        sheet.decimal = decimal_mark(sheet.cells)
        for name in [name for name in names if name not in own]:
            if len(same := [x for x in candidates(name, own) if x not in names]) == 1:
                sheet.cells = sheet.cells.rename(columns={same[0]: name})
        names += [name for name in sheet.cells.columns if name not in names]
        sheets.append(sheet)
    for sheet in sheets:
        if absent := [name for name in names if name not in sheet.cells]:
            sheet.notes.append(f"no column {listing(absent)}, so those cells are missing")
        sheet.cells = sheet.cells.reindex(columns=names)
    return sheets


def _named_columns(options: Options, names: list[str]) -> dict[str, str]:
    """The column that the user has given each role."""
    flags = {"target": "target", "environment": "env", "group": "group", "weight": "weight"}
    named: dict[str, str] = {}
    for role, flag in flags.items():
        if (name := getattr(options, flag)) is not None:
            named[role] = match(name, names, f"--{flag} column")
            if role != "target" and named[role] == named["target"]:
                raise ValueError(f"{named[role]!r} cannot be both --target and --{flag}")
    return named


def _overrides(
    options: Options, names: list[str], target: str
) -> tuple[dict[str, Kind], set[str], set[str]]:
    """The kinds that the user has set, the columns to drop and the columns to keep."""
    given = {
        flag: set(match_all(getattr(options, flag), names, f"--{flag} column"))
        for flag in ("drop", "keep", "categorical", "numeric")
    }
    for one, other in (("drop", "keep"), ("categorical", "numeric")):
        if both := given[one] & given[other]:
            raise ValueError(f"{listing(sorted(both))} cannot be in both --{one} and --{other}")
    if target in given["drop"] | given["keep"]:
        raise ValueError(f"{target!r} is the target, so it cannot be in --drop or --keep")
    kinds: dict[str, Kind] = dict.fromkeys(given["categorical"], "category")
    kinds.update(dict.fromkeys(given["numeric"], "number"))
    return kinds, given["drop"], given["keep"]


def _read_target(name: str, sheets: list[Sheet], kind: Kind | None, task: str | None) -> Column:
    """The target, in which 01 is a label, and so is 'other' among 1, 2 and 3."""
    kind = "number" if task == "regression" else kind
    target = read_column(name, sheets, kind)
    if kind is None and target.kind == "number" and (task or target.values.nunique() <= FEW_LABELS):
        worded = len(target.unreadable) > 1 and roles.is_classification(target)
        if worded or roles.is_written_as_code(target, sheets):
            return read_labels(name, sheets)
    return target


def _read_feature(name: str, sheets: list[Sheet], kind: Kind | None) -> Column:
    column = read_column(name, sheets, kind)
    if kind is None and (roles.is_code(column) or roles.is_written_as_code(column, sheets)):
        return read_labels(name, sheets)
    return column


def _read_weight(name: str, sheets: list[Sheet]) -> Column:
    """The weights, with zero as missing so that its rows are left out."""
    weight = read_column(name, sheets, "number")
    if (lowest := weight.values.min()) < 0:
        raise ValueError(f"--weight column {name!r} holds {lowest:g}, which is negative")
    return replace(weight, values=weight.values.where(weight.values > 0))


def _rows_of(column: Column, rows: np.ndarray) -> Column:
    if rows.all():
        return column
    values = column.values[rows].reset_index(drop=True)
    labelled = column.kind == "category"
    return replace(column, values=values.cat.remove_unused_categories() if labelled else values)


def _group_codes(values: pd.Series) -> np.ndarray:
    """Each row's group. A row that names none is a group of its own."""
    codes, distinct = pd.factorize(values)
    return np.where(codes < 0, len(distinct) + np.cumsum(codes < 0) - 1, codes).astype(np.int64)


def _usable_rows(columns: list[Column], account: Account) -> np.ndarray:
    """Which rows have a target, an environment and a weight."""
    rows = np.ones(account.rows_read, dtype=bool)
    for column in columns:
        missing = column.values.isna().to_numpy() & rows
        if missing.any():
            account.rows_left_out.append(
                f"{counted(int(missing.sum()), 'row')} with no {column.name}"
            )
        account.add_remark(column)
        rows &= ~missing
        if not rows.any():
            remark = f" ({column.remark()})" if column.unreadable else ""
            raise ValueError(f"no row has a usable value of {column.name!r}{remark}")
    return rows


def _outcome(
    target: Column, rows: np.ndarray, sheets: list[Sheet], task: str | None
) -> tuple[np.ndarray, list[Label]]:
    """The target's values, or its class indices and classes."""
    if target.kind == "date":
        raise ValueError(f"the target {target.name!r} holds dates; it must be numbers or labels")
    values = target.values[rows]
    if (values == values.iloc[0]).all():
        raise ValueError(f"the target {target.name!r} is the same in every row")
    if task == "regression" or (task is None and not roles.is_classification(target)):
        return values.to_numpy(np.float64), []
    typed = all(sheet.typed for sheet in sheets)
    own = pd.concat([sheet.cells[target.name] for sheet in sheets])[rows] if typed else None
    return roles.class_labels(target.name, values, own)


def _choose_features(
    columns: list[Column],
    y: np.ndarray,
    judged: np.ndarray | slice,
    keep: set[str],
    typed: set[str],
    target: str,
    account: Account,
) -> list[Column]:
    """Leave out useless columns and exact give-aways, unless the user keeps them."""
    chosen = {}
    for column in columns:
        asked_for = column.name in keep or column.name in typed
        if not asked_for and (why := roles.why_useless(column, column.values[judged])):
            account.roles[column.name] = f"left out: {why}"
        else:
            chosen[column.name] = column
    if not chosen:
        reasons = listing(f"{name}: {role}" for name, role in account.roles.items())
        raise ValueError(f"no column is left to learn from ({reasons}); restore one with --keep")
    frame = pd.DataFrame({name: column.values for name, column in chosen.items()}, copy=False)
    for leak in find_leaks(frame[judged], y[judged], target):
        out = [name for name in leak.columns if name not in keep] if leak.exact else []
        if len(out) == len(chosen):
            out = []
        for name in out:
            account.roles[name] = "left out: gives the target away"
            del chosen[name]
        account.add_leak(leak, out)
    return list(chosen.values())

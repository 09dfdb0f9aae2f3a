"""From files to a table that is ready to learn from, with an account of every guess."""

import os
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from covshift.common.messages import counted, listing
from covshift.datasets.table import environments, roles
from covshift.datasets.table.clutter import remove_clutter
from covshift.datasets.table.columns import FEW_LABELS, Column, read_column, read_labels
from covshift.datasets.table.files import Source, read_sheet
from covshift.datasets.table.leaks import find_leaks
from covshift.datasets.table.names import candidates, match
from covshift.datasets.table.numerals import decimal_mark
from covshift.datasets.table.options import MAX_ROWS, Kind, Options, check_limit
from covshift.datasets.table.schema import Feature, Label, Schema
from covshift.datasets.table.sheet import Sheet
from covshift.datasets.table.table import Account, Table

RowIndex = np.ndarray | slice


def load_table(sources: Source | Sequence[Source], options: Options) -> Table:
    """Read one or several sources, and settle the task, the environments and the features."""
    several = isinstance(sources, Sequence) and not isinstance(sources, str)
    sheets = _read_sheets(list(sources) if several else [sources], options)  # type: ignore
    names = list(sheets[0].cells.columns)
    options = options.matched(names)
    named = {"weight": options.weight, "group": options.group, "environment": options.env}
    account = Account(
        sources=[sheet.source for sheet in sheets],
        rows_read=sum(len(sheet.cells) for sheet in sheets),
        roles=dict.fromkeys(names, "") | dict.fromkeys(options.drop, "left out: as asked"),
        notes=[f"{sheet.source}: {note}" for sheet in sheets for note in sheet.notes],
        divided_by=options.env or "file",
    )
    account.roles |= {name: role for role, name in named.items() if name}
    account.roles[options.target] = "target"
    check_limit("the table", account.rows_read, MAX_ROWS, "rows")

    target, env = _read_target(sheets, options), environments.read_environment(sheets, options)
    weight = _read_weight(options.weight, sheets) if options.weight else None
    rows = _usable_rows([target, env, weight] if weight else [target, env], account)
    y, classes = _outcome(target, rows, sheets, options.task)
    env = _rows_of(env, rows)
    if env.name not in options.keep:  # as a feature, it gets the note below
        account.add_doubt_of_dates(env)
    division = environments.divide(env, options.periods)
    train = environments.training_environments(division, options.train)

    # With fixed test environments, their rows have no say in which columns are used.
    judged = np.isin(division.codes, train) if train else slice(None)
    columns, group = _features_and_group(sheets, rows, judged, options, account)
    columns = _without_leaks(columns, y, judged, options, account)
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
        remove_clutter(sheet, known={})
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


def _read_target(sheets: list[Sheet], options: Options) -> Column:
    """The target, in which 01 is a label, and so is 'other' among 1, 2 and 3."""
    kind = "number" if options.task == "regression" else options.kind(options.target)
    target = read_column(options.target, sheets, kind)
    few = options.task or target.values.nunique() <= FEW_LABELS
    if kind is None and target.kind == "number" and few:
        worded = len(target.unreadable) > 1 and roles.is_classification(target)
        if worded or roles.is_written_as_code(target, sheets):
            return read_labels(target.name, sheets)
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
        if count := int(missing.sum()):
            account.rows_left_out.append(f"{counted(count, 'row')} with no {column.name}")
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


def _features_and_group(
    sheets: list[Sheet], rows: np.ndarray, judged: RowIndex, options: Options, account: Account
) -> tuple[list[Column], Column | None]:
    """The columns that have no other role and are of some use, and the one that names subjects."""
    free = [name for name, role in account.roles.items() if not role or name in options.keep]
    columns = [_rows_of(_read_feature(name, sheets, options.kind(name)), rows) for name in free]
    guessed = [c for c in columns if c.name not in options.keep and not options.kind(c.name)]
    if options.group:
        group: Column | None = _rows_of(read_labels(options.group, sheets), rows)
    elif group := roles.repeating_identifier(guessed):
        account.roles[group.name] = "group: an identifier that repeats"
    for column in guessed:
        if column is not group and (why := roles.why_useless(column, column.values[judged])):
            account.roles[column.name] = f"left out: {why}"
    columns = [c for c in columns if not account.roles[c.name] or c.name in options.keep]
    if not columns:
        reasons = listing(f"{name}: {role}" for name, role in account.roles.items())
        raise ValueError(f"no column is left to learn from ({reasons}); restore one with --keep")
    return columns, group


def _without_leaks(
    columns: list[Column],
    y: np.ndarray,
    judged: RowIndex,
    options: Options,
    account: Account,
) -> list[Column]:
    """Leave out the columns that give the target away in the judged rows, unless they are kept."""
    frame = pd.DataFrame({column.name: column.values for column in columns}, copy=False)
    for leak in find_leaks(frame[judged], y[judged], options.target):
        out = [name for name in leak.columns if leak.exact and name not in options.keep]
        if len(out) == len(columns):
            out = []
        columns = [column for column in columns if column.name not in out]
        account.add_leak(leak, out)
    return columns

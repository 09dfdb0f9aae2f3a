"""From files to a table that is ready to learn from, with an account of every guess."""

import os
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from covshift.common.messages import counted, listing
from covshift.datasets.table import environments, roles
from covshift.datasets.table.columns import Column, Kind, read_column, read_labels
from covshift.datasets.table.description import Account, describe
from covshift.datasets.table.files import Source, read_sheet
from covshift.datasets.table.leaks import find_leaks
from covshift.datasets.table.names import candidates, match, match_all
from covshift.datasets.table.options import MAX_ROWS, Options, check_limit
from covshift.datasets.table.schema import Feature, Label, Schema
from covshift.datasets.table.sheet import Sheet

_FEW_LABELS = 20


@dataclass(frozen=True, eq=False)
class Table:
    """The usable rows and columns of a user's table."""

    features: pd.DataFrame  # float64, datetime64 or categorical
    y: np.ndarray  # float64 amounts, or int64 indices into schema.classes
    envs: np.ndarray  # int64 indices into env_names
    env_names: tuple[str, ...]
    train_envs: tuple[int, ...]  # empty when each environment is to be held out in turn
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
    if isinstance(sources, pd.DataFrame | str | os.PathLike):
        sources = [sources]
    sheets, target_name, env_name = _read_sheets(sources, options)
    names = list(sheets[0].cells.columns)
    kinds, drop, keep = _overrides(options, names, target_name)
    account = Account(
        sources=[sheet.source for sheet in sheets],
        rows_read=sum(len(sheet.cells) for sheet in sheets),
        roles=dict.fromkeys(names, ""),
        notes=[f"{sheet.source}: {note}" for sheet in sheets for note in sheet.notes],
    )
    check_limit("the table", account.rows_read, MAX_ROWS, "rows")

    amounts = options.task == "regression"
    target = _read_key(target_name, sheets, "number" if amounts else kinds.get(target_name))
    if env_name is None:
        env = environments.file_column(account.sources, [len(s.cells) for s in sheets])
    else:
        env = _read_key(env_name, sheets, kinds.get(env_name))
    group_name, weight_name = (
        name and match(name, names, f"{flag} column")
        for flag, name in (("--group", options.group), ("--weight", options.weight))
    )
    weight = _read_weight(weight_name, sheets) if weight_name else None
    rows = _usable_rows([target, env, weight] if weight else [target, env], account)
    y, classes = _outcome(target, rows, sheets, options.task)
    if classes and all(isinstance(s, pd.DataFrame) for s in sources):
        own = {target.spell(x): x for x in sheets[0].cells[target_name].dropna().unique().tolist()}
        classes = [own.get(target.spell(label), label) for label in classes]

    env.values = env.values[rows]
    division = environments.divide(env, options.periods)
    envs = division.codes.astype(np.int64)
    train = environments.training_environments(division, options.train)
    account.divided_by = "file" if env_name is None else env_name
    account.roles[target_name] = "target"
    if env_name is not None:
        account.roles[env_name] = "environment"
    account.roles |= dict.fromkeys(drop - {env_name}, "left out: as asked")
    for role, name in (("group", group_name), ("weight", weight_name)):
        if name == target_name:
            raise ValueError(f"{name!r} cannot be both --target and --{role}")
        if name:
            account.roles[name] = role

    used = [name for name in names if not account.roles[name] or name in keep]
    columns = [read_column(name, sheets, kinds.get(name)) for name in used]
    for column in columns:
        column.values = column.values if rows.all() else column.values[rows].reset_index(drop=True)
    groups = None
    if group_name:
        groups = _group_codes(read_labels(group_name, sheets).values[rows])
    elif group := roles.repeating_identifier(
        [c for c in columns if c.name not in keep and c.name not in kinds]
    ):
        groups = _group_codes(group.values)
        columns = [column for column in columns if column is not group]
        account.roles[group.name] = "group: an identifier that repeats"
    # With fixed test environments, their rows have no say in which columns are used.
    judged = np.isin(envs, train) if train else slice(None)
    columns = _choose_features(columns, y, judged, keep, set(kinds), target_name, account)
    for i, column in enumerate(columns):
        if column.name not in kinds and roles.is_code(column):
            columns[i] = column.as_category()
    for column in columns:
        account.add_feature(column)

    features = pd.DataFrame({column.name: column.exported() for column in columns}, copy=False)
    schema = Schema(target_name, tuple(classes), tuple(map(Feature.of, columns)))
    return Table(
        features,
        y,
        envs,
        tuple(division.names),
        train,
        division.ordered,
        schema,
        account,
        division.consecutive,
        groups,
        weight.values.to_numpy()[rows] if weight else None,
        env.values.to_numpy() if division.consecutive and env.kind != "category" else None,
    )


def _group_codes(values: pd.Series) -> np.ndarray:
    """Each row's group. A row that names none is a group of its own."""
    codes, distinct = pd.factorize(values)
    return np.where(codes < 0, len(distinct) + np.cumsum(codes < 0) - 1, codes).astype(np.int64)


def _read_weight(name: str, sheets: list[Sheet]) -> Column:
    """The weights, with zero as missing so that its rows are left out."""
    weight = read_column(name, sheets, "number")
    if (weight.values < 0).any():
        raise ValueError(
            f"--weight column {name!r} holds {weight.values.min():g}, which is negative"
        )
    weight.values = weight.values.where(weight.values > 0)
    return weight


def _read_sheets(
    sources: Sequence[Source], options: Options
) -> tuple[list[Sheet], str, str | None]:
    """The sheets with the same columns in the same spelling, and the target's and env's names."""
    if not sources or (options.env is None and len(sources) == 1):
        raise ValueError("name the environment column with --env, or give one file per environment")
    paths = Counter(Path(s).resolve() for s in sources if not isinstance(s, pd.DataFrame))
    if twice := [path.name for path, count in paths.items() if count > 1]:
        raise ValueError(f"{listing(twice)} is given twice, which would test on training rows")
    wanted = {"--target": options.target, "--env": options.env}
    wanted_names = {flag: name for flag, name in wanted.items() if name is not None}

    sheets, names, keys = [], list[str](), dict[str, str]()
    for source in sources:
        sheet = read_sheet(source, list(wanted_names.values()), options.format)
        own = list(sheet.cells.columns)
        for flag, name in wanted_names.items():
            found = match(name, own, f"{sheet.source}: {flag} column")
            if f"{found} (2)" in own and not sheet.cells[found].equals(sheet.cells[f"{found} (2)"]):
                raise ValueError(f"{sheet.source} has two columns named {found!r}; rename one")
            keys.setdefault(flag, found)
        if sheet.cells.empty:
            raise ValueError(f"{sheet.source} has no rows under its header")
        absent = [name for name in names if name not in own]
        for name in absent:
            if len(same := [x for x in candidates(name, own) if x not in names]) == 1:
                sheet.cells = sheet.cells.rename(columns={same[0]: name})
        names += [name for name in sheet.cells.columns if name not in names]
        sheets.append(sheet)
    for sheet in sheets:
        if absent := [name for name in names if name not in sheet.cells]:
            sheet.notes.append(f"no column {listing(absent)}, so those cells are missing")
        if list(sheet.cells.columns) != names:
            sheet.cells = sheet.cells.reindex(columns=names)
    if keys["--target"] == keys.get("--env"):
        raise ValueError(f"{keys['--target']!r} cannot be both --target and --env")
    return sheets, keys["--target"], keys.get("--env")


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


def _read_key(name: str, sheets: list[Sheet], kind: Kind | None) -> Column:
    """The target or the environment, where 'other' among 1, 2 and 3 is a label and no slip."""
    column = read_column(name, sheets, kind)
    if kind is None and column.kind == "number" and column.values.nunique() <= _FEW_LABELS:
        padded = any(
            s.cells[name].head(1000).astype("str").str.match(r"0\d+$").any() for s in sheets
        )
        if padded or (len(column.unreadable) > 1 and roles.is_classification(column)):
            return read_labels(name, sheets)
    return column


def _usable_rows(columns: list[Column], account: Account) -> np.ndarray:
    """Which rows have a target, an environment and a weight."""
    rows = np.ones(account.rows_read, dtype=bool)
    for column in columns:
        missing = column.values.isna().to_numpy() & rows
        remark = f" ({column.remark()})" if column.remark() else ""
        if missing.any():
            account.rows_left_out.append(
                f"{counted(int(missing.sum()), 'row')} with no {column.name}{remark}"
            )
        rows &= ~missing
        if not rows.any():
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
    return roles.class_labels(target.name, values, sheets[0].cells[target.name])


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

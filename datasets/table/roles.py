"""Guessing what a column is for: the kind of target, and columns that teach nothing."""

import numpy as np
import pandas as pd

from covshift.common.messages import listing
from covshift.datasets.table.columns import Column
from covshift.datasets.table.names import words
from covshift.datasets.table.options import MAX_CLASSES
from covshift.datasets.table.schema import Label
from covshift.datasets.table.sheet import Sheet

_ID_WORDS = {"id", "uuid", "guid"}
_SERIAL_WORDS = {"key", "number", "no", "nr", "nbr", "num"}
_CODE_WORDS = _ID_WORDS | {"code", "zip", "zipcode", "postcode", "postalcode", "plz", "fips"}
_PLACE_WORDS = {"site", "state", "store", "region", "county", "district", "hospital", "school"}
_SUBJECT_WORDS = {"patient", "subject", "participant", "person", "customer", "client", "user"}
_SUBJECT_WORDS |= {"student", "respondent", "individual", "household", "animal", "pid", "mrn"}
_TIME_WORDS = {"year", "yr", "fy", "jahr", "period", "quarter", "qtr", "wave", "timestamp"}
_AMOUNT_WORDS = {"age", "income", "salary", "price", "amount", "size", "count", "score", "area"}
_AMOUNT_WORDS |= {"weight", "height", "distance", "duration", "tenure", "years", "days", "hours"}
_ENOUGH_ROWS = 20  # in fewer, distinct values are no sign of an identifier


def is_whole(values: pd.Series) -> bool:
    """Whether all the numbers present are integers."""
    numbers = np.asarray(values)
    return not (numbers > np.floor(numbers)).any()


def _ends_in(name: str, endings: set[str]) -> bool:
    """Whether a name's last word says what it holds, as in `store_id` but not `sales_by_id`."""
    parts = words(name)
    return bool(endings.intersection(parts[-1:])) and not {"of", "by", "per", "in"} & set(parts)


def is_named_code(name: str) -> bool:
    """Whether a name is that of codes, whose size means nothing: `zipcode`, `store_id`."""
    return _ends_in(name, _CODE_WORDS) and not _TIME_WORDS.intersection(words(name))


def is_code(column: Column) -> bool:
    """Whether a column of numbers holds codes, by its name."""
    return column.kind == "number" and is_named_code(column.name) and is_whole(column.values)


def is_written_as_code(column: Column, sheets: list[Sheet]) -> bool:
    """Whether numbers are written as no amount is: with a leading zero, or with 17 digits."""
    measures = (_AMOUNT_WORDS | _TIME_WORDS | {"time", "hour"}).intersection(words(column.name))
    if column.kind != "number" or column.convention.unit or measures:
        return False
    first = column.values.head(2000)
    if not is_whole(first) and 5 * first.nunique() > len(first):
        return False  # 05.3 among many other values is a padded measurement
    for cells in (sheet.cells[column.name] for sheet in sheets):
        if cells.dtype.kind in "iuO" and (column.convention.largest or 0) > 2**53:
            return bool(cells.astype("str").str.fullmatch(r"\d{16,}").any())
        if cells.dtype.kind == "O" and cells.astype("str").between("00", "0:").any():
            return True
    return False


def _is_numbered(column: Column) -> bool:
    """Whether labels differ only in the number that ends them, as P1 and P17 do."""
    return column.values.cat.categories.str.replace(r"\d+$", "#", regex=True).nunique() == 1


def is_time(column: Column) -> bool:
    """Whether a column's own order is the order of time: dates, years or numbered periods."""
    named = _ends_in(column.name, _TIME_WORDS) or words(column.name) == ["time"]
    if column.kind == "category":
        return named and _is_numbered(column)
    if column.kind == "date" or named:
        return True
    values = column.values.dropna()
    years = values.between(1800, 2100).all()
    months = values.between(190_001, 210_012).all() and (values % 100).between(1, 12).all()
    return bool(years or months) and is_whole(values) and not is_code(column)


def is_continuous(column: Column) -> bool:
    """Whether a column measures something, with too many values for each to be an environment."""
    if column.kind == "category" or is_code(column):
        return False
    distinct, rows = column.values.nunique(), column.values.count()
    if column.kind == "date":
        return distinct > 12
    if not is_whole(column.values):
        return distinct > 12 and not (_ends_in(column.name, _PLACE_WORDS) and rows > 3 * distinct)
    if is_time(column) or _AMOUNT_WORDS.intersection(words(column.name)):
        return distinct > (31 if rows >= 10 * distinct else 12)
    # Other integers are codes, unless they repeat too seldom or are too many to name places.
    many = distinct > 500 and not _ends_in(column.name, _PLACE_WORDS | _SERIAL_WORDS)
    return many or distinct > max(12, rows / 2)


def repeating_identifier(columns: list[Column]) -> Column | None:
    """The column that names a subject with several rows, such as a patient, if there is one."""
    found = []
    for column in columns:
        parts = set(words(column.name))
        subject = bool(rest := parts - _ID_WORDS - _SERIAL_WORDS) and rest <= _SUBJECT_WORDS
        named = subject or (_ends_in(column.name, _ID_WORDS) and not parts & _TIME_WORDS)
        if column.kind == "category" and not named:
            named = len(column.values.cat.categories) >= 30 and _is_numbered(column)
        if not named or (column.kind != "category" and not is_whole(column.values)):
            continue
        distinct, rows = column.values.nunique(), column.values.count()
        # A few values with very many rows each, such as five stores, are a category.
        if 10 <= distinct < rows and (subject or (distinct >= 20 and rows <= 50 * distinct)):
            found.append((not subject, column))
    return min(found, key=lambda entry: entry[0])[1] if found else None


def is_classification(target: Column) -> bool:
    """Labels, any two values and a short run of integers are classes; other numbers are amounts."""
    if target.kind == "category":
        return True
    distinct = target.values.dropna().drop_duplicates()
    short_run = len(distinct) <= 10 and distinct.max() - distinct.min() <= 10
    repeated = target.values.count() >= 3 * len(distinct)
    return len(distinct) == 2 or (short_run and repeated and is_whole(distinct))


def class_labels(
    name: str, values: pd.Series, own: pd.Series | None
) -> tuple[np.ndarray, list[Label]]:
    """Each row's class index, and the classes, which keep the type of a frame's `own` cells."""
    codes, distinct = pd.factorize(values, sort=True)
    if len(distinct) > MAX_CLASSES:
        raise ValueError(
            f"the target {name!r} has {len(distinct):,} classes ({listing(distinct[:3])}, ...) and "
            f"the limit is {MAX_CLASSES}; if they are amounts, say --task regression"
        )
    labels, numbers = distinct.tolist(), values.dtype.kind == "f"
    if numbers and is_whole(values):
        labels = list(map(int, labels))
    if own is not None:
        kept = (bool, int, float, str) if numbers else (bool, int, float)
        cells = own.iloc[np.unique(codes, return_index=True)[1]].tolist()
        cells = [cell.item() if isinstance(cell, np.generic) else cell for cell in cells]
        labels = [x if type(x) in kept else label for x, label in zip(cells, labels, strict=True)]
    return codes.astype(np.int64), labels


def why_useless(column: Column, values: pd.Series) -> str | None:
    """Why these values of a column should not be a feature, if they should not."""
    present = values.dropna() if values.hasnans else values
    if present.empty:
        return "empty"
    if (present.array == present.iloc[0]).all():
        # One value and gaps is how people tick a box.
        shown = listing([column.spell(present.iloc[0])])
        return f"constant ({shown})" if len(present) == len(values) else None
    if column.kind == "date" or (column.kind == "number" and not is_whole(present)):
        return None

    name, rows, distinct = words(column.name), len(present), present.nunique()
    if _ID_WORDS.intersection(name[:1] + name[-1:]) and 2 * distinct > rows:
        return "an identifier"
    if rows < _ENOUGH_ROWS:
        return None
    if column.kind == "category":
        seldom_repeated = distinct == rows or 2 * distinct > rows >= 50
        return "an identifier or free text" if seldom_repeated else None
    steps = np.diff(present.to_numpy())
    shuffled = present.max() - present.min() + 1 == rows == distinct
    # Hours and months also count upwards, but they come round again far more often.
    counts = max((steps == 1).mean(), (steps == -1).mean()) > 0.9 and 3 * distinct > rows
    if shuffled or counts:
        return "a row counter"
    serial = _SERIAL_WORDS.intersection(name[-1:]) and distinct > 0.9 * rows
    return "an identifier" if serial else None

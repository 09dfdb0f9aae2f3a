"""Guessing what a column is for: the kind of target, and columns that teach nothing."""

import numpy as np
import pandas as pd

from covshift.common.messages import listing
from covshift.datasets.table.columns import Column
from covshift.datasets.table.labels import cell_text
from covshift.datasets.table.names import words
from covshift.datasets.table.options import MAX_CLASSES
from covshift.datasets.table.schema import Label

_ID_WORDS = {"id", "uuid", "guid"}
_SERIAL_WORDS = {"key", "number", "no", "nr"}
_CODE_WORDS = _ID_WORDS | {"code", "zip", "zipcode", "postcode", "postalcode", "plz", "fips"}
_ENOUGH_ROWS = 20  # in fewer, distinct values are no sign of an identifier


def is_whole(values: pd.Series) -> bool:
    """Whether all the numbers present are integers."""
    numbers = np.asarray(values)
    return not (numbers > np.floor(numbers)).any()


def is_code(column: Column) -> bool:
    """Whether numbers are named as codes whose size means nothing: `zipcode`, `store_id`."""
    name = words(column.name)
    named = _CODE_WORDS.intersection(name[-1:]) and not {"of", "by", "per", "in"} & set(name)
    return column.kind == "number" and bool(named) and is_whole(column.values)


def is_classification(target: Column) -> bool:
    """Labels, any two values and a short run of integers are classes; other numbers are amounts."""
    if target.kind == "category":
        return True
    distinct = target.values.dropna().drop_duplicates()
    short_run = len(distinct) <= 10 and distinct.max() - distinct.min() <= 10
    repeated = target.values.count() >= 3 * len(distinct)
    return len(distinct) == 2 or (short_run and repeated and is_whole(distinct))


def class_labels(name: str, values: pd.Series, cells: pd.Series) -> tuple[np.ndarray, list[Label]]:
    """Each row's class index, and the classes with the type that they had in the cells."""
    codes, distinct = pd.factorize(values, sort=True)
    if len(distinct) > MAX_CLASSES:
        raise ValueError(
            f"the target {name!r} has {len(distinct):,} classes ({listing(distinct[:3])}, ...) and "
            f"the limit is {MAX_CLASSES}; if they are amounts, say --task regression"
        )
    labels = distinct.tolist()
    if values.dtype.kind == "f":
        labels = list(map(int, labels)) if is_whole(values) else labels
    elif cells.dtype != "str":
        own = {cell_text(x): x for x in cells.dropna().tolist() if isinstance(x, int | float)}
        labels = [own.get(label, label) for label in labels]
    return codes.astype(np.int64), labels


def why_useless(column: Column, values: pd.Series) -> str | None:
    """Why these values of a column should not be a feature, if they should not."""
    present = values.dropna() if values.hasnans else values
    if present.empty:
        return "empty"
    if column.kind == "category":
        distinct = present.nunique()
        constant = distinct == 1
    else:
        constant = present.min() == present.max()
    if constant:
        # One value and gaps is how people tick a box.
        shown = column.spell(present.iloc[0])
        return f"constant ({listing([shown])})" if len(present) == len(values) else None
    if column.kind == "date":
        return None

    name = words(column.name)
    if column.kind == "number" and not is_whole(present):
        return None
    is_id = bool(_ID_WORDS.intersection(name[:1] + name[-1:]))
    if is_id and 2 * present.nunique() > len(present):
        return "an identifier"
    if len(present) < _ENOUGH_ROWS:
        return None
    if column.kind == "category":
        seldom_repeated = distinct == len(present) or 2 * distinct > len(present) >= 50
        return "an identifier or free text" if seldom_repeated else None
    steps = np.diff(present.to_numpy())
    shuffled = present.max() - present.min() == len(present) - 1 and present.is_unique
    # Hours and months also count upwards, but they come round again far more often.
    counts = max((steps == 1).mean(), (steps == -1).mean()) > 0.9
    if shuffled or (counts and 3 * present.nunique() > len(present)):
        return "a row counter"
    if _SERIAL_WORDS.intersection(name[-1:]) and present.nunique() > 0.9 * len(present):
        return "an identifier"
    return None

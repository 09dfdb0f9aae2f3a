"""Labels: which spellings mean the same, and which mean that a value is missing."""

import re
import unicodedata
from collections.abc import Sequence

import numpy as np
import pandas as pd

from covshift.datasets.table.names import tidy
from covshift.datasets.table.options import MAX_ENVIRONMENTS

# Among labels, words such as "none" and "unknown" are answers; among numbers they are gaps.
MISSING = frozenset(
    ["", "?", "-", "--", ".", "\u2013", "\u2014", "na", "n/a", "n.a.", "<na>", "nan", "nat", "null"]
) | {r"\n", "(null)", "#n/a", "#na", "#div/0!", "#value!", "#ref!", "#num!", "#name?", "#null!"}
MISSING_NUMBER = MISSING | {"none", "nil", "missing", "unknown", "n.d.", "..", "..."}

_WHOLE = re.compile(r"(-?)0*(\d+)(?:[.,]0{1,2})?")
_TRUTH = dict.fromkeys(["true", "t", "yes", "y", "1", "wahr", "vrai"], "true") | dict.fromkeys(
    ["false", "f", "no", "n", "0", "falsch", "faux"], "false"
)
_CALENDAR = {
    spelling: position
    for names in (
        "january february march april may june july august september october november december",
        "monday tuesday wednesday thursday friday saturday sunday",
    )
    for position, name in enumerate(names.split())
    for spelling in (name, name[:3])
}


def cell_text(value: object) -> str:
    """A value's plain spelling: 3 rather than 3.0."""
    whole = isinstance(value, float) and value.is_integer() and abs(value) < 1e19
    return f"{value:z.0f}" if whole else tidy(value)


def _label_key(label: str) -> str:
    """What spellings of one label share: no case, width or final full stop; 07 and 7.0 are 7."""
    label = unicodedata.normalize("NFKC", label)
    if label.endswith(".") and label[-2:-1].isalpha() and label.casefold() not in MISSING:
        label = label[:-1]
    return "".join(whole.groups()) if (whole := _WHOLE.fullmatch(label)) else label.casefold()


def _natural_order(key: str) -> tuple[float, list[tuple[int, str]]]:
    """A sort key that puts 2 before 10, 'store 2' before 'store 10' and 'jan' before 'feb'."""
    value = float(key) if re.fullmatch(r"-?\d+(\.\d+)?", key) else _CALENDAR.get(key, np.inf)
    parts = re.split(r"(\d+)", key)
    return value, [(len(part) if i % 2 else 0, part) for i, part in enumerate(parts)]


def _gaps(keys: set[str], labels: Sequence[str]) -> frozenset[str]:
    """The marks for a missing value, less those that this column uses as labels."""
    others = {label for label in labels if label.casefold() not in MISSING}
    if len(others) > 1 and "NA" in labels and all(re.fullmatch("[A-Z]{2}", x) for x in others):
        return MISSING if others <= {"NO", "OK", "SI", "JA"} else MISSING - {"na"}
    return MISSING - {"-", "--"} if "+" in keys else MISSING


def to_labels(cells: pd.Series, known: Sequence[str] | None = None) -> pd.Series:
    """Cells as a categorical, each label in its `known` spelling or else in its commonest."""
    codes, distinct = pd.factorize(cells)
    texts = list(map(cell_text, distinct.tolist()))
    keys = list(map(_label_key, texts))
    known_keys = list(map(_label_key, known or ()))
    gaps = _gaps(set(keys), texts) if known is None else MISSING.difference(known_keys)
    in_use = set(known_keys or keys) - gaps
    if in_use <= _TRUTH.keys() and len({_TRUTH[key] for key in in_use}) == 2:
        keys, known_keys = ([_TRUTH.get(key, key) for key in group] for group in (keys, known_keys))

    spelling = dict(zip(known_keys, known or (), strict=True))
    counts = np.bincount(codes[codes >= 0], minlength=len(texts))
    for i in np.argsort(-counts, kind="stable"):
        if keys[i] not in gaps:
            spelling.setdefault(keys[i], texts[i])
    order = list(spelling)
    if known is None:
        # Only labels that could be environments are listed for people to read.
        order.sort(key=_natural_order if len(order) <= MAX_ENVIRONMENTS else None)
    position = {key: i for i, key in enumerate(order)}
    recode = np.array([position.get(key, -1) for key in keys] + [-1])
    categories = pd.Index([spelling[key] for key in order], dtype="str")
    return pd.Series(pd.Categorical.from_codes(recode[codes], categories))

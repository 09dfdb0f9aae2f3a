"""Labels: which spellings mean the same, and which mean that a value is missing."""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Collection, Sequence

import numpy as np
import pandas as pd

from covshift.datasets.table.names import tidy
from covshift.datasets.table.options import MAX_ENVIRONMENTS

# Among labels, words such as "none" and "unknown" are answers; among numbers they are gaps.
MISSING = frozenset(
    ["", "?", "-", "--", ".", "\u2013", "\u2014", "na", "n/a", "n.a.", "<na>", "nan", "nat", "null"]
) | {r"\n", "(null)", "#n/a", "#na", "#div/0!", "#value!", "#ref!", "#num!", "#name?", "#null!"}
MISSING_NUMBER = MISSING | {"none", "nil", "missing", "unknown", "n.d.", "..", "..."}

_REGIONS = {"EU", "EMEA", "APAC", "APJ", "LATAM", "ANZ", "MEA", "MENA", "ROW", "ASIA", "EUR"}
_WHOLE = re.compile(r"(-?)0*(\d+)(?:[.,]0{1,2})?")
_TRUTH = dict.fromkeys(["true", "t", "yes", "y", "1", "wahr", "vrai"], "true") | dict.fromkeys(
    ["false", "f", "no", "n", "0", "falsch", "faux"], "false"
)
_MONTHS = "january february march april may june july august september october november december"
_WEEKDAYS = "monday tuesday wednesday thursday friday saturday sunday"
MONTHS = {name[:n]: i for i, name in enumerate(_MONTHS.split(), 1) for n in (3, 4, None)}
_CALENDAR = MONTHS | {name[:n]: i for i, name in enumerate(_WEEKDAYS.split()) for n in (3, None)}


def cell_text(value: object) -> str:
    """A value's plain spelling: 3 rather than 3.0."""
    whole = isinstance(value, float) and value.is_integer() and abs(value) < 1e19
    return f"{value:z.0f}" if whole else tidy(value)


def label_key(label: str) -> str:
    """What spellings of one label share: no case, width or final full stop; 07 and 7.0 are 7."""
    label = unicodedata.normalize("NFKC", tidy(label))
    if label.endswith(".") and label[-2:-1].isalpha() and label.casefold() not in MISSING:
        label = label[:-1]
    return "".join(whole.groups()) if (whole := _WHOLE.fullmatch(label)) else label.casefold()


def _natural_order(label: str) -> tuple[float, list[tuple[int, str]]]:
    """A sort key that puts 2 before 10, 'store 2' before 'store 10' and 'jan' before 'feb'."""
    key = label.casefold()
    value = float(key) if re.fullmatch(r"-?\d+(\.\d+)?", key) else _CALENDAR.get(key, np.inf)
    parts = re.split(r"(\d+)", key)
    return value, [(len(part) if i % 2 else 0, part) for i, part in enumerate(parts)]


def _spellings(cells: pd.Series) -> tuple[np.ndarray, list[str], Counter[str]]:
    """Each cell's position among the distinct cells, their text, and each text's count."""
    codes, distinct = pd.factorize(cells.astype("str") if _is_nested(cells) else cells)
    texts, counts = list(map(cell_text, distinct.tolist())), Counter[str]()
    for text, count in zip(texts, np.bincount(codes + 1)[1:].tolist(), strict=True):
        counts[text] += count
    return codes, texts, counts


def _is_nested(cells: pd.Series) -> bool:
    return cells.dtype == object and not all(map(pd.api.types.is_hashable, cells))


def _are_distinct(key: str, counts: dict[str, int], all_whole: bool) -> bool:
    """Whether spellings that share a key in one file are different labels, such as Aa and aa."""
    if _WHOLE.fullmatch(key):
        return not all_whole or len({re.split("[.,]", text)[0] for text in counts}) > 1
    if key in _TRUTH or key == "m" or len({text.rstrip(".") for text in counts}) == 1:
        return False
    irregular = [t for t in counts if t not in (t.lower(), t.upper(), t.title(), t.capitalize())]
    second, first = sorted(counts.values())[-2:]
    both_common = len(key) <= 2 and key.isalpha() and second >= max(3, first / 4)
    return bool(re.fullmatch(r"(?:([a-z])\1/?)+", key)) or both_common or len(irregular) > 1


def _is_exact(counts: Counter[str], keys: dict[str, str]) -> bool:
    groups = defaultdict[str, dict[str, int]](dict)
    for text, count in counts.items():
        if keys[text] not in MISSING:
            groups[keys[text]][text] = count
    all_whole = all(map(_WHOLE.fullmatch, groups))
    return any(_are_distinct(k, group, all_whole) for k, group in groups.items() if len(group) > 1)


def _gaps(texts: Collection[str], na_is_label: bool) -> set[str]:
    """The spellings that mark a missing value in this column."""
    gaps = {text for text in texts if text.casefold() in MISSING}
    others = set(texts) - gaps
    codes = len(others) > 1 and all(re.fullmatch("[A-Z]{2}", text) for text in others)
    if na_is_label or others & _REGIONS or (codes and not others <= {"NO", "OK", "SI", "JA"}):
        gaps.discard("NA")
    return gaps - {"-", "--"} if "+" in others else gaps


def _with_truth(keys: dict[str, str], labels: Collection[str]) -> dict[str, str]:
    """The keys, with yes, Y, TRUE and 1 as one if the labels are just true and false."""
    two_valued = {_TRUTH.get(keys[label]) for label in labels} == {"true", "false"}
    return {text: _TRUTH.get(key, key) for text, key in keys.items()} if two_valued else keys


def _categorical(codes: np.ndarray, labels: list[str | None], order: Sequence[str]) -> pd.Series:
    position: dict[str | None, int] = {label: i for i, label in enumerate(order)}
    recode = np.array([position.get(label, -1) for label in labels] + [-1])
    return pd.Series(pd.Categorical.from_codes(recode[codes], pd.Index(order, dtype="str")))


def learn_labels(
    parts: Sequence[pd.Series], as_written: bool = False, na_is_label: bool = False
) -> tuple[pd.Series, bool, list[str]]:
    """The cells of several files as one categorical, whether spelling counts, and the merges."""
    files = list(map(_spellings, parts))
    counts = sum((own for _, _, own in files), Counter[str]())
    keys = {text: label_key(text) for text in counts}
    exact = as_written or any(_is_exact(own, keys) for _, _, own in files)
    gaps = {""} if as_written else _gaps(counts, na_is_label)
    texts = [text for text, _ in counts.most_common() if text not in gaps]
    keys = {text: text for text in texts} if exact else _with_truth(keys, texts)
    # A column of whole numbers that passed through floats is written 7.0.
    whole = not exact and all(map(_WHOLE.fullmatch, texts))
    commonest: dict[str, str] = {}
    for text in texts:
        commonest.setdefault(keys[text], re.split("[.,]", text)[0] if whole else text)
    label = {text: commonest[keys[text]] for text in texts}
    sizes = Counter(label.values())
    merges = [f"{text!r} as {to!r}" for text, to in label.items() if text != to and sizes[to] > 1]
    # Only labels that could be environments are listed for people to read.
    order = sorted(sizes, key=_natural_order if len(sizes) <= MAX_ENVIRONMENTS else None)
    columns = [_categorical(codes, list(map(label.get, own)), order) for codes, own, _ in files]
    return pd.concat(columns, ignore_index=True), exact, merges


def match_labels(cells: pd.Series, known: Sequence[str], exact: bool) -> pd.Series:
    """New cells as a categorical of the known labels, followed by any that are new."""
    codes, texts, _ = _spellings(cells)
    keys = _with_truth({text: label_key(text) for text in [*known, *texts]}, known)
    sharing = Counter(keys[label] for label in known)
    # A spreadsheet drops the zero of 02134, so even exact codes match by value where that is safe.
    loose = not exact or all(map(_WHOLE.fullmatch, known))
    by_key = {keys[label]: label for label in known if loose and sharing[keys[label]] == 1}
    label = {text: text for text in known}
    if cells.dtype.kind in "iuf":  # a stored number has lost its spelling, such as that of 1.50
        values = pd.to_numeric(pd.Series(known, index=known), errors="coerce").dropna()
        label |= {cell_text(x): text for text, x in values.drop_duplicates(keep=False).items()}
    for text in texts:
        if text not in label and (keys[text] in by_key or keys[text] not in MISSING):
            label[text] = by_key.setdefault(keys[text], text) if loose else text
    return _categorical(codes, list(map(label.get, texts)), list(dict.fromkeys(label.values())))

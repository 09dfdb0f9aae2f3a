"""Numbers as people write them: either decimal mark, grouped digits, currencies and units."""

import re
from collections.abc import Iterable

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from covshift.datasets.table.sheet import Sheet

Floats = NDArray[np.float64]

_FULL_WIDTH = {code + 0xFEE0: code for code in range(ord("!"), ord("~"))}
_TO_ASCII = _FULL_WIDTH | str.maketrans("\u00a0\u202f\u2009\u2019\u2212\u2013", "   '--")
_CURRENCY = r"(?:US|[ACR])?[$€£¥₹₩₽]|USD|EUR|GBP|CHF|JPY|CAD|AUD"
_UNIT = r"(?s)^.*\d ?([A-Za-z°µ][A-Za-z°µ²³/]{0,5})$"
_CLOCK = r"\d{1,3}:[0-5]\d(?::[0-5]\d(?:\.\d+)?)?(?: ?[AaPp][Mm])?"


def _pattern(mark: str) -> str:
    """Numbers with this decimal mark; groups are of three digits, or of two as in India."""
    group = "[, ']" if mark == "." else "[. ']"
    whole = rf"(?:\d+|[1-9]\d{{0,2}}(?:{group}\d{{3}})+|[1-9]\d?(?:,\d\d)+,\d{{3}})"
    return rf"[-+]?(?:{whole}(?:[{mark}]\d*)?|[{mark}]\d+)(?:[eE][-+]?\d+)?"


def decimal_mark(cells: Iterable[str]) -> str | None:
    """The decimal mark that a table's cells show beyond doubt, if they agree on one."""
    point, comma = re.compile(_pattern(".")), re.compile(_pattern(","))
    bare = (re.sub(f"{_CURRENCY}|%", "", cell).strip() for cell in set(cells))
    readings = {(bool(point.fullmatch(cell)), bool(comma.fullmatch(cell))) for cell in bare}
    if ((True, False) in readings) == ((False, True) in readings):
        return None
    return "." if (True, False) in readings else ","


def plain_numbers(text: pd.Series, sheet: Sheet) -> Floats | None:
    """The values, if every cell is a bare number that no decimal mark could make ambiguous."""
    try:
        values = pc.cast(pa.array(text), pa.float64()).to_numpy(zero_copy_only=False)
    except pa.ArrowInvalid:
        return None
    is_point = sheet.decimal == "." or (sheet.decimal is None and sheet.format.separator != ";")
    return np.asarray(values) if is_point or not text.str.contains(".", regex=False).any() else None


def _floats(text: pd.Series) -> Floats:
    return text.astype("float64[pyarrow]").to_numpy(np.float64, na_value=np.nan, copy=True)


def _bare(text: pd.Series) -> pd.Series:
    """Cells without their currency or shared unit, and with a minus sign in front."""
    if (typeset := ~text.str.isascii()).any():
        text = text.mask(typeset, text[typeset].str.translate(_TO_ASCII))
    for pattern, replacement in (
        (r"^'|^=\"|\"$", ""),
        (f" ?(?:{_CURRENCY}) ?", ""),
        (r"^\((.*)\)$|^(.*\d)-$", r"-\1\2"),
    ):
        text = text.str.replace(pattern, replacement, regex=True)
    units = text[text.str.match(_UNIT)].str.replace(_UNIT, r"\1", regex=True)
    # On a few cells only, a suffix is more likely a slip or a multiplier (12k) than a unit.
    if 2 * len(units) > len(text) and units.nunique() == 1:
        unit = units.iloc[0]
        if len(units) == len(text) or unit not in ("k", "K", "M"):
            text = text.str.removesuffix(unit)
    return text.str.strip()


def _hours(clock: pd.Series) -> Floats:
    parts = clock.str.lower().str.extract(r"(\d+):(\d+):?([\d.]+)? ?([ap])?")
    hours, minutes, seconds = (_floats(parts[i].fillna("0")) for i in range(3))
    hours = np.where(parts[3].isna(), hours, hours % 12 + 12 * (parts[3] == "p"))
    return np.asarray(hours + minutes / 60 + seconds / 3600)


def parse_numbers(text: pd.Series, sheet: Sheet) -> tuple[Floats, str | None]:
    """The value of each cell or NaN, and a cell that could be read in two ways, if there is one.

    A cell such as 1,234 follows the option, else its column, else the rest of the table.
    """
    bare = _bare(text)
    scale = np.where(bare.str.endswith("%"), 100.0, 1.0)
    bare = bare.str.removesuffix("%").str.rstrip()
    readings = {}
    for mark, groups in ((".", "[, ']"), (",", "[. ']")):
        digits = bare.where(bare.str.fullmatch(_pattern(mark))).str.replace(groups, "", regex=True)
        readings[mark] = _floats(digits.str.replace(",", ".").where(digits.str.count(",") < 2))
    is_point, is_comma = ~np.isnan(readings["."]), ~np.isnan(readings[","])
    shown = [
        m for m, only in ((".", is_point > is_comma), (",", is_comma > is_point)) if only.any()
    ]
    chosen = sheet.format.decimal or (shown[0] if len(shown) == 1 else None)
    if not shown:
        chosen = chosen or sheet.decimal
    doubtful = is_point & is_comma & (readings["."] != readings[","])
    if not shown and sheet.format.separator != ";":
        doubtful &= bare.str.contains(",", regex=False).to_numpy()

    first, second = (",", ".") if chosen == "," else (".", ",")
    values = np.where(np.isnan(readings[first]), readings[second], readings[first]) / scale
    if (clock := bare.str.fullmatch(_CLOCK).to_numpy()).any() and np.isnan(values).all():
        values[clock] = _hours(bare[clock])
    return values, text[doubtful].iloc[0] if doubtful.any() and not chosen else None

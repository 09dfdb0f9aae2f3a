"""Numbers as people write them: either decimal mark, grouped digits, units and durations."""

import re

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from covshift.datasets.table.sheet import Convention, Sheet

Floats = NDArray[np.float64]

DURATION = "h:mm:ss"
_CURRENCY = r"(?:US|[ACR])?[$€£¥₹₩₽]|USD|EUR|GBP|CHF|JPY|CAD|AUD"
_SYNONYMS = {"usd": "$", "us$": "$", "eur": "€", "gbp": "£", "jpy": "¥", "lbs": "lb", "hr": "h"}
_SCALES = "%|k|K|M|bn"
UNIT = (
    rf"{_CURRENCY}|{_SCALES}|(?i:[mμk]g|lbs?|oz|[kcm]m|[kc]?m[23]|mi|ft2?|sqft|in|ml|gal|°[CF]|mph|km/h"
    r"|[km]wh?|[kmgt]b|ms|(?:sec|min|hr|hour|day|week|month|year|yr|mile)s?)|[gmlhst]"
)
# G groups digits in threes, or in twos as in India, and M is the decimal mark.
_DIGITS = r"(?:(?:\d+|[1-9]\d{0,2}(?:G\d{2,3})*G\d{3})(?:M\d*)?|M\d+)(?:[eE][-+]?\d+)?"
_POINT = _DIGITS.replace("G", "[, ']").replace("M", "[.]")
_COMMA = _DIGITS.replace("G", "[. ']").replace("M", ",")
_NUMBER = (
    rf"^(?P<sign>[-+]?) ?(?P<currency>{_CURRENCY})? ?(?P<minus>-?)(?P<digits>{_POINT}|{_COMMA})"
    rf" ?(?P<suffix>{_CURRENCY}|%|[\pL°][\pL°/]{{0,7}}[23]?)?$"
)
_ONES = str.maketrans("23456789", "11111111")
_CLOCK = r"(?:-?\d+ days?,? \+?)?\d{1,4}:[0-5]\d(?::[0-5]\d)?(?:\.\d+)?(?: ?[AaPp][Mm])?"


def decimal_mark(cells: pd.DataFrame) -> str | None:
    """The decimal mark that a table's cells show beyond doubt, if they agree on one."""
    first = cells.head(min(200, 1 + 20_000 // cells.shape[1])).select_dtypes(exclude="number")
    # Only the shape of a number matters, and few shapes differ.
    shapes = {cell.translate(_ONES) for cell in first.to_numpy().flat if isinstance(cell, str)}
    bare = [re.sub(f"{_CURRENCY}|^ *-|[% ]", "", shape) for shape in shapes]
    fits = {(bool(re.fullmatch(_POINT, x)), bool(re.fullmatch(_COMMA, x))) for x in bare}
    shown = [mark for mark, only in ((".", (True, False)), (",", (False, True))) if only in fits]
    return shown[0] if len(shown) == 1 else None


def split_numbers(text: pd.Series) -> pd.DataFrame:
    """Each cell's sign, digits and unit. A cell that is no number has no digits."""
    if (typeset := ~text.str.isascii()).any():
        plain = text[typeset].str.normalize("NFKC").replace("[\u2212\u2013]", "-", regex=True)
        text = text.mask(typeset, plain.str.replace("\u2019", "'"))
    text = text.str.replace(r"^'|^=\"|\"$", "", regex=True)
    text = text.str.replace(r"^(\D{0,4})\((.*)\)$|^(.*\d)-$", r"-\1\2\3", regex=True)
    parts = pc.extract_regex(pa.array(text), _NUMBER)
    sign, currency, minus, digits, suffix = (
        pd.Series(pc.struct_field(parts, i), index=text.index, dtype="str") for i in range(5)
    )
    # An unknown suffix is a unit if most cells have it. Otherwise it makes a label, such as 2A.
    shares = suffix.value_counts(normalize=True)
    units = [s for s in shares.index if not s or shares[s] > 0.5 or re.fullmatch(UNIT, s)]
    unit = (currency + suffix).where(suffix.isin(units))
    unit = unit.replace({written: _unit_name(written) for written in unit.dropna().unique()})
    if (clock := text.str.fullmatch(_CLOCK)).any():
        whole = text.str.contains(r"(?i):.*:|m$|day")
        unit = unit.mask(clock, "h:mm").mask(clock & whole, DURATION)
    digits = digits.where(unit.notna()).mask(clock, text)
    return pd.DataFrame({"negative": (sign + minus) == "-", "digits": digits, "unit": unit})


def _unit_name(written: str) -> str:
    name = written if len(written) == 1 else written.lower()
    name = _SYNONYMS.get(name, name)
    return name.removesuffix("s") if len(name) > 2 else name


def _may_be_omitted(unit: str) -> bool:
    """Whether a bare number can pass for one in this unit, as it can for kg but not for %."""
    return not re.search(f"^(?:{_SCALES})$|:", unit)


def _is_currency(unit: str) -> bool:
    return bool(re.fullmatch(_CURRENCY, unit.upper()))


def _floats(text: pd.Series) -> Floats:
    return np.array(pc.cast(pa.array(text), pa.float64()), dtype=np.float64)


def _hours(clock: pd.Series) -> Floats:
    fields = r"(?:(-?\d+) days?,? \+?)?(\d+):([\d.]+):?([\d.]+)? ?([ap])?"
    parts = clock.str.lower().str.extract(fields)
    days, hours, minutes, seconds = (_floats(parts[i].fillna("0")) for i in range(4))
    hours = np.where(parts[4].isna(), hours, hours % 12 + 12 * (parts[4] == "p"))
    return np.asarray(24 * days + hours + minutes / 60 + seconds / 3600)


def _one_unit(text: pd.Series, parts: pd.DataFrame) -> str | None:
    """The unit that all the cells share, where some may leave it out if that cannot mislead."""
    units = parts["unit"][~parts["digits"].str.fullmatch(r"[0.,]+")].dropna()
    counts = units.value_counts()
    named = [unit for unit in counts.index if unit]
    if len(counts) < 2:
        return counts.index[0] if len(counts) else None
    usual = counts.index[0] != "" and _may_be_omitted(named[0])
    if len(named) == 1 and (usual or _is_currency(named[0])):
        return str(named[0])
    shown = named[:2] if len(named) > 1 else counts.index
    one, other = (text[units.index[units == unit][0]] for unit in shown)
    raise ValueError(
        f"{one!r} and {other!r} are in different units; write them alike, or say --categorical"
    )


def _one_mark(
    text: pd.Series, readings: dict[str, Floats], sheet: Sheet, known: Convention
) -> str | None:
    """The decimal mark by the column's own cells, the option, the table, or else training."""
    point, comma = ~np.isnan(readings["."]), ~np.isnan(readings[","])
    only = {".": text[point & ~comma], ",": text[comma & ~point]}
    shown = {mark: cells.iloc[0] for mark, cells in only.items() if len(cells)}
    doubtful = text[point & comma & (readings["."] != readings[","])]
    option = sheet.format.decimal
    if len(shown) == 2:
        raise ValueError(f"{shown['.']!r} and {shown[',']!r} have different decimal marks")
    for mark, cell in shown.items():
        if len(doubtful) and option not in (None, mark):
            raise ValueError(f"{cell!r} contradicts --decimal, so {doubtful.iloc[0]!r} is unclear")
        return mark
    if option or sheet.decimal or doubtful.empty:
        return option or sheet.decimal
    # Training cannot vouch for thousands in a column that held nothing near that size.
    grouped = doubtful.str.contains("," if known.decimal == "." else ".", regex=False).any()
    if known.decimal and not (grouped and (known.largest or 0) < 100):
        return known.decimal
    if known.decimal or sheet.format.separator == ";" or doubtful.str.contains(",").any():
        advice = "give the decimal mark: --decimal . or --decimal ,"
        raise ValueError(f"{doubtful.iloc[0]!r} could be a decimal or thousands; {advice}")
    return "."


def parse_numbers(text: pd.Series, sheet: Sheet, known: Convention) -> tuple[Floats, Convention]:
    """The value of each cell or NaN, and the one convention that the cells follow."""
    if known.unit == DURATION:  # pandas writes whole days without a time
        text = text.str.replace(r"^(-?\d+ days)$", r"\1 0:00:00", regex=True)
    parts = split_numbers(text)
    unit, digits = _one_unit(text, parts), parts["digits"]
    readings = {}
    for mark, pattern in ((".", _POINT), (",", _COMMA)):
        fitting = digits.where(digits.str.fullmatch(pattern))
        bare = fitting.str.replace(rf"[^{mark}\deE+-]", "", regex=True)
        readings[mark] = _floats(bare.str.replace(",", "."))
    decimal = _one_mark(text, readings, sheet, known)
    values = readings[decimal or "."] * np.where(parts["negative"], -1, 1)
    if (clock := digits.str.contains(":").to_numpy()).any():
        values[clock] = _hours(digits[clock])
    return values / 100 if unit == "%" else values, Convention(decimal, unit)


def check_unit(found: Convention, known: Convention, place: str, before: str) -> None:
    """Refuse numbers whose unit is not the one that the column had before."""
    if known.unit is None or found.unit == known.unit or found.largest is None:
        return
    if known.unit == "%":
        # Only numbers that are stored as such, and of the right size, are surely fractions.
        agrees = found.unit is None and found.largest <= max(1, 2 * (known.largest or 0))
    elif not found.unit:
        agrees = found.unit is None or _may_be_omitted(known.unit)
    else:
        fractions = found.unit == "%" and (known.largest or 0) <= 1
        agrees = known.unit == "" and (fractions or _is_currency(found.unit))
    if not agrees:
        here, there = (repr(c.unit) if c.unit else "bare numbers" for c in (found, known))
        raise ValueError(
            f"{place} is in {here}, but in {before} it is in {there}; write them alike"
        )

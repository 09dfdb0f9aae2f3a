"""Dates in their many spellings, as days since 1970."""

import warnings

import numpy as np
import pandas as pd
from pandas.tseries.api import guess_datetime_format

from covshift.datasets.table.numerals import Floats

_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_DAY = r"\d\d?(?:st|nd|rd|th|\.)?"
_TIME = r"(?:,?[ T] ?\d\d?:\d\d.*)?"
_YEAR_FIRST = rf"[12]\d{{3}}[-/.]\d\d?[-/.]\d\d?{_TIME}|[12]\d{{3}}[-/][01]\d|\d{{8}}T\d{{4}}.*"
_NAMED = (
    rf"(?i)(?:[a-z]{{3,9}},? )?(?:(?:{_DAY}[- /]?{_MONTH}[- /,]*|{_MONTH}[- /]{_DAY}[- /,]+)"
    rf"\d\d(?:\d\d)?|{_MONTH}[- /]\d{{4}}|\d{{4}}[- /]{_MONTH}[- /]\d\d?){_TIME}"
)
# With full stops, 1.2.10 is a version and only 01.02.10 or 1.2.2010 is a date.
_NUMERIC = rf"(?:\d\d?[-/]\d\d?[-/]\d\d(?:\d\d)?|\d\d?\. ?\d\d?\. ?\d{{4}}|\d\d\.\d\d\.\d\d){_TIME}"
_FIELDS = r"^(\d+)[-/.] ?(\d+)[-/.] ?(\d+)(.*)$"
_REORDER = {"dmy": r"\3-\2-\1\4", "mdy": r"\3-\1-\2\4", "ymd": r"\1-\2-\3\4"}
_NO_SUCH_MONTH = r"\d+[-/.](?:1[3-9]|[2-9]\d)[-/.]"
_EXCEL_EPOCH = 25_569  # the serial number of 1970-01-01


def to_days(stamps: pd.Series) -> Floats:
    """Timestamps as days since 1970, in UTC if they have a zone."""
    naive = pd.to_datetime(stamps, utc=True).dt.tz_localize(None).to_numpy("datetime64[us]")
    return np.asarray((naive - np.datetime64(0, "us")) / np.timedelta64(1, "D"))


def to_stamps(days: pd.Series) -> pd.Series:
    """The inverse of `to_days`, to the millisecond."""
    return pd.to_datetime((days * 86_400_000).round(), unit="ms").dt.as_unit("ms")


def date_text(days: float) -> str:
    """The ISO spelling of a day, with the time unless it is midnight."""
    stamp = np.datetime64(round(days * 86_400), "s")
    return str(stamp).removesuffix("T00:00:00")


def _parse(text: pd.Series) -> Floats:
    """Try the fast formats before the one that takes each cell by itself."""
    days = np.full(len(text), np.nan)
    with warnings.catch_warnings(action="ignore"):
        guessed = guess_datetime_format(text.iloc[0]) if len(text) else None
        for format in dict.fromkeys(["ISO8601", guessed or "ISO8601", "mixed"]):
            left = np.isnan(days)
            stamps = pd.to_datetime(text[left], format=format, errors="coerce", utc=True)
            days[left] = to_days(stamps)
    return days


def _order(text: pd.Series) -> str | None:
    """The order of the fields in dates such as 03/04/2020, if the column shows it."""
    first, second = (
        text.str.replace(_FIELDS, field, regex=True).astype("int64") for field in (r"\1", r"\2")
    )
    if first.max() > 31:
        return "ymd"
    if (first.max() > 12) != (second.max() > 12):
        return "dmy" if first.max() > 12 else "mdy"
    return "dmy" if second.max() <= 12 and text.str.match(r"\d+\.").all() else None


def parse_dates(
    text: pd.Series, order: str | None, usual: str | None
) -> tuple[Floats, str | None, str | None]:
    """Each cell's day or NaN, the order of fields used, and a cell that leaves the order in doubt.

    `order` is the user's word; `usual` settles only what the column itself leaves open.
    """
    numeric = text.str.fullmatch(_NUMERIC).to_numpy()
    dated = numeric | (text.str.fullmatch(_YEAR_FIRST) | text.str.fullmatch(_NAMED)).to_numpy()
    doubtful = None
    if numeric.any():
        cells = text[numeric]
        order = order or _order(cells) or usual
        spelt = {key: cells.str.replace(_FIELDS, to, regex=True) for key, to in _REORDER.items()}
        if order is None and len(differing := cells[spelt["dmy"] != spelt["mdy"]]):
            doubtful = differing.iloc[0]
        either = spelt["dmy"].mask(spelt["dmy"].str.match(_NO_SUCH_MONTH), spelt["mdy"])
        iso = (spelt[order] if order else either).str.replace(r"^([0-6]\d-)", r"20\1", regex=True)
        text = text.mask(numeric, iso.str.replace(r"^(\d\d-)", r"19\1", regex=True))
    # pandas would make sense of 2020-13-01 by swapping day and month.
    dated &= ~text.str.match(_NO_SUCH_MONTH).to_numpy()
    days = np.full(len(text), np.nan)
    days[dated] = _parse(text[dated])
    return days, order if numeric.any() else None, doubtful


def days_from_numbers(values: Floats) -> Floats:
    """Numbers that stand for dates: 20141013, or a spreadsheet's serial number."""
    days = values - _EXCEL_EPOCH
    compact = values >= 1e7
    digits = pd.Series(values[compact]).map("{:.0f}".format)
    days[compact] = to_days(pd.to_datetime(digits, format="%Y%m%d", errors="coerce"))
    return days

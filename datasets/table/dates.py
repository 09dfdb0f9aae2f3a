"""Dates in their many spellings, as days since 1970."""

import warnings
from datetime import date

import numpy as np
import pandas as pd
from pandas.tseries.api import guess_datetime_format

from covshift.datasets.table.names import words
from covshift.datasets.table.numerals import Floats
from covshift.datasets.table.sheet import Convention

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


def is_date(text: pd.Series) -> pd.Series:
    """Which cells have the shape of a date. pandas alone would take 'may' or '1-5' for one."""
    in_digits = text.str.fullmatch(f"{_NUMERIC}|{_YEAR_FIRST}")
    return in_digits if in_digits.all() else in_digits | text.str.fullmatch(_NAMED)


def _stamps(text: pd.Series) -> pd.Series:
    """Try the fast formats before the one that takes each cell by itself."""
    stamps = pd.Series(pd.NaT, index=text.index, dtype="datetime64[us, UTC]")
    with warnings.catch_warnings(action="ignore"):
        guessed = guess_datetime_format(text.iloc[0]) if len(text) else None
        for format in dict.fromkeys(["ISO8601", guessed or "ISO8601", "mixed"]):
            parsed = pd.to_datetime(text[stamps.isna()], format=format, errors="coerce", utc=True)
            stamps = stamps.fillna(parsed.dt.as_unit("us"))
    return stamps


def _one_order(text: pd.Series, usual: str | None) -> str | None:
    """The order of the fields in dates such as 03/04/2020, by the column or else by training."""
    first, second = (text.str.replace(_FIELDS, f, regex=True).astype(int) for f in (r"\1", r"\2"))
    advice = "say --date-order dmy or --date-order mdy"
    if first.max() > 31 or (usual == "ymd" and not text.str.contains(r"\d{4}").any()):
        return "ymd"
    if first.max() > 12 and second.max() > 12:
        one, other = text[first.idxmax()], text[second.idxmax()]
        raise ValueError(f"{one!r} has the day first and {other!r} the month; write them alike")
    if first.max() > 12 or second.max() > 12:
        return "dmy" if first.max() > 12 else "mdy"
    if text.str.match(r"\d+\.").all():
        return "dmy"
    if usual in (None, "ymd") and len(doubtful := text[first != second]):
        raise ValueError(f"{doubtful.iloc[0]!r} could be day first or month first; {advice}")
    return usual


def _first_year(short: pd.Series) -> int:
    """The start of the century that holds two-digit years in their shortest span."""
    years, today = np.unique(short), date.today().year
    gaps = np.diff(years, append=years[0] + 100)
    last = years[gaps.argmax()]
    spans_today = (today - last) % 100 < gaps.max()
    if len(gaps) > 1 and gaps.max() < 2 * np.sort(gaps)[-2] and not spans_today:
        following = years[(gaps.argmax() + 1) % len(years)]
        raise ValueError(
            f"the years {last:02} and {following:02} could be in either order; write four digits"
        )
    return int(today + 20 - (today + 20 - last) % 100 - 99)  # it ends within 20 years from now


def parse_dates(text: pd.Series, order: str | None, known: Convention) -> tuple[Floats, str | None]:
    """Each cell's day or NaN, and the order of fields. `order` is the user's word on that."""
    dated = text[is_date(text)]
    short = ~dated.str.contains(r"^[^:]*\d{4}|:\d\d \d{4}")
    if (numeric := dated.str.fullmatch(_NUMERIC)).any():
        order = order or _one_order(dated[numeric], known.date_order)
        iso = dated[numeric].str.replace(_FIELDS, _REORDER[order or "dmy"], regex=True)
        dated = dated.mask(numeric, iso.str.replace(r"^(\d\d-)", r"20\1", regex=True))
    # pandas would make sense of 2020-13-01 by swapping day and month.
    stamps = _stamps(dated[~dated.str.match(_NO_SUCH_MONTH)]).dropna()
    if len(years := stamps[short].dt.year):
        start = known.middle_year - 50 if known.middle_year else _first_year(stamps.dt.year % 100)
        shifts = start + (years - start) % 100 - years
        for shift in set(shifts) - {0}:
            stamps.loc[shifts.index[shifts == shift]] += pd.DateOffset(years=shift)
    return to_days(stamps.reindex(text.index)), order if numeric.any() else None


def holds_dates(name: str, values: pd.Series) -> bool:
    """Whether a column named as a date holds numbers like 20141013, or serials of 1954 to 2064."""
    if not {"date", "datetime", "datum", "day", "dob"} & set(words(name)):
        return False
    present = values.dropna().unique()
    plausible = ((present > 20_000) & (present < 60_000)) | (present > 1e7)
    return bool(len(present) and plausible.all() and np.isfinite(days_from_numbers(present)).all())


def days_from_numbers(values: Floats) -> Floats:
    """Numbers that stand for dates: 20141013, or a spreadsheet's serial number."""
    days = values - _EXCEL_EPOCH
    compact = values >= 1e7
    digits = pd.Series(values[compact]).map("{:.0f}".format)
    days[compact] = to_days(pd.to_datetime(digits, format="%Y%m%d", errors="coerce"))
    return days

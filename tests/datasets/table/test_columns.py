import numpy as np
import pandas as pd
import pytest

from covshift.datasets.table import Format
from covshift.datasets.table.columns import read_column
from covshift.datasets.table.files import read_sheet
from covshift.datasets.table.numerals import decimal_mark


def column(cells, name="x", beside="1", **format):
    frame = pd.DataFrame({name: cells, "other": beside})
    sheet = read_sheet(frame, [name], Format(**format))
    sheet.decimal = decimal_mark(frame)
    return read_column(name, [sheet])


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["1,5", "1,234"], [1.5, 1.234]),
        (["1,234", "1,234,567"], [1234, 1234567]),
        (["1.234", "1.234,5"], [1234, 1234.5]),
        (["1.234", "2.345"], [1.234, 2.345]),
        (["0,123", "1,234"], [0.123, 1.234]),
        (["1 234,5", "1\u202f000", "1'500"], [1234.5, 1000, 1500]),
        (["12,34,567", "1.225e+006"], [1234567, 1225000]),
        (["(5)", "5-", "\u22125", "+5", "-$5", "5 USD", "$(5)"], [-5, -5, -5, 5, -5, 5, -5]),
        (["12%", "7.5 %"], [0.12, 0.075]),
        (["12 kg", "7.5kg"], [12, 7.5]),
        (["\uff11\uff12", '="7"', "'8"], [12, 7, 8]),
        (["6:30", "0:15"], [6.5, 0.25]),
        (["06:30:00", "12:15 AM", "1:00:00 pm"], [6.5, 0.25, 13]),
        (["0 days 01:30:00", "2 days 00:00:00", "-1 days +23:00:00"], [1.5, 48, -1]),
        (["1 day", "3 days", "0"], [1, 3, 0]),
        (["1", "none", "-", "n/a", "inf", "0"], [1, np.nan, np.nan, np.nan, np.nan, 0]),
    ],
)
def test_numbers_are_read_as_written(cells, values):
    np.testing.assert_array_equal(column(cells).values, values)


@pytest.mark.parametrize("marks", [",.", ".,", " ,", "'."])
def test_any_number_survives_any_convention(marks):
    rng = np.random.default_rng(1000)
    values = (rng.normal(size=200) * 10.0 ** rng.integers(0, 8, 200)).round(3)
    cells = [f"{value:,.3f}".translate(str.maketrans(",.", marks)) for value in values]
    np.testing.assert_array_equal(column(cells).values, values)


def test_a_doubtful_comma_follows_the_table_or_the_option_and_is_else_refused():
    cells = ["1,234", "987"]
    assert column(cells, beside="0.5").values[0] == 1234
    assert column(cells, beside="0,5").values[0] == 1.234
    assert column(cells, decimal=",").values[0] == 1.234
    with pytest.raises(ValueError, match=r"'1,234'.*--decimal"):
        column(cells)


def test_a_doubtful_point_between_semicolons_is_refused(save):
    sheet = read_sheet(save("a;x\n1;1.234\n2;987\n"), ["x"], Format())
    with pytest.raises(ValueError, match=r"'1\.234'.*--decimal"):
        read_column("x", [sheet])


def test_numbers_with_some_words_are_never_a_category():
    read = column([str(i * 7) for i in range(12)] + ["refused"] * 8)
    assert read.kind == "number"
    assert "8 cells" in read.remark() and "'refused'" in read.remark()


@pytest.mark.parametrize(
    "cells",
    [
        ["1.2.10", "1.3.11"],
        ["may", "oct"],
        ["1", "2", "3+"],
        ["6 months", "2 years"] * 3,
        ["8", "10", "12", "S", "M"] * 9,
        ["1-5", "6-9"],
    ],
)
def test_labels_that_resemble_numbers_or_dates_stay_labels(cells):
    assert list(column(cells).values) == cells


@pytest.mark.parametrize(
    "spelling",
    [
        *("%Y-%m-%d", "%Y/%m/%d", "%d/%m/%Y", "%m/%d/%Y", "%d.%m.%y", "%d-%b-%y", "%d %B %Y"),
        *("%b %d, %Y", "%A, %B %d, %Y", "%Y%m%d", "%Y%m%dT000000", "%m/%d/%Y 12:00 AM"),
        "%Y-%m-%dT02:00:00+02:00",
    ],
)
def test_dates_are_read_in_any_spelling(spelling):
    days = pd.Series(pd.to_datetime(["2020-03-04", "1999-12-25", "2021-05-13"]))
    assert list(column(days.dt.strftime(spelling), "date").exported()) == list(days)


def test_serial_numbers_are_dates_only_under_such_a_name():
    assert column([43894, 43900], "Sale date").exported()[0] == pd.Timestamp("2020-03-04")
    assert column([43894, 43900], "salary").kind == "number"


def test_an_open_order_of_day_and_month_is_refused():
    with pytest.raises(ValueError, match=r"03/04/2020.*--date-order"):
        column(["03/04/2020", "05/06/2020"])


@pytest.mark.parametrize(
    "cells",
    [
        *(["45:10", "1:05:00"], ["$5", "€7"], ["5 kg", "7 lb"], ["20%", "0.3"], ["12k", "900"]),
        *(["1.5", "2,5"], ["13/04/2020", "04/13/2020"], ["5 min", "2 h"], ["6:30", "7"]),
    ],
)
def test_two_conventions_in_a_column_are_refused_with_a_cell_of_each(cells):
    with pytest.raises(ValueError, match="column 'x'") as error:
        column(cells)
    assert all(repr(cell) in str(error.value) for cell in cells)


@pytest.mark.parametrize("spelling", ["%m/%d/%y", "%d-%b-%y", "%d.%m.%y 10:30"])
@pytest.mark.parametrize(
    ("first", "last"), [(1940, 1997), (1955, 2015), (1995, 2005), (2018, 2034)]
)
def test_two_digit_years_keep_their_order(first, last, spelling):
    days = pd.Series(pd.date_range(f"{first}-01-20", f"{last}-12-31", freq="200D"))
    assert list(column(days.dt.strftime(spelling)).exported().dt.normalize()) == list(days)


def test_the_given_order_is_never_swapped_to_fit():
    read = column(["03/04/2020"] * 19 + ["25/04/2020"], date_order="mdy")
    assert read.exported()[0] == pd.Timestamp("2020-03-04")
    assert list(read.unreadable) == ["25/04/2020"]


@pytest.mark.parametrize(
    ("cells", "labels"),
    [
        (["Zürich", "Zürich", " ZU\u0308RICH\0", "NA"], ["Zürich", "Zürich", "Zürich", None]),
        (["yes", "yes", "TRUE", "N"], ["yes", "yes", "yes", "N"]),
        (["None", "some", "?"], ["None", "some", None]),
        (["EU", "NA", "AS"], ["EU", "NA", "AS"]),
        (["+", "-", ""], ["+", "-", None]),
        (["F", "M", "T"], ["F", "M", "T"]),
        (["York", "York", "york.", "\uff39ork", "N.A.", "."], ["York"] * 4 + [None] * 2),
        (["AA", "Aa", "aa", "AA"], ["AA", "Aa", "aa", "AA"]),
        (["AaBb", "aabb", "AABb"], ["AaBb", "aabb", "AABb"]),
        (["MW", "mW"] * 3, ["MW", "mW"] * 3),
        (["NY"] * 9 + ["ny", "CA"], ["NY"] * 10 + ["CA"]),
        (["M", "m", "F", "f"] * 3, ["M", "M", "F", "F"] * 3),
        (["0", "00", "XL", "S"], ["0", "00", "XL", "S"]),
        (["EMEA", "NA", "APAC"], ["EMEA", "NA", "APAC"]),
        (["MALE", "NA", "FEMALE"], ["MALE", None, "FEMALE"]),
        (["v1.", "v1", "v2"], ["v1.", "v1", "v2"]),
    ],
)
def test_spellings_of_a_label_are_merged_and_gaps_are_told_from_labels(cells, labels):
    assert [None if pd.isna(x) else x for x in column(cells).values] == labels

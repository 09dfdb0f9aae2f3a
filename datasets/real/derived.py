"""The columns that a real table's files lack. A table's TOML file names its function here.

A fingerprint does not cover this code, so raise the table's `version` when you change its result.
"""

import numpy as np
import pandas as pd
from pandas import DataFrame, Series

from covshift.datasets.real.king_county import period_of


def _quarter(dates: Series) -> Series:
    return dates.dt.to_period("Q").astype(str)


def adult(people: DataFrame) -> DataFrame:
    return people.assign(group=people["race"] + " " + people["sex"])


def air_quality_sensor(hours: DataFrame) -> DataFrame:
    dates = pd.to_datetime(hours["Date"], dayfirst=True)
    missing = -200
    return hours.replace(missing, np.nan).assign(month=dates.dt.strftime("%Y-%m"))


def aqsoldb(compounds: DataFrame) -> DataFrame:
    """A compound's identifier starts with the letter of the database that it came from."""
    return compounds.assign(source=compounds["ID"].str.slice(stop=1))


def bank_marketing(calls: DataFrame) -> DataFrame:
    """The calls are in order of time from May 2008, and only their months are given."""
    months = pd.to_datetime(calls["month"], format="%b").dt.month
    years = 2008 + months.lt(months.shift()).cumsum()
    dates = pd.to_datetime(DataFrame({"year": years, "month": months, "day": 1}))
    return calls.assign(quarter=_quarter(dates))


def baseball(teams: DataFrame) -> DataFrame:
    """The two major leagues, with a season's counts divided by its games."""
    teams = teams[teams["lgID"].isin(("AL", "NL"))]
    counts = ("R", "AB", "H", "X2B", "X3B", "HR", "BB", "SO", "SB")
    per_game = {name: teams[name] / teams["G"] for name in counts}
    return teams.assign(**per_game, decade=teams["yearID"].map(lambda year: f"{year // 10}0s"))


def beijing_air(hours: DataFrame) -> DataFrame:
    """Every fourth hour. Stations share their weather, so the suburbs also get the later years."""
    hours = hours[hours["hour"] % 4 == 0]
    hours = hours.assign(date=pd.to_datetime(hours[["year", "month", "day"]]))
    suburban = hours["station"].isin(("Changping", "Dingling", "Huairou", "Shunyi"))
    late = hours["date"] >= pd.Timestamp(2015, 3, 1)
    return hours[(suburban & late) | (~suburban & ~late)]


def bike_sharing(hours: DataFrame) -> DataFrame:
    return hours.assign(quarter=_quarter(pd.to_datetime(hours["dteday"])))


def diabetes_readmission(stays: DataFrame) -> DataFrame:
    died_or_in_hospice = stays["discharge_disposition_id"].isin((11, 13, 14, 19, 20, 21))
    return stays.assign(
        readmitted=stays["readmitted"].ne("NO"),
        source="source" + stays["admission_source_id"].astype(str).str.zfill(2),
    )[~died_or_in_hospice]


def electricity(half_hours: DataFrame) -> DataFrame:
    """The file has no dates. Its rows are the half hours from 7 May 1996 on."""
    times = Series(pd.date_range("1996-05-07", periods=len(half_hours), freq="30min"))
    return half_hours.assign(day=times.dt.normalize(), quarter=_quarter(times))


def gas_drift(lines: DataFrame) -> DataFrame:
    """A line holds the gas, and then `number:reading` for each of 128 features."""
    readings = {f"f{n}": lines[n].str.removeprefix(f"{n}:").astype(float) for n in range(1, 129)}
    return DataFrame({**readings, "gas": lines[0], "file": lines["file"]})


def gas_turbine(hours: DataFrame) -> DataFrame:
    """The rows are hours without dates, so a week is a run of 168 of them."""
    return hours.assign(year=hours["file"].str.removeprefix("gt_"), week=hours.index // (7 * 24))


def hotel_bookings(bookings: DataFrame) -> DataFrame:
    parts = {
        "year": bookings["arrival_date_year"],
        "month": pd.to_datetime(bookings["arrival_date_month"], format="%B").dt.month,
        "day": bookings["arrival_date_day_of_month"],
    }
    arrival = pd.to_datetime(DataFrame(parts))
    return bookings.assign(arrival=arrival, quarter=_quarter(arrival))


def king_county(sales: DataFrame) -> DataFrame:
    return sales.assign(period=period_of(sales["yr_built"]))


def occupancy(minutes: DataFrame) -> DataFrame:
    return minutes.assign(hour=pd.to_datetime(minutes["date"]).dt.floor("h"))


def parkinsons(recordings: DataFrame) -> DataFrame:
    """`test_time` counts the days since the patient joined the trial."""
    patient = "s" + recordings["subject#"].astype(str).str.zfill(2)
    week = recordings.groupby([patient, recordings["test_time"] // 7]).ngroup()
    return recordings.assign(patient=patient, week=week)


def rodents(catches: DataFrame) -> DataFrame:
    """A period is named by its first year. The traps were set once a month."""
    start = catches["year"] - catches["year"] % 5
    census = catches.groupby(["year", "month"]).ngroup()
    return catches.assign(period=start.astype(str), census=census).sort_values("record_id")


def sachs(cells: DataFrame) -> DataFrame:
    """Nine flags mark the reagents. A cell's condition is the last one that it was given."""
    flags = cells.loc[:, "cd3_cd28":"b2camp"]
    return cells.assign(condition=flags.iloc[:, ::-1].idxmax(axis="columns"))


def seoul_temperature(days: DataFrame) -> DataFrame:
    return days.assign(year=days["Date"].str.slice(stop=4))


def software_defects(classes: DataFrame) -> DataFrame:
    return classes.assign(defective=classes["bug"].gt(0))


def wearables(minutes: DataFrame) -> DataFrame:
    """The file names no participant, so we tell them apart by age, gender, height and weight."""
    people = pd.MultiIndex.from_frame(minutes[["age", "gender", "height", "weight"]])
    return minutes.assign(participant=[f"p{number + 1:02}" for number in people.factorize()[0]])

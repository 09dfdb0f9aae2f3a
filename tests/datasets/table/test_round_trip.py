"""Seeded properties of `Schema.read`, over tables and spellings drawn at random."""

import gzip

import numpy as np
import pandas as pd
import pytest

from covshift.datasets.table import Options, load_table

LABELS = ["Average", "Total", "Zürich", "Salt Lake City", "a, b", 'the "old" one', "# 1", "(none)"]
DATES = ["%Y-%m-%d", "%d/%m/%Y", "%m/%d/%Y", "%d.%m.%y", "%d-%b-%y", "%B %d, %Y", "%Y%m%d"]


def pick(rng, choices):
    return choices[rng.integers(len(choices))]


def draw_table(rng, n=48):
    frame = pd.DataFrame(
        {
            "grade": rng.permutation(LABELS * (n // len(LABELS))),
            "amount": (rng.normal(size=n) * 10.0 ** rng.integers(0, 7, n)).round(2),
            "rooms": rng.integers(0, 5000, n).astype(float),
            "county": rng.choice(["01001", "06037", "48201"], n),
            "gene": rng.choice(["AA", "Aa", "aa"], n),
            "date": pd.Timestamp("1990-01-01") + pd.to_timedelta(rng.integers(0, 9000, n), "D"),
            "wait": pd.to_timedelta(rng.integers(0, 200_000, n), "s"),
        }
    )
    frame = frame.mask(rng.random(frame.shape) < 0.1)
    return frame.assign(site=np.arange(n) % 3, y=rng.normal(size=n).round(2) + 0.001)


def write(frame, rng, path):
    """Save the frame in a spelling drawn at random."""
    frame = frame[rng.permutation(frame.columns)].rename(columns=pick(rng, [str, str.upper]))
    container = pick(rng, ["text"] * 6 + ["workbook", "parquet"])
    if container == "parquet":
        frame.to_parquet(path)
        return path
    if container == "workbook":
        waits = dict.fromkeys(frame.select_dtypes("timedelta"), "str")
        frame.astype(waits).to_excel(path, index=False, startrow=rng.integers(3), engine="openpyxl")
        return path
    marks = str.maketrans(",.", pick(rng, [",.", ".,", " ,", "'."]))
    number = pick(rng, ["{:.2f}", "{:,.2f}"])
    text = frame.to_csv(
        index=False,
        sep=pick(rng, ",;\t|"),
        na_rep=pick(rng, ["", "N/A", "?", "#N/A"]),
        float_format=lambda value: number.format(value).translate(marks),
        date_format=pick(rng, DATES),
        quoting=pick(rng, [0, 1]),
        lineterminator=pick(rng, ["\n", "\r\n"]),
    )
    text = pick(rng, ["", "Export of today\n\n"]) + text + pick(rng, ["", "\n\n"])
    data = text.encode(pick(rng, ["utf-8", "utf-8-sig", "utf-16", "cp1252"]))
    path.write_bytes(pick(rng, [bytes, gzip.compress])(data))
    return path


@pytest.mark.parametrize("seed", range(1000, 1016))
def test_any_spelling_gives_the_same_features(seed, tmp_path):
    rng = np.random.default_rng(seed)
    frame, options = draw_table(rng), Options("y", "site")
    expected = load_table(frame, options).features
    table = load_table(write(frame, rng, tmp_path / "old.xlsx"), options)
    new = table.schema.read(write(frame.drop(columns="y"), rng, tmp_path / "new.xlsx"))
    for features in (table.features, new.features):
        features = features.rename(columns=str.lower)
        pd.testing.assert_frame_equal(features, expected, check_like=True, rtol=1e-12)


@pytest.mark.parametrize("seed", range(1000, 1040))
def test_each_data_row_gives_exactly_one_row(seed, save):
    rng = np.random.default_rng(seed)
    frame = draw_table(rng)
    names = list(rng.permutation(["grade", "amount", "rooms", "gene"])[: rng.integers(1, 5)])
    table = load_table(frame[[*names, "site", "y"]], Options("y", "site"))
    rows = rng.integers(0, len(frame), rng.integers(1, 9))
    # Only beside other columns is a row of empty cells no data row.
    lines = [frame.loc[[row], names] for row in rows]
    lines = [
        line.to_csv(
            index=False,
            header=False,
            na_rep="NA" if line.isna().all(axis=None) and len(names) > 1 else "",
        )
        for line in lines
    ]
    lines[:-1] = [line.replace('""', "") if line.strip() == '""' else line for line in lines[:-1]]
    if len(names) > 1:
        for clutter in (
            "\n",
            "," * (len(names) - 1) + "\n",
            "# checked, twice, by, Bo, Al\n",
            ",".join(names) + "\n",
        ):
            lines.insert(rng.integers(len(lines) + 1), pick(rng, ["", clutter]))
    if {"amount", "rooms"} & set(names):
        units = ",".join("kg" if name in ("amount", "rooms") else "" for name in names)
        lines.insert(0, pick(rng, ["", units + "\n"]))
    new = table.schema.read(save(",".join(names) + "\n" + "".join(lines)))
    pd.testing.assert_frame_equal(new.features, table.features.iloc[rows].reset_index(drop=True))

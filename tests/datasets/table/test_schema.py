import json

import numpy as np
import pandas as pd
import pytest

from covshift.datasets.table import Format, Options, Schema, load_table


@pytest.fixture
def table(houses, save):
    houses["garden"] = np.where(houses.delta > 0, "yes", "no")
    houses["zip"] = np.where(houses.area > 900, "02134", "10001")
    path = save(houses.to_csv(index=False, date_format="%d/%m/%Y"), "train.csv")
    return load_table(path, Options("price", "city"))


def test_a_schema_survives_json(table):
    assert Schema.from_dict(json.loads(json.dumps(table.schema.to_dict()))) == table.schema


def test_clean_features_read_as_themselves(table):
    pd.testing.assert_frame_equal(table.schema.read(table.features).features, table.features)


def test_new_rows_may_be_spelt_differently(table, houses, save):
    new = houses.drop(columns=["price", "city"]).iloc[::-1, ::-1]
    new = new.assign(style=new["style"].str.upper(), garden=new.garden == "yes")
    new = new.astype({"zip": int}).rename(columns=str.title)
    path = save("New houses\n" + new.to_csv(sep=";", decimal=",", date_format="%b %d, %Y"))
    features, notes, _ = table.schema.read(path)
    pd.testing.assert_frame_equal(features, table.features[::-1].reset_index(drop=True))
    assert not notes


def test_one_row_takes_the_date_order_from_training(table, save):
    path = save("area,sold,delta,style,garden,zip\n50,03/04/2020,1,flat,1,2134\n")
    row = table.schema.read(path).features.iloc[0]
    assert list(row) == [50, pd.Timestamp("2020-04-03"), 1, "flat", "yes", "02134"]


def test_rows_with_gaps_slips_and_new_labels_keep_their_places(table, save):
    lines = [
        "area,sold,delta,style,garden,zip",
        "50,43894,1,barn,no,",
        "NA,NA,NA,NA,NA,NA",
        "big,,2,flat,,",
        "70,,3,flat,,",
    ]
    features, notes, _ = table.schema.read(save("\n".join(lines)))
    np.testing.assert_array_equal(features.area, [50, np.nan, np.nan, 70])
    assert list(features.iloc[0, [1, 3]]) == [pd.Timestamp("2020-03-04"), "barn"]
    assert len(notes) == 2 and "'big'" in notes[0] and "'barn'" in notes[1]


def test_a_missing_or_mistaken_column_is_refused(table, houses):
    with pytest.raises(ValueError, match="'area' was not found; did you mean 'areas'"):
        table.schema.read(houses.rename(columns={"area": "areas"}))
    with pytest.raises(ValueError, match="'area': expected numbers"):
        table.schema.read(houses.assign(area=houses.city))


def trained_on(cells, save, **format):
    frame = pd.DataFrame({"x": cells * 4})
    frame = frame.assign(site=np.arange(len(frame)) % 2, y=np.arange(len(frame)) * 7)
    path = save(frame.to_csv(index=False, sep="\t"), "train.tsv")
    schema = load_table(path, Options("y", "site", format=Format(**format))).schema
    return Schema.from_dict(json.loads(json.dumps(schema.to_dict())))


@pytest.mark.parametrize(
    ("training", "new", "expected"),
    [
        (["3.477", "1.200,5"], "2.500", 2500),
        (["3,477", "1,200.5"], "2,500", 2500),
        (["3,4", "1,2"], "2,500", 2.5),
        (["3,4", "1,2"], "2.5", 2.5),
        (["50 kg", "60 kg"], "70", 70),
        (["5%", "6%"], "20 %", 0.2),
        (["0.05", "0.06"], "20%", 0.2),
        (["5", "6"], "$7", 7),
        (["0 days 01:00:00", "1 days 02:00:00"], "2 days", 48),
        (["1931-01-01", "1960-01-01"], "25/03/25", pd.Timestamp("1925-03-25")),
        (["Aa", "aa", "BB"], "bb", "bb"),
        (["North", "South"], "north ", "North"),
    ],
)
def test_new_rows_follow_the_conventions_of_training(training, new, expected, save):
    assert list(trained_on(training, save).read(save(f"x\n{new}\n")).features.x) == [expected]


@pytest.mark.parametrize(
    ("training", "new", "message"),
    [
        (["50 kg", "60 kg"], "154 lb", "'lb'.*'kg'"),
        (["$5", "$6"], "€5", r"'€'.*'\$'"),
        (["5%", "6%"], "20", "bare numbers.*'%'"),
        (["50", "60"], "20%", "'%'.*bare numbers"),
        (["45:10", "38:00"], "1:05:00", "'h:mm:ss'.*'h:mm'"),
        (["3,4", "1,2"], "2.500", "--decimal"),
    ],
)
def test_new_rows_in_another_convention_are_refused(training, new, message, save):
    with pytest.raises(ValueError, match=f"column 'x'.*{message}"):
        trained_on(training, save).read(save(f"x\n{new}\n"))


def test_stored_numbers_are_percentages_only_as_fractions(save):
    schema = trained_on(["5%", "60%"], save)
    assert list(schema.read(pd.DataFrame({"x": [0.2]})).features.x) == [0.2]
    with pytest.raises(ValueError, match="bare numbers"):
        schema.read(pd.DataFrame({"x": [20]}))


def test_unseen_labels_that_resemble_clutter_are_rows(houses, save):
    schema = load_table(houses[["style", "area", "city", "price"]], Options("price", "city")).schema
    for lines in (
        ["Total,1"],
        ["flat,1", "Average,1"],
        ["Rio de Janeiro,", "flat,1"],
        ["new,big"] * 2 + ["a,1"] * 2,
    ):
        assert len(schema.read(save("\n".join(["style,area", *lines]))).features) == len(lines)


def test_stored_numbers_match_codes_by_value(save):
    new = trained_on(["038.9", "1.50", "7"] * 2, save).read(pd.DataFrame({"x": [38.9, 1.5, 7]}))
    assert list(new.features.x) == ["038.9", "1.50", "7"]


def test_kept_columns_are_as_written(table, houses, save):
    ids = ["1234567890123456789", "007", "1.10", "NA"]
    path = save(houses[:4].assign(id=ids).to_csv(index=False) + "Total,,,,,,,,\n")
    kept = table.schema.read(path, keep=["ID", "zip"]).kept
    assert list(kept.id) == ids and list(kept.zip) == list(houses.zip[:4])


def test_a_schema_of_format_1_reads_new_rows_as_it_did(save):
    kinds = {"weight": "number", "day": "date", "zip": "category"}
    features = [
        {
            "name": name,
            "kind": kind,
            "labels": ["2134"] if name == "zip" else [],
            "date_order": None,
        }
        for name, kind in kinds.items()
    ]
    features[1]["date_order"] = "dmy"
    schema = Schema.from_dict({"target": "y", "classes": [], "features": features})
    row = schema.read(save("weight,day,zip\n70 kg,03/04/45,02134\n")).features.iloc[0]
    assert list(row) == [70, pd.Timestamp("2045-04-03"), "2134"]

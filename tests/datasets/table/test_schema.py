import json

import numpy as np
import pandas as pd
import pytest

from covshift.datasets.table import Options, Schema, load_table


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
    assert list(row) == [50, pd.Timestamp("2020-04-03"), 1, "flat", "yes", "2134"]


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

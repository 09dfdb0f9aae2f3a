"""How often `compare` claims what is not there, and misses what is."""

import pandas as pd

from covshift.benchmark.audit.generated import GeneratedTable, audit


def claims(tables, **options):
    return pd.concat(audit(table, first_seed=1000, seeds=1, **options) for table in tables)


def test_tables_without_a_shift_or_a_winner_seldom_name_one():
    found = claims(map(GeneratedTable, range(1000, 1012)), methods="ridge,jtt", trials=2)
    assert found["any_shift"].sum() <= 1
    assert found["beats_erm"].sum() <= 1


def test_a_clear_shift_is_found():
    tables = map(GeneratedTable, range(1100, 1106), ["targets", "inputs"] * 3)
    assert claims(tables, methods="erm", trials=3)["in_shifted_site"].all()


def test_a_clear_winner_is_found():
    tables = (GeneratedTable(seed, "winner") for seed in range(1150, 1153))
    assert claims(tables, methods="boosting", trials=1)["beats_erm"].all()

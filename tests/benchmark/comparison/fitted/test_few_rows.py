import numpy as np
import pandas as pd
import pytest

from covshift.benchmark.comparison.fitted.few_rows import FewRowsEncoder
from covshift.datasets.coding import TableCoding
from covshift.datasets.table import Options, load_table


def draw(rng, n):
    columns = {
        "normal": rng.normal(size=n),
        "gappy": np.where(rng.random(n) < 0.3, np.nan, rng.lognormal(size=n)),
        "one or none": np.where(rng.random(n) < 0.5, np.nan, 7.0),
        "count": rng.integers(40, size=n),
        "flag": rng.random(n) < 0.5,
        "code": pd.Categorical(rng.integers(10, 14, n)),
        "kind": rng.choice(list("abc"), n),
    }
    return pd.DataFrame(columns)


def encoders(frame, rng, clip=True):
    frame = frame.assign(y=rng.normal(size=len(frame)), site=rng.choice(["u", "v"], len(frame)))
    table = load_table(frame, Options("y", "site"))
    coding = TableCoding.fit(table.features, 50, clip)
    few = FewRowsEncoder(table.schema, coding)
    return few.encode, lambda rows: coding.apply(table.schema.read(rows).features)


@pytest.mark.parametrize("seed", range(1000, 1012))
def test_it_gives_the_full_readers_inputs_bit_for_bit(seed):
    rng = np.random.default_rng(seed)
    names = rng.permutation(list(draw(rng, 1)))[: seed % 7 + 1]
    quick, full = encoders(draw(rng, 200)[names], rng, clip=seed % 4 > 0)
    for size in (1, 2, 30):
        new = draw(rng, size)
        new["normal"] *= rng.choice([1, 6, 1e7, np.nan], size)
        np.testing.assert_array_equal(quick(new), full(new))


def test_cells_that_need_reading_are_left_to_the_full_reader():
    rng = np.random.default_rng(1000)
    (quick, _), new = encoders(draw(rng, 200), rng), draw(rng, 2)
    for change in ({"kind": "A "}, {"kind": None}, {"normal": "1,5"}, {"normal": np.inf}):
        assert quick(new.assign(**change)) is None
    assert quick(new.rename(columns=str.upper)) is None and quick(new[:0]) is None

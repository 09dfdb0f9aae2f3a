import numpy as np
import pandas as pd
import pytest

from covshift.datasets.table import Options, load_table


@pytest.fixture
def load(save):
    def divided(names, column="site", **options):
        rng = np.random.default_rng(1000)
        cells = rng.permutation(list(names) * 4)
        frame = pd.DataFrame(rng.normal(size=(len(cells), 2)), columns=["x", "y"])
        path = save(frame.assign(**{column: cells}).to_csv(index=False))
        return load_table(path, Options("y", column, **options)), list(cells)

    return divided


@pytest.mark.parametrize(
    "names",
    [
        ["1.1", "1.10", "1.2"],
        ["Asia", "Europe", "NA"],
        ["01", "1", "2"],
        ["1234567890123456788", "1234567890123456789"],
        [str(code) for code in range(1, 46)],
        ["jan", "feb", "dec"],
        ["north 2020", "south 2019"],
    ],
)
def test_an_environments_name_is_text(names, load):
    table, cells = load(names)
    assert [table.env_names[i] for i in table.envs] == cells
    assert not table.ordered and not table.consecutive


@pytest.mark.parametrize(
    ("column", "names"),
    [
        ("site", ["2011", "2012"]),
        ("yr", ["0", "1"]),
        ("period", ["P2", "P10"]),
        ("site", ["2019Q4", "2020Q1"]),
        ("site", ["Q4 2019", "Q1 2020"]),
        ("site", ["2019-12", "2020-03"]),
        ("site", ["Dec 2019", "Jan 2020", "Apr 2020"]),
        ("site", ["Dec-99", "Jan-00"]),
        ("site", ["2018/19", "2019/20"]),
        ("site", ["2019-12-31", "2020-03-01"]),
    ],
)
def test_times_run_from_the_earliest(column, names, load):
    table, cells = load(names, column)
    assert table.ordered and table.consecutive and list(table.env_names) == names
    assert [names[i] for i in table.envs] == cells


def test_files_named_by_their_time_are_ordered(houses, save):
    paths = [save(houses.to_csv(), f"sales_{name}.csv") for name in ("feb_2021", "nov_2020")]
    table = load_table(paths, Options("price"))
    assert table.ordered and table.env_names == ("sales_nov_2020", "sales_feb_2021")
    assert table.envs[0] == 1


def test_ranges_of_an_amount_are_consecutive_but_not_ordered(load):
    table, _ = load(range(20, 70), "age", train="..45")
    assert table.consecutive and not table.ordered and table.train_envs == (0, 1)


@pytest.mark.parametrize(
    ("train", "chosen"),
    [
        ("2011..2013", (1, 2, 3)),
        ("..2011", (0, 1)),
        ("2013..", (3, 4)),
        ("2010,2013..2020", (0, 3, 4)),
    ],
)
def test_training_environments_may_be_a_range(train, chosen, load):
    assert load(range(2010, 2015), train=train)[0].train_envs == chosen


def test_a_range_needs_an_order(load):
    with pytest.raises(ValueError, match="have no order"):
        load("abc", train="a..b")

import numpy as np
import pandas as pd
import pytest


@pytest.fixture
def houses():
    rng, n = np.random.default_rng(1000), 60
    sold = pd.Timestamp("2020-01-05") + pd.to_timedelta(rng.integers(0, 700, n), "D")
    frame = pd.DataFrame(
        {
            "area": rng.uniform(20, 2000, n).round(2),
            "city": rng.choice(["Zürich", "New York", "Lyon"], n),
            "sold": sold.as_unit("ms"),
            "delta": rng.normal(size=n).round(3),
            "style": rng.choice(["flat", "town house", "villa, large"], n),
            "price": rng.integers(90_000, 2_000_000, n),
        }
    )
    frame.loc[3, "area"] = np.nan
    return frame


@pytest.fixture
def save(tmp_path):
    def write(content, name="table.csv"):
        path = tmp_path / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return write

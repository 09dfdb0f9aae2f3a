"""`predict` by the command line, and one row at a time from Python, beside LightGBM."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from covshift.benchmark import compare, load_model
from covshift.benchmark.speed.measure import SEED, Row, as_frame, command, made_up, seconds, versus
from covshift.methods.boosted import import_lightgbm

MODELS = ("erm:linear", "erm:trees", "stack")
BRIEF: dict[str, Any] = {"train": "e0,e1,e2", "methods": "erm", "trials": 1, "first_seed": SEED}


def predicting(folder: Path) -> Iterator[Row]:
    """Models of 5,000 rows with ten numbers and two categories."""
    frame = _table(5000)
    features = frame.drop(columns=["y", "env"])
    features.head(1000).to_csv(new_rows := folder / "new.csv", index=False)
    row = features.head(1)
    peer = import_lightgbm().LGBMRegressor(n_jobs=1, verbosity=-1).fit(features, frame["y"])
    theirs = seconds(partial(peer.booster_.predict, row, num_threads=1), 1)
    for number, use in enumerate(MODELS):
        out = folder / str(number)
        compare(frame, "y", "env", use=use, out=out, **BRIEF)
        ours = seconds(partial(load_model(out).predict, row), 1)
        yield versus(f"{use}, one row", ours, "LightGBM's Booster.predict", theirs)
        whole = partial(command, "predict", out, new_rows, "--interval", 0.9)
        times = [whole().seconds for _ in range(3)]
        yield {"Job": f"{use}, 1,000 rows by the command line", "Seconds": np.median(times)}


def _table(rows: int) -> pd.DataFrame:
    frame = as_frame(made_up(rows, 12))
    labels = {name: pd.qcut(frame[name], 5, labels=list("abcde")) for name in ("x0", "x1")}
    return frame.assign(**labels)

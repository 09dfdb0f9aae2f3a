"""The selection rules. Each picks one trial per seed from the records, after the fact."""

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from covshift.benchmark.analysis.statistics import Floats
from covshift.benchmark.metrics import METRICS, large_enough
from covshift.common.messages import choose

RULES = {
    "validation": "the best score on rows held out from the training distribution",
    "robust": "the best worst score over slices of the validation rows",
    "held-out": "the best score on held-out training environments, the latest if they are periods",
    "weighted": "the best score on validation rows weighted towards the unlabelled target rows",
    "default": "trial 0, the published or default setting",
    "oracle": "the best worst case on half of the test rows, scored on the other half",
}
SCORE_COLUMNS = {
    "validation": "validation",
    "robust": "robust",
    "held-out": "held_out",
    "weighted": "weighted",
}
"""The column of the records that a rule chooses by."""
OPTIONAL_RULES = ("held-out", "weighted")
"""The rules whose scores only some suites compute."""
ROW = ["task", "method", "model"]
"""The columns that name a row of a table."""


def offered_rules(frame: pd.DataFrame) -> list[str]:
    """The rules that these fits have the scores for."""
    return [
        rule
        for rule in RULES
        if rule not in OPTIONAL_RULES or frame[SCORE_COLUMNS[rule]].notna().any()
    ]


def select(frame: pd.DataFrame, rule: str) -> pd.DataFrame:
    """One finished fit per task, method, model, seed and fold; of equal trials, the earliest.

    A seed with no finished trial to choose from is absent. Under "oracle" a seed has two picks:
    its test scores pool both, and its other fields are those of the first. Where no trial of a
    seed has the rule's score, the validation score decides.
    """
    choose("selection rule", rule, RULES)
    done = frame[frame["outcome"] == "done"]
    if rule == "default" or done.empty:
        return done[done["trial"] == 0]
    seed = done.groupby([*ROW, "seed", "fold"], sort=False).ngroup().to_numpy()

    def best(loss: Floats) -> pd.DataFrame:
        order = np.lexsort((done["trial"], loss, seed))  # NaN sorts last
        return done.iloc[order[np.unique(seed[order], return_index=True)[1]]]

    if rule != "oracle":
        score = done[SCORE_COLUMNS[rule]].to_numpy()
        has_score = np.bincount(seed, ~np.isnan(score))[seed] > 0
        return best(signs(done) * np.where(has_score, score, done["validation"]))
    counts = large(done)
    on_a, on_b = (
        best(np.fmax.reduce(losses(done, half), axis=1, where=counts, initial=np.nan))
        for half in ("test_half_a", "test_half_b")
    )
    return _cross_fitted(on_a, on_b)


def signs(fits: pd.DataFrame) -> Floats:
    """For each fit, the factor that turns its scores into losses."""
    return fits["metric"].map({name: m.sign for name, m in METRICS.items()}).to_numpy(float)


def by_environment(fits: pd.DataFrame, column: str) -> Floats:
    """A column that has an entry per test environment as [fits, environments], padded with NaN."""
    present = _present(fits[column])
    grid = np.full(present.shape, np.nan)
    grid[present] = np.concatenate([[], *fits[column].to_numpy()])
    return grid


def losses(fits: pd.DataFrame, column: str) -> Floats:
    return signs(fits)[:, None] * by_environment(fits, column)


def large(fits: pd.DataFrame) -> NDArray[np.bool_]:
    """Mark, as [fits, environments], those with enough rows to enter mean, std and worst."""
    marks = _present(fits["test_rows"])
    for positions in fits.groupby(["task", "seed", "fold"]).indices.values():
        enough = large_enough(fits["test_rows"].iloc[positions[0]])
        marks[positions, : len(enough)] &= enough
    return marks


def _present(column: pd.Series) -> NDArray[np.bool_]:
    lengths = np.fromiter(map(len, column.to_numpy()), int, len(column))
    return np.arange(lengths.max(initial=1)) < lengths[:, None]


def _cross_fitted(on_a: pd.DataFrame, on_b: pd.DataFrame) -> pd.DataFrame:
    """Score each half's pick on the other half, and pool the halves of each environment.

    Pooling before the worst is taken keeps the noise of half-sized environments from inflating it.
    """
    first, second = by_environment(on_a, "test_half_b"), by_environment(on_b, "test_half_a")
    squares = (on_a["metric"] == "rmse").to_numpy()[:, None]
    pooled = np.where(squares, np.hypot(first, second) / 2**0.5, (first + second) / 2)
    agree = on_a["trial"].to_numpy() == on_b["trial"].to_numpy()
    scores = [
        whole if same else halves[: len(whole)]
        for whole, halves, same in zip(on_a["test_scores"], pooled, agree, strict=True)
    ]
    return on_a.assign(
        test_scores=pd.Series(scores, on_a.index, dtype=object),
        collapsed=on_a["collapsed"].to_numpy() | on_b["collapsed"].to_numpy(),
    )

"""Every finished trial of a run, whichever a rule would pick."""

import numpy as np
import pandas as pd

from covshift.benchmark.analysis.run import Run
from covshift.benchmark.analysis.selection import ROW, large, losses, signs

SCORES = ("worst", "validation", "held_out", "weighted")


def all_trials(run: Run) -> pd.DataFrame:
    """One row for each finished fit, with `SCORES`, its `params` and the `base` of its method."""
    done = run.frame[run.frame["outcome"] == "done"]
    worst = np.fmax.reduce(losses(done, "test_scores"), axis=1, where=large(done), initial=np.nan)
    bases = {cell.method: cell.base for cell in run.manifest.cells}
    trials = done.assign(worst=worst * signs(done), base=done["method"].map(bases))
    trials = trials[[*ROW, "base", "role", "metric", "seed", "fold", "params", *SCORES]]
    return trials[np.isfinite(trials["worst"])].reset_index(drop=True)


def varied(trials: pd.DataFrame) -> list[str]:
    """The hyperparameters that take several values among the trials of one task, model and seed.

    The trials may be those of a search, or of a suite's variants of one method.
    """
    params, names = trials["params"].to_numpy(), set[str]()
    for positions in trials.groupby(["task", "base", "model", "seed", "fold"]).indices.values():
        first, *others = params[positions]
        for other in others:
            names |= {name for name in first if other.get(name) != first[name]}
    return sorted(names)


def relative(trials: pd.DataFrame, score: str) -> pd.Series:
    """A score as a loss over that of the median trial of its task and seed, so that tasks compare.

    The loss of a score for which higher is better is its distance from 1.
    """
    loss = trials[score].where(signs(trials) > 0, 1 - trials[score])
    return loss / loss.groupby([trials["task"], trials["seed"], trials["fold"]]).transform("median")

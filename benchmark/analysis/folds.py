"""Report the folds of a table, each of which holds out other environments, as one task.

A trial is chosen within each fold, and only then are the folds joined. Choosing across folds would
leak, since one fold's validation rows are another's test rows.
"""

from dataclasses import replace

import numpy as np
import pandas as pd

from covshift.benchmark.analysis.selection import SCORE_COLUMNS
from covshift.benchmark.records.manifest import Manifest


def pool_folds(manifest: Manifest, frame: pd.DataFrame) -> tuple[Manifest, pd.DataFrame]:
    """Rename folds to their table. Their own names move to the column `fold`, else empty."""
    whole = {name: task.fold_of for name, task in manifest.tasks.items() if task.fold_of}
    if not whole:
        return manifest, frame.assign(fold="")
    tasks = [replace(task, name=whole.get(name, name)) for name, task in manifest.tasks.items()]
    cells = [replace(cell, task=whole.get(cell.task, cell.task)) for cell in manifest.cells]
    pooled = replace(
        manifest,
        tasks={task.name: task for task in tasks},
        cells=list({(cell.task, cell.method, cell.model): cell for cell in cells}.values()),
    )
    fold = frame["task"].where(frame["task"].isin(whole), "")
    return pooled, frame.assign(task=frame["task"].replace(whole), fold=fold)


def join_folds(picks: pd.DataFrame, frame: pd.DataFrame) -> pd.DataFrame:
    """Make one pick of a seed's picks in all folds. A seed that lacks a fold is dropped.

    Its test environments are those of all folds, its other scores are their means, and its
    hyperparameters are the first fold's.
    """
    if not (picks["fold"] != "").any():
        return picks
    n_folds = frame.groupby("task")["fold"].nunique()
    per_environment = [name for name in picks if name.startswith("test_")]
    joined = [
        {
            **folds.iloc[0],
            **folds[["train", *SCORE_COLUMNS.values()]].mean(skipna=False),
            **{name: np.concatenate(folds[name].tolist()) for name in per_environment},
            "collapsed": folds["collapsed"].any(),
        }
        for (task, *_), folds in picks.groupby(["task", "method", "model", "seed"], sort=False)
        if len(folds) == n_folds[task]
    ]
    return pd.DataFrame(joined) if joined else picks.iloc[:0]

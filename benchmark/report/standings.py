"""Ranks across tasks and suites, in which each family of tasks has one vote."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from covshift.benchmark.report.results import Results, controls, named
from covshift.benchmark.report.selection import signs
from covshift.benchmark.report.statistics import settle

VERDICTS = ("win", "tie", "loss")


def entries(results: Sequence[Results]) -> pd.DataFrame:
    """The summaries of several suites under one rule, with what ranking them together needs.

    A `track` is a model class; the image network is a class of its own. Its `field` is the methods
    that are ranked on every one of its tasks. A task's `place` is counted against the field alone,
    so that it means the same on a task with more entrants. `vote` splits one vote per family among
    the family's tasks. `erm`, `control` and `leader` hold the verdicts against each. Suites that
    vary one method's settings are left out.
    """
    contenders = [r for r in results if r.run.manifest.varies is None]
    if not contenders:
        return pd.DataFrame(columns=["track"])
    rows = pd.concat(
        map(_annotated, contenders), keys=range(len(contenders)), names=["suite", "row"]
    )
    rows = rows.reset_index()
    first = rows.groupby(["task", "model"])["suite"].transform("min")
    rows = rows[(rows["suite"] == first) & (rows["role"] != "oracle")].reset_index(drop=True)
    rows["ranked"] = rows["rank"].notna()
    rows = rows[rows.groupby(["track", "task"])["ranked"].transform("any")].copy()
    rows["tasks"] = rows.groupby("track")["task"].transform("nunique")
    rows["field"] = rows.groupby(["track", "method"])["ranked"].transform("sum") == rows["tasks"]
    rows["vote"] = 1 / rows.groupby(["track", "family"])["task"].transform("nunique")
    rows["place"] = _places(rows)
    rows["leader"] = ""
    for track, field in rows[rows["field"]].groupby("track"):
        leader = named(str(mean_ranks(field).idxmin()))
        for suite, own in rows[rows["track"] == track].groupby("suite"):
            verdicts = contenders[suite].against(leader)["verdict"]
            rows.loc[own.index, "leader"] = own["row"].map(verdicts).fillna("")
    return rows


def mean_ranks(rows: pd.DataFrame) -> pd.Series:
    """Each method's mean place: over the tasks of each family, then over the families."""
    by_family = rows.groupby(["method", "family"], sort=False)["place"].mean()
    means = by_family.groupby("method", sort=False).mean()
    return pd.Series(settle(means), means.index)


def votes(rows: pd.DataFrame, reference: str) -> list[float]:
    """The family votes that `rows` win, tie and lose against a reference: "erm" or "control"."""
    return [float(settle(rows["vote"][rows[reference] == verdict].sum())) for verdict in VERDICTS]


def _annotated(results: Results) -> pd.DataFrame:
    tasks, summary = results.run.manifest.tasks, results.summary
    images = summary["task"].map({name: " on images" * task.image for name, task in tasks.items()})
    return summary.assign(
        track=summary["model"] + images,
        family=summary["task"].map({name: task.family for name, task in tasks.items()}),
        erm=results.against(named("erm"))["verdict"],
        control=results.against(controls)["verdict"],
    )


def _places(rows: pd.DataFrame) -> pd.Series:
    places = pd.Series(np.nan, rows.index)
    for _, task in rows[rows["ranked"]].groupby(["track", "task"]):
        loss, field = signs(task) * task["worst"].to_numpy(), task["field"].to_numpy()
        beaten_by = (loss[field] < loss[:, None]).sum(axis=1)
        level_with = (loss[field] == loss[:, None]).sum(axis=1) - field
        places[task.index] = 1 + beaten_by + level_with / 2
    return places

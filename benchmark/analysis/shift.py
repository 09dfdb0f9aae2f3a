"""Split the real tables by the kind of their shift, and by its size."""

import math
from statistics import fmean

from covshift.benchmark.analysis.ratios import on_real_tables, real_tables
from covshift.benchmark.analysis.results import Results
from covshift.benchmark.analysis.statistics import settle

GAPS = ("oracle", "validation")
"""What ERM's test loss can be set against, to measure a shift."""


def by_kind(results: Results) -> dict[str, list[str]]:
    """The built-in tables whose environments are periods, and those with sites or other groups."""
    from covshift.datasets import REAL_TABLES, get_task

    tasks = [task for task in real_tables(results.run.manifest) if task in REAL_TABLES]
    periods = [task for task in tasks if get_task(task).ordered]
    kinds = {"Periods": periods, "Sites and groups": [t for t in tasks if t not in periods]}
    return {kind: own for kind, own in kinds.items() if own}


def gaps(results: Results, gap: str) -> dict[str, float]:
    """For each table, how many times ERM's loss exceeds what it would be without a shift.

    For "oracle", its worst test loss is set against that of `oracle-target`. For "validation", its
    mean test loss is set against its validation loss. The models' geometric mean is taken.
    """
    rows = {(s.task, s.method, s.model): s for s in on_real_tables(results) if s.complete}
    logs: dict[str, list[float]] = {}
    for (task, method, model), erm in rows.items():
        if gap == "validation":
            shifted, unshifted = erm.averages["mean"], erm.averages["validation"]
        elif oracle := rows.get((task, "oracle-target", model)):
            shifted, unshifted = erm.averages["worst"], oracle.averages["worst"]
        else:
            continue
        if method == "erm" and 0 < shifted < math.inf and 0 < unshifted < math.inf:
            logs.setdefault(task, []).append(erm.root * math.log(shifted / unshifted))
    return {task: float(settle(math.exp(fmean(own)))) for task, own in logs.items()}


def by_size(sizes: dict[str, float]) -> dict[str, list[str]]:
    """The halves with the smaller and the larger `gaps`. Halving leaves no threshold to choose."""
    tasks, half = sorted(sizes, key=sizes.__getitem__), len(sizes) // 2
    return {"Less shift": tasks[:half], "More shift": tasks[half:]} if half else {}

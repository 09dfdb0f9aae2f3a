"""The shape that the tables share: a row per method, and a group of columns per task."""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

import pandas as pd

from covshift.benchmark.manifest import Manifest, TaskInfo
from covshift.benchmark.metrics import METRICS
from covshift.benchmark.report.document import Cell, Column, Panel
from covshift.benchmark.report.published import TABLE1_PANELS

ROLES = ("method", "control", "oracle")

Line = Any
"""A row of a summary, as `itertuples` yields it."""


def by_model(summary: pd.DataFrame) -> Iterator[tuple[str, pd.DataFrame]]:
    """Model classes never share a table or a plot."""
    for model, rows in summary.groupby("model", sort=False):
        yield str(model), rows


def lines(rows: pd.DataFrame) -> dict[tuple[str, str], Line]:
    """One model's rows by task and method."""
    return {(line.task, line.method): line for line in rows.itertuples()}


def panels(
    manifest: Manifest,
    rows: pd.DataFrame,
    names: Sequence[str],
    cells: Callable[[str, str], Sequence[Cell]],
    *,
    suffix: str = "",
    figures_per_panel: int = 10,
    absent: str = "not run",
) -> list[Panel]:
    """Lay out `cells(task, method)`, one for each of `names`, for the tasks and methods of `rows`."""
    tasks = list(rows["task"].unique())
    mixed = len({measure(manifest.tasks[task]) for task in tasks}) > 1
    present = set(zip(rows["task"], rows["method"], strict=True))
    roles = dict(zip(rows["method"], rows["role"], strict=True))

    def panel(chunk: Sequence[str]) -> Panel:
        columns = [Column("Method", figures=False)]
        for task in chunk:
            heading = task + f" ({measure(manifest.tasks[task])})" * mixed + suffix
            columns += [Column(name, heading) if name else Column(heading) for name in names]
        shown = [method for method in roles if any((task, method) in present for task in chunk)]
        bands = [[row(m, chunk) for m in shown if roles[m] == role] for role in ROLES]
        return Panel(columns, [band for band in bands if band])

    def row(method: str, chunk: Sequence[str]) -> list[Cell]:
        found = [Cell(method)]
        for task in chunk:
            blank = [*[Cell("")] * (len(names) - 1), Cell(absent)]
            found += cells(task, method) if (task, method) in present else blank
        return found

    return [panel(chunk) for chunk in _chunks(tasks, max(1, figures_per_panel // len(names)))]


def measure(task: TaskInfo) -> str:
    """The metric with its unit, such as "RMSE in dollars"."""
    return METRICS[task.metric].label + (f" in {task.unit}" if task.unit else "")


def listed(names: Iterable[str], limit: int = 6) -> str:
    """Distinct names in order, cut short where a caption would drown in them."""
    distinct = list(dict.fromkeys(names))
    more = f" and {len(distinct) - limit} more" if len(distinct) > limit else ""
    return ", ".join(distinct[:limit]) + more


def _chunks(tasks: Sequence[str], size: int) -> Sequence[Sequence[str]]:
    if size == 3 and set(tasks) == {task for panel in TABLE1_PANELS for task in panel}:
        return TABLE1_PANELS
    even = math.ceil(len(tasks) / math.ceil(len(tasks) / size))
    return [tasks[start : start + even] for start in range(0, len(tasks), even)]

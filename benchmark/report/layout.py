"""The shape that the tables share: a row per method, and a group of columns per task."""

import math
from collections.abc import Callable, Iterable, Sequence

from covshift.benchmark.analysis.line import Line, grouped
from covshift.benchmark.metrics import METRICS
from covshift.benchmark.records.manifest import Manifest, TaskInfo
from covshift.benchmark.report.document import Cell, Column, Panel, decimals_for
from covshift.benchmark.report.published import TABLE1_PANELS

ROLES = ("method", "control", "oracle")

Keep = Callable[[Line], bool]
"""Narrows a table to some lines. Bold, ties and tests still refer to the whole run."""


def by_model(lines: Iterable[Line], keep: Keep | None = None) -> dict[str, list[Line]]:
    """Model classes never share a table or a plot."""
    return grouped(filter(keep, lines), lambda line: line.model)


def by_task(lines: Iterable[Line]) -> dict[str, list[Line]]:
    return grouped(lines, lambda line: line.task)


def bands(lines: Iterable[Line], row: Callable[[Line], list[Cell]]) -> list[list[list[Cell]]]:
    """A row for each line: methods, then controls, then oracles."""
    by_role = grouped(lines, lambda line: line.role)
    return [[row(line) for line in by_role[role]] for role in ROLES if role in by_role]


def panels(
    manifest: Manifest,
    lines: Sequence[Line],
    names: Sequence[str],
    cells: Callable[[Line], Sequence[Cell]],
    *,
    suffix: str = "",
    figures_per_panel: int = 10,
    absent: str = "not run",
) -> list[Panel]:
    """Lay out one model's lines. `cells` gives a line's cells, one for each of `names`."""
    tasks = list(by_task(lines))
    mixed = len({measure(manifest.tasks[task]) for task in tasks}) > 1
    found = {(line.task, line.method): line for line in lines}
    blank = [*[Cell("")] * (len(names) - 1), Cell(absent)]

    def panel(chunk: Sequence[str]) -> Panel:
        def row(any_line: Line) -> list[Cell]:
            own = (found.get((task, any_line.method)) for task in chunk)
            figures = (cell for line in own for cell in (cells(line) if line else blank))
            return [Cell(any_line.method), *figures]

        columns = [Column("Method", figures=False)]
        for task in chunk:
            heading = (f"{task} ({measure(manifest.tasks[task])})" if mixed else task) + suffix
            columns += [Column(name, heading) if name else Column(heading) for name in names]
        methods = {line.method: line for line in lines if line.task in chunk}
        return Panel(columns, bands(methods.values(), row))

    return [panel(chunk) for chunk in _chunks(tasks, max(1, figures_per_panel // len(names)))]


def task_decimals(lines: Iterable[Line]) -> dict[str, int]:
    """Enough decimals for a typical score, and one more where most errors would print as zero."""
    found = {}
    for task, own in by_task(lines).items():
        decimals = decimals_for(line.averages["worst"] for line in own)
        tiny = sum(0 < line.errors["worst"] < 2 * 10.0**-decimals for line in own)
        found[task] = decimals + (2 * tiny > len(own))
    return found


def measure(task: TaskInfo) -> str:
    """The metric with its unit, such as "RMSE in dollars"."""
    return METRICS[task.metric].label + (f" in {task.unit}" if task.unit else "")


def listed(names: Iterable[str], limit: int = 8) -> str:
    """Distinct names in order, cut short where a caption would drown in them."""
    distinct = list(dict.fromkeys(names))
    more = f" and {len(distinct) - limit} more" if len(distinct) > limit else ""
    return ", ".join(distinct[:limit]) + more


def _chunks(tasks: Sequence[str], size: int) -> Sequence[Sequence[str]]:
    if size == 3 and set(tasks) == {task for panel in TABLE1_PANELS for task in panel}:
        return TABLE1_PANELS
    even = math.ceil(len(tasks) / math.ceil(len(tasks) / size))
    return [tasks[start : start + even] for start in range(0, len(tasks), even)]

"""The shape that the tables share: a row per method, and a group of columns per task."""

import math
from collections.abc import Callable, Iterable, Sequence

from covshift.benchmark.analysis.summaries import Summary, grouped
from covshift.benchmark.metrics import METRICS
from covshift.benchmark.records.manifest import Manifest, TaskInfo
from covshift.benchmark.report.document import Panel, TableCell, TableColumn, decimals_for, duration
from covshift.benchmark.report.plots import file_label
from covshift.benchmark.report.published import TABLE1_PANELS

ROLES = ("method", "control", "oracle")

Keep = Callable[[Summary], bool]
"""Narrows a table to some summaries. Bold, ties and tests still refer to the whole run."""


def by_model(summaries: Iterable[Summary], keep: Keep | None = None) -> dict[str, list[Summary]]:
    """Model classes never share a table or a plot."""
    return grouped(filter(keep, summaries), lambda summary: summary.model)


def by_task(summaries: Iterable[Summary]) -> dict[str, list[Summary]]:
    return grouped(summaries, lambda summary: summary.task)


def method_cell(summary: Summary) -> TableCell:
    return TableCell(summary.method, printed=summary.label)


def time_per_fit(summaries: Sequence[Summary]) -> TableCell:
    fits = sum(one.fits[name] for one in summaries for name in ("done", "diverged", "failed"))
    return (
        duration(math.fsum(one.seconds for one in summaries) / fits) if fits else TableCell("n/a")
    )


def task_anchor(manifest: Manifest, task: str) -> str:
    """Leads to the task's score in each environment."""
    return f"{file_label(manifest.suite)}.{file_label(task)}"


def bands(
    summaries: Iterable[Summary], row: Callable[[Summary], list[TableCell]]
) -> list[list[list[TableCell]]]:
    """A row for each summary: methods, then controls, then oracles."""
    by_role = grouped(summaries, lambda summary: summary.role)
    return [[row(summary) for summary in by_role[role]] for role in ROLES if role in by_role]


def panels(
    manifest: Manifest,
    summaries: Sequence[Summary],
    names: Sequence[str],
    cells: Callable[[Summary], Sequence[TableCell]],
    *,
    suffix: str = "",
    figures_per_panel: int = 10,
    absent: str = "not run",
) -> list[Panel]:
    """Lay out one model's summaries. `cells` gives a summary's cells, one for each of `names`."""
    tasks = list(by_task(summaries))
    mixed = len({measure(manifest.tasks[task]) for task in tasks}) > 1
    found = {(summary.task, summary.method): summary for summary in summaries}
    blank = [*[TableCell("")] * (len(names) - 1), TableCell(absent)]

    def panel(chunk: Sequence[str]) -> Panel:
        def row(any_summary: Summary) -> list[TableCell]:
            own = (found.get((task, any_summary.method)) for task in chunk)
            figures = (cell for summary in own for cell in (cells(summary) if summary else blank))
            return [method_cell(any_summary), *figures]

        columns, links = [TableColumn("Method", figures=False)], {}
        for task in chunk:
            heading = (f"{task} ({measure(manifest.tasks[task])})" if mixed else task) + suffix
            links[heading] = task_anchor(manifest, task)
            columns += [
                TableColumn(name, heading) if name else TableColumn(heading) for name in names
            ]
        methods = {summary.method: summary for summary in summaries if summary.task in chunk}
        return Panel(columns, bands(methods.values(), row), links)

    return [panel(chunk) for chunk in _chunks(tasks, max(1, figures_per_panel // len(names)))]


def task_decimals(summaries: Iterable[Summary]) -> dict[str, int]:
    """Enough decimals for a typical score, and one more where most errors would print as zero."""
    found = {}
    for task, own in by_task(summaries).items():
        decimals = decimals_for(summary.averages["worst"] for summary in own)
        tiny = sum(0 < summary.errors["worst"] < 2 * 10.0**-decimals for summary in own)
        found[task] = decimals + (2 * tiny > len(own))
    return found


def measure(task: TaskInfo) -> str:
    """The metric with its unit, such as "RMSE in dollars"."""
    return METRICS[task.metric].label + (f" in {task.unit}" if task.unit else "")


def _chunks(tasks: Sequence[str], size: int) -> Sequence[Sequence[str]]:
    if size == 3 and set(tasks) == {task for panel in TABLE1_PANELS for task in panel}:
        return TABLE1_PANELS
    even = math.ceil(len(tasks) / math.ceil(len(tasks) / size))
    return [tasks[start : start + even] for start in range(0, len(tasks), even)]

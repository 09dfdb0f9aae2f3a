"""The commands that look at tasks and methods without running a sweep."""

import sys
import tomllib
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from covshift.benchmark.cli.console import INCOMPLETE, say
from covshift.benchmark.suites.catalogue import bundled_suites


def list_names() -> None:
    """List the suites, tasks and methods."""
    from tabulate import tabulate

    from covshift.datasets import get_task, task_names
    from covshift.methods.registry import get_method, method_names

    suites = [
        (name, tomllib.loads(path.read_text("utf-8"))["title"])
        for name, path in bundled_suites().items()
    ]
    tasks = [(task.name, task.metric, task.description) for task in map(get_task, task_names())]
    methods = [
        (method.name, method.label, method.role, (method.__doc__ or "").partition("\n")[0])
        for method in map(get_method, method_names())
    ]
    for heading, rows in (("Suites", suites), ("Tasks", tasks), ("Methods", methods)):
        print(heading, tabulate([("", *row) for row in rows], tablefmt="plain"), "", sep="\n")


def export(
    task: Annotated[str, Argument(help="A name from `covshift list`.")],
    seed: Annotated[int, Option(metavar="K", min=0)] = 0,
    out: Annotated[
        Path | None, Option(metavar="FILE.csv", help="By default, standard output.")
    ] = None,
) -> None:
    """Write a task as a table: features, y and env."""
    from covshift.datasets import get_task

    table = get_task(task).export(seed)
    table.to_csv(out or sys.stdout, index=False)
    if out:
        say(f"Wrote {len(table):,} rows to {out}")


def check(
    method: Annotated[str, Argument(help="A registered name, FILE.py:CLASS or MODULE:CLASS.")],
) -> None:
    """Test in seconds that a method keeps the contract."""
    from covshift.methods.check import check_method
    from covshift.methods.registry import get_method

    findings = check_method(get_method(method))
    for finding in findings:
        detail = f": {finding.detail}" if finding.detail else ""
        print(f"{'ok  ' if finding.passed else 'FAIL'}  {finding.name}{detail}")
    if not all(finding.passed for finding in findings):
        sys.exit(INCOMPLETE)

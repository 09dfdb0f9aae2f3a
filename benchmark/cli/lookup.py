"""The commands that look at tasks and methods without running a sweep."""

import sys
import tomllib
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from covshift.benchmark.catalogue import bundled_suites
from covshift.benchmark.cli.console import INCOMPLETE, say
from covshift.common import plugins
from covshift.common.checks import Finding
from covshift.common.messages import choose


def list_names() -> None:
    """List the suites, tasks, methods and models."""
    from tabulate import tabulate

    from covshift.datasets import get_task, task_names
    from covshift.methods import get_method, get_model, method_names, model_names

    suites = [
        (name, tomllib.loads(path.read_text("utf-8"))["title"])
        for name, path in bundled_suites().items()
    ]
    tasks = [(task.name, task.metric, task.description) for task in map(get_task, task_names())]
    methods = [
        (method.name, method.label, method.standing, (method.__doc__ or "").partition("\n")[0])
        for method in map(get_method, method_names())
    ]
    models = [(name, (get_model(name).__doc__ or "").partition("\n")[0]) for name in model_names()]
    lists: dict[str, list] = {
        "Suites": suites,
        "Tasks": tasks,
        "Methods": methods,
        "Models": models,
    }
    for heading, rows in lists.items():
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
    name: Annotated[str, Argument(help="A registered name, FILE.py:CLASS or MODULE:CLASS.")],
) -> None:
    """Test in seconds that a method, a model or a task keeps its contract."""
    findings = _findings(name)
    for finding in findings:
        detail = f": {finding.detail}" if finding.detail else ""
        print(f"{'ok  ' if finding.passed else 'FAIL'}  {finding.name}{detail}")
    if not all(finding.passed for finding in findings):
        sys.exit(INCOMPLETE)


def _findings(name: str) -> list[Finding]:
    from covshift.datasets import Task, get_task, task_names
    from covshift.datasets.check import check_task
    from covshift.methods import Method, get_method, get_model, method_names, model_names
    from covshift.methods.check import check_method, check_model
    from covshift.methods.models.registry import is_model

    def is_a(value: object, kind: type) -> bool:
        return isinstance(value, kind) or (isinstance(value, type) and issubclass(value, kind))

    if plugins.is_path(name):
        # A method's file may also define a network for it to use, so methods are looked for first.
        found = plugins.load(name, lambda v: is_a(v, Method) or is_a(v, Task), is_model)
        is_method, is_task = is_a(found, Method), is_a(found, Task)
    else:
        name = choose(
            "name", name.strip().lower(), [*method_names(), *model_names(), *task_names()]
        )
        is_method, is_task = name in method_names(), name in task_names()
    if is_method:
        return check_method(get_method(name))
    return check_task(get_task(name)) if is_task else check_model(get_model(name))

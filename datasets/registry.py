"""Find a task by its name, file or import path, and set its parameters."""

import inspect
from collections.abc import Mapping
from dataclasses import replace
from functools import cache
from os import PathLike, fspath
from typing import Any

from covshift.common import plugins
from covshift.common.messages import choose, one_line
from covshift.datasets.catalogue import TASKS
from covshift.datasets.parameters import checked_params
from covshift.datasets.real.declared import REAL_TABLES, real_table
from covshift.datasets.task import Task

_CATALOGUE = {task.name: task for task in TASKS}
_BUILT_IN = (*_CATALOGUE, *REAL_TABLES)
# A description stays true when these are set, so it does not mention them.
_UNDESCRIBED = ("name", "family", "description", "unit", "unlabelled")


def task_names() -> list[str]:
    """The built-in tasks, then those that installed packages register."""
    return list(dict.fromkeys([*_BUILT_IN, *_installed()]))


def get_task(
    spec: str | PathLike[str] | Task | type[Task], params: Mapping[str, Any] | None = None
) -> Task:
    """A task from its name, `FILE.py:CLASS`, `FILE.py`, `MODULE:CLASS`, a class or an instance.

    `params` sets the task's fields, `name` among them.
    """
    if not isinstance(params, Mapping | None):
        raise ValueError(f"a task's params must be a table of names and values, not {params!r}")
    found, given = spec, dict(params or {})
    if isinstance(spec, str | PathLike):
        found = _find(label := fspath(spec))
        if label in _installed():
            given.setdefault("name", label)
    else:
        label = getattr(spec, "__name__", None) or getattr(spec, "name", type(spec).__name__)
    if not (isinstance(found, Task) or _is_task_class(found)):
        raise ValueError(f"{label} is not a covshift Task")
    try:
        return _build(found, given)
    except ValueError as error:
        raise ValueError(f"task {label}: {one_line(str(error))}") from error
    except Exception as error:  # the user's own code, which may raise anything
        raise ValueError(f"task {label}: {plugins.describe_error(error)}") from error


def _build(found: Any, params: dict[str, Any]) -> Task:
    values = checked_params(found if inspect.isclass(found) else type(found), params)
    if inspect.isclass(found):
        task: Any = found(**values)
    else:
        if changes := [f"{key} = {params[key]!r}" for key in params if key not in _UNDESCRIBED]:
            values.setdefault("description", f"{found.name} with {', '.join(changes)}")
        # Always a copy, so that the files which it reads are released with it.
        task = replace(found, **values)
    if not (task.name and task.family and task.metric):
        raise ValueError("its __post_init__ must call super().__post_init__()")
    task.require_suitable_metric()
    for key in values.keys() & {"n_classes", "n_train_envs", "test_bias", "ceiling"}:
        if getattr(task, key) != values[key]:
            raise ValueError(f"{key} follows from the other parameters, and cannot be set")
    return task


def _find(spec: str) -> Any:
    if plugins.is_path(spec):
        return plugins.load(spec, _is_task_class)
    if choose("task", spec, task_names()) not in _installed():
        return _CATALOGUE[spec] if spec in _CATALOGUE else real_table(spec)
    if spec in _BUILT_IN:
        raise plugins.name_clash(spec, "covshift", _installed()[spec])
    return plugins.load(_installed()[spec], _is_task_class)


def _is_task_class(value: object) -> bool:
    return inspect.isclass(value) and issubclass(value, Task)


@cache
def _installed() -> dict[str, str]:
    return plugins.registered_specs("covshift.tasks")

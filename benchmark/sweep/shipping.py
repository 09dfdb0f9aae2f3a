"""Pickle work for a worker: the user's own code goes with it, and each table's data goes apart."""

import io
import sys
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from types import ModuleType

import cloudpickle

from covshift.benchmark.sweep.training import parts_of
from covshift.benchmark.sweep.units import Unit
from covshift.benchmark.sweep.worker import Request
from covshift.common.plugins import is_users_file
from covshift.datasets import Task


class Shipment:
    """A run's tasks by their table. The folds of a table share its rows, and so one pickle."""

    def __init__(self, tasks: Iterable[Task]) -> None:
        self.tables: dict[str, list[Task]] = defaultdict(list)
        self._references: dict[int, tuple[str, int]] = {}
        for task in tasks:
            if id(task) not in self._references:
                name = task.fold_of or task.name
                self._references[id(task)] = name, len(self.tables[name])
                self.tables[name].append(task)

    def pickled_table(self, name: str) -> bytes:
        return cloudpickle.dumps(self.tables[name])

    def request(self, call: Callable[[], object], time_limit: float) -> Request:
        file = io.BytesIO()
        pickler = _CallPickler(file, self._references)
        pickler.dump(call)
        return Request(file.getvalue(), time_limit, pickler.tables)


class _CallPickler(cloudpickle.Pickler):
    """Writes a reference in place of each task, and notes the tables that it referred to."""

    def __init__(self, file: io.BytesIO, references: dict[int, tuple[str, int]]) -> None:
        super().__init__(file)
        self._references = references
        self.tables: set[str] = set()

    def persistent_id(self, value: object) -> tuple[str, int] | None:
        if reference := self._references.get(id(value)):
            self.tables.add(reference[0])
        return reference


@contextmanager
def shipping(units: Sequence[Unit]) -> Iterator[Shipment]:
    """Within this block, pickles hold the code of the units' plug-ins and of the files beside them.

    Installed packages go by name, as usual.
    """
    names = {part.__module__ for unit in units for part in parts_of(unit.jobs)}
    folders = {file.parent for name in names if (file := _own_file(sys.modules.get(name)))}
    modules = {
        module
        for module in (list(sys.modules.values()) if folders else ())
        if (file := _own_file(module)) and folders & set(file.parents)
    }
    for module in modules:
        cloudpickle.register_pickle_by_value(module)
    try:
        yield Shipment(job.task for unit in units for job in unit.jobs)
    finally:
        for module in modules:
            cloudpickle.unregister_pickle_by_value(module)


def _own_file(module: object) -> Path | None:
    """The source file of a module that is the user's own."""
    if not isinstance(module, ModuleType) or module.__name__ == "__main__":
        return None
    file = vars(module).get("__file__") or ""
    own = file.endswith(".py") and Path(file).is_absolute() and is_users_file(file)
    return Path(file) if own else None

"""A manifest says which fits make up a run, so a report needs neither the data nor the methods."""

import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from covshift.benchmark.records.record import FORMAT, require_readable


@dataclass(frozen=True)
class TaskInfo:
    name: str
    family: str
    metric: str
    unit: str = ""
    n_classes: int = 0
    n_train_envs: int = 1
    image: bool = False
    shared_test_rows: bool = False
    """True for real data, where every seed is scored on the same rows."""
    ceiling: float | None = None
    test_bias: Mapping[str, float] | None = None
    fold_of: str | None = None
    fingerprint: str = ""


@dataclass(frozen=True)
class Cell:
    """The fits behind one row of a table: a task, a method and a model."""

    task: str
    method: str
    """The suite's label, which tells variants of one method apart."""
    model: str
    role: str
    """`method`, `control` or `oracle`."""
    base: str
    """The name of the method that the label stands for."""
    keys: Mapping[int, Sequence[str]]
    """For each seed, the record key of each trial."""
    fixed: Mapping[str, Any] = field(default_factory=dict)
    """The hyperparameters that the suite sets for every trial."""
    own_model: str | None = None
    """What the method fits instead, if it is only shown in this model class for comparison."""
    fingerprint: str = ""
    """Covers the method's source and its search: cells that share it can be merged."""
    label: str = ""
    """The method's name as papers print it; empty for a variant, which keeps the suite's."""

    @property
    def seeds(self) -> list[int]:
        return sorted(self.keys)

    @property
    def trials(self) -> int:
        return max(map(len, self.keys.values()))


@dataclass(frozen=True, kw_only=True)
class Presentation:
    """How a suite asks to be shown."""

    rules: Sequence[str] = ("validation",)
    """The selection rules whose tables `covshift run` prints."""
    figures: Sequence[str] = ()
    published: str | None = None
    """The paper's table whose figures are set beside ours."""
    varies: str | None = None
    """Where the rows are variants of one method, the hyperparameter that they differ in."""


@dataclass(frozen=True)
class Manifest(Presentation):
    suite: str
    title: str
    tasks: Mapping[str, TaskInfo]
    cells: Sequence[Cell]
    """In the suite's order of tasks, then methods, then models."""
    source: Mapping[str, Any] | None = None
    """The suite's name or path and the command's choices, from which `refit` reads it again."""

    def fits(self) -> Iterator[tuple[Cell, int, int, str]]:
        """Yield the cell, seed, trial and key of every fit."""
        for cell in self.cells:
            for seed in cell.seeds:
                for trial, key in enumerate(cell.keys[seed]):
                    yield cell, seed, trial, key

    def to_json(self) -> str:
        return json.dumps({"format": FORMAT, **vars(self)}, default=vars)

    @classmethod
    def from_json(cls, text: str | bytes, source: object) -> "Manifest":
        fields = json.loads(text)
        require_readable(fields.pop("format"), source)
        fields["tasks"] = {name: TaskInfo(**info) for name, info in fields["tasks"].items()}
        fields["cells"] = [
            Cell(**cell | {"keys": {int(seed): keys for seed, keys in cell["keys"].items()}})
            for cell in fields["cells"]
        ]
        return cls(**fields)


def merge(first: Manifest, second: Manifest) -> Manifest:
    """Join the manifests of two runs that were copied into one folder."""
    cells = {(cell.task, cell.method, cell.model): cell for cell in first.cells}
    for name, task in second.tasks.items():
        if first.tasks.get(name, task).fingerprint != task.fingerprint:
            raise _disagreement(f"the data of {name}")
    for cell in second.cells:
        other = cells.get((cell.task, cell.method, cell.model), cell)
        if other.fingerprint != cell.fingerprint:
            raise _disagreement(f"the code or settings of {cell.method}")
        keys = {
            seed: max(cell.keys.get(seed, ()), other.keys.get(seed, ()), key=len)
            for seed in sorted({*cell.keys, *other.keys})
        }
        cells[cell.task, cell.method, cell.model] = replace(cell, keys=keys)
    return replace(first, tasks={**first.tasks, **second.tasks}, cells=list(cells.values()))


def _disagreement(subject: str) -> ValueError:
    return ValueError(
        f"the runs merged in this folder differ in {subject}: "
        "repeat `covshift run` on it with the settings that you want"
    )

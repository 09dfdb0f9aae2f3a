"""What a sweep is asked to train. `suite_file` reads these from TOML."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from covshift.benchmark.records.manifest import Presentation

if TYPE_CHECKING:
    from covshift.datasets.task import Task
    from covshift.methods.contract import Method
    from covshift.methods.space import Distribution

SEEDS = 10
TRIALS = 20


@dataclass(frozen=True)
class Entrant:
    """A method under the label that its rows carry, with what the suite says of its search."""

    label: str
    method: Method
    params: Mapping[str, Any] = field(default_factory=dict)
    """Set in every trial, and so not searched."""
    first: Mapping[str, Any] = field(default_factory=dict)
    """Set in trial 0 alone: the published setting."""
    space: Mapping[str, Distribution] = field(default_factory=dict)
    """Adds to the method's own search space, or replaces parts of it."""


@dataclass(frozen=True)
class Study:
    """One task, its entrants, and the budget that they all get."""

    task: Task
    entrants: Sequence[Entrant]
    models: Sequence[str] = ("linear",)
    seeds: Sequence[int] = range(SEEDS)
    trials: int = TRIALS
    keep_predictions: bool = False

    def __post_init__(self) -> None:
        labels = [entrant.label for entrant in self.entrants]
        if len(set(labels)) < len(labels):
            raise ValueError(
                f"two methods are both called {max(labels, key=labels.count)!r}: "
                "rename one, or label it in a suite with [method.LABEL] and use = ..."
            )


@dataclass(frozen=True)
class Suite(Presentation):
    name: str
    title: str
    studies: Sequence[Study]

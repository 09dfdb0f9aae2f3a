"""A `Summary` holds the scores of one task, method and model under one selection rule."""

from collections.abc import Callable, Hashable, Iterable, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple, TypeVar

from covshift.benchmark.analysis.statistics import Floats, pairs_needed
from covshift.benchmark.metrics import METRICS

STATISTICS = ("mean", "std", "worst")
OUTCOMES = ("done", "diverged", "failed", "skipped", "missing")
FEW_ROWS = 0.1

Item = TypeVar("Item")
Key = TypeVar("Key", bound=Hashable)


class Environment(NamedTuple):
    """A test environment's score, averaged over the seeds in which it is defined."""

    score: float
    rows: int
    counts: bool
    """Whether it enters mean, std and worst in every seed."""


@dataclass(eq=False)
class Summary:
    task: str
    method: str
    label: str
    """The method's name as papers print it."""
    model: str
    own_model: str
    """What it fits instead of `model`, if anything."""
    role: str
    metric: str
    planned_seeds: int
    trials: int
    fits: Mapping[str, int]
    """How many of its fits, over all seeds and trials, had each of `OUTCOMES`."""
    reasons: Mapping[str, str]
    """For "skipped" and "failed", the first reason given."""
    seconds: float

    seeds: int
    """The seeds in which the rule found a fit to pick."""
    collapsed: int
    open_gates: int
    """The seeds in which the selected fit has every gate fully open."""
    few_rows: int
    """The seeds in which the selected fit's weights rest on under `FEW_ROWS` of the rows."""
    fallbacks: int
    """The seeds in which the rule lacked its score, so that the validation score chose."""
    averages: Mapping[str, float]
    """Over seeds: the `STATISTICS`, other scores and diagnostics; NaN where there is none."""
    errors: Mapping[str, float]
    """The standard error of each average."""
    worst_by_seed: Floats
    environments: Mapping[str, Environment]

    # Its standing among the ranked summaries of its task and model.
    rank: float = float("nan")
    rivals: int = 0
    best_in: set[str] = field(default_factory=set)
    tied: bool = False
    """Whether it is the best, or a test that had enough seeds cannot tell it from the best."""

    @property
    def complete(self) -> bool:
        return self.seeds == self.planned_seeds and not self.fits["missing"]

    @property
    def ranked(self) -> bool:
        return self.complete and self.role != "oracle"

    @property
    def testable(self) -> bool:
        """Whether it has the seeds to differ significantly from a rival."""
        return self.rivals > 0 and self.seeds >= pairs_needed(self.rivals)

    @property
    def sign(self) -> int:
        return METRICS[self.metric].sign

    @property
    def error(self) -> float:
        """The worst case as a loss whose ratios mean something: accuracy becomes the error rate."""
        return self.averages["worst"] if self.sign > 0 else 1 - self.averages["worst"]

    @property
    def root(self) -> float:
        """The power that turns MSE into RMSE, so that it compares with other tables' scores."""
        return 0.5 if self.metric == "mse" else 1

    def loss(self, statistic: str = "worst") -> float:
        """The statistic turned so that lower is better, which a spread always is."""
        return self.averages[statistic] * (1 if statistic == "std" else self.sign)


def grouped(items: Iterable[Item], key: Callable[[Item], Key]) -> dict[Key, list[Item]]:
    """Groups in the order of their first members."""
    groups: dict[Key, list[Item]] = {}
    for item in items:
        groups.setdefault(key(item), []).append(item)
    return groups

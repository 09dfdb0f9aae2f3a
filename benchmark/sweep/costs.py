"""Rough training times. They size units and feed estimates; no result depends on them."""

from dataclasses import dataclass

import pyarrow as pa
import pyarrow.compute as pc

from covshift.benchmark.sweep.plan import Job
from covshift.benchmark.sweep.training import size_of
from covshift.datasets import Split
from covshift.methods.population import MODELS
from covshift.methods.rsw import RSW


@dataclass(frozen=True)
class Shape:
    rows: int
    columns: int
    n_classes: int
    bytes: int

    @classmethod
    def of(cls, split: Split) -> "Shape":
        rows, columns = split.train.x.shape
        return cls(rows, columns, split.n_classes, size_of(split))


@dataclass(frozen=True)
class Cost:
    """In seconds on one core."""

    overhead: float
    """Paid once by a population, whatever its size."""
    per_fit: float


class Costs:
    """Earlier records of a task, method and model give its time; failing those, its size does."""

    def __init__(self, shapes: dict[str, Shape], records: pa.Table) -> None:
        self._shapes = shapes
        done = records.filter(pc.equal(records["outcome"], "done"))
        totals = done.group_by(["task", "method", "model"]).aggregate(
            [("seconds", "sum"), ("seconds", "count")]
        )
        self._measured = {
            (row["task"], row["method"], row["model"]): (row["seconds_sum"], row["seconds_count"])
            for row in totals.to_pylist()
        }

    def __call__(self, job: Job) -> Cost:
        guess = _guess(job, self._shapes[job.task.name])
        seconds, fits = self._measured.get((job.task.name, job.method.name, job.model), (0, 0))
        # A short run's time is mostly overhead, and says little about one more fit.
        if seconds <= 3 * guess.overhead:
            return guess
        return Cost(guess.overhead, (seconds - guess.overhead) / fits)


def _guess(job: Job, shape: Shape) -> Cost:
    method, size = job.method, shape.rows * shape.columns / 1e6
    if job.model == "constant":
        return Cost(0, 0.005)
    if job.task.image and job.model == "mlp":
        return Cost(0, 50 if isinstance(method, RSW) else 8)
    if method.overrides("fit"):  # trees, a search over features, or anything at all
        return Cost(0, (5 if job.model in MODELS else 0.3) * (1 + 3 * size))
    if job.model == "mlp":
        return Cost(0.5, 0.3 + shape.columns / 300 + size / 10)
    per_fit = (0.05 if shape.n_classes else 0.008) + size / 8
    if isinstance(method, RSW):  # a long schedule, with new weights at each step
        return Cost(1.5, (7 if shape.n_classes else 3) * per_fit)
    if method.overrides("train"):  # several stages
        return Cost(0.5, 2 * per_fit)
    if method.overrides("objective", "gradients", "transform"):
        return Cost(1, per_fit)
    return Cost(0.01, per_fit / 2)

"""Guessed training times. They size the units, and `forecast` corrects them by the clock.

No clock is read here, so a command that is repeated in an empty folder packs the same units.
"""

from dataclasses import dataclass

import pyarrow as pa
import pyarrow.compute as pc

from covshift.benchmark.sweep.plan import Job
from covshift.benchmark.sweep.training import size_of
from covshift.datasets import Split
from covshift.methods.models.contract import Cost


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
    overhead, per_fit = job.method.estimate_time(
        shape.rows, shape.columns, shape.n_classes, job.task.image
    )
    trainings = 2 if job.hold_out_envs else 1
    return Cost(trainings * overhead, trainings * per_fit)

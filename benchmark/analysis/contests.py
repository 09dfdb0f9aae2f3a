"""Ranks and paired comparisons among the lines of one task and model."""

from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

import numpy as np

from covshift.benchmark.analysis.line import STATISTICS, Line, grouped
from covshift.benchmark.analysis.statistics import (
    ALPHA,
    holm,
    mean_and_error,
    settle,
    signed_rank_p,
)
from covshift.benchmark.records.manifest import Manifest

VERDICTS = ("win", "tie", "loss")

Reference = Callable[[Line], bool]
"""Says which lines may serve as the reference. The best of them does."""


class Contest(NamedTuple):
    reference: str
    gain: float
    """In the worst case, averaged over seeds; positive where the line beats the reference."""
    error: float
    p: float
    verdict: str


def named(method: str) -> Reference:
    return lambda line: line.method == method


def is_control(line: Line) -> bool:
    return line.role == "control"


def against(manifest: Manifest, lines: Iterable[Line], reference: Reference) -> dict[Line, Contest]:
    """Compare each ranked line's worst case with the reference of its task and model.

    `p` is from Wilcoxon's test paired by seed, Holm-corrected among the lines that face one
    reference. Where seeds share their test rows they cannot average out those rows' luck, so a
    win or a loss must also exceed the larger of the two scores' sampling errors.
    """
    contests = {}
    for field in _fields(lines):
        rival = min(filter(reference, field), key=Line.loss, default=None)
        if rival is None:
            continue
        worst = np.array([line.worst_by_seed for line in field])
        gains = settle(rival.sign * (rival.worst_by_seed - worst))  # [lines, seeds]
        gain, error = mean_and_error(gains)
        others = [line is not rival for line in field]
        p = np.ones(len(field))
        p[others] = holm(signed_rank_p(gains[others]))
        clear = p < ALPHA
        if manifest.tasks[rival.task].shared_test_rows:
            luck = [line.averages["sampling_error"] for line in field]
            clear &= ~(np.abs(gain) <= np.fmax(luck, rival.averages["sampling_error"]))
        verdicts = np.where(clear, np.where(gain > 0, "win", "loss"), "tie")
        for line, *outcome in zip(
            field, *(a.tolist() for a in (gain, error, p, verdicts)), strict=True
        ):
            contests[line] = Contest(rival.method, *outcome)
    return contests


def rank(manifest: Manifest, lines: Sequence[Line]) -> None:
    """Fill in the standing of each line that is ranked."""
    for field in _fields(lines):
        for line in field:
            line.rank, line.rivals = place(line, field), len(field) - 1
        for statistic in STATISTICS:
            least = np.fmin.reduce([line.loss(statistic) for line in field])
            for line in field:
                if line.loss(statistic) == least:
                    line.best_in.add(statistic)
    for line, contest in against(manifest, lines, lambda _: True).items():
        line.tied = contest.verdict == "tie"


def place(line: Line, field: Iterable[Line]) -> float:
    """The rank of `line` by worst case among `field`. Equal scores share their ranks."""
    own, others = line.loss(), [other.loss() for other in field if other is not line]
    return 1 + sum(loss < own for loss in others) + others.count(own) / 2


def _fields(lines: Iterable[Line]) -> Iterable[list[Line]]:
    ranked = (line for line in lines if line.ranked)
    return grouped(ranked, lambda line: (line.task, line.model)).values()

"""Ranks and paired comparisons among the lines of one task and model."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from covshift.benchmark.analysis.line import STATISTICS, Line, grouped
from covshift.benchmark.analysis.references import BEST, Reference
from covshift.benchmark.analysis.statistics import (
    holm,
    mean_and_error,
    pairs_needed,
    settle,
    signed_rank_p,
    verdict,
)
from covshift.benchmark.records.manifest import Manifest


class Contest(NamedTuple):
    reference: Line
    gain: float
    """In the worst case, averaged over seeds; positive where the line beats the reference."""
    error: float
    p: float
    verdict: str


def against(manifest: Manifest, lines: Iterable[Line], reference: Reference) -> dict[Line, Contest]:
    """Compare each ranked line's worst case with the reference of its task and model.

    `p` is from Wilcoxon's test paired by seed, Holm-corrected among the lines that face one
    reference. Where seeds share their test rows they cannot average out those rows' sampling
    error, so a win or a loss must also exceed the larger of the two scores' sampling errors.
    """
    lines = list(lines)
    tasks, contests = grouped(lines, lambda line: line.task), {}
    for field in _fields(lines):
        rival = reference.among(tasks[field[0].task], field[0].model)
        if rival is None:
            continue
        worst = np.array([line.worst_by_seed for line in field])
        gains = settle(rival.sign * (rival.worst_by_seed - worst))  # [lines, seeds]
        gain, error = mean_and_error(gains)
        others = [line is not rival for line in field]
        p = np.ones(len(field))
        p[others] = holm(signed_rank_p(gains[others]))
        enough = np.sum(~np.isnan(gains), axis=1) >= pairs_needed(max(1, sum(others)))
        within_error = np.zeros(len(field), dtype=bool)
        if manifest.tasks[rival.task].shared_test_rows:
            sampling_errors = [line.averages["sampling_error"] for line in field]
            within_error = np.abs(gain) <= np.fmax(
                sampling_errors, rival.averages["sampling_error"]
            )
        for i, line in enumerate(field):
            outcome = verdict(gain[i], 1 if within_error[i] else p[i], enough[i])
            contests[line] = Contest(rival, float(gain[i]), float(error[i]), float(p[i]), outcome)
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
    for line, contest in against(manifest, lines, BEST).items():
        line.tied = contest.verdict == "tie" or contest.reference is line


def place(line: Line, field: Iterable[Line]) -> float:
    """The rank of `line` by worst case among `field`. Equal scores share their ranks."""
    own, others = line.loss(), [other.loss() for other in field if other is not line]
    return 1 + sum(loss < own for loss in others) + others.count(own) / 2


def _fields(lines: Iterable[Line]) -> Iterable[list[Line]]:
    ranked = (line for line in lines if line.ranked)
    return grouped(ranked, lambda line: (line.task, line.model)).values()

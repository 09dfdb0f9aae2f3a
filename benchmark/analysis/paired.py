"""Ranks and paired comparisons among the methods of one task and model."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from covshift.benchmark.analysis.references import BEST, Reference
from covshift.benchmark.analysis.statistics import (
    holm,
    mean_and_error,
    pairs_needed,
    settle,
    signed_rank_p,
    verdict,
)
from covshift.benchmark.analysis.summaries import STATISTICS, Summary, grouped
from covshift.benchmark.records.manifest import Manifest


class PairedTest(NamedTuple):
    reference: Summary
    gain: float
    """In the worst case, averaged over seeds; positive where the method beats the reference."""
    error: float
    p: float
    verdict: str


def against(
    manifest: Manifest, summaries: Iterable[Summary], reference: Reference
) -> dict[Summary, PairedTest]:
    """Compare each ranked method's worst case with the reference of its task and model.

    `p` is from Wilcoxon's test paired by seed, Holm-corrected among the summaries that face one
    reference. Where seeds share their test rows they cannot average out those rows' sampling
    error, so a win or a loss must also exceed the larger of the two scores' sampling errors.
    """
    summaries = list(summaries)
    tasks, tests = grouped(summaries, lambda summary: summary.task), {}
    for group in _competing(summaries):
        rival = reference.among(tasks[group[0].task], group[0].model)
        if rival is None:
            continue
        worst = np.array([summary.worst_by_seed for summary in group])
        gains = settle(rival.sign * (rival.worst_by_seed - worst))  # [summaries, seeds]
        gain, error = mean_and_error(gains)
        others = [summary is not rival for summary in group]
        p = np.ones(len(group))
        p[others] = holm(signed_rank_p(gains[others]))
        enough = np.sum(~np.isnan(gains), axis=1) >= pairs_needed(max(1, sum(others)))
        within_error = np.zeros(len(group), dtype=bool)
        if manifest.tasks[rival.task].shared_test_rows:
            sampling_errors = [summary.averages["sampling_error"] for summary in group]
            within_error = np.abs(gain) <= np.fmax(
                sampling_errors, rival.averages["sampling_error"]
            )
        for i, summary in enumerate(group):
            outcome = verdict(gain[i], 1 if within_error[i] else p[i], enough[i])
            tests[summary] = PairedTest(
                rival, float(gain[i]), float(error[i]), float(p[i]), outcome
            )
    return tests


def rank(manifest: Manifest, summaries: Sequence[Summary]) -> None:
    """Fill in the standing of each summary that is ranked."""
    for group in _competing(summaries):
        for summary in group:
            summary.rank, summary.rivals = place(summary, group), len(group) - 1
        for statistic in STATISTICS:
            least = np.fmin.reduce([summary.loss(statistic) for summary in group])
            for summary in group:
                if summary.loss(statistic) == least:
                    summary.best_in.add(statistic)
    for summary, test in against(manifest, summaries, BEST).items():
        summary.tied = test.verdict == "tie" or test.reference is summary


def place(summary: Summary, group: Iterable[Summary]) -> float:
    """The rank of `summary` by worst case among `group`. Equal scores share their ranks."""
    own, others = summary.loss(), [other.loss() for other in group if other is not summary]
    return 1 + sum(loss < own for loss in others) + others.count(own) / 2


def _competing(summaries: Iterable[Summary]) -> Iterable[list[Summary]]:
    ranked = (summary for summary in summaries if summary.ranked)
    return grouped(ranked, lambda summary: (summary.task, summary.model)).values()

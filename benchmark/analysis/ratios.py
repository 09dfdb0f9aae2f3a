"""Across real tables the table is the unit, and a loss counts as its ratio to a reference's."""

import math
from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import TypeVar

import numpy as np

from covshift.benchmark.analysis.references import Reference
from covshift.benchmark.analysis.results import Results
from covshift.benchmark.analysis.statistics import (
    bootstrap_interval,
    holm,
    pairs_needed,
    settle,
    signed_rank_p,
    verdict,
)
from covshift.benchmark.analysis.summaries import Summary, grouped
from covshift.benchmark.metrics import METRICS
from covshift.benchmark.records.manifest import Manifest

Key = TypeVar("Key", bound=Hashable)
LogRatios = Mapping[str, float]
"""The logarithm of one ratio for each table."""


@dataclass(frozen=True)
class Ratio:
    """A loss over a reference's, as a geometric mean over tables. Below 1 is better."""

    mean: float
    low: float  # the bootstrap interval over tables; NaN for a single table
    high: float
    tables: int
    wins: int
    losses: int
    largest: float
    largest_on: str
    p: float  # NaN, and the verdict empty, for an oracle
    verdict: str


def real_tables(manifest: Manifest) -> list[str]:
    """The tasks that enter the summary: real tables that are scored by a loss, if several."""
    tasks = [
        task
        for task in manifest.tasks.values()
        if task.shared_test_rows and not task.image and not METRICS[task.metric].higher_is_better
    ]
    return [task.name for task in tasks] if len({task.family for task in tasks}) > 1 else []


def on_real_tables(results: Results) -> list[Summary]:
    tables = set(real_tables(results.run.manifest))
    return [summary for summary in results.summaries if summary.task in tables]


def method_ratios(
    results: Results, reference: Reference, summaries: Iterable[Summary]
) -> dict[tuple[str, str], Ratio]:
    """The ratio of each method and model in `summaries`, which form one family of tests."""
    manifest = results.run.manifest
    tasks = grouped(results.summaries, lambda summary: summary.task)
    rivals = {
        (task, model): reference.among(tasks[task], model)
        for task in real_tables(manifest)
        for model in {summary.model for summary in tasks.get(task, ())}
    }
    logs, oracles = {}, set()
    for pair, own in grouped(summaries, lambda summary: (summary.method, summary.model)).items():
        faced = [(summary, rivals.get((summary.task, summary.model))) for summary in own]
        logs[pair] = log_ratios(manifest, [(a, b) for a, b in faced if b and a is not b])
        if own[0].role == "oracle":
            oracles.add(pair)
    return summarise(logs, oracles)


def rule_ratios(usual: Results, others: Sequence[Results]) -> dict[str, Ratio]:
    """For each other rule, the loss of its choices over that of the choices of `usual`.

    A table's ratio is the geometric mean over the summaries that are `searched`.
    """
    twins = {(one.task, one.method, one.model): one for one in usual.summaries}
    logs = {
        results.rule: log_ratios(
            usual.run.manifest,
            [(one, twins[one.task, one.method, one.model]) for one in searched(results)],
        )
        for results in others
    }
    return summarise(logs, untested={"oracle"})


def searched(results: Results) -> list[Summary]:
    """The summaries in which the rule had trials to choose from, and a score to choose by.

    A method with a model of its own counts once, though it is shown beside each of the suite's.
    """
    found = {
        (one.task, one.method, one.own_model or one.model): one
        for one in on_real_tables(results)
        if one.ranked and one.trials > 1 and not one.fallbacks
    }
    return list(found.values())


def log_ratios(manifest: Manifest, pairs: Iterable[tuple[Summary, Summary]]) -> LogRatios:
    """Of each summary to its rival. Tasks of one family are cuts of one table, and count once."""
    logs: dict[str, list[float]] = {}
    for own, rival in pairs:
        if all(one.complete and 0 < one.error < math.inf for one in (own, rival)):
            family = manifest.tasks[own.task].family
            logs.setdefault(family, []).append(own.root * math.log(own.error / rival.error))
    return dict(zip(logs, settle([fmean(own) for own in logs.values()]).tolist(), strict=True))


def summarise(logs: Mapping[Key, LogRatios], untested: set[Key]) -> dict[Key, Ratio]:
    """All but the `untested` form one family of tests."""
    tested = [key for key, own in logs.items() if own and key not in untested]
    raw = [signed_rank_p([list(logs[key].values())])[0] for key in tested]
    p = dict(zip(tested, holm(raw).tolist(), strict=True))

    def ratio(key: Key, own: LogRatios) -> Ratio:
        values, largest_on = np.array(list(own.values())), max(own, key=own.__getitem__)
        low, high = settle(np.exp(bootstrap_interval(values))).tolist()
        # The test drops tables on which the two are equal, and weighs the others by their ranks.
        ranks = np.abs(values).argsort().argsort() + 1
        pairs = int(np.count_nonzero(values)) or len(values)  # equal on every table is a true tie
        enough = key in p and pairs >= pairs_needed(len(tested))
        return Ratio(
            mean=float(settle(np.exp(values.mean()))),
            low=low,
            high=high,
            tables=len(values),
            wins=int((values < 0).sum()),
            losses=int((values > 0).sum()),
            largest=math.exp(own[largest_on]),
            largest_on=largest_on,
            p=p.get(key, math.nan),
            verdict=verdict(-ranks @ np.sign(values), p[key], enough) if key in p else "",
        )

    return {key: ratio(key, own) for key, own in logs.items() if own}

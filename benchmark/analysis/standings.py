"""Ranks across tasks and suites, in which each family of tasks has one vote."""

import math
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from statistics import fmean

from covshift.benchmark.analysis.paired import against, place
from covshift.benchmark.analysis.references import Reference
from covshift.benchmark.analysis.results import Results
from covshift.benchmark.analysis.statistics import VERDICTS, settle
from covshift.benchmark.analysis.summaries import Summary, grouped


class Track:
    """The methods and controls of one model class, on all the tasks that it was run on.

    Its `field` is those that are ranked on every task. Places are counted against the field alone,
    so that a place means the same on a task with more methods.
    """

    def __init__(self, suites: Mapping[Results, Sequence[Summary]]) -> None:
        self._suites = suites
        self.summaries = [summary for summaries in suites.values() for summary in summaries]
        self.methods = grouped(self.summaries, lambda summary: summary.method)
        family = {
            one.task: r.run.manifest.tasks[one.task].family for r in suites for one in suites[r]
        }
        self.families = grouped(family, family.__getitem__)
        self.n_tasks = len(family)
        ranked = [summary for summary in self.summaries if summary.ranked]
        counts = Counter(summary.method for summary in ranked)
        self.field = {method for method, count in counts.items() if count == self.n_tasks}
        self._places = {
            summary: place(summary, (other for other in own if other.method in self.field))
            for own in grouped(ranked, lambda summary: summary.task).values()
            for summary in own
        }

    def of(self, method: str, family: str) -> list[Summary]:
        """The method's ranked summaries in a family."""
        tasks = self.families[family]
        return [
            summary
            for summary in self.methods.get(method, ())
            if summary.ranked and summary.task in tasks
        ]

    def mean_rank(self, method: str, family: str | None = None) -> float:
        """The mean place over each family's tasks, then over families; NaN if it has no place."""
        own = (self.of(method, name) for name in ([family] if family else self.families))
        means = [
            fmean(self._places[summary] for summary in summaries) for summaries in own if summaries
        ]
        return float(settle(fmean(means))) if means else math.nan

    def order(self) -> list[list[str]]:
        """The field by mean rank, then likewise the methods that lack some tasks."""
        ranks = {method: self.mean_rank(method) for method in self.methods}
        methods = sorted(ranks, key=lambda m: math.inf if math.isnan(ranks[m]) else ranks[m])
        bands = grouped(methods, lambda method: method in self.field)
        return [bands[whole] for whole in (True, False) if whole in bands]

    def verdicts(self, reference: Reference) -> dict[Summary, str]:
        return {
            summary: test.verdict
            for results in self._suites
            for summary, test in against(results.run.manifest, results.summaries, reference).items()
        }

    def votes(self, method: str, verdicts: Mapping[Summary, str]) -> list[float]:
        """The votes that it wins, ties and loses, when a family's one is split among its tasks."""
        return [
            math.fsum(
                sum(verdicts.get(summary) == verdict for summary in self.of(method, family))
                / len(tasks)
                for family, tasks in self.families.items()
            )
            for verdict in VERDICTS
        ]


def tracks(suites: Iterable[Results]) -> dict[str, Track]:
    """A track for each model class, the image network being a class of its own.

    A method counts once on a task, from the first suite that ranks it there. Suites that vary the
    settings of one method are left out.
    """
    found: dict[str, dict[Results, list[Summary]]] = {}
    seen: set[tuple[str, str, str]] = set()
    for results in suites:
        manifest = results.run.manifest
        contenders = (
            one for one in results.summaries if one.role != "oracle" and not manifest.varies
        )
        for (task, model), summaries in grouped(
            contenders, lambda one: (one.task, one.model)
        ).items():
            new = [one for one in summaries if (task, model, one.method) not in seen]
            if any(summary.ranked for summary in new):
                seen.update((task, model, one.method) for one in new)
                name = f"{model} on images" if manifest.tasks[task].image else model
                found.setdefault(name, {}).setdefault(results, []).extend(new)
    return {name: Track(found[name]) for name in sorted(found)}

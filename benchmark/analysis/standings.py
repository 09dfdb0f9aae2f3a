"""How the methods of one model class stand over a few tasks, each of which has many seeds.

Here the seed is the unit of a test, and wins and losses count tasks. `ranking` serves real tables.
"""

import math
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from statistics import fmean, geometric_mean

from covshift.benchmark.analysis.paired import against, place
from covshift.benchmark.analysis.references import ERM
from covshift.benchmark.analysis.results import Results
from covshift.benchmark.analysis.statistics import settle
from covshift.benchmark.analysis.summaries import Summary, grouped


class Track:
    """The methods of one model class on some tasks, from one suite or from several.

    Its `field` is the methods and controls that are complete on every task. They alone are ranked.
    """

    def __init__(self, suites: Mapping[Results, Sequence[Summary]]) -> None:
        self.summaries = [summary for summaries in suites.values() for summary in summaries]
        self.model, self.rule = self.summaries[0].model, next(iter(suites)).rule
        self.methods = grouped(self.summaries, lambda summary: summary.method)
        self.tasks = {one.task: r.run.manifest.tasks[one.task] for r in suites for one in suites[r]}
        self.field = [
            method
            for method, own in self.methods.items()
            if sum(summary.ranked for summary in own) == len(self.tasks)
        ]
        self._suites = list(suites)

    @cached_property
    def _verdicts(self) -> dict[Summary, str]:
        """Each suite corrects its own tests, so that a verdict here is the one in its tables."""
        return {
            summary: test.verdict
            for results in self._suites
            for summary, test in against(results.run.manifest, results.summaries, ERM).items()
            if test.reference is not summary
        }

    def mean_rank(self, method: str) -> float:
        if method not in self.field:
            return math.nan
        field = grouped((s for name in self.field for s in self.methods[name]), lambda s: s.task)
        return float(settle(fmean(place(one, field[one.task]) for one in self.methods[method])))

    def ratio(self, method: str) -> float:
        """Its worst-case error over ERM's, as a geometric mean over the tasks that both have."""
        erm = {one.task: one.error for one in self.methods.get("erm", ()) if one.complete}
        ratios = [
            one.error / erm[one.task]
            for one in self.methods[method]
            if one.complete and 0 < one.error < math.inf and 0 < erm.get(one.task, 0) < math.inf
        ]
        return float(settle(geometric_mean(ratios))) if ratios else math.nan

    def tally(self, method: str) -> Counter[str]:
        """On how many tasks its test against ERM has each verdict."""
        own = self.methods[method]
        return Counter(self._verdicts[summary] for summary in own if summary in self._verdicts)

    def ordered(self, methods: Iterable[str]) -> list[str]:
        """The best first: by the ratio to ERM, or without one by the mean rank."""

        def key(method: str) -> list[float]:
            figures = self.ratio(method), self.mean_rank(method)
            return [math.inf if math.isnan(figure) else figure for figure in figures]

        return sorted(methods, key=key)


def suite_tracks(results: Results) -> list[Track]:
    """A track for each model class of one run, over the tasks on which anything is ranked."""
    rows = grouped(results.summaries, lambda summary: (summary.task, summary.model)).values()
    scored = (summary for own in rows if any(one.ranked for one in own) for summary in own)
    by_model = grouped(scored, lambda summary: summary.model)
    return [Track({results: summaries}) for summaries in by_model.values()]


def tracks(suites: Iterable[Results]) -> list[Track]:
    """A track for each family of simulated or image tasks and each model class, over all suites.

    A method counts once on a task, from the first suite that has it there. Suites that vary the
    settings of one method are left out.
    """
    found: dict[tuple[str, str], dict[Results, list[Summary]]] = {}
    seen: set[tuple[str, str, str]] = set()
    for results in suites:
        manifest = results.run.manifest
        for summary in (one for track in suite_tracks(results) for one in track.summaries):
            task, row = manifest.tasks[summary.task], (summary.task, summary.method, summary.model)
            if (
                not manifest.varies
                and (task.image or not task.shared_test_rows)
                and row not in seen
            ):
                seen.add(row)
                own = found.setdefault((task.family, summary.model), {})
                own.setdefault(results, []).append(summary)
    return sorted(map(Track, found.values()), key=lambda track: -len(track.tasks))

"""Ranks across tasks and suites, in which each family of tasks has one vote."""

import math
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from statistics import fmean

from covshift.benchmark.analysis.contests import against, place
from covshift.benchmark.analysis.line import Line, grouped
from covshift.benchmark.analysis.references import Reference
from covshift.benchmark.analysis.results import Results
from covshift.benchmark.analysis.statistics import VERDICTS, settle


class Track:
    """The methods and controls of one model class, on all the tasks that it was run on.

    Its `field` is those that are ranked on every task. Places are counted against the field alone,
    so that a place means the same on a task with more entrants.
    """

    def __init__(self, suites: Mapping[Results, Sequence[Line]]) -> None:
        self._suites = suites
        self.lines = [line for lines in suites.values() for line in lines]
        self.methods = grouped(self.lines, lambda line: line.method)
        family = {ln.task: r.run.manifest.tasks[ln.task].family for r in suites for ln in suites[r]}
        self.families = grouped(family, family.__getitem__)
        self.n_tasks = len(family)
        ranked = [line for line in self.lines if line.ranked]
        counts = Counter(line.method for line in ranked)
        self.field = {method for method, count in counts.items() if count == self.n_tasks}
        self._places = {
            line: place(line, (other for other in own if other.method in self.field))
            for own in grouped(ranked, lambda line: line.task).values()
            for line in own
        }

    def of(self, method: str, family: str) -> list[Line]:
        """The method's ranked lines in a family."""
        tasks = self.families[family]
        return [line for line in self.methods.get(method, ()) if line.ranked and line.task in tasks]

    def mean_rank(self, method: str, family: str | None = None) -> float:
        """The mean place over each family's tasks, then over families; NaN if it has no place."""
        own = (self.of(method, name) for name in ([family] if family else self.families))
        means = [fmean(self._places[line] for line in lines) for lines in own if lines]
        return float(settle(fmean(means))) if means else math.nan

    def order(self) -> list[list[str]]:
        """The field by mean rank, then likewise the methods that lack some tasks."""
        ranks = {method: self.mean_rank(method) for method in self.methods}
        methods = sorted(ranks, key=lambda m: math.inf if math.isnan(ranks[m]) else ranks[m])
        bands = grouped(methods, lambda method: method in self.field)
        return [bands[whole] for whole in (True, False) if whole in bands]

    def verdicts(self, reference: Reference) -> dict[Line, str]:
        return {
            line: contest.verdict
            for results, lines in self._suites.items()
            for line, contest in against(results.run.manifest, lines, reference).items()
        }

    def votes(self, method: str, verdicts: Mapping[Line, str]) -> list[float]:
        """The votes that it wins, ties and loses, when a family's one is split among its tasks."""
        return [
            math.fsum(
                sum(verdicts.get(line) == verdict for line in self.of(method, family)) / len(tasks)
                for family, tasks in self.families.items()
            )
            for verdict in VERDICTS
        ]


def tracks(suites: Iterable[Results]) -> dict[str, Track]:
    """A track for each model class, the image network being a class of its own.

    A task counts once, from the first suite that ranks it. Suites that vary the settings of one
    method are left out.
    """
    found: dict[str, dict[Results, list[Line]]] = {}
    seen = set()
    for results in suites:
        manifest = results.run.manifest
        contenders = (ln for ln in results.lines if ln.role != "oracle" and not manifest.varies)
        for (task, model), lines in grouped(contenders, lambda ln: (ln.task, ln.model)).items():
            if (task, model) not in seen and any(line.ranked for line in lines):
                seen.add((task, model))
                name = f"{model} on images" if manifest.tasks[task].image else model
                found.setdefault(name, {}).setdefault(results, []).extend(lines)
    return {name: Track(found[name]) for name in sorted(found)}

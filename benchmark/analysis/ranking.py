"""One ranking of methods, each with its model, over the real tables of a run."""

import math
from collections.abc import Iterable, Sequence
from functools import cache, cached_property
from statistics import fmean
from typing import NamedTuple

import numpy as np

from covshift.benchmark.analysis.ratios import (
    LogRatios,
    Ratio,
    log_ratios,
    method_ratios,
    on_real_tables,
    summarise,
)
from covshift.benchmark.analysis.references import ERM
from covshift.benchmark.analysis.results import Results
from covshift.benchmark.analysis.statistics import settle
from covshift.benchmark.analysis.summaries import Summary, grouped
from covshift.common.messages import nearest

OUTSIDE_REFERENCE = "catboost"


class Pairing(NamedTuple):
    """A method with its model. One that brings its own model has none here."""

    method: str
    model: str
    label: str
    role: str

    @property
    def name(self) -> str:
        return f"{self.label} on {self.model}" if self.model else self.label


class Ranking:
    """Every pairing faces one `reference`, which is ERM on the model that suits it best.

    Where a method does not apply to a table, ERM on the same model stands in, as it would for a
    user. A table on which it failed is not filled, and the pairing is then left out of the `field`.
    """

    def __init__(self, results: Results) -> None:
        self.results = results
        self.summaries = _by_pairing(on_real_tables(results))
        self.erms = [pairing for pairing in self.summaries if pairing.method == "erm"]
        self.reference = min(self.erms, key=self._standing_of_erm)
        self.tasks = list(self.scored(self.reference))
        self.logs = self._logs(self.reference)
        self.n_tables = len(self.logs.get(self.reference, ()))
        ranked = (
            pairing
            for pairing, logs in self.logs.items()
            if pairing.role != "oracle" and len(logs) == self.n_tables > 0
        )
        self.field = sorted(ranked, key=lambda pairing: fmean(self.logs[pairing].values()))
        self._on_same_model = cache(self._compare_on_same_model)

    @classmethod
    def of(cls, results: Results) -> "Ranking | None":
        """None unless the run has ERM and something else on several real tables."""
        if not any(one.method == "erm" and one.complete for one in on_real_tables(results)):
            return None
        ranking = cls(results)
        return ranking if ranking.n_tables > 1 and len(ranking.field) > 1 else None

    def scored(self, pairing: Pairing) -> dict[str, Summary]:
        """By task, the pairing's own complete summaries."""
        return {summary.task: summary for summary in self.summaries[pairing] if summary.complete}

    @cached_property
    def ratios(self) -> dict[Pairing, Ratio]:
        return self.against(self.reference)

    def against(self, reference: Pairing) -> dict[Pairing, Ratio]:
        """The ratio of each other pairing to `reference`. They form one family of tests."""
        logs = self.logs if reference == self.reference else self._logs(reference)
        others = {pairing: own for pairing, own in logs.items() if pairing != reference}
        return summarise(others, {pairing for pairing in others if pairing.role == "oracle"})

    def on_same_model(self, tasks: Sequence[str] | None = None) -> dict[Pairing, Ratio]:
        """Each method's ratio to ERM on the same model, over those `tasks` that it applies to."""
        return self._on_same_model(tuple(self.tasks if tasks is None else tasks))

    def mean_ranks(self, pairings: Sequence[Pairing]) -> dict[Pairing, float]:
        """Among these members of the field. Equal scores share their ranks."""
        tables = list(self.logs[self.reference])
        logs = np.array([[self.logs[pairing][table] for table in tables] for pairing in pairings])
        ahead, level = ((compare(logs, logs[:, None])).sum(1) for compare in (np.less, np.equal))
        ranks = ahead + (level + 1) / 2  # [pairings, tables]
        return dict(zip(pairings, settle(ranks.mean(axis=1)).tolist(), strict=True))

    def best(self, *methods: str) -> Pairing | None:
        """The first of the field that has one of these methods."""
        return next((pairing for pairing in self.field if pairing.method in methods), None)

    def shortlist(self, top: int, *also: Pairing | None) -> list[Pairing]:
        """The `top` methods, each on its best model, with CatBoost, every ERM and `also`."""
        methods = (p for p in self.field if p.role == "method" and p not in self.erms)
        leaders = [own[0] for own in grouped(methods, lambda pairing: pairing.method).values()]
        # The reference needs a rival, even where that is only a control.
        rival = next(pairing for pairing in self.field if pairing != self.reference)
        kept = {
            *(leaders or [rival])[:top],
            self.field[0],
            self.best(OUTSIDE_REFERENCE),
            *self.erms,
            *also,
        }
        return [pairing for pairing in self.field if pairing in kept]

    def find(self, text: str) -> list[Pairing]:
        """The pairings that a user means by `METHOD` or `METHOD:MODEL`."""
        names = {p: (p.method, f"{p.method}:{p.model}".removesuffix(":")) for p in self.summaries}
        if found := [pairing for pairing in names if text in names[pairing]]:
            return found
        choices = (name for own in names.values() for name in own)
        raise ValueError(f"no real table has results for {text!r}; {nearest(text, choices)}")

    def _compare_on_same_model(self, tasks: Sequence[str]) -> dict[Pairing, Ratio]:
        summaries = (one for one in on_real_tables(self.results) if one.task in tasks)
        by_model = grouped(summaries, lambda summary: summary.model)
        ratios = {
            pair: ratio
            for own in by_model.values()
            for pair, ratio in method_ratios(self.results, ERM, own).items()
        }
        methods = (pairing for pairing in self.summaries if pairing.role == "method")
        return {p: ratios[p.method, p.model] for p in methods if (p.method, p.model) in ratios}

    def _standing_of_erm(self, pairing: Pairing) -> tuple[int, float]:
        own = self.scored(pairing).values()
        return -len(own), math.fsum(one.root * math.log(one.error or 1) for one in own)

    def _logs(self, reference: Pairing) -> dict[Pairing, LogRatios]:
        manifest, rivals = self.results.run.manifest, self._filled(reference)
        return {
            pairing: log_ratios(
                manifest, ((own[t], rivals[t]) for t in self.tasks if t in own and t in rivals)
            )
            for pairing in self.summaries
            for own in [self._filled(pairing)]
        }

    def _filled(self, pairing: Pairing) -> dict[str, Summary]:
        skipped = {one.task for one in self.summaries[pairing] if one.fits["skipped"]}
        erms = (erm for erm in self.erms if erm.model == pairing.model and pairing.role != "oracle")
        stand_ins = {t: one for erm in erms for t, one in self.scored(erm).items() if t in skipped}
        return stand_ins | self.scored(pairing)


def _by_pairing(summaries: Iterable[Summary]) -> dict[Pairing, list[Summary]]:
    """A method with a model of its own is shown beside each of a suite's, and counts once here."""
    found = {}
    for method, own in grouped(summaries, lambda summary: summary.method).items():
        alone = any(summary.own_model for summary in own)
        for summary in own:
            pairing = Pairing(method, "" if alone else summary.model, summary.label, summary.role)
            found[pairing, summary.task] = summary
    keys = grouped(found, lambda key: key[0])
    return {
        pairing: [found[key] for key in own]
        for pairing, own in keys.items()
        if not all(found[key].fits["skipped"] for key in own)
    }

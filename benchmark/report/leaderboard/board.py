"""What the leaderboard says under each selection rule, apart from any format."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cache

from covshift.benchmark.analysis.ranking import OUTSIDE_REFERENCE, Ranking
from covshift.benchmark.analysis.ratios import real_tables
from covshift.benchmark.analysis.references import ERM
from covshift.benchmark.analysis.run import Run
from covshift.benchmark.analysis.selection import RULES
from covshift.benchmark.analysis.standings import Track, tracks
from covshift.benchmark.analysis.summaries import grouped
from covshift.benchmark.report import conclusions, details, overview, ranking_charts
from covshift.benchmark.report.document import Block, Section
from covshift.benchmark.report.leaderboard import shift
from covshift.benchmark.report.leaderboard.choices import choices
from covshift.benchmark.report.leaderboard.tracks import has_images, subject, track_table
from covshift.benchmark.report.page import View
from covshift.benchmark.report.ranking import per_table, ranking_table
from covshift.benchmark.report.run_report import Report

_TERMS = (
    "ERM is ordinary training. RSW is random sample weighting (He et al., AAAI 2023). Two methods "
    "are covshift's own: stack blends linear models, trees and networks, and blanket searches for "
    "the fewest features that predict well. A control is a plain predictor that makes no claim "
    "about shift. An environment is a period, a site or another group of rows, and every score "
    "here is that of the worst test environment."
)
_UNLABELLED = (
    "These methods also read unlabelled rows from the test environments. They and their ERM are "
    "scored on the remaining rows, so they are never ranked with the others."
)


class Board:
    def __init__(self, runs: Sequence[Run]) -> None:
        self.reports = {run.manifest.suite: Report(run) for run in runs}
        self.rules = [r for r in RULES if any(r in one.rules for one in self.reports.values())]
        on_tables = [one for one in self.reports.values() if real_tables(one.run.manifest)]
        # Only a run with unlabelled target rows has the weighted score.
        self.real = next((one for one in on_tables if "weighted" not in one.rules), None)
        self.unlabelled = next((one for one in on_tables if "weighted" in one.rules), None)
        self.tracks = cache(self._tracks)

    def views(self, rule: str) -> dict[str, View]:
        """By heading, the parts that the records have something for."""
        real, unlabelled = _ranking(self.real, rule), _ranking(self.unlabelled, rule)
        views = {"What the results show": View([*self.opening(rule), _TERMS])}
        if real:
            views |= {
                "Real tables": _real_tables(real),
                "The model, the method or the rule?": View(self.choices(rule)),
                "Real tables, by kind of shift": _by_shift(real),
                "Real tables, by model class": View(overview.ratio_tables(real.results, ERM)),
            }
        if unlabelled:
            tables = overview.ratio_tables(unlabelled.results, ERM)
            views["With unlabelled target rows"] = View(
                [_UNLABELLED, *conclusions.on_same_model(unlabelled), *tables],
                [
                    Section("One ranking over the models", [ranking_table(unlabelled)]),
                    *_each_table(unlabelled),
                ],
            )
        by_kind = grouped(self.tracks(rule), has_images)
        for title, own in (("Simulations", by_kind.get(False)), ("Images", by_kind.get(True))):
            if own:
                views[title] = View(
                    [b for track in own for b in (_best(track), track_table(track))]
                )
        return {title: view for title, view in views.items() if view.blocks}

    def opening(self, rule: str) -> list[str]:
        """What is best on real tables and on simulations, and where RSW stands."""
        real, unlabelled = _ranking(self.real, rule), _ranking(self.unlabelled, rule)
        paragraphs, rsw = [], []
        if real:
            paragraphs += [conclusions.best_on_tables(real), *conclusions.on_same_model(real)]
            rsw += conclusions.rsw_on_tables(real)
        elif unlabelled:
            where = "real tables with unlabelled target rows"
            paragraphs.append(conclusions.best_on_tables(unlabelled, where))
        if main := self._main_simulations(rule):
            first, *others = main
            sentences = [
                _best(first),
                *(f"With the {t.model} model, {conclusions.best_on_track(t)}" for t in others),
            ]
            paragraphs.append(" ".join(sentences))
            rsw += self._rsw_on_simulations(first)
        return [*paragraphs, *rsw]

    def choices(self, rule: str) -> list[Block]:
        real = _ranking(self.real, rule)
        if not (self.real and real):
            return []
        rules, tables = dict(self.real.rule_ratios), [*self.real.rule_tables]
        if self.unlabelled and "weighted" in self.unlabelled.rule_ratios:
            rules["weighted"] = self.unlabelled.rule_ratios["weighted"]
            tables += self.unlabelled.rule_tables
        return [*choices(real, rules), *overview.model_tables(real.results, ERM), *tables]

    def _tracks(self, rule: str) -> list[Track]:
        return tracks(one.under(rule) for one in self.reports.values() if rule in one.rules)

    def _main_simulations(self, rule: str) -> list[Track]:
        """The tracks of the family with the most tasks."""
        simulated = (track for track in self.tracks(rule) if not has_images(track))
        return next(iter(grouped(simulated, subject).values()), [])

    def _rsw_on_simulations(self, track: Track) -> list[str]:
        """Its published settings and those that a rule picks differ much, so both are given."""
        tracks = {f"On the simulations with the {track.model} model,": track}
        for other in self._main_simulations("default"):
            if other.model == track.model and other is not track:
                tracks["At the published or default settings,"] = other
        found = {opening: conclusions.rsw_on_track(own) for opening, own in tracks.items()}
        sentences = [f"{opening} {text}" for opening, text in found.items() if text]
        return [" ".join(sentences)] if sentences else []


def _ranking(report: Report | None, rule: str) -> Ranking | None:
    return report.ranking(rule) if report and rule in report.rules else None


def _real_tables(ranking: Ranking) -> View:
    blocks: list[Block] = [
        ranking_charts.leaders_chart(ranking),
        ranking_table(ranking),
        ranking_charts.critical_difference_chart(ranking),
        ranking_charts.heat_map_chart(ranking),
        per_table(
            ranking,
            ranking_charts.featured(ranking, 2),
            ranking.best(OUTSIDE_REFERENCE) or ranking.reference,
        ),
    ]
    return View(blocks, _each_table(ranking))


def _each_table(ranking: Ranking) -> list[Section]:
    """Every method's score in every environment under every rule would be most of the page."""
    whole = ranking.results.rule == "validation"
    pairings = ranking.summaries if whole else ranking_charts.featured(ranking, 10)
    shown = {summary for pairing in pairings for summary in ranking.summaries[pairing]}
    sections = details.environment_sections(ranking.results, shown.__contains__)
    note = "These are the leading methods and the references. The validation rule shows them all."
    return sections if whole else [replace(one, blocks=[note, *one.blocks]) for one in sections]


def _by_shift(ranking: Ranking) -> View:
    folded = [
        Section(f"Each method, by {by} of shift", shift.shift_tables(ranking, by))
        for by in shift.SPLITS
    ]
    return View(shift.shift_summary(ranking), folded)


def _best(track: Track) -> str:
    return f"On {subject(track)} with the {track.model} model, {conclusions.best_on_track(track)}"

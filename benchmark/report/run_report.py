"""What a report on one run holds, under every rule that the run offers."""

from collections.abc import Sequence
from functools import cache, cached_property

from covshift.benchmark.analysis.ranking import Ranking
from covshift.benchmark.analysis.ratios import Ratio, real_tables, rule_ratios
from covshift.benchmark.analysis.references import ERM, Reference
from covshift.benchmark.analysis.results import Results
from covshift.benchmark.analysis.run import Run
from covshift.benchmark.analysis.selection import OPTIONAL_RULES
from covshift.benchmark.analysis.standings import suite_tracks
from covshift.benchmark.analysis.summaries import STATISTICS
from covshift.benchmark.report import conclusions, details, overview
from covshift.benchmark.report.charts import OF_TRIALS, charts, why_absent
from covshift.benchmark.report.document import Block, ReportTable, Section
from covshift.benchmark.report.page import PagePart, View
from covshift.benchmark.report.plots import Chart
from covshift.benchmark.report.ranking import ranking_table
from covshift.benchmark.report.ranking_charts import leaders_chart
from covshift.benchmark.report.scores import has_published, score_tables, side_by_side


class Report:
    """Whatever both the files and the page hold is worked out once."""

    def __init__(self, run: Run, reference: Reference | None = None) -> None:
        self.run, self.reference = run, reference
        self.rules = run.rules
        self.own_rules = self.offered(run.manifest.rules)
        self.under = cache(lambda rule: Results(run, rule))
        self.ranking = cache(lambda rule: Ranking.of(self.under(rule)))
        self.paired_tests = cache(self._paired_tests)
        self._charts = cache(lambda request, rule: charts(self.under(rule), request))

    def offered(self, rules: Sequence[str]) -> list[str]:
        """`rules` without those that the records have no scores for."""
        kept = [rule for rule in rules if rule in self.rules or rule not in OPTIONAL_RULES]
        return kept or ["validation"]

    def conclusions(self, rules: Sequence[str]) -> list[str]:
        """A few paragraphs that say what the tables show. Over real tables, the last rule's do."""
        if ranking := self.ranking(rules[-1]):
            return [
                conclusions.best_on_tables(ranking, f"real tables, under the {rules[-1]} rule"),
                *conclusions.on_same_model(ranking),
                *conclusions.rsw_on_tables(ranking),
            ]
        tracks = [track for rule in rules for track in suite_tracks(self.under(rule))]
        return list(map(conclusions.of_track, tracks)) or ["No method has complete results yet."]

    def charts(self, requests: Sequence[str], rules: Sequence[str]) -> list[Chart]:
        """The figures that can be had. Those of selected fits are drawn under each of `rules`."""
        return [
            chart
            for request in requests
            for rule in (["validation"] if request.startswith(OF_TRIALS) else rules)
            for chart in self._charts(request, rule)
        ]

    def absent_figures(self, requests: Sequence[str]) -> list[str]:
        """A sentence for each figure that cannot be had."""
        absent = (one for one in requests if not self.charts([one], self.own_rules))
        return [why_absent(self.run, request) for request in absent]

    def overview(
        self, rules: Sequence[str], reference: Reference | None = None
    ) -> list[ReportTable]:
        """The summary over real tables, if there are several. The last rule orders it."""
        if not real_tables(self.run.manifest):
            return []
        reference = reference or self.reference or ERM
        *beside, results = map(self.under, rules)
        ratios = overview.ratio_tables(results, reference, beside)
        if not ratios:
            return []
        return [*ratios, *overview.model_tables(results, reference), *self.rule_tables]

    def tests_asked_for(self, rule: str) -> list[Block]:
        """The paired tests on each task against the reference that the user named, if any."""
        if self.reference is None:
            return []
        tables = details.paired_tables(self.under(rule), self.reference)
        name = self.reference.name
        return [*tables] or [f"No task has complete results for both {name} and another method."]

    def diagnostics(self, rule: str) -> list[ReportTable]:
        results = self.under(rule)
        return [table for kind in details.DETAILS for table in details.detail_tables(results, kind)]

    @cached_property
    def rule_ratios(self) -> dict[str, Ratio]:
        return rule_ratios(self.under("validation"), self._other_rules)

    @cached_property
    def rule_tables(self) -> list[ReportTable]:
        return overview.rule_tables(self.rule_ratios, self._other_rules)

    @cached_property
    def rules_side_by_side(self) -> list[ReportTable]:
        results = [self.under(rule) for rule in self.rules]
        return side_by_side(results, STATISTICS[::-1] if has_published(results[0]) else ["worst"])

    @property
    def main_tables(self) -> list[ReportTable]:
        """The summary over real tables, or else the scores under the suite's own rules."""
        scores = (table for rule in self.own_rules for table in score_tables(self.under(rule)))
        return self.overview(self.own_rules) or list(scores)

    def part(self, title: str, figures: Sequence[str], *, brief: bool = False) -> PagePart:
        """The run's share of a page; if `brief`, without what few readers open."""
        of_trials = [request for request in figures if request.startswith(OF_TRIALS)]
        of_picks = [request for request in figures if request not in of_trials]
        always: list[Block] = [*self.charts(of_trials, ()), *self.absent_figures(figures)]
        beside = not brief or has_published(self.under("validation"))
        folded = [
            Section("The rules side by side", self.rules_side_by_side if beside else []),
            Section("Fits and training time", details.effort_tables(self.under("validation"))),
        ]
        views = {rule: self._view(rule, of_picks, brief) for rule in self.rules}
        return PagePart(title, views, always=View(always, folded))

    def _view(self, rule: str, figures: Sequence[str], brief: bool) -> View:
        results, ranking = self.under(rule), self.ranking(rule)
        blocks: list[Block] = [*self.conclusions([rule])]
        if ranking:
            blocks += [leaders_chart(ranking), ranking_table(ranking)]
        blocks += [
            *self.overview([rule]),
            *score_tables(results, narrow=False),
            *self.tests_asked_for(rule),
            *self.charts(figures, [rule]),
        ]
        folded = [
            *details.environment_sections(results),
            Section("Against ERM and the best control", [] if brief else self.paired_tests(rule)),
            Section("Diagnostics", [] if brief else self.diagnostics(rule)),
            Section("Chosen hyperparameters", details.setting_tables(results)),
        ]
        return View(blocks, folded)

    @property
    def _other_rules(self) -> list[Results]:
        return [self.under(rule) for rule in self.rules if rule != "validation"]

    def _paired_tests(self, rule: str) -> list[ReportTable]:
        results = self.under(rule)
        return [t for one in details.REFERENCES for t in details.paired_tables(results, one)]

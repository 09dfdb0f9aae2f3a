"""Generated blocks in Markdown pages, so that the figures they quote come from the records.

    <!-- covshift: scores suite=table1 rules=default,validation methods=erm,rsw-mip -->
    (replaced)
    <!-- /covshift -->

docs/reports.md lists the kinds of block and their options.
"""

import inspect
import re
import shlex
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

import pandas as pd

from covshift.benchmark.analysis.ranking import Pairing, Ranking
from covshift.benchmark.analysis.references import find_reference
from covshift.benchmark.analysis.shift import GAPS
from covshift.benchmark.analysis.summaries import STATISTICS, Summary, grouped
from covshift.benchmark.catalogue import bundled_suites
from covshift.benchmark.report import details
from covshift.benchmark.report.document import Block, ReportTable, Section
from covshift.benchmark.report.formats import format_sections
from covshift.benchmark.report.layout import Keep
from covshift.benchmark.report.leaderboard.audits import AUDIT_TABLES
from covshift.benchmark.report.leaderboard.board import Board
from covshift.benchmark.report.leaderboard.costs import time_table
from covshift.benchmark.report.leaderboard.shift import SPLITS, shift_summary, shift_tables
from covshift.benchmark.report.leaderboard.tracks import has_images, track_table
from covshift.benchmark.report.ranking import per_table, ranking_table
from covshift.benchmark.report.ranking_charts import featured
from covshift.benchmark.report.run_report import Report
from covshift.benchmark.report.scores import PAPER, side_by_side
from covshift.common.messages import choose

_BLOCK = re.compile(
    r"^```.*?^```"  # an example of a block is left alone
    r"|^(?P<open><!-- covshift:(?P<request>[^\n]*?)-->)[ \t]*\n"
    r"(?:(?!^<!-- covshift:).)*?^(?P<close><!-- /covshift -->)"
    r"|^(?P<unclosed><!-- covshift:)",
    re.MULTILINE | re.DOTALL,
)
KINDS = (
    *("conclusions", "ranking", "tables", "summary", "shift", "rules", "choices"),
    *("headline", "scores", "versus", "diagnostics", "time", "audit"),
)


class _Unpublished(Exception):
    """The block's suite or audit has no records here, as when only some suites were built."""


@dataclass(frozen=True)
class Blocks:
    """Each of `KINDS` is a method here, whose parameters are the block's options."""

    board: Board
    audits: Mapping[str, pd.DataFrame] = field(default_factory=dict)

    def refresh(self, text: str, source: object) -> str:
        """`text` with each block rendered anew. One whose suite has no records stays as it is."""

        def rendered(block: re.Match[str]) -> str:
            if block["unclosed"]:
                raise ValueError(f"{source}: a generated block lacks its <!-- /covshift --> line")
            if not block["open"]:
                return block[0]
            try:
                content = self._content(block["request"])
            except _Unpublished:
                return block[0]
            except ValueError as error:
                raise ValueError(f"{source}: {block['open']}: {error}") from error
            body = format_sections([Section("", content)], "markdown")
            return f"{block['open']}\n\n{body}\n{block['close']}"

        return _BLOCK.sub(rendered, text)

    def conclusions(self, suite: str = "", rule: str = "validation") -> list[str]:
        if suite:
            return self._report(suite).conclusions([rule])
        return self.board.opening(choose("selection rule", rule, self.board.rules))

    def ranking(
        self, suite: str = "real", rule: str = "validation", top: str = "", methods: str = ""
    ) -> list[ReportTable]:
        ranking = self._ranking(suite, rule)
        return [ranking_table(ranking, _pairings(ranking, top, methods))]

    def tables(
        self,
        suite: str = "real",
        rule: str = "validation",
        top: str = "",
        methods: str = "",
        against: str = "",
    ) -> list[ReportTable]:
        ranking = self._ranking(suite, rule)
        references = ranking.find(against) if against else [ranking.reference]
        if len(references) > 1:
            raise ValueError(f"{against} ran on several models; name one, as in {against}:MODEL")
        pairings = _pairings(ranking, top, methods) or featured(ranking, 2)
        return [per_table(ranking, pairings, references[0])]

    def shift(
        self,
        suite: str = "real",
        rule: str = "validation",
        by: str = "",
        gap: str = "oracle",
        methods: str = "",
        models: str = "",
    ) -> list[ReportTable]:
        ranking, gap = self._ranking(suite, rule), choose("gap", gap, GAPS)
        if not by:
            if methods or models:
                raise ValueError("methods and models narrow the tables of by=kind or by=size")
            return shift_summary(ranking, gap)
        known = [erm.model for erm in ranking.erms]
        wanted = [choose("model", name, known) for name in _names(models)] or known
        only = [
            p for p in _pairings(ranking, "", methods) or ranking.summaries if p.model in wanted
        ]
        return shift_tables(ranking, choose("split", by, SPLITS), gap, only)

    def rules(self, suite: str = "real") -> list[ReportTable]:
        return self._report(suite).rule_tables

    def choices(self, rule: str = "validation") -> list[Block]:
        if self.board.real is None:
            raise _Unpublished
        return self.board.choices(choose("selection rule", rule, self.board.real.rules))

    def headline(self, tracks: str = "", rule: str = "validation") -> list[ReportTable]:
        found = self.board.tracks(choose("selection rule", rule, self.board.rules))
        named = grouped(found, lambda t: f"{t.model} on images" if has_images(t) else t.model)
        return [track_table(t) for name in _names(tracks) or named for t in named.get(name, ())]

    def time(self) -> list[ReportTable]:
        return [time_table([report.run for report in self.board.reports.values()])]

    def scores(
        self, suite: str, rules: str = "validation", statistics: str = "worst", **rows: str
    ) -> list[ReportTable]:
        report, names = self._report(suite), _names(rules)
        results = [report.under(rule) for rule in names if rule != PAPER]
        if not results:
            raise ValueError("rules must name a selection rule")
        return side_by_side(
            results,
            [choose("statistic", name, STATISTICS) for name in _names(statistics)],
            paper=PAPER in names,
            narrow=False,
            keep=_keep(results[0].summaries, rows),
        )

    def versus(
        self, suite: str, against: str = "erm", rule: str = "validation", **rows: str
    ) -> list[ReportTable]:
        results = self._report(suite).under(rule)
        reference = find_reference(results.run.manifest, against)
        return details.paired_tables(results, reference, _keep(results.summaries, rows))

    def summary(
        self, suite: str, against: str = "erm", rule: str = "validation"
    ) -> list[ReportTable]:
        report = self._report(suite)
        return report.overview([rule], find_reference(report.run.manifest, against))

    def diagnostics(
        self, suite: str, show: str, rule: str = "validation", **rows: str
    ) -> list[ReportTable]:
        results = self._report(suite).under(rule)
        kind = choose("diagnostic", show, details.DETAILS)
        return details.detail_tables(results, kind, _keep(results.summaries, rows))

    def audit(self, show: str) -> list[ReportTable]:
        name, table = AUDIT_TABLES[choose("audit table", show, AUDIT_TABLES)]
        if name not in self.audits:
            raise _Unpublished
        return [table(self.audits[name])]

    def _content(self, request: str) -> list[Block]:
        name, *words = shlex.split(request) or [""]
        kind = getattr(self, choose("kind of block", name, KINDS))
        options = {key: value for key, _, value in (word.partition("=") for word in words)}
        caption = choose("caption", options.pop("caption", "yes"), ("yes", "no")) == "yes"
        try:
            inspect.signature(kind).bind(**options)
        except TypeError as error:
            raise ValueError(error) from None
        return [
            replace(block, caption="") if isinstance(block, ReportTable) and not caption else block
            for block in kind(**options)
        ]

    def _report(self, suite: str) -> Report:
        if suite not in self.board.reports:
            choose("suite", suite, [*self.board.reports, *bundled_suites()])
            raise _Unpublished
        return self.board.reports[suite]

    def _ranking(self, suite: str, rule: str) -> Ranking:
        ranking = self._report(suite).ranking(rule)
        if ranking is None:
            raise ValueError(f"{suite} does not have ERM and another method on several real tables")
        return ranking


def _pairings(ranking: Ranking, top: str, methods: str) -> list[Pairing] | None:
    """Those that the options `top` and `methods` ask for; None if neither is given."""
    if top and not top.isdecimal():
        raise ValueError(f"top must be a whole number, not {top!r}")
    named = (pairing for name in _names(methods) for pairing in ranking.find(name))
    return list(dict.fromkeys([*(featured(ranking, int(top)) if top else ()), *named])) or None


def _keep(summaries: Sequence[Summary], options: Mapping[str, str]) -> Keep:
    """The summaries that the options `tasks`, `methods` and `models` leave."""
    wanted = {}
    for option, value in options.items():
        kind = choose("option", option, ("tasks", "methods", "models")).removesuffix("s")
        known = [getattr(summary, kind) for summary in summaries]
        wanted[kind] = {choose(kind, name, known) for name in _names(value)}
    return lambda summary: all(getattr(summary, kind) in names for kind, names in wanted.items())


def _names(option: str) -> Sequence[str]:
    return [name for name in option.split(",") if name]

"""Generated blocks in Markdown pages, so that the figures they quote come from the records.

    <!-- covshift: scores suite=table1 rules=default,validation methods=erm,rsw-mip -->
    (replaced)
    <!-- /covshift -->

docs/reports.md lists the kinds of block and their options.
"""

import inspect
import re
import shlex
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace

from covshift.benchmark.analysis.references import find_reference
from covshift.benchmark.analysis.summaries import STATISTICS, Summary
from covshift.benchmark.catalogue import bundled_suites
from covshift.benchmark.report import details, ranking
from covshift.benchmark.report.document import ReportTable, Section
from covshift.benchmark.report.formats import format_sections
from covshift.benchmark.report.layout import Keep
from covshift.benchmark.report.output import Report
from covshift.benchmark.report.scores import PAPER, side_by_side
from covshift.common.messages import choose

_OPENING = re.compile(r"^<!-- covshift:", re.MULTILINE)
_BLOCK = re.compile(
    r"^(?P<open><!-- covshift:(?P<request>[^\n]*?)-->)[ \t]*\n"
    r"(?:(?!^<!-- covshift:).)*?^(?P<close><!-- /covshift -->)",
    re.MULTILINE | re.DOTALL,
)


class _Unpublished(Exception):
    """The block's suite has no records here, as when only some suites were built."""


@dataclass(frozen=True)
class Blocks:
    """Each public method but `refresh` is a kind of block, and its parameters are the options."""

    reports: Mapping[str, Report]
    standings: ranking.Standings

    def refresh(self, text: str, source: object) -> str:
        """`text` with each block rendered anew. One whose suite has no records stays as it is."""

        def rendered(block: re.Match[str]) -> str:
            try:
                tables = self._tables(block["request"])
            except _Unpublished:
                return block[0]
            except ValueError as error:
                raise ValueError(f"{source}: {block['open']}: {error}") from error
            body = format_sections([Section("", tables)], "markdown")
            return f"{block['open']}\n\n{body}\n{block['close']}"

        refreshed, count = _BLOCK.subn(rendered, text)
        if count != len(_OPENING.findall(text)):
            raise ValueError(f"{source}: a generated block lacks its <!-- /covshift --> line")
        return refreshed

    def headline(self, tracks: str = "", rule: str = "validation") -> list[ReportTable]:
        choose("selection rule", rule, self.standings)
        tables = ranking.overall_tables(self.standings, rule, brief=True)
        return [tables[track] for track in _names(tracks) or tables if track in tables]

    def time(self) -> list[ReportTable]:
        return [ranking.time_table([report.run for report in self.reports.values()])]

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

    def _tables(self, request: str) -> list[ReportTable]:
        kinds: dict[str, Callable[..., list[ReportTable]]] = {
            kind.__name__: kind
            for kind in (
                self.headline,
                self.time,
                self.scores,
                self.versus,
                self.summary,
                self.diagnostics,
            )
        }
        name, *words = shlex.split(request) or [""]
        kind = kinds[choose("kind of block", name, kinds)]
        options = {key: value for key, _, value in (word.partition("=") for word in words)}
        caption = choose("caption", options.pop("caption", "yes"), ("yes", "no")) == "yes"
        try:
            inspect.signature(kind).bind(**options)
        except TypeError as error:
            raise ValueError(error) from None
        return [table if caption else replace(table, caption="") for table in kind(**options)]

    def _report(self, suite: str) -> Report:
        if suite not in self.reports:
            choose("suite", suite, [*self.reports, *bundled_suites()])
            raise _Unpublished
        return self.reports[suite]


def _keep(summaries: Sequence[Summary], options: Mapping[str, str]) -> Keep:
    """The summaries that the options `tasks`, `methods` and `models` leave."""
    wanted = {}
    for option, value in options.items():
        field = choose("option", option, ("tasks", "methods", "models")).removesuffix("s")
        known = [getattr(summary, field) for summary in summaries]
        wanted[field] = {choose(field, name, known) for name in _names(value)}
    return lambda summary: all(getattr(summary, field) in names for field, names in wanted.items())


def _names(option: str) -> Sequence[str]:
    return [name for name in option.split(",") if name]

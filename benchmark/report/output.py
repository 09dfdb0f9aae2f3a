"""A run's report: as one string for the terminal, or as a folder of files."""

import logging
from collections.abc import Sequence
from functools import cache, cached_property
from itertools import product
from pathlib import Path

import pandas as pd

from covshift.benchmark.analysis.ratios import real_tables
from covshift.benchmark.analysis.references import ERM, Reference, find_reference
from covshift.benchmark.analysis.results import Results
from covshift.benchmark.analysis.run import Run
from covshift.benchmark.analysis.selection import OPTIONAL_RULES, RULES
from covshift.benchmark.analysis.summaries import STATISTICS
from covshift.benchmark.analysis.trials import all_trials, varied
from covshift.benchmark.report import details, files, overview
from covshift.benchmark.report.charts import FIGURES, charts, why_absent
from covshift.benchmark.report.document import ReportTable, Section
from covshift.benchmark.report.formats import format_sections, to_csv
from covshift.benchmark.report.page import PagePart, View, page
from covshift.benchmark.report.plots import Chart
from covshift.benchmark.report.scores import has_published, score_tables, side_by_side
from covshift.benchmark.report.trial_charts import EVERY_TRIAL
from covshift.common.messages import choose

SUFFIXES = {"text": "txt", "markdown": "md", "latex": "tex"}
FORMATS = (*SUFFIXES, "csv", "html")
MOST_TASKS = 6
"""With more tasks, a terminal gets the summary over real tables without each task's scores."""

_log = logging.getLogger("covshift")


def render(
    run: Run,
    rule: str | Sequence[str] = "validation",
    format: str = "text",
    sections: Sequence[Section] = (),
    *,
    against: str | None = None,
    full: bool = False,
) -> str:
    """The run's tables under one rule or several, followed by `sections`.

    A run over several real tables opens with their summary. Text and Markdown go on to set the
    rules and the paper's figures side by side, where there is more than one of these. HTML holds
    every rule, and opens at the last one given. `against` is `METHOD` or `METHOD:MODEL`: it is the
    summary's reference, and adds the paired tests on each task. With `full`, text never leaves out
    each task's scores.
    """
    choose("format", format, FORMATS)
    reference = None if against is None else find_reference(run.manifest, against)
    report = Report(run, reference)
    rules = [rule] if isinstance(rule, str) else report.offered(rule)
    results = [report.under(name) for name in rules]
    if format == "html":
        found = report.charts(report.all_figures)
        return report.page([(c, files.draw(c)["png"]) for c in found], sections, rules[-1])
    if format == "csv":
        frames = [details.paired_frame(r, reference) if reference else r.summary for r in results]
        return to_csv(pd.concat(frames))
    opening = report.overview(rules)
    n_tasks = len(run.manifest.tasks)
    only_tables = len(real_tables(run.manifest)) == n_tasks
    if opening and only_tables and format == "text" and n_tasks > MOST_TASKS and not full:
        hint = "`covshift report DIR --full` adds the scores on each table."
        return format_sections([Section("", [*opening, hint]), *sections], format)
    blocks: list[ReportTable | str] = [*opening, *(t for r in results for t in score_tables(r))]
    if real_tables(run.manifest) and not opening and format == "text":
        blocks.append(
            f"There is no summary over the tables, as it takes complete results for "
            f"{(reference or ERM).name} and another method. --against names another reference."
        )
    if format != "latex" and (len(results) > 1 or has_published(results[0])):
        blocks += side_by_side(results, STATISTICS if run.manifest.varies else ["worst"])
    tests = [block for name in rules for block in report.tests_asked_for(name)]
    return format_sections([Section("", [*blocks, *tests]), *sections], format)


def write_all(
    run: Run,
    folder: Path,
    figures: Sequence[str] | None = None,
    sections: Sequence[Section] = (),
) -> list[Path]:
    """Write tables/, figures/ and report.html into `folder`, and return the files that changed.

    `figures` defaults to the suite's, unless the run has a single method to draw. A figure that is
    not drawn is logged with the reason. `sections` open the page.
    """
    if figures is None:
        figures = run.manifest.figures
        if figures and len({cell.method for cell in run.manifest.cells}) == 1:
            _log.info(
                "The suite's figures are not drawn for a single method; ask for them with "
                "--figures %s",
                ",".join(figures),
            )
            figures = ()
    report, writer = Report(run), files.Writer()
    pictures = report.write(folder, writer, figures)
    writer.text(folder / "report.html", report.page(pictures, sections))
    return writer.changed


class Report:
    """A run under every rule that it offers, each worked out once."""

    def __init__(self, run: Run, reference: Reference | None = None) -> None:
        self.run, self.reference = run, reference
        self.rules = run.rules
        self.own_rules = self.offered(run.manifest.rules)
        self._results: dict[str, Results] = {}
        self._absent_figures: list[str] = []
        # Both the files and the page hold these.
        self._scores = cache(lambda rule: score_tables(self.under(rule)))
        self._paired_tests = cache(self._make_paired_tests)

    def offered(self, rules: Sequence[str]) -> list[str]:
        """`rules` without those that the records have no scores for."""
        kept = [rule for rule in rules if rule in self.rules or rule not in OPTIONAL_RULES]
        return kept or ["validation"]

    def under(self, rule: str) -> Results:
        if rule not in self._results:
            self._results[rule] = Results(self.run, rule)
        return self._results[rule]

    @property
    def all_figures(self) -> list[str]:
        """The suite's own figures, and the boxplot where there are environments to spread over."""
        spread = any(
            len(summary.environments) > 1 for summary in self.under("validation").summaries
        )
        figures = list(self.run.manifest.figures)
        return [*figures, "boxplot"] if spread and "boxplot" not in figures else figures

    def charts(self, requests: Sequence[str]) -> list[Chart]:
        """The figures that can be had. Each of the others is said in the log and on the page."""
        found = []
        for request in requests:
            if not (own := self._charts(request)):
                self._absent_figures.append(why_absent(self.run, request))
                _log.warning("%s", self._absent_figures[-1])
            found += own
        return found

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
        return [*ratios, *overview.model_tables(results, reference), *self._rule_tables]

    def tests_asked_for(self, rule: str) -> list[ReportTable | str]:
        """The paired tests on each task against the reference that the user named, if any."""
        if self.reference is None:
            return []
        tables = details.paired_tables(self.under(rule), self.reference)
        name = self.reference.name
        return [*tables] or [f"No task has complete results for both {name} and another method."]

    def write(
        self, folder: Path, writer: files.Writer, figures: Sequence[str]
    ) -> list[tuple[Chart, bytes]]:
        """Write the tables and figures, and return each figure with its PNG.

        A figure that was asked for earlier stays for as long as it matches the records.
        """
        tables, drawn = folder / "tables", folder / "figures"
        wanted = {c.name: c for c in (*self.charts(figures), *self._still_drawn(drawn, figures))}
        for name, blocks in self._documents().items():
            for format, suffix in SUFFIXES.items():
                text = format_sections([Section("", blocks)], format)
                writer.text(tables / f"{name}.{suffix}", text)
        for rule in self.rules:
            writer.text(tables / f"{rule}.csv", to_csv(self.under(rule).summary))
        if self._overview:
            frames = [overview.ratio_frame(self.under(rule), ERM) for rule in self.rules]
            writer.text(tables / "summary.csv", to_csv(pd.concat(frames)))
        for name, suffix in product((*OPTIONAL_RULES, "summary"), (*SUFFIXES.values(), "csv")):
            writer.remove_others(tables, f"{name}.{suffix}")
        pictures = [(chart, writer.picture(drawn, chart)) for chart in wanted.values()]
        for kind, ending, format in product(FIGURES, (*RULES, EVERY_TRIAL), files.PICTURE_FORMATS):
            writer.remove_others(drawn, f"{kind}-*-{ending}.{format}")
        return pictures

    def _charts(self, request: str) -> list[Chart]:
        return charts([self.under(rule) for rule in self.own_rules], request)

    def _still_drawn(self, folder: Path, figures: Sequence[str]) -> list[Chart]:
        requests = [kind for kind in FIGURES if any(folder.glob(f"{kind}-*.png"))]
        if "sensitivity" in requests:
            requests += [f"sensitivity:{name}" for name in varied(all_trials(self.run))]
        earlier = (chart for one in requests if one not in figures for chart in self._charts(one))
        return [chart for chart in earlier if files.is_drawn(folder, chart)]

    def page(
        self,
        pictures: Sequence[tuple[Chart, bytes]],
        sections: Sequence[Section] = (),
        rule: str = "validation",
    ) -> str:
        extra = [PagePart(section.title, always=View(section.blocks)) for section in sections]
        return page(self.run.manifest.title, [*extra, self.part("Scores", pictures)], rule)

    def part(
        self, title: str, pictures: Sequence[tuple[Chart, bytes]], *, brief: bool = False
    ) -> PagePart:
        """The run's share of a page; if `brief`, without its bulkiest tables."""
        folded = [
            Section("The rules side by side", self._side_by_side),
            Section("Fits and training time", details.effort_tables(self.under("validation"))),
        ]
        views = {rule: self._view(rule, brief) for rule in self.rules}
        return PagePart(title, views, pictures, View(self._absent_figures, folded))

    def _view(self, rule: str, brief: bool) -> View:
        results = self.under(rule)
        folded = [
            Section("Against erm and the best control", self._paired_tests(rule)),
            Section("Each test environment", [] if brief else details.environment_tables(results)),
            Section("Diagnostics", self._diagnostics(rule)),
            Section("Chosen hyperparameters", details.setting_tables(results)),
        ]
        opening = self.overview([rule])
        blocks = [*opening, *score_tables(results, narrow=False), *self.tests_asked_for(rule)]
        return View(blocks, folded, [*opening, *self._scores(rule)])

    def _documents(self) -> dict[str, list[ReportTable]]:
        rules = self.own_rules
        documents = {
            **{rule: self._scores(rule) for rule in self.rules},
            "side-by-side": self._side_by_side,
            "details": [
                *(t for rule in rules for t in self._paired_tests(rule) + self._diagnostics(rule)),
                *details.effort_tables(self.under("validation")),
            ],
        }
        return {**documents, "summary": self._overview} if self._overview else documents

    @cached_property
    def _overview(self) -> list[ReportTable]:
        return self.overview(self.own_rules)

    @cached_property
    def _rule_tables(self) -> list[ReportTable]:
        others = [self.under(rule) for rule in self.rules if rule != "validation"]
        return overview.rule_tables(self.under("validation"), others)

    @cached_property
    def _side_by_side(self) -> list[ReportTable]:
        results = [self.under(rule) for rule in self.rules]
        return side_by_side(results, STATISTICS[::-1] if has_published(results[0]) else ["worst"])

    def _make_paired_tests(self, rule: str) -> list[ReportTable]:
        return [
            table
            for reference in details.REFERENCES
            for table in details.paired_tables(self.under(rule), reference)
        ]

    def _diagnostics(self, rule: str) -> list[ReportTable]:
        return [
            t for kind in details.DETAILS for t in details.detail_tables(self.under(rule), kind)
        ]

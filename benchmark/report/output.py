"""A run's report: as one string for the terminal, or as a folder of files."""

from collections.abc import Sequence
from functools import cached_property
from itertools import product
from pathlib import Path

import pandas as pd

from covshift.benchmark.analysis.line import STATISTICS
from covshift.benchmark.analysis.results import Results
from covshift.benchmark.analysis.run import Run
from covshift.benchmark.analysis.selection import RULES
from covshift.benchmark.report import details, files
from covshift.benchmark.report.charts import FIGURES, Chart, charts
from covshift.benchmark.report.document import Section, Table
from covshift.benchmark.report.formats import format_sections, to_csv
from covshift.benchmark.report.page import Part, View, page
from covshift.benchmark.report.scores import has_published, score_tables, side_by_side
from covshift.common.messages import choose

SUFFIXES = {"text": "txt", "markdown": "md", "latex": "tex"}
FORMATS = (*SUFFIXES, "csv", "html")


def render(
    run: Run,
    rule: str | Sequence[str] = "validation",
    format: str = "text",
    sections: Sequence[Section] = (),
) -> str:
    """The run's tables under one rule or several, followed by `sections`.

    Text and Markdown go on to set the rules and the paper's figures side by side, where there is
    more than one of these. HTML holds every rule, and opens at the last one given.
    """
    choose("format", format, FORMATS)
    report = Report(run)
    results = [report.under(name) for name in ([rule] if isinstance(rule, str) else rule)]
    if format == "html":
        pictures = [
            (chart, files.draw(chart)["png"]) for chart in report.charts(report.all_figures)
        ]
        return report.page(pictures, sections, results[-1].rule)
    if format == "csv":
        return to_csv(pd.concat([r.summary for r in results]))
    tables = [table for r in results for table in score_tables(r)]
    if format != "latex" and (len(results) > 1 or has_published(results[0])):
        tables += side_by_side(results, STATISTICS if run.manifest.varies else ["worst"])
    return format_sections([Section("", tables), *sections], format)


def write_all(
    run: Run,
    folder: Path,
    figures: Sequence[str] | None = None,
    sections: Sequence[Section] = (),
) -> list[Path]:
    """Write tables/, figures/ and report.html into `folder`, and return the files that changed.

    `figures` defaults to the suite's, unless the run has a single method to draw. `sections` open
    the page.
    """
    if figures is None:
        several = len({cell.method for cell in run.manifest.cells}) > 1
        figures = run.manifest.figures if several else ()
    report, writer = Report(run), files.Writer()
    pictures = report.write(folder, writer, figures)
    writer.text(folder / "report.html", report.page(pictures, sections))
    return writer.changed


class Report:
    """A run under every rule, each worked out once."""

    def __init__(self, run: Run) -> None:
        self.run = run
        self._results: dict[str, Results] = {}

    def under(self, rule: str) -> Results:
        if rule not in self._results:
            self._results[rule] = Results(self.run, rule)
        return self._results[rule]

    @property
    def all_figures(self) -> list[str]:
        """The suite's own figures, and the boxplot where there are environments to spread over."""
        spread = any(len(line.environments) > 1 for line in self.under("validation").lines)
        return list(dict.fromkeys([*self.run.manifest.figures, *["boxplot"] * spread]))

    def charts(self, kinds: Sequence[str]) -> list[Chart]:
        rules = self.run.manifest.rules
        return [
            chart for kind in kinds for rule in rules for chart in charts(self.under(rule), kind)
        ]

    def write(
        self, folder: Path, writer: files.Writer, figures: Sequence[str]
    ) -> list[tuple[Chart, bytes]]:
        """Write the tables and figures, and return each figure with its PNG.

        A figure that was asked for earlier stays for as long as it matches the records.
        """
        drawn = folder / "figures"
        earlier = [k for k in FIGURES if k not in figures and any(drawn.glob(f"{k}-*.png"))]
        wanted = self.charts(figures) + [
            c for c in self.charts(earlier) if files.is_drawn(drawn, c)
        ]
        for name, tables in self._documents().items():
            for format, suffix in SUFFIXES.items():
                text = format_sections([Section("", tables)], format)
                writer.text(folder / "tables" / f"{name}.{suffix}", text)
        for rule in RULES:
            text = to_csv(self.under(rule).summary)
            writer.text(folder / "tables" / f"{rule}.csv", text)
        pictures = [(chart, writer.picture(drawn, chart)) for chart in wanted]
        for kind, rule, format in product(FIGURES, RULES, files.PICTURE_FORMATS):
            writer.remove_others(drawn, f"{kind}-*-{rule}.{format}")
        return pictures

    def page(
        self,
        pictures: Sequence[tuple[Chart, bytes]],
        sections: Sequence[Section] = (),
        rule: str = "validation",
    ) -> str:
        extra = [Part(section.title, always=View(section.blocks)) for section in sections]
        return page(self.run.manifest.title, [*extra, self.part("Scores", pictures)], rule)

    def part(
        self, title: str, pictures: Sequence[tuple[Chart, bytes]], *, brief: bool = False
    ) -> Part:
        """The run's share of a page; if `brief`, without its bulkiest tables."""
        folded = [
            Section("The rules side by side", self._side_by_side),
            Section("Fits and training time", details.effort_tables(self.under("validation"))),
        ]
        return Part(
            title, {rule: self._view(rule, brief) for rule in RULES}, pictures, View(folded=folded)
        )

    def _view(self, rule: str, brief: bool) -> View:
        results = self.under(rule)
        folded = [
            Section("Against erm and the best control", self._contests(rule)),
            Section("Each test environment", [] if brief else details.environment_tables(results)),
            Section("Diagnostics", self._diagnostics(rule)),
            Section("Chosen hyperparameters", details.setting_tables(results)),
        ]
        return View(score_tables(results, narrow=False), folded, score_tables(results))

    def _documents(self) -> dict[str, list[Table]]:
        rules = self.run.manifest.rules
        return {
            **{rule: score_tables(self.under(rule)) for rule in RULES},
            "side-by-side": self._side_by_side,
            "details": [
                *(t for rule in rules for t in self._contests(rule) + self._diagnostics(rule)),
                *details.effort_tables(self.under("validation")),
            ],
        }

    @cached_property
    def _side_by_side(self) -> list[Table]:
        results = [self.under(rule) for rule in RULES]
        return side_by_side(results, STATISTICS[::-1] if has_published(results[0]) else ["worst"])

    def _contests(self, rule: str) -> list[Table]:
        return [
            table
            for name, reference in details.REFERENCES.items()
            for table in details.contest_tables(self.under(rule), name, reference)
        ]

    def _diagnostics(self, rule: str) -> list[Table]:
        return [
            t for kind in details.DETAILS for t in details.detail_tables(self.under(rule), kind)
        ]

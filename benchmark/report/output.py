"""A run's report: as one string for the terminal, or as a folder of files."""

import logging
from collections.abc import Sequence
from itertools import product
from pathlib import Path

import pandas as pd

from covshift.benchmark.analysis.ratios import real_tables
from covshift.benchmark.analysis.references import ERM, find_reference
from covshift.benchmark.analysis.run import Run
from covshift.benchmark.analysis.selection import OPTIONAL_RULES, RULES
from covshift.benchmark.analysis.summaries import STATISTICS
from covshift.benchmark.analysis.trials import all_trials, varied
from covshift.benchmark.report import details, files, overview
from covshift.benchmark.report.charts import FIGURES
from covshift.benchmark.report.document import Block, Section
from covshift.benchmark.report.formats import format_sections, to_csv
from covshift.benchmark.report.page import PagePart, View, page
from covshift.benchmark.report.run_report import Report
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
        return _page(report, _with_boxplot(report), sections, rules[-1])
    if format == "csv":
        frames = [details.paired_frame(r, reference) if reference else r.summary for r in results]
        return to_csv(pd.concat(frames))
    opening = report.overview(rules)
    n_tasks = len(run.manifest.tasks)
    only_tables = len(real_tables(run.manifest)) == n_tasks
    if opening and only_tables and format == "text" and n_tasks > MOST_TASKS and not full:
        hint = "`covshift report DIR --full` adds the scores on each table."
        return format_sections([Section("", [*opening, hint]), *sections], format)
    blocks: list[Block] = [*opening, *(t for r in results for t in score_tables(r))]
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
    _write_tables(report, folder / "tables", writer)
    figures = [*figures, *_still_drawn(report, folder / "figures", figures)]
    for chart in report.charts(figures, report.own_rules):
        writer.picture(folder / "figures", chart)
    for kind, ending, format in product(FIGURES, (*RULES, EVERY_TRIAL), files.PICTURE_FORMATS):
        writer.remove_others(folder / "figures", f"{kind}-*-{ending}.{format}")
    writer.text(folder / "report.html", _page(report, figures, sections))
    return writer.changed


def conclude(run: Run) -> str:
    """A few lines for the terminal that say what the run's tables show."""
    report = Report(run)
    section = Section("What these tables show", report.conclusions(report.own_rules))
    return format_sections([section], "text")


def _page(
    report: Report, figures: Sequence[str], sections: Sequence[Section], rule: str = "validation"
) -> str:
    for sentence in report.absent_figures(figures):
        _log.warning("%s", sentence)
    opening = [PagePart(section.title, always=View(section.blocks)) for section in sections]
    return page(report.run.manifest.title, [*opening, report.part("Scores", figures)], rule)


def _with_boxplot(report: Report) -> list[str]:
    """The suite's own figures, and the boxplot where there are environments to spread over."""
    spread = any(len(one.environments) > 1 for one in report.under("validation").summaries)
    figures = list(report.run.manifest.figures)
    return [*figures, "boxplot"] if spread and "boxplot" not in figures else figures


def _write_tables(report: Report, folder: Path, writer: files.Writer) -> None:
    own = report.own_rules
    documents = {
        **{rule: score_tables(report.under(rule)) for rule in report.rules},
        "side-by-side": report.rules_side_by_side,
        "details": [
            *(t for rule in own for t in report.paired_tests(rule) + report.diagnostics(rule)),
            *details.effort_tables(report.under("validation")),
        ],
    }
    frames = {rule: report.under(rule).summary for rule in report.rules}
    if summary := report.overview(own):
        documents["summary"] = summary
        frames["summary"] = pd.concat(
            overview.ratio_frame(report.under(rule), ERM) for rule in report.rules
        )
    for (name, tables), (format, suffix) in product(documents.items(), SUFFIXES.items()):
        writer.text(folder / f"{name}.{suffix}", format_sections([Section("", tables)], format))
    for name, frame in frames.items():
        writer.text(folder / f"{name}.csv", to_csv(frame))
    for name, suffix in product((*OPTIONAL_RULES, "summary"), (*SUFFIXES.values(), "csv")):
        writer.remove_others(folder, f"{name}.{suffix}")


def _still_drawn(report: Report, folder: Path, figures: Sequence[str]) -> list[str]:
    """The figures that were asked for earlier. They stay for as long as they match the records."""
    requests = [kind for kind in FIGURES if any(folder.glob(f"{kind}-*.svg"))]
    if "sensitivity" in requests:
        requests += [f"sensitivity:{name}" for name in varied(all_trials(report.run))]
    return [
        request
        for request in requests
        if request not in figures
        and any(files.is_drawn(folder, c) for c in report.charts([request], report.own_rules))
    ]

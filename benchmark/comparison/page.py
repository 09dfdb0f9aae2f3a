"""The `report/` folder of a comparison: one page, its plots, and the table of methods."""

from collections.abc import Sequence
from pathlib import Path

from covshift.benchmark.analysis.selection import RULES
from covshift.benchmark.comparison import charts, overview, sections, terms
from covshift.benchmark.comparison.destinations import REPORT_FOLDER
from covshift.benchmark.comparison.feature_sections import (
    changing_effects,
    reliance_table,
    unlabelled_findings,
)
from covshift.benchmark.comparison.result import Comparison
from covshift.benchmark.report.document import Block, Section
from covshift.benchmark.report.files import Writer
from covshift.benchmark.report.formats import format_sections, to_csv
from covshift.benchmark.report.output import SUFFIXES
from covshift.benchmark.report.page import PagePart, View, page
from covshift.benchmark.report.plots import Chart

APPLY = (
    "The recommended model has been trained on all rows and stored. To apply it to new rows, run "
    "“covshift predict DIR FILE”, where DIR is the folder of this comparison. With "
    "“--interval 0.9”, each prediction comes with a margin of error."
)


def write_report(folder: Path, result: Comparison) -> None:
    experiment, summary, parts = result.experiment, result.summary, _parts(result)
    writer, rule, report = Writer(), experiment.request.select, folder / REPORT_FOLDER
    tables, figures = report / "tables", report / "figures"
    table = Section("", [sections.methods_table(experiment, result.verdict, summary)])
    for format, suffix in SUFFIXES.items():
        writer.text(tables / f"{rule}.{suffix}", format_sections([table], format))
    writer.text(tables / f"{rule}.csv", to_csv(summary))
    for block in (block for part in parts for block in part.always.blocks):
        if isinstance(block, Chart):
            writer.vector(figures, block)
    for place, names in ((tables, RULES), (figures, charts.NAMES)):
        for name in names:
            writer.remove_others(place, f"{name}.*")
    title = f"Predicting {experiment.title}"
    writer.text(report / "report.html", page(title, parts, rule))


def _parts(result: Comparison) -> list[PagePart]:
    """The answers come first, and then the evidence for them."""
    experiment, verdict, diagnosis = result.experiment, result.verdict, result.diagnosis
    reliance, effects = result.reliance, result.effects
    shifted = overview.what_shifted(experiment, verdict, diagnosis)
    if result.unlabelled:
        shifted += unlabelled_findings(experiment, verdict, result.unlabelled)
    return [
        _part("What was run", overview.what_was_run(experiment), sections.setup(experiment)),
        _part("What to use", overview.what_to_use(verdict)),
        _part(
            "What error to expect",
            [*overview.what_to_expect(verdict), charts.environments_chart(experiment, verdict)],
        ),
        _part("What shifted", shifted),
        _part("What to do", [*result.next_steps(), APPLY]),
        _part(
            "All methods",
            [
                charts.methods_chart(experiment, verdict),
                *sections.methods(experiment, verdict, result.summary),
                *(terms.describe_candidate(one.candidate) for one in verdict.ranking),
            ],
            Section("Each environment's scores", [sections.scores_table(experiment, verdict)]),
        ),
        _part("The shift in detail", sections.shift_tables(experiment, verdict, diagnosis)),
        _part(
            "The features",
            [
                *charts.feature_charts(experiment, reliance, effects),
                changing_effects(experiment, reliance, effects),
            ],
            Section("Reliance in figures", [reliance_table(experiment, verdict, reliance)]),
        ),
        _part("Terms", terms.describe_words(experiment)),
    ]


def _part(title: str, blocks: Sequence[Block], *folded: Section) -> PagePart:
    return PagePart(title, always=View(blocks, folded))

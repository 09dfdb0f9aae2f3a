"""The `report/` folder of a comparison: one page, its plot, and the table of methods."""

from pathlib import Path

import pandas as pd

from covshift.benchmark.analysis.selection import RULES
from covshift.benchmark.comparison import sections
from covshift.benchmark.comparison.experiment import Experiment
from covshift.benchmark.comparison.verdict import Verdict
from covshift.benchmark.metrics import METRICS
from covshift.benchmark.report.document import Section
from covshift.benchmark.report.files import Writer
from covshift.benchmark.report.formats import format_sections, to_csv
from covshift.benchmark.report.output import SUFFIXES
from covshift.benchmark.report.page import PagePart, View, page
from covshift.benchmark.report.plots import Chart, Plot, Series

FOLDER = "report"


def write_report(
    folder: Path,
    experiment: Experiment,
    verdict: Verdict,
    summary: pd.DataFrame,
    diagnosis: pd.DataFrame,
) -> None:
    writer, rule = Writer(), experiment.request.select
    tables, figures = folder / FOLDER / "tables", folder / FOLDER / "figures"
    table = Section("", [sections.methods_table(experiment, verdict, summary)])
    for format, suffix in SUFFIXES.items():
        writer.text(tables / f"{rule}.{suffix}", format_sections([table], format))
    writer.text(tables / f"{rule}.csv", to_csv(summary))
    chart = _boxplot(experiment, verdict)
    picture = chart, writer.picture(figures, chart)
    for earlier in RULES:
        writer.remove_others(tables, f"{earlier}.*")

    methods = sections.methods_section(experiment, verdict, summary)
    shown = [
        Section("Verdict", verdict.paragraphs()),
        methods,
        sections.environments_section(experiment, verdict),
        sections.shift_section(experiment, verdict, diagnosis),
        sections.setup_section(experiment),
        sections.terms_section(experiment),
    ]
    parts = [
        PagePart(one.title, pictures=[picture] if one is methods else [], always=View(one.blocks))
        for one in shown
    ]
    writer.text(folder / FOLDER / "report.html", page(experiment.title, parts, rule))


def _boxplot(experiment: Experiment, verdict: Verdict) -> Chart:
    boxes = [Series(one.name, one.method, one.by_env.tolist()) for one in verdict.ranking]
    plot = Plot("", f"Test {METRICS[experiment.metric].label}", "", boxes, [])
    caption = "Each dot is a test environment. The best estimate is at the top."
    return Chart("boxplot", "boxplot", experiment.title, caption, [plot])

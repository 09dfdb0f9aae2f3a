"""The `report/` folder of a comparison: one page, its plots, and the table of methods."""

from pathlib import Path

from covshift.benchmark.analysis.selection import RULES
from covshift.benchmark.comparison import sections
from covshift.benchmark.comparison.destinations import REPORT_FOLDER
from covshift.benchmark.comparison.experiment import Experiment
from covshift.benchmark.comparison.feature_sections import (
    features_section,
    leading_effects,
    unlabelled_section,
)
from covshift.benchmark.comparison.result import Comparison
from covshift.benchmark.comparison.verdict import Verdict
from covshift.benchmark.metrics import METRICS
from covshift.benchmark.report.document import Section
from covshift.benchmark.report.files import Writer
from covshift.benchmark.report.formats import format_sections, to_csv
from covshift.benchmark.report.output import SUFFIXES
from covshift.benchmark.report.page import PagePart, View, page
from covshift.benchmark.report.plots import Chart, Plot, Series
from covshift.common.files import write_file

CAPTIONS = {
    "reliance": "What the model relies on",
    "effects": "The effect of features in each environment",
}


def write_report(folder: Path, result: Comparison) -> None:
    experiment, verdict, summary = result.experiment, result.verdict, result.summary
    writer, rule, report = Writer(), experiment.request.select, folder / REPORT_FOLDER
    tables, figures = report / "tables", report / "figures"
    table = Section("", [sections.methods_table(experiment, verdict, summary)])
    for format, suffix in SUFFIXES.items():
        writer.text(tables / f"{rule}.{suffix}", format_sections([table], format))
    writer.text(tables / f"{rule}.csv", to_csv(summary))
    chart = _boxplot(experiment, verdict)
    picture = chart, writer.picture(figures, chart)
    for earlier in RULES:
        writer.remove_others(tables, f"{earlier}.*")

    def part(section: Section, *pictures: tuple[Chart, bytes]) -> PagePart:
        return PagePart(section.title, pictures=pictures, always=View(section.blocks))

    features = features_section(experiment, verdict, result.reliance, result.effects)
    parts = [
        part(Section("Verdict", verdict.paragraphs())),
        *map(part, unlabelled_section(experiment, verdict, result.unlabelled)),
        part(sections.methods_section(experiment, verdict, summary), picture),
        part(sections.environments_section(experiment, verdict)),
        part(sections.shift_section(experiment, verdict, result.diagnosis)),
        part(features, *_feature_pictures(result, figures)),
        part(sections.setup_section(experiment)),
        part(sections.terms_section(experiment)),
    ]
    writer.text(report / "report.html", page(experiment.title, parts, rule))


def _feature_pictures(result: Comparison, folder: Path) -> list[tuple[Chart, bytes]]:
    from covshift.benchmark.comparison import feature_plots  # matplotlib takes a second to import

    shown, target = leading_effects(result.reliance, result.effects), result.recipe.schema.target
    changing = set(shown.loc[shown["changes"], "feature"])
    drawn = {"reliance": feature_plots.plot_reliance(result.reliance, changing)}
    if len(shown):
        drawn["effects"] = feature_plots.plot_effects(shown, target)
    else:
        (folder / "effects.png").unlink(missing_ok=True)
    for name, content in drawn.items():
        write_file(folder / f"{name}.png", content)
    return [(Chart(name, name, CAPTIONS[name], "", []), png) for name, png in drawn.items()]


def _boxplot(experiment: Experiment, verdict: Verdict) -> Chart:
    boxes = [Series(one.name, one.method, one.by_env.tolist()) for one in verdict.ranking]
    plot = Plot("", f"Test {METRICS[experiment.metric].label}", "", boxes, [])
    caption = "Each dot is a test environment. The best estimate is at the top."
    return Chart("boxplot", "boxplot", experiment.title, caption, [plot])

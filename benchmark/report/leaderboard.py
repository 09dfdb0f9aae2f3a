"""Render results/: each suite's tables and figures, LEADERBOARD.md, index.html, and the blocks of
the pages that quote them."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from covshift.benchmark.analysis.run import Run
from covshift.benchmark.analysis.selection import RULES
from covshift.benchmark.analysis.standings import tracks
from covshift.benchmark.report import ranking
from covshift.benchmark.report.blocks import Blocks
from covshift.benchmark.report.document import Section
from covshift.benchmark.report.files import Writer
from covshift.benchmark.report.formats import escape_markdown, format_sections
from covshift.benchmark.report.output import Report
from covshift.benchmark.report.page import PagePart, View, page
from covshift.benchmark.report.plots import Chart
from covshift.benchmark.report.scores import score_tables

TITLE = "covshift leaderboard"

Pictures = Mapping[str, Sequence[tuple[Chart, bytes]]]


def render_leaderboard(
    runs: Sequence[Run], folder: Path, documents: Sequence[Path] = (), check: bool = False
) -> list[Path]:
    """Bring `folder` and the blocks of `documents` up to date, and return the files that were not.

    With `check`, nothing is written.
    """
    if not runs:
        raise ValueError(f"{folder} holds no records to rank")
    writer = Writer(check)
    reports = {run.manifest.suite: Report(run) for run in runs}
    standings = {
        rule: tracks(report.under(rule) for report in offering)
        for rule in RULES
        if (offering := [report for report in reports.values() if rule in report.rules])
    }
    pictures = {
        suite: report.write(folder / suite, writer, report.run.manifest.figures)
        for suite, report in reports.items()
    }
    writer.text(folder / "LEADERBOARD.md", _markdown(reports, standings, pictures))
    writer.text(folder / "index.html", _page(reports, standings, pictures))
    blocks = Blocks(reports, standings)
    for path in documents:
        writer.text(path, blocks.refresh(path.read_text("utf-8"), path))
    return writer.changed


def _markdown(
    reports: Mapping[str, Report], standings: ranking.Standings, pictures: Pictures
) -> str:
    tables = [
        *ranking.overall_tables(standings, "validation").values(),
        *ranking.family_tables(standings, "validation"),
        ranking.time_table([report.run for report in reports.values()]),
    ]
    parts = [
        f"# {TITLE}\n",
        "`make leaderboard` renders this file from the records beside it. [index.html](index.html) "
        "has the same results with sortable tables, every rule and the chosen hyperparameters.\n",
        format_sections([Section("Ranking", [ranking.METHOD, *tables])], "markdown"),
    ]
    for suite, report in reports.items():
        manifest = report.run.manifest
        shown = report.overview(report.own_rules) or score_tables(
            report.under(report.own_rules[-1])
        )
        names = (*report.rules, "side-by-side", "details")
        links = ", ".join(f"[{name}]({suite}/tables/{name}.md)" for name in names)
        parts += [
            format_sections([Section(manifest.title, shown)], "markdown"),
            f"More tables, each also as LaTeX: {links}.\n",
            *(
                f"![{escape_markdown(chart.title)}]({suite}/figures/{chart.name}.png)\n"
                for chart, _ in pictures[suite]
            ),
        ]
    return "\n".join(parts)


def _page(reports: Mapping[str, Report], standings: ranking.Standings, pictures: Pictures) -> str:
    views = {
        rule: View(
            [ranking.METHOD, *ranking.overall_tables(standings, rule).values()],
            [Section("By family", ranking.family_tables(standings, rule))],
        )
        for rule in standings
    }
    time = Section("Training time", [ranking.time_table([r.run for r in reports.values()])])
    suites = [
        r.part(r.run.manifest.title, pictures[suite], brief=True) for suite, r in reports.items()
    ]
    return page(
        TITLE, [PagePart("Ranking", views, always=View(folded=[time])), *suites], "validation"
    )

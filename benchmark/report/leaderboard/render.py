"""Render results/, and the blocks of the pages that quote it.

    LEADERBOARD.md, figures/          the rankings under the validation rule
    index.html                        the same under every rule, and each suite's scores
    SUITE/README.md, SUITE/figures/   a suite's scores under its own rules

`covshift report results/SUITE` gives any other table or format.
"""

from collections.abc import Sequence
from pathlib import Path

from covshift.benchmark.analysis.run import Run
from covshift.benchmark.records.audits import read_audits
from covshift.benchmark.report.document import Block, Section
from covshift.benchmark.report.files import Writer
from covshift.benchmark.report.formats import escape_markdown, format_sections
from covshift.benchmark.report.leaderboard.blocks import Blocks
from covshift.benchmark.report.leaderboard.board import Board
from covshift.benchmark.report.leaderboard.costs import time_table
from covshift.benchmark.report.page import PagePart, View, page
from covshift.benchmark.report.plots import Chart
from covshift.benchmark.report.run_report import Report

TITLE = "covshift leaderboard"
RULE = "validation"


def render_leaderboard(
    runs: Sequence[Run], folder: Path, documents: Sequence[Path] = (), check: bool = False
) -> list[Path]:
    """Bring `folder` and the blocks of `documents` up to date, and return the files that were not.

    With `check`, nothing is written.
    """
    if not runs:
        raise ValueError(f"{folder} holds no records to rank")
    board, writer = Board(runs), Writer(check)
    views = {rule: board.views(rule) for rule in board.rules}
    time = Section("Training time", [time_table(runs)])

    sections = [Section(title, view.blocks) for title, view in views[RULE].items()]
    markdown = _with_figures(writer, folder, [*sections, time])
    writer.text(folder / "LEADERBOARD.md", f"# {TITLE}\n\n{markdown}\n{_further(board)}")
    for suite, report in board.reports.items():
        _write_suite(writer, folder / suite, report)

    parts = [
        PagePart(title, {rule: own[title] for rule, own in views.items() if title in own})
        for title in views[RULE]
    ]
    parts += [
        report.part(report.run.manifest.title, report.run.manifest.figures, brief=True)
        for report in board.reports.values()
        if report not in (board.real, board.unlabelled) or not report.ranking(RULE)
    ]
    parts.append(PagePart(time.title, always=View(time.blocks)))
    writer.text(folder / "index.html", page(TITLE, parts, RULE, pack=True))

    blocks = Blocks(board, read_audits(folder))
    for path in documents:
        writer.text(path, blocks.refresh(path.read_text("utf-8"), path))
    return writer.changed


def _write_suite(writer: Writer, folder: Path, report: Report) -> None:
    manifest = report.run.manifest
    blocks: list[Block] = [
        *report.conclusions(report.own_rules),
        *report.charts(manifest.figures, report.own_rules[-1:]),
        *report.main_tables,
    ]
    markdown = _with_figures(writer, folder, [Section("", blocks)])
    writer.text(
        folder / "README.md",
        f"# {escape_markdown(manifest.title)}\n\n{markdown}\n"
        f"`covshift report results/{manifest.suite}` gives any rule, also as LaTeX or CSV.\n",
    )


def _with_figures(writer: Writer, folder: Path, sections: Sequence[Section]) -> str:
    """Write the charts of `sections`, and return the Markdown that shows them."""
    for block in (block for section in sections for block in section.blocks):
        if isinstance(block, Chart):
            writer.vector(folder / "figures", block)
    writer.remove_others(folder / "figures", "*")
    return format_sections(sections, "markdown", "figures")


def _further(board: Board) -> str:
    links = (
        f"- [{escape_markdown(report.run.manifest.title)}]({suite}/README.md)\n"
        for suite, report in board.reports.items()
    )
    return (
        f"## Each suite's scores\n\n{''.join(links)}\n"
        f"`make leaderboard` renders this file from the records beside it, under the {RULE} rule. "
        "[index.html](index.html) has every selection rule, sortable tables, and the score in each "
        "test environment.\n"
    )

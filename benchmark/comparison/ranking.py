"""One table of every method and model, since a user has to pick among all of them."""

from dataclasses import replace

from covshift.benchmark.analysis.line import STATISTICS, Line
from covshift.benchmark.analysis.results import Results
from covshift.benchmark.analysis.selection import RULES
from covshift.benchmark.report import captions
from covshift.benchmark.report.document import Cell, Section, Table
from covshift.benchmark.report.layout import task_decimals
from covshift.common.messages import counted


def ranking(results: Results) -> list[Line]:
    """The lines by worst case, unranked ones last.

    A method with a model of its own, which reports show beside each model class, appears once and
    under that model.
    """
    own = {(cell.method, cell.model): cell.own_model for cell in results.run.manifest.cells}
    lines = [replace(one, model=own[one.method, one.model] or one.model) for one in results.lines]
    distinct = {(line.method, line.model): line for line in lines}.values()
    ranked = [line for line in distinct if line.ranked]
    ranked.sort(key=lambda line: (line.loss(), line.loss("mean")))
    return ranked + [line for line in distinct if not line.ranked]


def worst_environment(line: Line) -> str:
    losses = {name: line.sign * env.score for name, env in line.environments.items() if env.counts}
    return max(losses, key=losses.__getitem__, default="")


def ranking_section(results: Results) -> Section:
    lines = ranking(results)
    (decimals,) = task_decimals(lines).values()

    def row(line: Line) -> list[Cell | str]:
        scores = (Cell.number(line.averages[s], decimals, error=line.errors[s]) for s in STATISTICS)
        return [line.method, line.model, *scores, worst_environment(line), _remark(line)]

    table = Table.of(
        results.run.manifest.title,
        ["Method", "Model", *map(str.capitalize, STATISTICS), "Worst in", "Note"],
        map(row, lines),
        f"{captions.averaged(results.run.manifest, lines, STATISTICS)} Selection rule "
        f"{results.rule}: {RULES[results.rule]}. Rows are in order of the worst case, and their "
        "models differ.",
    )
    return Section("All methods", [table, *captions.notes(lines)])


def _remark(line: Line) -> str:
    remarks = {
        line.role: line.role != "method",
        f"collapsed in {counted(line.collapsed, 'seed')}": line.collapsed,
        "skipped": line.fits["skipped"],
        f"{counted(line.fits['failed'], 'fit')} failed": line.fits["failed"],
        "not ranked": not line.ranked,
    }
    return ", ".join(remark for remark, applies in remarks.items() if applies)

"""The tables that rank the methods of one model class over simulated or image tasks."""

from covshift.benchmark.analysis.standings import Track
from covshift.benchmark.analysis.statistics import UNTESTED
from covshift.benchmark.analysis.summaries import grouped
from covshift.benchmark.report import captions
from covshift.benchmark.report.conclusions import error_name
from covshift.benchmark.report.document import Panel, ReportTable, TableCell, TableColumn
from covshift.benchmark.report.layout import time_per_fit
from covshift.common.messages import counted, first_few

_FAMILIES = {"simulation": "the paper's simulations", "cmnist": "coloured MNIST"}
_TALLY = {"Wins": "win", "Ties": "tie", "Losses": "loss", "Too few to test": UNTESTED}


def subject(track: Track) -> str:
    """Its tasks in a few words."""
    family = next(iter(track.tasks.values())).family
    return _FAMILIES.get(family, f"the {family} tasks")


def has_images(track: Track) -> bool:
    return any(task.image for task in track.tasks.values())


def track_table(track: Track) -> ReportTable:
    tallies = {method: track.tally(method) for method in track.methods}
    untested = any(tally[UNTESTED] for tally in tallies.values())
    verdicts = {name: one for name, one in _TALLY.items() if untested or one != UNTESTED}
    order = track.ordered(m for m, own in track.methods.items() if any(one.seeds for one in own))
    leader = next((method for method in order if method in track.field), None)

    def row(method: str) -> list[TableCell]:
        own, tally = [one for one in track.methods[method] if one.seeds], tallies[method]
        collapsed = sum(one.collapsed for one in own) / sum(one.seeds for one in own)
        return [
            TableCell(own[0].label + (" (control)" if own[0].role == "control" else "")),
            TableCell.number(track.ratio(method), 3)._replace(best=method == leader),
            TableCell.number(track.mean_rank(method), 1),
            TableCell.number(sum(one.complete for one in own), 0),
            *(TableCell.number(tally[v], 0) if tally else TableCell("") for v in verdicts.values()),
            TableCell(f"{collapsed:.0%}" if collapsed else "", collapsed),
            time_per_fit(own),
        ]

    by_band = grouped(
        order, lambda m: 0 if m in track.field else 2 if track.methods[m][0].role == "oracle" else 1
    )
    headings = ("Ratio", "Mean rank", "Tasks", *verdicts, "Collapsed", "Time")
    tasks = counted(len(track.tasks), "task")
    notes = [f"The {tasks}: {first_few(track.tasks, 12)}."]
    if 1 in by_band:
        notes.append(
            "Methods that lack some tasks are not ranked, and their ratios do not compare with the "
            "others'."
        )
    return ReportTable(
        f"Ranking on {subject(track)} ({track.model} model, {track.rule} rule)",
        [
            Panel(
                [TableColumn("Method", figures=False), *map(TableColumn, headings)],
                [[row(method) for method in by_band[band]] for band in sorted(by_band)],
            )
        ],
        f"Ratio: the {error_name(track)} in the worst test environment over ERM's, as a geometric "
        f"mean over tasks; below 1 is better. Wins, ties and losses count tasks against ERM "
        f"({captions.TEST}, within each suite). Collapsed: the share of selected fits that predict "
        f"a near-constant. Time: of one fit on one core. "
        f"Budget: {captions.budget(track.summaries)}.",
        [
            *notes,
            *captions.own_models(track.summaries),
            *captions.lost_fits(track.summaries, "failed"),
        ],
    )

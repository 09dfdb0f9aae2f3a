"""What the published results cost to train."""

from collections.abc import Sequence

import pandas as pd

from covshift.benchmark.analysis.run import Run
from covshift.benchmark.analysis.statistics import settle
from covshift.benchmark.report.document import ReportTable, TableCell, duration


def time_table(runs: Sequence[Run]) -> ReportTable:
    trained = [run.frame[~run.frame["outcome"].isin(["skipped", "missing"])] for run in runs]
    fits = pd.concat([own[["key", "seconds"]] for own in trained], keys=range(len(runs)))
    seconds = fits.drop_duplicates("key")["seconds"]
    total = float(settle(seconds.sum()))

    def row(name: str, own: pd.Series) -> list[TableCell]:
        time = float(settle(own.sum()))
        share = TableCell(f"{time / total:.0%}", time / total) if total else TableCell("n/a")
        return [TableCell(name), TableCell.number(len(own), 0), duration(time), share]

    suite = seconds.index.get_level_values(0)
    return ReportTable.of(
        "Training time by suite",
        ["Suite", "Fits", "Time", "Share"],
        [
            *(row(r.manifest.suite, seconds[suite == i]) for i, r in enumerate(runs)),
            row("all", seconds),
        ],
        "Processor time on one core. A fit that suites share counts for the first of them.",
    )

"""Everything around training: data, files, workers, resuming and reporting."""

from collections.abc import Iterator
from pathlib import Path

import pandas as pd

from covshift.benchmark.speed.measure import SEED, Row, command, made_up, save, seconds, versus
from covshift.datasets import get_task
from covshift.datasets.table import Options, load_table


def files(folder: Path) -> Iterator[Row]:
    """Generating data, and reading a file of 1,000,000 x 50."""
    for name in ("sim1-r2", "sim3-p30"):
        task = get_task(name)
        total = seconds(lambda: [task.load(SEED + seed) for seed in range(20)])  # noqa: B023
        yield {"Job": f"generate a world of {name}", "Seconds": total / 20}
    path = save(made_up(1_000_000, 50), folder / "big.csv")
    ours = seconds(lambda: load_table(path, Options("y", "env")))
    yield versus(
        "read, clean and vet the CSV", ours, "read_csv", seconds(lambda: pd.read_csv(path))
    )


def records(folder: Path) -> Iterator[Row]:
    """Resuming and reporting on a run of 100,000 real fits."""
    budget = ("--first-seed", SEED, "--trials", 1250)
    sweep = ("run", "table1", "--methods", "ridge", *budget, "--out", folder)
    yield {"Job": "train and report", "Seconds": command(*sweep).seconds}
    yield {"Job": "resume", "Seconds": command(*sweep).seconds}
    yield {"Job": "report", "Seconds": command("report", folder).seconds}
    yield {"Job": "covshift --help", "Seconds": command("--help").seconds}


def workers(folder: Path) -> Iterator[Row]:
    """All of table1, on one worker and on two."""
    sweep = ("run", "table1", "--first-seed", SEED)
    one, two = (command(*sweep, "--jobs", n, "--out", folder / str(n)) for n in (1, 2))
    yield versus("two workers", two.seconds, "one worker", one.seconds, f"{two.gigabytes:.1f} GB")
    yield {"Job": "repeat it, finished", "Seconds": command(*sweep, "--out", folder / "2").seconds}

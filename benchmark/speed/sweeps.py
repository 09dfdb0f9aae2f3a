"""Whole sweeps by the command line: beside the plain loop, their own estimates, and on Dask."""

import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.util import find_spec
from pathlib import Path

from covshift.benchmark.speed.engine import plain_linear_seconds
from covshift.benchmark.speed.measure import (
    PROGRAM,
    SEED,
    Row,
    announced_seconds,
    command,
    made_up,
    save,
    versus,
)


def thousand(folder: Path) -> Iterator[Row]:
    """1,000 fits of linear RSW on sim1-r2, from the command's start to its last table."""
    theirs = 1000 * plain_linear_seconds()
    sweep = ("run", "table1", "--tasks", "sim1-r2", "--methods", "rsw-mip", "--first-seed", SEED)
    for seeds, jobs in ((10, 2), (10, 1), (2, 2)):
        budget = ("--seeds", seeds, "--trials", 1000 // seeds, "--jobs", jobs)
        ours = command(*sweep, *budget, "--out", folder / f"{seeds}-{jobs}").seconds
        job = f"{seeds} seeds x {1000 // seeds} trials, --jobs {jobs}"
        yield versus(job, ours, "plain loop x 1,000", theirs)


def estimates(folder: Path) -> Iterator[Row]:
    """The time that a dry run and the run itself announce, as shares of the whole command's."""
    table = save(made_up(3000, 12), folder / "table.parquet")
    (results := folder / "results").mkdir()
    sweep = ("--tasks", "sim1-r2,sim3-p30", "--seeds", 2, "--first-seed", SEED)
    own = ("--target", "y", "--env", "env", "--first-seed", SEED)
    for arguments in (
        ("run", "mlp", *sweep, "--methods", "erm,stg,dwr,jtt,eiil,rsw-irm", "--out", folder / "a"),
        ("compare", table, *own, "--out", folder / "b"),
        ("leaderboard", "--suites", "table2", "--results", results),
    ):
        probed, probe_seconds = _announced_and_taken(*arguments, "--dry-run")
        announced, taken = _announced_and_taken(*arguments)
        yield {
            "Command": arguments[0],
            "Seconds": taken,
            "Dry run's estimate / seconds": probed / taken,
            "Run's estimate / seconds": announced / taken,
            "Seconds of the dry run": probe_seconds,
        }


def cluster(folder: Path) -> Iterator[Row]:
    """A sweep of networks on two Dask workers under their nannies, and on two local workers."""
    if not find_spec("distributed"):
        yield {"Job": 'Skipped: it needs the extra "cluster"'}
        return
    methods = "erm,mixup,stg,jtt,eiil,kmeans-irm,rsw-irm,rsw-mip"
    sweep = ("run", "mlp", "--tasks", "sim1-r2,sim2-scale8,sim3-p30", "--methods", methods)
    for seeds in (10, 30):
        budget, out = ("--seeds", seeds, "--first-seed", SEED, "--jobs", 2), folder / str(seeds)
        local = command(*sweep, *budget, "--out", out / "local").seconds
        with _dask(out) as address:
            dask = command(*sweep, *budget, "--cluster", address, "--out", out / "dask").seconds
        note = f"{dask / local:.2f} times as long"
        yield versus(f"{seeds} seeds on Dask", dask, "local workers", local, note)


def _announced_and_taken(*arguments: object) -> tuple[float, float]:
    """In seconds. A run that ends before it has an estimate announces NaN."""
    started = time.perf_counter()
    done = subprocess.run([*PROGRAM, *map(str, arguments)], capture_output=True, encoding="utf-8")
    taken = time.perf_counter() - started
    if done.returncode:
        raise RuntimeError(done.stderr[-2000:])
    return announced_seconds(done.stdout + done.stderr), taken


@contextmanager
def _dask(folder: Path) -> Iterator[str]:
    """A scheduler and two workers, started by Dask's own commands. Yields the address."""
    from distributed import Client

    file = folder / "scheduler.json"
    shared = ("--host", "127.0.0.1", "--dashboard-address", "127.0.0.1:0", "--no-dashboard")
    processes = [
        subprocess.Popen(
            [sys.executable, "-m", "dask", *program.split(), *shared, "--scheduler-file", file],
            stderr=subprocess.DEVNULL,
        )
        for program in ("scheduler --port 0", "worker --nworkers 2 --nthreads 1")
    ]
    try:
        with Client(scheduler_file=file, set_as_default=False) as client:
            client.wait_for_workers(2, timeout=120)
            address = client.scheduler.address
        yield address
    finally:
        for process in reversed(processes):
            process.terminate()
            process.wait()

"""Run the benchmark's parts: `make bench`, `make bench ARGS=all`, or `ARGS="linear peers"`."""

import platform
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated

import torch
import typer
from tabulate import tabulate
from threadpoolctl import threadpool_limits

from covshift.benchmark.speed import (
    breadth,
    comparison,
    engine,
    networks,
    peers,
    plumbing,
    predicting,
    scaling,
    sweeps,
)
from covshift.common.messages import choose
from covshift.datasets import DataUnavailable

USUAL = [
    *(engine.linear, sweeps.thousand, engine.images, networks.networks),
    *(peers.peers, peers.trees, scaling.slowest),
    *(comparison.comparison, predicting.predicting, sweeps.estimates, sweeps.cluster),
]
LONG = [
    *(engine.adult, scaling.scaling, scaling.run_growth, comparison.comparison_growth),
    *(breadth.small, breadth.medium, breadth.large),
    *(plumbing.files, plumbing.records, plumbing.workers),
]
PARTS = {part.__name__: part for part in (*USUAL, *LONG)}


def main(
    parts: Annotated[list[str] | None, typer.Argument(help=f"all, or {', '.join(PARTS)}")] = None,
) -> None:
    """Time covshift on one thread. Keep the machine otherwise idle."""
    try:
        names = [choose("part", name, [*PARTS, "all"]) for name in parts or []]
    except ValueError as error:
        raise typer.BadParameter(str(error)) from error
    chosen = PARTS.values() if "all" in names else [PARTS[name] for name in names] or USUAL
    torch.set_num_threads(1)
    threadpool_limits(1)
    print(f"{platform.machine()}, Python {platform.python_version()}, torch {torch.__version__}")
    for part in chosen:
        print(f"\n{part.__name__}: {part.__doc__}\n", flush=True)
        with TemporaryDirectory() as folder:
            try:
                rows = list(part(Path(folder)))
            except DataUnavailable as error:
                print(f"Skipped: {error}")
                continue
        print(tabulate(rows, "keys", tablefmt="github", floatfmt=".3g"), flush=True)


if __name__ == "__main__":
    typer.run(main)

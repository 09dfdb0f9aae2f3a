"""Clocks and made-up data for the benchmark."""

import re
import subprocess
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from covshift.methods import Member, Sample, get_method, get_model

SEED = 1000
Row = dict[str, object]
PROGRAM = (sys.executable, "-c", "from covshift.benchmark.cli import main; main()")

# A child's peak memory starts at its parent's, so a small process stands between us and a command.
METER = """
import resource, subprocess, sys, time
started = time.perf_counter()
subprocess.run(sys.argv[1:], stdout=sys.stderr, check=True)
print(time.perf_counter() - started, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""


def seconds(call: Callable[[], object], repeat_for: float = 0) -> float:
    """The wall time of a call; with `repeat_for`, the median over so many seconds of repeats."""
    times: list[float] = []
    while not times or sum(times) < repeat_for:
        started = time.perf_counter()
        call()
        times.append(time.perf_counter() - started)
    return float(np.median(times))


@dataclass(frozen=True)
class Usage:
    seconds: float
    gigabytes: float  # the peak of the largest process


def command(*arguments: object) -> Usage:
    """Run `covshift` as a user would, start-up included."""
    meter = [sys.executable, "-c", METER, *PROGRAM, *map(str, arguments)]
    done = subprocess.run(meter, capture_output=True, encoding="utf-8")
    if done.returncode:
        raise RuntimeError(done.stderr[-2000:])
    elapsed, peak = map(float, done.stdout.split())
    return Usage(elapsed, in_gigabytes(peak))


def in_gigabytes(peak: float) -> float:
    """A process's `ru_maxrss`, which macOS counts in bytes and Linux in kilobytes."""
    return peak / (1e9 if sys.platform == "darwin" else 1e6)


def announced_seconds(text: str) -> float:
    """The first estimate of a run's time in a command's output, or NaN if it has none."""
    found = re.search(r"about ([\d.]+) (s|min|h) on", text)
    return float(found[1]) * {"s": 1, "min": 60, "h": 3600}[found[2]] if found else np.nan


def versus(what: str, ours: float, other: str, theirs: float, note: str = "") -> Row:
    return {
        "Job": what,
        "Seconds": ours,
        "Beside": other,
        "Its seconds": theirs,
        "Times as fast": theirs / ours,
        "Note": note,
    }


def made_up(rows: int, columns: int, n_classes: int = 0, n_envs: int = 4) -> Sample:
    """Correlated columns and a mildly non-linear target, with the first column shifted."""
    rng = np.random.default_rng(SEED)
    envs = np.arange(rows) % n_envs
    x = rng.standard_normal((rows, columns))
    x[:, 1:] += 0.5 * x[:, :-1]
    x[:, 0] += 0.3 * (envs % 4)
    y: np.ndarray = (
        x[:, :5] @ [1, -1, 0.5, -0.5, 0.25] + x[:, 0] * x[:, 1] / 2 + rng.standard_normal(rows)
    )
    if n_classes:
        y = np.digitize(y, np.quantile(y, np.arange(1, n_classes) / n_classes))
    return Sample(x, y, n_classes, envs=envs)


def as_frame(sample: Sample) -> pd.DataFrame:
    """As a user's table, with the columns y and env. The environments are e0, e1 and so on."""
    assert sample.envs is not None
    frame = pd.DataFrame(sample.x.round(4)).add_prefix("x")
    return frame.assign(y=sample.y, env=[f"e{env}" for env in sample.envs])


def save(sample: Sample, path: Path) -> Path:
    """As a user's file, whose four environments are a to d."""
    frame = as_frame(sample).assign(env=np.array(list("abcd"))[sample.envs])
    (frame.to_csv if path.suffix == ".csv" else frame.to_parquet)(path, index=False)
    return path


def search(name: str, sample: Sample, model: str, trials: int, **params: object) -> list[Member]:
    """One seed's trials of a method: its default, then random draws."""
    method, rng = get_method(name).on(get_model(model)), np.random.default_rng(SEED)
    space = method.full_space(sample.n_classes)
    draws = [{key: values.draw(rng) for key, values in space.items()} for _ in range(trials - 1)]
    methods = [method.configured(draw | params) for draw in ({}, *draws)]
    return [Member(method, sample, SEED) for method in methods]

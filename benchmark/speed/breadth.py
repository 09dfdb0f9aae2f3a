"""Every method, model and kind of task at three shapes."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from itertools import product
from pathlib import Path

from covshift.benchmark.speed.measure import SEED, Row, command, made_up, save, seconds
from covshift.benchmark.speed.peers import SHAPES
from covshift.methods import (
    Member,
    Method,
    fit_population,
    get_method,
    get_model,
    method_names,
    model_names,
)
from covshift.methods.check import KINDS

MODELS = model_names()
CASES = list(product(MODELS, KINDS))


def _methods() -> list[Method]:
    return [method for method in map(get_method, method_names()) if method.standing != "oracle"]


def _fit(method: Method, rows: int, columns: int, model: str, kind: str) -> float | None:
    if method.on(get_model(model)).why_skipped(KINDS[kind], 4):
        return None
    sample = made_up(rows, columns, KINDS[kind])
    return seconds(lambda: fit_population([Member(method, replace(sample), SEED)], model))


def _run(folder: Path, rows: int, columns: int, model: str, kind: str) -> partial:
    """A `covshift run` that trains on so many rows of a file: four fifths of three environments."""
    save(made_up(rows * 5 // 3, columns, KINDS[kind]), folder / "table.parquet")
    task = "regression" if kind == "regression" else "classification"
    (suite := folder / "suite.toml").write_text(
        f'methods = ["erm"]\nmodels = ["{model}"]\nseeds = 1\ntrials = 1\n[task.t]\n'
        f'file = "table.parquet"\ntarget = "y"\nenv = "env"\ntrain = ["a", "b", "c"]\n'
        f'task = "{task}"\nmax_rows = {2 * rows}\n'
    )
    return partial(command, "run", suite, "--jobs", 1, "--out", folder / f"{rows}-{model}-{kind}")


def _shape(folder: Path, rows: int, columns: int) -> Iterator[Row]:
    totals = dict.fromkeys(CASES, 0.0)
    for method in _methods():
        times = {case: _fit(method, rows, columns, *case) for case in CASES}
        totals = {case: totals[case] + (times[case] or 0) for case in CASES}
        yield {"Seconds a fit": method.name, **{" ".join(case): times[case] for case in CASES}}
    yield {"Seconds a fit": "all, Python", **{" ".join(case): totals[case] for case in CASES}}
    names = ",".join(method.name for method in _methods())
    runs = {
        " ".join(case): _run(folder, rows, columns, *case)("--methods", names).seconds
        for case in CASES
    }
    yield {"Seconds a fit": "all, command line", **runs}


def small(folder: Path) -> Iterator[Row]:
    """Every method at 1,000 x 10."""
    return _shape(folder, *SHAPES[0])


def medium(folder: Path) -> Iterator[Row]:
    """Every method at 7,000 x 35, a shape that nothing was tuned to."""
    return _shape(folder, *SHAPES[2])


def large(folder: Path) -> Iterator[Row]:
    """Every method at 100,000 x 100."""
    return _shape(folder, *SHAPES[1])

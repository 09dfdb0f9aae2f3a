"""How each method's time grows with the table, and the methods that are slowest on large ones."""

import json
import time
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path

from covshift.benchmark.speed.measure import (
    SEED,
    Row,
    Usage,
    as_frame,
    command,
    in_gigabytes,
    made_up,
    seconds,
    versus,
)
from covshift.datasets import get_task
from covshift.methods import Member, Method, Sample, fit_population, get_method, method_names
from covshift.methods.models.registry import BUILT_IN

SMALL = {"rows": 1000, "columns": 10, "n_envs": 3, "n_classes": 3}
SHORT = {"steps": 40, "rounds": 1}


def scaling(folder: Path) -> Iterator[Row]:
    """Processor seconds of a short fit at 1,000 x 10, and their growth at ten times each size."""
    import resource

    for method in map(get_method, method_names()):
        if method.standing == "oracle" or method.name == "catboost":
            continue
        for model in [method.own_model] if method.own_model else [cls() for cls in BUILT_IN]:
            if row := _growth(method.on(model)):
                peak = in_gigabytes(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss)
                yield {"Method": method.name, "Model": model.name, **row, "Peak GB so far": peak}


def _growth(method: Method) -> Row | None:
    """Three classes, or a number for a method that takes no classes."""
    usable = [n for n in (3, 0) if not method.why_skipped(n, 3, has_target=True)]
    if not usable:
        return None
    small = SMALL | {"n_classes": usable[0]}
    method.set_params(**{name: n for name, n in SHORT.items() if name in method.get_params()})

    def cost(**sizes: int) -> float:
        sample = made_up(**(small | sizes))
        member = Member(method, replace(sample, x_target=sample.x[::2] + 0.2), SEED)
        started = time.process_time()
        fit_population([member])
        return time.process_time() - started

    cost(rows=200)  # pay for imports now
    base = cost()
    grown = {name: cost(**{name: 10 * size}) / base for name, size in small.items() if size}
    return {"Seconds": base, **{name.removeprefix("n_"): ratio for name, ratio in grown.items()}}


def run_growth(folder: Path) -> Iterator[Row]:
    """`run` and `report` on a table task, at 1,000 x 10 and at ten times each size."""
    base = _run_and_report(folder / "small", **SMALL)
    for name, size in SMALL.items():
        grown = _run_and_report(folder / name, **SMALL | {name: 10 * size})
        row: Row = {"Ten times the": name.removeprefix("n_")}
        row |= {job: usage.seconds / base[job].seconds for job, usage in grown.items()}
        yield row | {"Peak GB": max(usage.gigabytes for usage in grown.values())}


def _run_and_report(folder: Path, **sizes: int) -> dict[str, Usage]:
    """Two methods on each model, trained on two thirds of the environments."""
    folder.mkdir()
    sample = made_up(**sizes)
    as_frame(sample).to_parquet(folder / "table.parquet")
    train = json.dumps([f"e{env}" for env in range(sample.n_envs * 2 // 3)])
    (suite := folder / "suite.toml").write_text(
        'methods = ["erm", "groupdro"]\nmodels = ["linear", "mlp", "trees"]\n'
        f'seeds = 1\nfirst_seed = {SEED}\ntrials = 2\n[task.t]\nfile = "table.parquet"\n'
        f'target = "y"\nenv = "env"\ntrain = {train}\ntask = "classification"\n'
    )
    trained = command("run", suite, "--jobs", 1, "--out", folder / "run")
    return {"run": trained, "report": command("report", folder / "run")}


def slowest(folder: Path) -> Iterator[Row]:
    """The slowest methods, each beside one fit of erm on the MLP."""
    large = made_up(100_000, 100)
    for name in ("dwr", "svi"):
        yield _beside_erm(f"linear {name}, 100,000 x 100", name, "linear", large)
    for table in ("bank-marketing", "beijing-air", "rodents"):
        split = get_task(table).load(SEED)
        rows, groups = split.train, split.feature_groups
        sample = Sample(rows.x, rows.y, split.n_classes, envs=rows.envs, feature_groups=groups)
        yield _beside_erm(f"mlp blanket, {table}", "blanket", "mlp", sample)


def _beside_erm(job: str, method: str, model: str, sample: Sample) -> Row:
    ours, erm = (
        seconds(partial(fit_population, [Member(get_method(name), replace(sample), SEED)], on))
        for name, on in [(method, model), ("erm", "mlp")]
    )
    return versus(job, ours, "mlp erm", erm)

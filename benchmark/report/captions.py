"""What a table must say about itself: its rule, its budget, its marks and what is absent."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence

from covshift.benchmark.analysis.line import Line, grouped
from covshift.benchmark.analysis.results import Results
from covshift.benchmark.analysis.statistics import ALPHA, seeds_needed
from covshift.benchmark.metrics import METRICS, MIN_ROWS
from covshift.benchmark.records.manifest import Manifest
from covshift.benchmark.report.document import BOLD
from covshift.benchmark.report.layout import by_task, listed, measure
from covshift.common.messages import counted

TEST = f"Wilcoxon paired by seed, Holm-corrected, level {ALPHA}"
SHARED_ROWS = "on real data a difference must also exceed the test rows' sampling error"


def title(subject: str, model: str, results: Results) -> str:
    return f"{subject} ({model} model, {results.rule} rule)"


def averaged(
    manifest: Manifest, lines: Sequence[Line], statistics: Sequence[str], *, errors: bool = True
) -> str:
    """The opening sentences of a table of scores."""
    tasks = [manifest.tasks[name] for name in by_task(lines)]
    ways = {measure(t): "higher" if METRICS[t.metric].higher_is_better else "lower" for t in tasks}
    metrics = " and ".join(f"{name} ({way} is better)" for name, way in ways.items())
    spread = " (± standard error)" * (errors and any(line.seeds > 1 for line in lines))
    folds = " Each environment is scored by a model that was trained without it."
    return (
        f"{', '.join(statistics).capitalize()} over test environments of {metrics}, averaged over "
        f"seeds{spread}; {budget(lines)}.{folds * any(task.fold_of for task in tasks)}"
    )


def budget(lines: Sequence[Line]) -> str:
    """Such as "10 seeds, 20 trials", by task where the tasks differ."""

    def amount(own: Sequence[Line]) -> str:
        seeds, trials = max(line.planned_seeds for line in own), max(line.trials for line in own)
        return f"{counted(seeds, 'seed')}, {counted(trials, 'trial')}"

    tasks = by_task(lines)
    budgets = grouped(tasks, lambda task: amount(tasks[task]))
    if len(budgets) == 1:
        return next(iter(budgets))
    return "; ".join(f"{name} on {listed(own)}" for name, own in budgets.items())


def marks(line: Line, *, bold: bool = True) -> str:
    """The signs that `legend` explains. In a table with `bold`, the best needs no sign of a tie."""
    return (
        "=" * (line.tied and line.testable and not (bold and "worst" in line.best_in))
        + f"c{line.collapsed}" * bool(line.collapsed)
        + f"f{line.fits['failed']}" * bool(line.fits["failed"])
        + "?" * (not line.complete)
    )


def legend(manifest: Manifest, lines: Sequence[Line], *, bold: bool = True) -> str:
    """Explain bold, and the marks that these lines carry."""
    scored = [line for line in lines if line.seeds]
    used = "".join(marks(line, bold=bold) for line in scored)
    meanings = {
        "=": f"=: worst case tied with the best ({significance(manifest, lines)}).",
        "c": "cN: collapsed to a near-constant prediction in N seeds.",
        "f": "fN: N fits failed.",
        "?": "?: incomplete, so not ranked.",
    }
    controls = " and controls" * any(line.role == "control" for line in lines)
    oracles = " Oracles are not ranked." * any(line.role == "oracle" for line in lines)
    return " ".join(
        [
            *[f"{BOLD} the best of the methods{controls}.{oracles}"] * bold,
            *(meaning for mark, meaning in meanings.items() if mark in used),
            *strangers(scored),
            *power(scored),
        ]
    )


def significance(manifest: Manifest, lines: Sequence[Line]) -> str:
    real = any(manifest.tasks[line.task].shared_test_rows for line in lines)
    return f"{TEST}; {SHARED_ROWS}" if real else TEST


def strangers(lines: Sequence[Line]) -> list[str]:
    """Name the rows that stand in this model class without using its model."""
    names = [
        f"{line.method} ({line.own_model})" if line.own_model != line.method else line.method
        for line in lines
        if line.own_model not in ("", "constant")
    ]
    return [f"With a model of their own: {listed(names)}."] if names else []


def power(lines: Sequence[Line]) -> list[str]:
    """Say where there are too few seeds for the test."""
    if {line.seeds for line in lines} - {0} == {1}:
        return ["One seed allows no standard error and no test."]
    tested = [line for line in lines if line.rivals]
    short = [line for line in tested if not line.testable]
    if not short:
        return []
    needed = min(seeds_needed(line.rivals) for line in short)
    where = f" on {listed(by_task(short))}" * (len(short) < len(tested))
    return [f"Ties are not marked{where}: no difference is significant with under {needed} seeds."]


def notes(lines: Sequence[Line]) -> Iterator[str]:
    """Say why each empty cell is empty, and count everything that the figures leave out."""
    for outcome in ("skipped", "failed"):
        reasons = {line: line.reasons[outcome] for line in lines if line.fits[outcome]}
        for reason, own in grouped(reasons, reasons.__getitem__).items():
            failures = f"{counted(sum(line.fits['failed'] for line in own), 'fit')} of "
            where = f"{listed(line.method for line in own)} {outcome} on {listed(by_task(own))}"
            yield f"{failures * (outcome == 'failed')}{where}: {reason.rstrip('.')}."
    for outcome, fate in (("diverged", "Diverged, never selected"), ("missing", "Not trained yet")):
        counts: Counter[str] = Counter()
        for line in lines:
            counts[line.method] += line.fits[outcome]
        if fits := [f"{counted(n, 'fit')} of {method}" for method, n in counts.items() if n]:
            yield f"{fate}: {', '.join(fits)}."
    for task, own in by_task(lines).items():
        left = {n: env for line in own for n, env in line.environments.items() if not env.counts}
        tiny = [n for n, env in left.items() if env.rows < MIN_ROWS and not math.isnan(env.score)]
        for why, names in (
            (f"under {MIN_ROWS} rows is too few", tiny),
            ("the score is undefined", [name for name in left if name not in tiny]),
        ):
            if names:
                envs = listed(f"{name} ({counted(left[name].rows, 'row')})" for name in names)
                yield f"Left out of mean, std and worst on {task}, as {why}: {envs}."
    if lone := [line for line in lines if line.seeds and math.isnan(line.averages["std"])]:
        yield f"There is no std on {listed(by_task(lone))}, as it takes two test environments."

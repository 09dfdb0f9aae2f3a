"""What a table must say about itself: its rule, its budget, its marks and what is absent."""

import pandas as pd

from covshift.benchmark.manifest import Manifest
from covshift.benchmark.metrics import METRICS, MIN_ROWS
from covshift.benchmark.report.document import BOLD, counted
from covshift.benchmark.report.layout import Line, listed, measure
from covshift.benchmark.report.results import Results
from covshift.benchmark.report.selection import ROW, RULES
from covshift.benchmark.report.statistics import ALPHA, seeds_needed

TEST = f"Wilcoxon paired by seed, Holm-corrected, level {ALPHA}"
SHARED_ROWS = "on real data a difference must also exceed the test rows' sampling error"
_MARKED_BY = ["tied", "seeds", "best_worst", "collapsed", "failed", "complete"]


def metrics(manifest: Manifest, rows: pd.DataFrame) -> str:
    tasks = [manifest.tasks[name] for name in rows["task"].unique()]
    directions = dict.fromkeys(
        f"{measure(task)} ({'higher' if METRICS[task.metric].higher_is_better else 'lower'} is better)"
        for task in tasks
    )
    return " and ".join(directions)


def selection(rule: str) -> str:
    return f"Selection rule {rule}: {RULES[rule]}."


def budget(rows: pd.DataFrame) -> str:
    """Such as "10 seeds, 20 trials", by task where the tasks differ."""
    most = rows.groupby("task", sort=False)[["planned_seeds", "trials"]].max()
    budgets = {
        f"{counted(seeds, 'seed')}, {counted(trials, 'trial')}": listed(tasks.index)
        for (seeds, trials), tasks in most.groupby(["planned_seeds", "trials"], sort=False)
    }
    if len(budgets) == 1:
        return next(iter(budgets))
    return "; ".join(f"{amount} on {tasks}" for amount, tasks in budgets.items())


def marks(line: Line, *, bold: bool = True) -> str:
    """The signs that `legend` explains. In a table with `bold`, the best needs no sign of a tie."""
    return (
        "=" * bool(line.tied and line.seeds > 1 and not (bold and line.best_worst))
        + f"c{line.collapsed}" * bool(line.collapsed)
        + f"f{line.failed}" * bool(line.failed)
        + "?" * (not line.complete)
    )


def legend(manifest: Manifest, rows: pd.DataFrame, *, bold: bool = True) -> str:
    """Explain bold, and the marks that these rows carry."""
    scored = rows[rows["seeds"] > 0]
    used = "".join(marks(line, bold=bold) for line in scored[_MARKED_BY].itertuples())
    real = any(manifest.tasks[task].shared_test_rows for task in scored["task"].unique())
    test = f"{TEST}; {SHARED_ROWS}" if real else TEST
    meanings = {
        "=": f"=: worst case tied with the best ({test}).",
        "c": "cN: collapsed to a near-constant prediction in N seeds.",
        "f": "fN: N fits failed.",
        "?": "?: incomplete, so not ranked.",
    }
    oracles = " Oracles are not ranked." * bool((rows["role"] == "oracle").any())
    return " ".join(
        [
            *[f"{BOLD} the best of the methods and controls.{oracles}"] * bold,
            *(meaning for mark, meaning in meanings.items() if mark in used),
            *power(scored),
        ]
    )


def power(rows: pd.DataFrame) -> list[str]:
    """Warn where a tie only means that there are too few seeds."""
    if rows["seeds"].max() == 1:
        return ["One seed allows no standard error and no test."]
    ranked = rows[["task", "seeds", "comparisons"]][rows["comparisons"] > 0]
    needed = ranked["comparisons"].map(seeds_needed)
    short = ranked["seeds"] < needed
    if not short.any():
        return []
    where = "" if short.all() else f" on {listed(ranked['task'][short])}"
    return [f"With under {needed[short].max()} seeds, no difference{where} can be significant."]


def notes(results: Results, rows: pd.DataFrame) -> list[str]:
    """Say why each empty cell is empty, and count everything that the figures leave out."""
    found = []
    for outcome in ("skipped", "failed"):
        for reason, hit in rows[rows[outcome] > 0].groupby("reason", sort=False):
            count = f"{counted(hit['failed'].sum(), 'fit')} of " * (outcome == "failed")
            where = f"{listed(hit['method'])} {outcome} on {listed(hit['task'])}"
            found.append(f"{count}{where}: {str(reason).rstrip('.')}.")
    for outcome, fate in (("diverged", "Diverged, never selected"), ("missing", "Not trained yet")):
        counts = rows[rows[outcome] > 0].groupby("method", sort=False)[outcome].sum()
        if len(counts):
            fits = (f"{counted(count, 'fit')} of {method}" for method, count in counts.items())
            found.append(f"{fate}: {listed(fits, limit=len(counts))}.")
    return found + _left_out(results, rows)


def _left_out(results: Results, rows: pd.DataFrame) -> list[str]:
    scores = results.environments
    left = scores[~scores["counts"]].merge(rows[ROW])
    found = []
    for (task, undefined), hit in left.groupby(["task", left["score"].isna()], sort=False):
        sizes = hit.drop_duplicates("env")
        names = listed(f"{e.env} ({counted(e.rows, 'row')})" for e in sizes.itertuples())
        why = "the score is undefined" if undefined else f"under {MIN_ROWS} rows is too few"
        found.append(f"Left out of mean, std and worst on {task}, as {why}: {names}.")
    return found

"""What a table must say about itself: its rule, its budget, its marks and what is absent."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence

from covshift.benchmark.analysis.line import FEW_ROWS, Line, grouped
from covshift.benchmark.analysis.results import Results
from covshift.benchmark.analysis.selection import OPTIONAL_RULES, RULES
from covshift.benchmark.analysis.statistics import ALPHA, pairs_needed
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
    spread = " (± standard error)" if errors and any(line.seeds > 1 for line in lines) else ""
    text = (
        f"{', '.join(statistics).capitalize()} over test environments of {metrics}, averaged over "
        f"seeds{spread}; {budget(lines)}."
    )
    if any(task.fold_of for task in tasks):
        text += " Each environment is scored by a model that was trained without it."
    return text


def selection(results: Results, lines: Sequence[Line]) -> str:
    rule = f"Selection rule {results.rule}: {RULES[results.rule]}."
    return " ".join([rule, *fallbacks(results, lines)])


def fallbacks(results: Results, lines: Sequence[Line]) -> list[str]:
    """Say where the rule had trials to choose from but no score, so that `validation` chose."""
    searched = [line for line in lines if line.seeds and line.trials > 1]
    if results.rule not in OPTIONAL_RULES or not any(line.fallbacks for line in searched):
        return []
    whole = [task for task, own in by_task(searched).items() if all(ln.fallbacks for ln in own)]
    rest = [line for line in searched if line.fallbacks and line.task not in whole]
    places = [f"on {listed(whole)}"] if whole else []
    if rest:
        places.append(f"for {_where(rest)}")
    return [f"With no {results.rule} score, the validation rule chose {' and '.join(places)}."]


def _where(lines: Sequence[Line]) -> str:
    return f"{listed(line.method for line in lines)} on {listed(by_task(lines))}"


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
    signs = {
        "=": line.tied and line.testable and not (bold and "worst" in line.best_in),
        f"c{line.collapsed}": line.collapsed,
        f"f{line.fits['failed']}": line.fits["failed"],
        "?": not line.complete,
    }
    return "".join(sign for sign, applies in signs.items() if applies)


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
    roles, sentences = {line.role for line in lines}, []
    if bold:
        ranked = "methods and controls" if "control" in roles else "methods"
        sentences.append(f"{BOLD} the best of the {ranked}.")
        if "oracle" in roles:
            sentences.append("Oracles are not ranked.")
    sentences += [meaning for mark, meaning in meanings.items() if mark in used]
    return " ".join([*sentences, *own_models(scored), *power(scored)])


def significance(manifest: Manifest, lines: Sequence[Line]) -> str:
    real = any(manifest.tasks[line.task].shared_test_rows for line in lines)
    return f"{TEST}; {SHARED_ROWS}" if real else TEST


def own_models(lines: Sequence[Line]) -> list[str]:
    """Name the rows that stand in this model class without using its model."""
    names = [
        f"{line.method} ({line.own_model})" if line.own_model != line.method else line.method
        for line in lines
        if line.own_model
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
    needed = min(pairs_needed(line.rivals) for line in short)
    where = f" on {listed(by_task(short))}" if len(short) < len(tested) else ""
    return [
        f"Too few seeds to test{where}: no difference is significant with under {needed} seeds."
    ]


def lost_fits(lines: Sequence[Line], outcome: str) -> Iterator[str]:
    """A note for each reason for which fits were "skipped", or "failed"."""
    reasons = {line: line.reasons[outcome] for line in lines if line.fits[outcome]}
    for reason, own in grouped(reasons, reasons.__getitem__).items():
        subject = listed(line.method for line in own)
        if outcome == "failed":
            subject = f"{counted(sum(line.fits[outcome] for line in own), 'fit')} of {subject}"
        yield f"{subject} {outcome} on {listed(by_task(own))}: {reason.rstrip('.')}."


def warnings(lines: Sequence[Line]) -> Iterator[str]:
    """Flag selected fits that do not work as their method intends."""
    for text, counts in (
        (
            "Every gate is fully open, so no feature is dropped",
            {line: line.open_gates for line in lines},
        ),
        (
            f"The weights rest on under {FEW_ROWS:.0%} of the rows (effective sample size)",
            {line: line.few_rows for line in lines},
        ),
    ):
        flagged = [
            f"{method} in {sum(counts[line] for line in own)} of "
            f"{counted(sum(line.seeds for line in own), 'selected fit')} "
            f"({listed((line.task for line in own if counts[line]), limit=3)})"
            for method, own in grouped(lines, lambda line: line.method).items()
            if any(counts[line] for line in own)
        ]
        if flagged:
            yield f"{text}: {'; '.join(flagged)}."


def notes(lines: Sequence[Line]) -> Iterator[str]:
    """Say why each empty cell is empty, and count everything that the figures leave out."""
    yield from lost_fits(lines, "skipped")
    yield from lost_fits(lines, "failed")
    yield from warnings(lines)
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

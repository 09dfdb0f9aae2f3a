"""What a table must say about itself: its rule, its budget, its marks and what is absent."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence

from covshift.benchmark.analysis.results import Results
from covshift.benchmark.analysis.selection import OPTIONAL_RULES, RULES
from covshift.benchmark.analysis.statistics import ALPHA, pairs_needed
from covshift.benchmark.analysis.summaries import FEW_ROWS, Summary, grouped
from covshift.benchmark.metrics import METRICS, MIN_ROWS
from covshift.benchmark.records.manifest import Manifest
from covshift.benchmark.report.document import BOLD
from covshift.benchmark.report.layout import by_task, measure
from covshift.common.messages import counted, first_few

TEST = f"Wilcoxon paired by seed, Holm-corrected, level {ALPHA}"
SHARED_ROWS = "on real data a difference must also exceed the test rows' sampling error"


def title(subject: str, model: str, results: Results) -> str:
    return f"{subject} ({model} model, {results.rule} rule)"


def averaged(
    manifest: Manifest,
    summaries: Sequence[Summary],
    statistics: Sequence[str],
    *,
    errors: bool = True,
) -> str:
    """The opening sentences of a table of scores."""
    tasks = [manifest.tasks[name] for name in by_task(summaries)]
    ways = {measure(t): "higher" if METRICS[t.metric].higher_is_better else "lower" for t in tasks}
    metrics = " and ".join(f"{name} ({way} is better)" for name, way in ways.items())
    spread = (
        " (± standard error)" if errors and any(summary.seeds > 1 for summary in summaries) else ""
    )
    text = (
        f"{', '.join(statistics).capitalize()} over test environments of {metrics}, averaged over "
        f"seeds{spread}; {budget(summaries)}."
    )
    if any(task.fold_of for task in tasks):
        text += " Each environment is scored by a model that was trained without it."
    return text


def selection(results: Results, summaries: Sequence[Summary]) -> str:
    rule = f"Selection rule {results.rule}: {RULES[results.rule]}."
    return " ".join([rule, *fallbacks(results, summaries)])


def fallbacks(results: Results, summaries: Sequence[Summary]) -> list[str]:
    """Say where the rule had trials to choose from but no score, so that `validation` chose."""
    searched = [summary for summary in summaries if summary.seeds and summary.trials > 1]
    if results.rule not in OPTIONAL_RULES or not any(summary.fallbacks for summary in searched):
        return []
    whole = [task for task, own in by_task(searched).items() if all(one.fallbacks for one in own)]
    rest = [summary for summary in searched if summary.fallbacks and summary.task not in whole]
    places = [f"on {first_few(whole)}"] if whole else []
    if rest:
        places.append(f"for {_where(rest)}")
    return [f"With no {results.rule} score, the validation rule chose {' and '.join(places)}."]


def _where(summaries: Sequence[Summary]) -> str:
    return f"{first_few(summary.label for summary in summaries)} on {first_few(by_task(summaries))}"


def budget(summaries: Sequence[Summary]) -> str:
    """Such as "10 seeds, up to 20 trials", by task where the tasks differ."""

    def amount(own: Sequence[Summary]) -> str:
        trained = [summary for summary in own if not summary.fits["skipped"]] or own
        seeds = _at_most({summary.planned_seeds for summary in trained}, "seed")
        return f"{seeds}, {_at_most({summary.trials for summary in trained}, 'trial')}"

    tasks = by_task(summaries)
    budgets = grouped(tasks, lambda task: amount(tasks[task]))
    if len(budgets) == 1:
        return next(iter(budgets))
    return "; ".join(f"{name} on {first_few(own)}" for name, own in budgets.items())


def _at_most(counts: set[int], noun: str) -> str:
    most = counted(max(counts), noun)
    return most if len(counts) == 1 else f"up to {most}"


def marks(summary: Summary, *, bold: bool = True) -> str:
    """The signs that `legend` explains. In a table with `bold`, the best needs no sign of a tie."""
    signs = {
        "=": summary.tied and summary.testable and not (bold and "worst" in summary.best_in),
        f"c{summary.collapsed}": summary.collapsed,
        f"f{summary.fits['failed']}": summary.fits["failed"],
        "?": not summary.complete,
    }
    return "".join(sign for sign, applies in signs.items() if applies)


def legend(manifest: Manifest, summaries: Sequence[Summary], *, bold: bool = True) -> str:
    """Explain bold, and the marks that these summaries carry."""
    scored = [summary for summary in summaries if summary.seeds]
    used = "".join(marks(summary, bold=bold) for summary in scored)
    meanings = {
        "=": f"=: worst case tied with the best ({significance(manifest, summaries)}).",
        "c": "cN: collapsed to a near-constant prediction in N seeds.",
        "f": "fN: N fits failed.",
        "?": "?: incomplete, so not ranked.",
    }
    roles, sentences = {summary.role for summary in summaries}, []
    if bold:
        ranked = "methods and controls" if "control" in roles else "methods"
        sentences.append(f"{BOLD} the best of the {ranked}.")
        if "oracle" in roles:
            sentences.append("Oracles are not ranked.")
    sentences += [meaning for mark, meaning in meanings.items() if mark in used]
    return " ".join([*sentences, *own_models(scored), *power(scored)])


def significance(manifest: Manifest, summaries: Sequence[Summary]) -> str:
    real = any(manifest.tasks[summary.task].shared_test_rows for summary in summaries)
    return f"{TEST}; {SHARED_ROWS}" if real else TEST


def own_models(summaries: Sequence[Summary]) -> list[str]:
    """Name the rows that stand in this model class without using its model."""
    names = [
        f"{summary.label} ({summary.own_model})"
        if summary.own_model != summary.method
        else summary.label
        for summary in summaries
        if summary.own_model
    ]
    return [f"With a model of their own: {first_few(names)}."] if names else []


def power(summaries: Sequence[Summary]) -> list[str]:
    """Say where there are too few seeds for the test."""
    if {summary.seeds for summary in summaries} - {0} == {1}:
        return ["One seed allows no standard error and no test."]
    tested = [summary for summary in summaries if summary.rivals]
    short = [summary for summary in tested if not summary.testable]
    if not short:
        return []
    needed = min(pairs_needed(summary.rivals) for summary in short)
    where = f" on {first_few(by_task(short))}" if len(short) < len(tested) else ""
    return [
        f"Too few seeds to test{where}: no difference is significant with under {needed} seeds."
    ]


def lost_fits(summaries: Sequence[Summary], outcome: str) -> Iterator[str]:
    """A note for each reason for which fits were "skipped", or "failed"."""
    reasons = {summary: summary.reasons[outcome] for summary in summaries if summary.fits[outcome]}
    for reason, own in grouped(reasons, reasons.__getitem__).items():
        subject = first_few(summary.label for summary in own)
        if outcome == "failed":
            subject = (
                f"{counted(sum(summary.fits[outcome] for summary in own), 'fit')} of {subject}"
            )
        yield f"{subject} {outcome} on {first_few(by_task(own))}: {reason.rstrip('.')}."


def warnings(summaries: Sequence[Summary]) -> Iterator[str]:
    """Flag selected fits that do not work as their method intends."""
    for text, counts in (
        (
            "Every gate is fully open, so no feature is dropped",
            {summary: summary.open_gates for summary in summaries},
        ),
        (
            f"The weights rest on under {FEW_ROWS:.0%} of the rows (effective sample size)",
            {summary: summary.few_rows for summary in summaries},
        ),
    ):
        flagged = [
            f"{method} in {sum(counts[summary] for summary in own)} of "
            f"{counted(sum(summary.seeds for summary in own), 'selected fit')} "
            f"({first_few((summary.task for summary in own if counts[summary]), 3)})"
            for method, own in grouped(summaries, lambda summary: summary.label).items()
            if any(counts[summary] for summary in own)
        ]
        if flagged:
            yield f"{text}: {'; '.join(flagged)}."


def notes(summaries: Sequence[Summary]) -> Iterator[str]:
    """Say why each empty cell is empty, and count everything that the figures leave out."""
    yield from lost_fits(summaries, "skipped")
    yield from lost_fits(summaries, "failed")
    yield from warnings(summaries)
    for outcome, fate in (("diverged", "Diverged, never selected"), ("missing", "Not trained yet")):
        counts: Counter[str] = Counter()
        for summary in summaries:
            counts[summary.label] += summary.fits[outcome]
        if fits := [f"{counted(n, 'fit')} of {method}" for method, n in counts.items() if n]:
            yield f"{fate}: {', '.join(fits)}."
    for task, own in by_task(summaries).items():
        left = {
            n: env for summary in own for n, env in summary.environments.items() if not env.counts
        }
        tiny = [n for n, env in left.items() if env.rows < MIN_ROWS and not math.isnan(env.score)]
        for why, names in (
            (f"under {MIN_ROWS} rows is too few", tiny),
            ("the score is undefined", [name for name in left if name not in tiny]),
        ):
            if names:
                envs = first_few(f"{name} ({counted(left[name].rows, 'row')})" for name in names)
                yield f"Left out of mean, std and worst on {task}, as {why}: {envs}."
    if lone := [
        summary for summary in summaries if summary.seeds and math.isnan(summary.averages["std"])
    ]:
        yield f"There is no std on {first_few(by_task(lone))}, as it takes two test environments."

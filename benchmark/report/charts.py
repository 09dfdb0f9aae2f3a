"""The kinds of figure, and what those that show the selected fits hold."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

from covshift.benchmark.analysis.labels import LABELS
from covshift.benchmark.analysis.results import Results
from covshift.benchmark.analysis.run import Run
from covshift.benchmark.analysis.summaries import Summary, grouped
from covshift.benchmark.analysis.trials import all_trials, varied
from covshift.benchmark.records.manifest import Manifest, TaskInfo
from covshift.benchmark.report import captions
from covshift.benchmark.report.crowd import crowd_note, with_crowd
from covshift.benchmark.report.layout import by_model, by_task, measure
from covshift.benchmark.report.plots import Chart, Plot, Series, file_label
from covshift.benchmark.report.trial_charts import selection_charts, sensitivity_charts
from covshift.common.messages import capitalised, choose, nearest

FIGURES = {
    "boxplot": "a finished fit",
    "bias": "a simulated task with several test biases",
    "weightings": "variants of a method that fix `n_envs` at different values",
    "train-test": "a finished fit",
    "sensitivity": "a method with several finished trials or variants",
    "selection": "several finished fits on one task and model",
}
"""Each kind of figure, and what it needs."""
OF_TRIALS = ("sensitivity", "selection")
"""The kinds that show every trial, and so do not depend on a selection rule."""


def check_figure(request: str) -> str:
    """`request` if it is a kind of figure, or `sensitivity:HYPERPARAMETER`."""
    kind, colon, _ = request.partition(":")
    if choose("figure", kind, FIGURES) != "sensitivity" and colon:
        raise ValueError(f"only the figure sensitivity takes a hyperparameter, not {request!r}")
    return request


def charts(results: Results, request: str) -> list[Chart]:
    """The figures of one kind: one for each model class, or more if it has many plots."""
    kind, _, hyperparameter = check_figure(request).partition(":")
    if kind == "sensitivity":
        return sensitivity_charts(results.run, hyperparameter)
    if kind == "selection":
        return selection_charts(results.run)
    return _of_selected_fits(results, kind)


def why_absent(run: Run, request: str) -> str:
    """The sentence that stands in for a figure for which `charts` has nothing."""
    kind, _, hyperparameter = request.partition(":")
    reason = f"it needs {FIGURES[kind]}."
    if hyperparameter and (names := varied(all_trials(run))):
        reason = f"no method varies {hyperparameter!r}; {nearest(hyperparameter, names)}"
    return f"The figure {request} is not drawn: {reason}"


def _of_selected_fits(results: Results, kind: str) -> list[Chart]:
    """The figure of this kind for each model that has something to show."""
    manifest, (describe, caption) = results.run.manifest, _DESCRIPTIONS[kind]
    models = {cell.model for cell in manifest.cells}
    found = []
    for model, summaries in by_model(
        summary for summary in results.summaries if summary.seeds
    ).items():
        plots = [
            plot
            for task, own in by_task(summaries).items()
            for plot in describe(manifest, manifest.tasks[task], own)
        ]
        if plots:
            if kind == "bias":
                plots = with_crowd(manifest, plots)
            title = captions.title(manifest.title, model, results)
            shown = [
                summary for summary in summaries if summary.task in {plot.title for plot in plots}
            ]
            text = " ".join(
                [
                    f"{caption}; {captions.budget(shown)}.",
                    *crowd_note(plots),
                    *captions.own_models(shown),
                ]
            )
            name = f"{kind}-{file_label(model, models)}-{results.rule}"
            found.append(Chart(kind, name, title, text, plots))
    return found


def _boxplot(manifest: Manifest, task: TaskInfo, summaries: Sequence[Summary]) -> Iterator[Plot]:
    boxes, references = [], []
    for summary in summaries:
        envs = {name: env.score for name, env in summary.environments.items() if env.counts}
        scores = list(envs.values())
        if scores and summary.role == "method":
            boxes.append(replace(_series(summary, scores), names=list(envs)))
        elif scores:
            worst = max(scores) if summary.sign > 0 else min(scores)
            references.append(_series(summary, [worst]))
    if boxes or references:
        yield Plot(task.name, f"Test {measure(task)}", "", boxes, references)


def _bias(manifest: Manifest, task: TaskInfo, summaries: Sequence[Summary]) -> Iterator[Plot]:
    if not task.test_bias or len(task.test_bias) < 2:
        return
    curves: list[Series] = []
    references: list[Series] = []
    for summary in summaries:
        points = sorted(
            (task.test_bias[name], env.score) for name, env in summary.environments.items()
        )
        biases, scores = zip(*points, strict=True)
        series = _series(summary, scores, biases)
        (curves if summary.role == "method" else references).append(series)
    yield Plot(task.name, "Test bias r", f"Test {measure(task)}", curves, references)


def _weightings(manifest: Manifest, task: TaskInfo, summaries: Sequence[Summary]) -> Iterator[Plot]:
    cells = {c.method: c for c in manifest.cells if c.task == task.name and "n_envs" in c.fixed}
    count = {
        summary: cells[summary.method].fixed["n_envs"]
        for summary in summaries
        if summary.method in cells
    }
    if len(set(count.values())) < 2:
        return
    by_base = grouped(
        sorted(count, key=count.__getitem__), lambda summary: cells[summary.method].base
    )
    for statistic in ("mean", "worst"):
        curves = [
            Series(
                LABELS.get(base, base),
                base,
                [summary.averages[statistic] for summary in own],
                [count[summary] for summary in own],
                [summary.errors[statistic] for summary in own],
            )
            for base, own in by_base.items()
        ]
        others = [
            _series(summary, [summary.averages[statistic]])
            for summary in summaries
            if summary not in count
        ]
        label = f"{statistic.capitalize()} test {measure(task)}"
        yield Plot(task.name, "Weightings per step", label, curves, others)


def _train_test(manifest: Manifest, task: TaskInfo, summaries: Sequence[Summary]) -> Iterator[Plot]:
    pairs, references = [], []
    for summary in summaries:
        scores = [summary.averages["train"], summary.averages["mean"]]
        if summary.role == "method":
            errors = [summary.errors["train"], summary.errors["mean"]]
            pairs.append(_series(summary, scores, errors=errors))
        else:
            references.append(_series(summary, scores[1:]))
    if task.ceiling is not None:
        references.append(Series("ceiling", "ceiling", [task.ceiling]))
    yield Plot(task.name, capitalised(measure(task)), "", pairs, references)


def _series(
    summary: Summary, y: Sequence[float], x: Sequence[float] = (), errors: Sequence[float] = ()
) -> Series:
    label = summary.label if summary.complete else f"{summary.label} (incomplete)"
    return Series(label, summary.method, y, x, errors)


_Describe = Callable[[Manifest, TaskInfo, Sequence[Summary]], Iterator[Plot]]
_DESCRIPTIONS: dict[str, tuple[_Describe, str]] = {
    "boxplot": (
        _boxplot,
        "Each dot is a test environment, averaged over seeds. Boxes span the quartiles and "
        "whiskers the range. Lines mark the worst environment of controls and oracles",
    ),
    "bias": (_bias, "The score in each test environment, averaged over seeds"),
    "weightings": (_weightings, "Averages over seeds, with their standard errors"),
    "train-test": (
        _train_test,
        "Averages over seeds, with their standard errors. Lines mark test scores",
    ),
}

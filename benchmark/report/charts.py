"""What each figure shows, as plain numbers. `drawing` turns a `Chart` into pictures.

Keeping the two apart lets a report tell that a picture is current without importing matplotlib.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

from covshift.benchmark.analysis.line import Line, grouped
from covshift.benchmark.analysis.results import Results
from covshift.benchmark.records.manifest import Manifest, TaskInfo
from covshift.benchmark.report import captions
from covshift.benchmark.report.layout import by_model, by_task, measure
from covshift.common.messages import choose


@dataclass(frozen=True)
class Series:
    """One method's figures. `base` decides the colour, so that a method has one everywhere."""

    label: str
    base: str
    y: Sequence[float]
    x: Sequence[float] = ()
    errors: Sequence[float] = ()


@dataclass(frozen=True)
class Plot:
    """One pair of axes. `references` are controls, oracles and ceilings, drawn as thin lines."""

    title: str
    x_label: str
    y_label: str
    series: Sequence[Series]
    references: Sequence[Series]


@dataclass(frozen=True)
class Chart:
    kind: str
    name: str
    title: str
    caption: str
    plots: Sequence[Plot]


def charts(results: Results, kind: str) -> list[Chart]:
    """The figure of this kind for each model class that has something to show."""
    manifest, (describe, caption) = results.run.manifest, FIGURES[choose("figure", kind, FIGURES)]
    found = []
    for model, lines in by_model(line for line in results.lines if line.seeds).items():
        plots = [
            plot
            for task, own in by_task(lines).items()
            for plot in describe(manifest, manifest.tasks[task], own)
        ]
        if plots:
            title = captions.title(manifest.title, model, results)
            shown = [line for line in lines if line.task in {plot.title for plot in plots}]
            text = " ".join([f"{caption}; {captions.budget(shown)}.", *captions.strangers(shown)])
            found.append(Chart(kind, f"{kind}-{model}-{results.rule}", title, text, plots))
    return found


def _boxplot(manifest: Manifest, task: TaskInfo, lines: Sequence[Line]) -> Iterator[Plot]:
    boxes, references = [], []
    for line in lines:
        scores = [env.score for env in line.environments.values() if env.counts]
        if scores and line.role == "method":
            boxes.append(_series(manifest, line, scores))
        elif scores:
            worst = max(scores) if line.sign > 0 else min(scores)
            references.append(_series(manifest, line, [worst]))
    if boxes or references:
        yield Plot(task.name, f"Test {measure(task)}", "", boxes, references)


def _bias(manifest: Manifest, task: TaskInfo, lines: Sequence[Line]) -> Iterator[Plot]:
    if not task.test_bias or len(task.test_bias) < 2:
        return
    curves: list[Series] = []
    references: list[Series] = []
    for line in lines:
        points = sorted(
            (task.test_bias[name], env.score) for name, env in line.environments.items()
        )
        biases, scores = zip(*points, strict=True)
        series = _series(manifest, line, scores, biases)
        (curves if line.role == "method" else references).append(series)
    yield Plot(task.name, "Test bias r", f"Test {measure(task)}", curves, references)


def _weightings(manifest: Manifest, task: TaskInfo, lines: Sequence[Line]) -> Iterator[Plot]:
    cells = {c.method: c for c in manifest.cells if c.task == task.name and "n_envs" in c.fixed}
    count = {line: cells[line.method].fixed["n_envs"] for line in lines if line.method in cells}
    if len(set(count.values())) < 2:
        return
    by_base = grouped(sorted(count, key=count.__getitem__), lambda line: cells[line.method].base)
    for statistic in ("mean", "worst"):
        curves = [
            Series(
                base,
                base,
                [line.averages[statistic] for line in own],
                [count[line] for line in own],
                [line.errors[statistic] for line in own],
            )
            for base, own in by_base.items()
        ]
        others = [
            _series(manifest, line, [line.averages[statistic]])
            for line in lines
            if line not in count
        ]
        label = f"{statistic.capitalize()} test {measure(task)}"
        yield Plot(task.name, "Weightings per step", label, curves, others)


def _train_test(manifest: Manifest, task: TaskInfo, lines: Sequence[Line]) -> Iterator[Plot]:
    pairs, references = [], []
    for line in lines:
        scores = [line.averages["train"], line.averages["mean"]]
        if line.role == "method":
            errors = [line.errors["train"], line.errors["mean"]]
            pairs.append(_series(manifest, line, scores, errors=errors))
        else:
            references.append(_series(manifest, line, scores[1:]))
    if task.ceiling is not None:
        references.append(Series("ceiling", "ceiling", [task.ceiling]))
    label = measure(task)
    yield Plot(task.name, label[0].upper() + label[1:], "", pairs, references)


def _series(
    manifest: Manifest,
    line: Line,
    y: Sequence[float],
    x: Sequence[float] = (),
    errors: Sequence[float] = (),
) -> Series:
    base = next(cell.base for cell in manifest.cells if cell.method == line.method)
    if any(cell.base == base and cell.method != line.method for cell in manifest.cells):
        base = line.method  # variants that stand side by side must not look alike
    return Series(line.method + " (incomplete)" * (not line.complete), base, y, x, errors)


FIGURES: dict[str, tuple[Callable[[Manifest, TaskInfo, Sequence[Line]], Iterator[Plot]], str]] = {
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

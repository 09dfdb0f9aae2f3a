"""The commands that train suites and show their results."""

import sys
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from covshift.benchmark.cli import options
from covshift.benchmark.cli.console import INCOMPLETE, finish, say
from covshift.benchmark.cli.options import names
from covshift.common.messages import choose

Figures = Annotated[
    str | None, Option(metavar="A,B", help="Figures to draw, as boxplot or sensitivity:strength.")
]


def run(
    suite: Annotated[str, Argument(help="A name from `covshift list`, or a TOML file.")],
    tasks: Annotated[str | None, Option(metavar="A,B", help="Instead of the suite's.")] = None,
    methods: options.Methods = None,
    models: options.Models = None,
    seeds: options.Seeds = None,
    first_seed: options.FirstSeed = None,
    trials: options.Trials = None,
    out: options.Out = None,
    figures: Figures = None,
    jobs: options.Jobs = None,
    device: options.Device = "cpu",
    cluster: options.Cluster = None,
    time_limit: options.TimeLimit = None,
    dry_run: options.DryRun = False,
) -> None:
    """Train a suite, or resume it, and print its tables."""
    from covshift.benchmark.report.output import conclude, render, write_all
    from covshift.benchmark.suites.reader import Overrides, load_suite
    from covshift.benchmark.sweep.runner import Resources, estimate, run_suite

    drawn = _figures(figures)
    overrides = Overrides(names(tasks), names(methods), names(models), seeds, first_seed, trials)
    chosen = load_suite(suite, overrides)
    resources = Resources(jobs, device, cluster, time_limit)
    out = out or Path("runs", chosen.name)
    if dry_run:
        print(estimate(chosen, out, resources))
        return
    result = run_suite(chosen, out, resources)
    print(render(result, chosen.rules).rstrip("\n"), flush=True)
    write_all(result, out / "report", drawn)
    say(f"Tables for every rule and format are in {out / 'report'}")
    print("\n" + conclude(result), end="", flush=True)
    finish(result)


def report(
    folder: Annotated[Path, Argument(metavar="DIR", help="A run folder.")],
    select: Annotated[
        str,
        Option(
            metavar="RULE",
            help="validation, robust, default or oracle; held-out or weighted if the run has it.",
        ),
    ] = "validation",
    against: Annotated[
        str | None,
        Option(metavar="METHOD[:MODEL]", help="Compare every method with this one."),
    ] = None,
    format: Annotated[
        str, Option(metavar="F", help="text, markdown, latex, csv or html.")
    ] = "text",
    full: Annotated[
        bool, Option("--full", help="Print each task's scores too, however many tasks there are.")
    ] = False,
    figures: Figures = None,
) -> None:
    """Print a run's table under one selection rule."""
    from covshift.benchmark.report.output import render, write_all
    from covshift.benchmark.runs import load_run

    drawn = _figures(figures)
    result = load_run(folder)
    print(render(result, select, format, against=against, full=full).rstrip("\n"))
    if drawn:
        write_all(result, folder / "report", drawn)
        if any((folder / "report" / "figures").glob("*.png")):
            say(f"The figures are in {folder / 'report' / 'figures'}")


def leaderboard(
    suites: Annotated[
        str | None, Option(metavar="A,B", help="Train only these; the rest stay as published.")
    ] = None,
    sources: Annotated[
        list[Path] | None,
        Option("--from", metavar="DIR", help="Take up this run folder's fits. May be repeated."),
    ] = None,
    results: Annotated[Path, Option(metavar="DIR", help="The published results.")] = Path(
        "results"
    ),
    check: Annotated[
        bool, Option("--check", help="Change nothing; fail if anything is out of date.")
    ] = False,
    jobs: options.Jobs = None,
    device: options.Device = "cpu",
    cluster: options.Cluster = None,
    time_limit: options.TimeLimit = None,
    dry_run: options.DryRun = False,
) -> None:
    """Train what results/ lacks, and render it."""
    from covshift.benchmark import publish
    from covshift.benchmark.report.leaderboard.render import render_leaderboard
    from covshift.benchmark.suites.reader import load_suite
    from covshift.benchmark.sweep.runner import Resources

    if not results.is_dir():
        raise ValueError(f"there is no folder {results}: run this in a clone, or give --results")
    wanted = publish.PUBLISHED if suites is None else names(suites) or []
    chosen = [load_suite(choose("suite", name, publish.PUBLISHED)) for name in wanted]
    resources = Resources(jobs, device, cluster, time_limit)
    documents = [*results.parent.glob("README.md"), *sorted(results.parent.glob("docs/*.md"))]
    if dry_run:
        print("\n".join(publish.forecast(chosen, results, resources, sources or [])))
    elif check:
        faults = list(publish.outdated(chosen, results)) or [
            f"{path} does not match the records"
            for path in render_leaderboard(
                publish.published_runs(results), results, documents, check=True
            )
        ]
        if faults:
            say("\n".join([*faults, "Run `make leaderboard` and commit what it changes."]))
            sys.exit(INCOMPLETE)
        say(f"{results} is up to date.")
    else:
        runs = publish.update(chosen, results, resources, sources or [])
        changed = render_leaderboard(publish.published_runs(results, runs), results, documents)
        say(f"{results / 'LEADERBOARD.md'} is up to date; {len(changed)} rendered files changed.")
        finish(*runs)


def _figures(option: str | None) -> list[str] | None:
    from covshift.benchmark.report.charts import check_figure

    return [check_figure(name) for name in names(option) or []] or None

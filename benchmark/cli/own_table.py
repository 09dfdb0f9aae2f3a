"""The commands for a user's own table."""

import re
import shlex
import sys
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from covshift.benchmark.cli import options
from covshift.benchmark.cli.console import finish, say


def _option(metavar: str, help: str) -> Any:
    return Option(metavar=metavar, help=help)


Separator = Annotated[str | None, _option("C", "The character between cells, or tab.")]
Decimal = Annotated[str | None, _option("C", "The decimal mark: a point or a comma.")]
DateOrder = Annotated[str | None, _option("ORDER", "dmy, mdy or ymd.")]
Encoding = Annotated[str | None, _option("NAME", "The text encoding, such as cp1252.")]
Sheet = Annotated[str | None, _option("NAME", "The workbook's sheet.")]
Names = list[str] | None


def compare(
    files: Annotated[list[Path], Argument(metavar="FILE...", help="CSV, TSV, Parquet or xlsx.")],
    target: Annotated[str, _option("COL", "The column to predict.")],
    env: Annotated[str | None, _option("COL", "The environments; by default, the files.")] = None,
    train: Annotated[Names, _option("A,B", "Train on these; by default hold out in turn.")] = None,
    drop: Annotated[Names, _option("A,B", "Leave these columns out.")] = None,
    keep: Annotated[Names, _option("A,B", "Use these columns, whatever they look like.")] = None,
    categorical: Annotated[Names, _option("A,B", "Read these columns as labels.")] = None,
    numeric: Annotated[Names, _option("A,B", "Read these columns as numbers.")] = None,
    task: Annotated[str | None, _option("KIND", "regression or classification.")] = None,
    periods: Annotated[int | None, _option("N", "Cut --env into so many periods.")] = None,
    folds: Annotated[int | None, _option("N", "Hold out in at most so many folds.")] = None,
    metric: Annotated[
        str | None, _option("NAME", "rmse, mse; accuracy, balanced_accuracy, auc, log_loss.")
    ] = None,
    max_rows: Annotated[int | None, _option("N", "Compare on a sample of so many rows.")] = None,
    select: Annotated[str, _option("RULE", "validation or robust.")] = "validation",
    separator: Separator = None,
    decimal: Decimal = None,
    date_order: DateOrder = None,
    encoding: Encoding = None,
    sheet: Sheet = None,
    methods: options.Methods = None,
    models: options.Models = None,
    seeds: options.Seeds = None,
    first_seed: options.FirstSeed = None,
    trials: options.Trials = None,
    out: options.Out = None,
    jobs: options.Jobs = None,
    device: options.Device = "cpu",
    cluster: options.Cluster = None,
    time_limit: options.TimeLimit = None,
    dry_run: options.DryRun = False,
) -> None:
    """Find which method to use on your own table, and what shifted."""
    arguments = dict(locals())
    from covshift.benchmark.comparison.contest import Budget, make_contest
    from covshift.benchmark.comparison.workflow import Comparison
    from covshift.benchmark.report.formats import format_sections
    from covshift.benchmark.suites.own_table import KEYS
    from covshift.benchmark.sweep.runner import Resources, estimate

    resources = Resources(jobs, device, cluster, time_limit)
    budget = Budget(methods, models, seeds, first_seed, trials, select)
    contest = make_contest(files, budget, {key: arguments[key] for key in KEYS & arguments.keys()})
    say(contest.describe())
    out = out or Path("runs", _folder_name(f"{files[0].stem} {contest.suite.title}"))
    if dry_run:
        print(estimate(contest.suite, out, resources))
        return
    comparison = Comparison.train(contest, out, resources)
    for section in comparison.sections():
        print(format_sections([section], "text"), flush=True)
    comparison.save(out)
    say(f"The boxplot and every table are in {out / 'report' / 'report.html'}")
    say(f"To apply the verdict: covshift predict {shlex.quote(str(out))} NEW_FILE")
    finish(comparison.results.run)


def predict(
    folder: Annotated[Path, Argument(metavar="DIR", help="The folder that compare wrote.")],
    file: Annotated[Path, Argument(metavar="FILE", help="New rows; they need only the features.")],
    out: Annotated[Path | None, _option("FILE.csv", "By default, standard output.")] = None,
    separator: Separator = None,
    decimal: Decimal = None,
    date_order: DateOrder = None,
    encoding: Encoding = None,
    sheet: Sheet = None,
    device: options.Device = "cpu",
) -> None:
    """Apply compare's chosen method, trained on all labelled rows, to new rows."""
    from covshift.benchmark.comparison.choice import Choice, predictions
    from covshift.benchmark.report.formats import to_csv
    from covshift.common.messages import one_line
    from covshift.datasets.table import Format

    if out and out.exists() and out.samefile(file):
        raise ValueError(f"--out would overwrite the input, {file}")
    if out and (out.is_dir() or not out.parent.is_dir()):
        raise ValueError(f"--out must be a file in a folder that exists, not {out}")
    choice = Choice.load(folder)
    rows = choice.schema.read(file, Format(separator, decimal, date_order, encoding, sheet))
    training = f"Training {choice.method} on {len(choice.data.y):,} rows."
    say("\n".join(map(one_line, [*rows.notes, training])))
    text = to_csv(predictions(choice.fit(device), rows.features, choice.schema.target))
    if out:
        out.write_text(text, "utf-8")
        say(f"Wrote {len(rows.features):,} predictions to {out}")
    else:
        sys.stdout.write(text)


def _folder_name(title: str) -> str:
    return "-".join(re.findall(r"\w+", title.lower()))[:60]

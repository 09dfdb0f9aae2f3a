"""The commands for a user's own table."""

import os
import shlex
import sys
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout
from dataclasses import fields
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
NoHeader = Annotated[bool, Option("--no-header", help="The first row is data, not names.")]
Names = list[str] | None
ColumnNames = Annotated[Names, _option("A,B", "The columns' names, for a file that has none.")]


def compare(
    files: Annotated[list[Path], Argument(metavar="FILE...", help="CSV, TSV, Parquet or xlsx.")],
    target: Annotated[str, _option("COL", "The column to predict.")],
    env: Annotated[str | None, _option("COL", "The environments; by default, the files.")] = None,
    train: Annotated[Names, _option("A,B", "Train on these, or on a range A..B.")] = None,
    holdout: Annotated[
        str | None, _option("WAY", "forward (the default for dates and years) or each.")
    ] = None,
    group: Annotated[str | None, _option("COL", "Keep each subject's rows together.")] = None,
    weight: Annotated[str | None, _option("COL", "How much each row counts.")] = None,
    aim: Annotated[str, _option("AIM", "Recommend by the mean or the worst environment.")] = "mean",
    use: Annotated[str | None, _option("METHOD[:MODEL]", "Predict with this, best or not.")] = None,
    unlabelled: Annotated[
        Path | None, _option("FILE", "Rows from where the model will be used, without the target.")
    ] = None,
    drop: Annotated[Names, _option("A,B", "Leave these columns out.")] = None,
    keep: Annotated[Names, _option("A,B", "Use these columns, whatever they look like.")] = None,
    categorical: Annotated[Names, _option("A,B", "Read these columns as labels.")] = None,
    numeric: Annotated[Names, _option("A,B", "Read these columns as numbers.")] = None,
    task: Annotated[str | None, _option("KIND", "regression or classification.")] = None,
    periods: Annotated[int | None, _option("N", "Cut --env into so many periods.")] = None,
    folds: Annotated[int | None, _option("N", "Hold out in at most so many folds.")] = None,
    metric: Annotated[
        str | None, _option("NAME", "rmse, mse; log_loss, accuracy, balanced_accuracy, auc.")
    ] = None,
    max_rows: Annotated[int | None, _option("N", "Compare on a sample of so many rows.")] = None,
    select: Annotated[str, _option("RULE", "validation or robust.")] = "validation",
    separator: Separator = None,
    decimal: Decimal = None,
    date_order: DateOrder = None,
    encoding: Encoding = None,
    sheet: Sheet = None,
    no_header: NoHeader = False,
    names: ColumnNames = None,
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
    from covshift.benchmark.comparison.destinations import default_folder
    from covshift.benchmark.comparison.experiment import CompareOptions, make_experiment
    from covshift.benchmark.comparison.workflow import run_experiment
    from covshift.benchmark.suites.own_table import KEYS
    from covshift.benchmark.sweep.runner import Resources, estimate

    resources = Resources(jobs, device, cluster, time_limit)
    request = CompareOptions(
        **{field.name: arguments[field.name] for field in fields(CompareOptions)}
    )
    with _prints_to_stderr():
        experiment = make_experiment(files, request, {key: arguments[key] for key in KEYS})
    say(experiment.describe())
    out = out or default_folder(files, experiment.title, sheet)
    if dry_run:
        print(estimate(experiment.suite_with_final_fit, out, resources))
        return
    with _prints_to_stderr():
        result = run_experiment(experiment, out, resources)
    print(result.findings(), flush=True)
    say(f"The plots and every table are in {out / 'report' / 'report.html'}")
    say(f"To apply the verdict: covshift predict {shlex.quote(str(out))} NEW_FILE")
    finish(result.run)


def predict(
    folder: Annotated[Path, Argument(metavar="DIR", help="The folder that compare wrote.")],
    file: Annotated[Path, Argument(metavar="FILE", help="New rows; they need only the features.")],
    out: Annotated[
        Path | None, _option("FILE", ".csv, .tsv, .parquet or .xlsx; by default, standard output.")
    ] = None,
    keep: Annotated[Names, _option("A,B", "Copy these columns, such as an id, along.")] = None,
    interval: Annotated[
        float | None, _option("LEVEL", "Add intervals, or sets of classes, such as 0.9.")
    ] = None,
    plugin: Annotated[
        Names, _option("CODE", "A file or package that the model may run; one for each.")
    ] = None,
    separator: Separator = None,
    decimal: Decimal = None,
    date_order: DateOrder = None,
    encoding: Encoding = None,
    sheet: Sheet = None,
    no_header: NoHeader = False,
    names: ColumnNames = None,
    device: options.Device = "cpu",
) -> None:
    """Apply the model that compare fitted to new rows."""
    from covshift.benchmark.comparison.destinations import check_not_data, check_output
    from covshift.benchmark.comparison.fitted.intervals import check_level
    from covshift.benchmark.comparison.loading import load_model
    from covshift.benchmark.comparison.predict import describe_rows, predictions, writer_for
    from covshift.benchmark.report.formats import to_csv
    from covshift.common.messages import counted, one_line
    from covshift.datasets.table import Format

    if interval is not None:
        check_level(interval)
    if out:
        check_output(out, file, folder)
        write = writer_for(out)
    format = Format(separator, decimal, date_order, encoding, sheet, no_header, names or ())
    with _prints_to_stderr():
        model = load_model(folder, plugin or (), device)
        rows = model.schema.read(file, format, keep or ())
        if out:
            check_not_data(out, model, list(rows.kept))
        answers = predictions(model, rows, interval)
    for note in (f"Using {model}.", *rows.notes, *describe_rows(model, rows.features)):
        say(one_line(note))
    if out:
        write(answers)
        say(f"Wrote {counted(len(answers), 'prediction')} to {out}")
    else:
        sys.stdout.write(to_csv(answers, digits=None))


@contextmanager
def _prints_to_stderr() -> Iterator[None]:
    """Keep what a plug-in prints, from Python or from a library or program, out of the results."""
    sys.stdout.flush()
    saved = os.dup(1)
    os.dup2(2, 1)
    try:
        with redirect_stdout(sys.stderr):
            yield
    finally:
        sys.stdout.flush()
        os.dup2(saved, 1)
        os.close(saved)

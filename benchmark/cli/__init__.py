"""The `covshift` command.

Commands import what they need when they run, so that `--help` does not wait for torch.
"""

import atexit
import gc
import io
import sys

import typer

from covshift.benchmark.cli import lookup, own_table, sweeps
from covshift.benchmark.cli.console import BAD_INPUT, INTERRUPTED, say, start_logging

RESUMABLE = ("run", "compare", "leaderboard")

app = typer.Typer(
    help="Benchmark methods that claim to survive covariate shift.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)
app.command("list")(lookup.list_names)
for command in (
    sweeps.run,
    sweeps.report,
    sweeps.leaderboard,
    own_table.compare,
    own_table.predict,
    lookup.export,
    lookup.check,
):
    app.command()(command)


def main(arguments: list[str] | None = None) -> None:
    start_logging()
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8")  # a locale's encoding may lack the user's labels
    atexit.register(gc.freeze)  # a last collection of torch's objects takes a quarter of a second
    try:
        app(arguments, prog_name="covshift")
    except (ValueError, OSError) as error:
        if isinstance(error, OSError) and error.filename:
            say(f"covshift: {error.filename}: {error.strerror}")
        else:
            say(f"covshift: {error}")
        sys.exit(BAD_INPUT)
    except SystemExit as stop:
        if stop.code == INTERRUPTED and (arguments or sys.argv[1:])[0] in RESUMABLE:
            say("Stopped. Finished fits are saved: repeat the same command to resume.")
        raise

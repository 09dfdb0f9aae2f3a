"""The `covshift` command.

Commands import what they need when they run, so that `--help` does not wait for torch.
"""

import atexit
import gc
import io
import sys
from importlib import import_module

import typer

from covshift.benchmark.cli import lookup, own_table, sweeps
from covshift.benchmark.cli.console import BAD_INPUT, INTERRUPTED, say, start_logging

TRAINING_COMMANDS = ("run", "compare", "leaderboard")
HELP_OPTIONS = ["-h", "--help"]

app = typer.Typer(
    help="Benchmark methods that claim to survive covariate shift.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": HELP_OPTIONS},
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
    words = sys.argv[1:] if arguments is None else arguments
    trains = bool(words) and words[0] in TRAINING_COMMANDS
    try:
        if trains and not {*words} & {*HELP_OPTIONS}:
            _import_runner()
        app(arguments, prog_name="covshift")
    except (ValueError, OSError) as error:
        if isinstance(error, OSError) and error.filename:
            say(f"covshift: {error.filename}: {error.strerror}")
        else:
            say(f"covshift: {error}")
        sys.exit(BAD_INPUT)
    except SystemExit as stop:
        if stop.code == INTERRUPTED and trains:
            say("Stopped. Finished fits are saved: repeat the same command to resume.")
        raise


def _import_runner() -> None:
    """Import torch and pandas with the garbage collector paused, which saves a quarter of the time.

    Their objects are then exempt from later collections, in this process and in its forked workers.
    """
    if "torch" in sys.modules:
        return
    gc.disable()
    try:
        import_module("covshift.benchmark.sweep.runner")
    except KeyboardInterrupt:
        sys.exit(INTERRUPTED)
    finally:
        gc.freeze()
        gc.enable()

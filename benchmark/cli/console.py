"""Messages and exit statuses. Tables go to standard output, and all else to standard error."""

from __future__ import annotations

import logging
import sys
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from covshift.benchmark.analysis.run import Run

INCOMPLETE = 1
BAD_INPUT = 2
INTERRUPTED = 130


def say(message: str) -> None:
    print(message, file=sys.stderr, flush=True)


class _Messages(logging.Handler):
    """Looks standard error up at each message, since the progress bar redirects it."""

    def emit(self, record: logging.LogRecord) -> None:
        say(record.getMessage())


def start_logging() -> None:
    logger = logging.getLogger("covshift")
    logger.handlers = [_Messages()]
    logger.setLevel(logging.INFO)


def finish(*runs: Run) -> None:
    """Name the fits that did not succeed, and if there are any, exit with a status that tells."""
    problems = [line for run in runs for line in run.problems()]
    if problems:
        say("\n".join([*problems, "Repeat the command to try failed and missing fits again."]))
        sys.exit(INCOMPLETE)

"""The final fit of the likely winner, trained beside the comparison instead of after it."""

import os
import pickle
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial

from threadpoolctl import threadpool_limits

from covshift.benchmark.comparison.pipeline import TablePipeline
from covshift.benchmark.comparison.recipe import Recipe
from covshift.benchmark.sweep.forking import ForkedProcess
from covshift.methods.packing import one_torch_thread

# It waits for the fit. None means that the fit failed, and training it again will show why.
EarlyFit = Callable[[], TablePipeline | None]


@contextmanager
def fitting_early(recipe: Recipe) -> Iterator[EarlyFit]:
    """Train in a copy of this process, which is stopped on leaving if it is still at work."""
    with one_torch_thread(), threadpool_limits(1):
        process = ForkedProcess(partial(_fit_and_send, recipe), {})

    def receive() -> TablePipeline | None:
        try:
            return pickle.load(process.stdout)
        except (EOFError, pickle.UnpicklingError):
            return None

    with process.stdin, process.stdout:
        try:
            yield receive
        finally:
            process.kill()
            process.wait()


def _fit_and_send(recipe: Recipe) -> None:
    threading.Thread(target=_end_with_parent, daemon=True).start()
    with os.fdopen(os.dup(1), "wb") as pipe:
        os.dup2(2, 1)  # what a library prints must stay out of the pipe
        pickle.dump(recipe.fit(), pipe, pickle.HIGHEST_PROTOCOL)


def _end_with_parent() -> None:
    os.read(0, 1)  # nothing is ever sent, so this returns when the parent is gone
    os._exit(0)

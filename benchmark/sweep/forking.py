"""Start a worker as a copy of this process, which saves it the seconds of importing torch."""

import os
import signal
import sys
import threading
import warnings
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import IO
from weakref import WeakSet

_parents_pipes: WeakSet[IO[bytes]] = WeakSet()


def can_fork() -> bool:
    """Whether a copy is safe.

    macOS's system libraries do not survive a fork, another thread may hold a lock that the copy
    could never release, and torch refuses to differentiate in a copy once it has met a GPU.
    """
    import torch

    alone = threading.active_count() == 1
    return sys.platform == "linux" and alone and not torch.accelerator.is_available()


class ForkedProcess:
    """Runs `main` with pipes for its standard input and output, and is handled as a `Popen` is."""

    def __init__(self, main: Callable[[], object], environment: Mapping[str, str]) -> None:
        (its_input, to_it), (from_it, its_output) = os.pipe(), os.pipe()
        self.stdin, self.stdout = os.fdopen(to_it, "wb"), os.fdopen(from_it, "rb")
        _parents_pipes.update((self.stdin, self.stdout))
        self._status: int | None = None
        self._lock = threading.Lock()
        sys.stdout.flush()
        sys.stderr.flush()
        # Python warns of the idle threads of numerical libraries too, which the copy never uses.
        with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
            self._pid = os.fork()
        if self._pid == 0:
            try:
                os.setsid()  # Ctrl-C is the parent's to handle
                for pipe in _parents_pipes:  # left open, they would hide the parent's end
                    with suppress(OSError):
                        pipe.close()
                os.dup2(its_input, 0)
                os.dup2(its_output, 1)
                os.environ.update(environment)
                main()
            finally:
                os._exit(1)
        os.close(its_input)
        os.close(its_output)

    def poll(self) -> int | None:
        return self._collect(os.WNOHANG)

    def wait(self) -> int | None:
        return self._collect(0)

    def kill(self) -> None:
        with self._lock:
            if self._status is None:
                os.kill(self._pid, signal.SIGKILL)

    def _collect(self, options: int) -> int | None:
        with self._lock:
            if self._status is None:
                ended, status = os.waitpid(self._pid, options)
                self._status = os.waitstatus_to_exitcode(status) if ended else None
            return self._status

"""A process that runs calls for its parent, and can be killed alone when one of them hangs.

A shared process pool cannot do that: one dead worker breaks the pool and all the work in it.
The same class serves local runs and each Dask worker, so both meet a fault in the same way.
"""

import os
import pickle
import queue
import subprocess
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import IO

THREAD_VARIABLES = ("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS")


@dataclass(frozen=True)
class Lost:
    """Stands in for the result of a call that did not return."""

    reason: str
    worth_retrying: bool = False


class Worker:
    def __init__(self) -> None:
        environment = os.environ | dict.fromkeys(THREAD_VARIABLES, "1")
        environment["PYTHONPATH"] = os.pathsep.join(map(os.path.abspath, sys.path))
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-c", f"from {__name__} import serve; serve()"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=environment,
            start_new_session=True,  # Ctrl-C is the parent's to handle
        )

    def call(self, payload: bytes, time_limit: float) -> object:
        """Run a pickled function of no arguments, and return its result or `Lost`."""
        requests, replies = self._process.stdin, self._process.stdout
        assert requests and replies
        expired = threading.Event()

        def expire() -> None:
            expired.set()
            self._process.kill()

        timer = threading.Timer(time_limit, expire)
        timer.daemon = True
        try:
            _send(payload, requests)
            pickle.load(replies)  # the call is unpickled, so imports do not count against the limit
            timer.start()
            return pickle.load(replies)
        except (EOFError, OSError, pickle.UnpicklingError):
            self.kill()
            if expired.is_set():
                return Lost(f"passed the time limit of {time_limit:g} s (see --time-limit)")
            return Lost(f"its worker died with status {self._process.wait()}", worth_retrying=True)
        finally:
            timer.cancel()

    @property
    def alive(self) -> bool:
        return self._process.poll() is None

    def kill(self) -> None:
        self._process.kill()
        self._process.wait()


class Pool:
    """Gives each calling thread an idle worker, and starts one where there is none."""

    def __init__(self) -> None:
        self._workers: list[Worker] = []
        self._idle: list[Worker] = []
        self._lock = threading.Lock()
        self._closed = False

    def call(self, payload: bytes, time_limit: float) -> object:
        with self._lock:
            if self._closed:
                return Lost("the run was stopped")
            self._idle = [worker for worker in self._idle if worker.alive]
            if not self._idle:
                self._idle.append(Worker())
                self._workers = [worker for worker in self._workers if worker.alive] + self._idle
            worker = self._idle.pop()
        result = worker.call(payload, time_limit)
        with self._lock:
            self._idle.append(worker)
        return result

    def close(self) -> None:
        with self._lock:
            self._closed = True
            for worker in self._workers:
                worker.kill()


_pools: dict[str, Pool] = {}


def call_in_pool(run: str, payload: bytes, time_limit: float) -> object:
    """What a Dask worker executes. It keeps a pool for each run that uses it."""
    return _pools.setdefault(run, Pool()).call(payload, time_limit)


def close_pool(run: str) -> None:
    _pools.setdefault(run, Pool()).close()


def _send(value: object, stream: IO[bytes]) -> None:
    pickle.dump(value, stream, pickle.HIGHEST_PROTOCOL)
    stream.flush()


def _unpack(payload: bytes) -> Callable[[], object]:
    try:
        return pickle.loads(payload)
    except (ImportError, AttributeError) as error:
        return partial(Lost, f"its worker lacks some code: {error}")


def serve() -> None:
    requests, replies = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    # What a plug-in reads or prints must stay out of the pipes, and out of the table.
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    payloads: queue.SimpleQueue[bytes] = queue.SimpleQueue()

    def listen() -> None:
        with suppress(EOFError, pickle.UnpicklingError):
            while True:
                payloads.put(pickle.load(requests))
        os._exit(0)  # the parent is gone, so nobody would save the call in hand

    threading.Thread(target=listen, daemon=True).start()
    with suppress(BrokenPipeError):
        while True:
            function = _unpack(payloads.get())
            _send(None, replies)
            _send(function(), replies)
    os._exit(0)

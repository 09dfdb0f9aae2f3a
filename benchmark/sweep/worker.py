"""A process that runs calls for its parent, and can be killed alone when one of them hangs.

A shared process pool cannot do that: one dead worker breaks the pool and all the work in it.
The same class serves local runs and each Dask worker, so both meet a fault in the same way.
"""

import gc
import io
import os
import pickle
import queue
import subprocess
import sys
import threading
from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext, suppress
from dataclasses import dataclass
from functools import partial
from typing import IO, Any

from covshift.benchmark.sweep.forking import ForkedProcess

ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS"), "1")

Tables = Mapping[str, Sequence[object]]
"""For each table's name, the tasks that hold its data."""


@dataclass(frozen=True)
class Request:
    """A pickled function of no arguments. It refers to each task by its table and its place."""

    payload: bytes
    time_limit: float
    tables: Collection[str] = ()


@dataclass(frozen=True)
class Lost:
    """Stands in for the result of a call that did not return."""

    reason: str
    worth_retrying: bool = False
    timed_out: bool = False


class NotStarted:
    """The result of a call that reached a worker without its data, and must be submitted again."""


class Worker:
    def __init__(self, process: subprocess.Popen | ForkedProcess, tables: Collection[str] = ()):
        self._process, self._tables = process, set(tables)

    @classmethod
    def spawn(cls) -> "Worker":
        environment = os.environ | ONE_THREAD
        environment["PYTHONPATH"] = os.pathsep.join(map(os.path.abspath, sys.path))
        # Dask's nanny sets this, and each step's tensors would then be paged in afresh.
        environment.pop("MALLOC_TRIM_THRESHOLD_", None)
        process = subprocess.Popen(
            [sys.executable, "-P", "-c", f"from {__name__} import serve; serve({{}})"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=environment,
            start_new_session=True,  # Ctrl-C is the parent's to handle
        )
        return cls(process)

    @classmethod
    def fork(cls, tables: Tables) -> "Worker":
        """A copy of this process, which starts with its imports and its data."""
        return cls(ForkedProcess(partial(serve, tables), ONE_THREAD), tables)

    def call(self, request: Request, pickled_table: Callable[[str], bytes]) -> object:
        """Return the request's result, or `Lost`. A table is sent only the first time."""
        requests, replies = self._process.stdin, self._process.stdout
        assert requests and replies
        new = {name: pickled_table(name) for name in request.tables if name not in self._tables}
        self._tables.update(new)
        expired = threading.Event()

        def expire() -> None:
            expired.set()
            self._process.kill()

        timer = threading.Timer(request.time_limit, expire)
        timer.daemon = True
        try:
            _send((request.payload, new), requests)
            pickle.load(replies)  # the call is unpickled, so imports do not count against the limit
            timer.start()
            return pickle.load(replies)
        except (EOFError, OSError, pickle.UnpicklingError):
            self.kill()
            if expired.is_set():
                reason = f"passed the time limit of {request.time_limit:g} s (see --time-limit)"
                return Lost(reason, timed_out=True)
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
    """Gives each calling thread an idle worker, and spawns one where there is none.

    With `single`, the threads take turns with one worker.
    """

    def __init__(
        self,
        pickled_table: Callable[[str], bytes],
        workers: Sequence[Worker] = (),
        single: bool = False,
    ) -> None:
        self._pickled_table = pickled_table
        self._workers, self._idle = list(workers), list(workers)
        self._turn: AbstractContextManager = threading.Lock() if single else nullcontext()
        self._lock = threading.Lock()
        self._closed = False

    def call(self, request: Request) -> object:
        with self._turn:
            with self._lock:
                if self._closed:
                    return Lost("the run was stopped", worth_retrying=True)
                self._idle = [worker for worker in self._idle if worker.alive]
                if not self._idle:
                    self._idle.append(Worker.spawn())
                    self._workers = [each for each in self._workers if each.alive] + self._idle
                worker = self._idle.pop()
            result = worker.call(request, self._pickled_table)
            with self._lock:
                self._idle.append(worker)
            return result

    def close(self) -> None:
        with self._lock:
            self._closed = True
            for worker in self._workers:
                worker.kill()


def serve(inherited: Tables) -> None:
    """The worker's side: answer the requests on standard input until it closes."""
    requests, replies = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    # What a plug-in reads or prints must stay out of the pipes, and out of the table.
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    tables: dict[str, Any] = dict(inherited)
    received: queue.SimpleQueue[tuple[bytes, dict[str, bytes]]] = queue.SimpleQueue()

    def listen() -> None:
        with suppress(EOFError, pickle.UnpicklingError):
            while True:
                received.put(pickle.load(requests))
        os._exit(0)  # the parent is gone, so nobody would save the call in hand

    def next_call() -> Callable[[], object]:
        payload, new = received.get()
        tables.update(new)
        try:
            return _CallUnpickler(payload, tables).load()
        except (ImportError, AttributeError) as error:
            return partial(Lost, f"its worker lacks some code: {error}")

    threading.Thread(target=listen, daemon=True).start()
    # The first call imports torch, which takes a quarter less time without the garbage collector.
    gc.disable()
    function = next_call()
    gc.freeze()
    gc.enable()
    with suppress(BrokenPipeError):
        while True:
            _send(None, replies)
            _send(function(), replies)
            function = next_call()
    os._exit(0)


class _CallUnpickler(pickle.Unpickler):
    def __init__(self, payload: bytes, tables: dict[str, Any]) -> None:
        super().__init__(io.BytesIO(payload))
        self._tables = tables

    def persistent_load(self, reference: tuple[str, int]) -> object:
        name, place = reference
        if isinstance(self._tables[name], bytes):
            self._tables[name] = pickle.loads(self._tables[name])
        return self._tables[name][place]


def _send(value: object, stream: IO[bytes]) -> None:
    pickle.dump(value, stream, pickle.HIGHEST_PROTOCOL)
    stream.flush()

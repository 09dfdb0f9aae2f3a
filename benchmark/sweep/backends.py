"""Where units run: in this process, on local workers, or on a Dask cluster.

A backend takes a function of no arguments and gives a future of its result, or of `Lost`.
"""

import logging
import sys
import uuid
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from types import ModuleType

from covshift.benchmark.sweep.worker import Lost, Pool, call_in_pool, close_pool
from covshift.common.plugins import is_users_file

log = logging.getLogger(__name__)
CONNECT_SECONDS = 10

Call = Callable[[], object]


@dataclass(frozen=True)
class Backend:
    submit: Callable[[Call, float], Future]
    """Start a call, with a time limit in seconds."""
    slots: Callable[[], int]
    """How many calls to keep in flight."""


@contextmanager
def in_process() -> Iterator[Backend]:
    """Saves a worker's start-up, but cannot enforce a time limit."""
    from threadpoolctl import threadpool_limits

    from covshift.methods.packing import one_torch_thread

    def submit(call: Call, time_limit: float) -> Future:
        future: Future = Future()
        future.set_result(call())
        return future

    with one_torch_thread(), threadpool_limits(1):
        yield Backend(submit, lambda: 1)


@contextmanager
def local_workers(count: int) -> Iterator[Backend]:
    import cloudpickle

    pool = Pool()
    with ThreadPoolExecutor(count) as threads:

        def submit(call: Call, time_limit: float) -> Future:
            return threads.submit(pool.call, cloudpickle.dumps(call), time_limit)

        try:
            yield Backend(submit, lambda: count)
        finally:
            pool.close()


@contextmanager
def dask_cluster(address: str) -> Iterator[Backend]:
    import cloudpickle

    try:
        from dask import config
        from distributed import Client, KilledWorker
    except ImportError:
        raise ValueError(
            '--cluster needs Dask: install covshift with the extra "cluster"'
        ) from None
    try:
        client = Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise OSError(f"no Dask scheduler answers at {address}") from error
    run = uuid.uuid4().hex

    def submit(call: Call, time_limit: float) -> Future:
        future: Future = Future()

        def settle(remote: Future) -> None:
            try:
                future.set_result(remote.result())
            except KilledWorker:
                future.set_result(Lost("the Dask workers that took it died"))
            except BaseException as error:
                future.set_exception(OSError(f"the cluster at {address} failed: {error!r}"))

        payload = cloudpickle.dumps(call)
        remote = client.submit(call_in_pool, run, payload, time_limit, pure=False)
        remote.add_done_callback(settle)
        return future

    def slots() -> int:
        # The surplus hides transfers, and tells an adaptive cluster that there is more to do.
        return 2 * sum(client.nthreads().values()) + 1

    # Units carry their data on purpose, as the workers may have no other way to get it.
    with client, config.set({"distributed.admin.large-graph-warning-threshold": "1TB"}):
        if not client.nthreads():
            log.warning("The scheduler has no workers yet; waiting for them.")
        try:
            yield Backend(submit, slots)
        finally:
            with suppress(OSError, RuntimeError):
                client.run(close_pool, run, on_error="ignore")


@contextmanager
def shipping(names: Iterable[str]) -> Iterator[None]:
    """Send the code of these modules along with the work, and that of the files beside them.

    Installed packages go by name, as usual.
    """
    folders = {file.parent for name in names if (file := _own_file(sys.modules.get(name)))}
    if not folders:
        yield
        return
    import cloudpickle

    modules = {
        module
        for module in list(sys.modules.values())
        if (file := _own_file(module)) and folders & set(file.parents)
    }
    for module in modules:
        cloudpickle.register_pickle_by_value(module)
    try:
        yield
    finally:
        for module in modules:
            cloudpickle.unregister_pickle_by_value(module)


def _own_file(module: object) -> Path | None:
    """The source file of a module that is the user's own."""
    if not isinstance(module, ModuleType) or module.__name__ == "__main__":
        return None
    file = vars(module).get("__file__") or ""
    own = file.endswith(".py") and Path(file).is_absolute() and is_users_file(file)
    return Path(file) if own else None

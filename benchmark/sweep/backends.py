"""Where units run: in this process, on local workers, or on a Dask cluster."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass

from threadpoolctl import threadpool_limits

from covshift.benchmark.sweep.forking import can_fork
from covshift.benchmark.sweep.shipping import shipping
from covshift.benchmark.sweep.units import Unit, any_users_code
from covshift.benchmark.sweep.worker import Pool, Worker
from covshift.methods.packing import one_torch_thread

Call = Callable[[], object]


@dataclass(frozen=True)
class Backend:
    submit: Callable[[Call, float], Future]
    """Start a call with a time limit in seconds. The future gives its result, or `Lost`."""
    workers: Callable[[], int]
    """How many calls can run at once, as things stand."""
    queues: bool = False
    """Whether it is to be given more calls than can run."""


@contextmanager
def in_process() -> Iterator[Backend]:
    """Saves a worker's start-up, but cannot enforce a time limit."""

    def submit(call: Call, time_limit: float) -> Future:
        future: Future = Future()
        future.set_result(call())
        return future

    with _one_thread():
        yield Backend(submit, lambda: 1)


@contextmanager
def local_workers(units: Sequence[Unit], count: int) -> Iterator[Backend]:
    with shipping(units) as shipment, ThreadPoolExecutor(count) as threads:
        forked = []
        # A plug-in may have started libraries that do not survive a fork.
        if not any_users_code(units) and can_fork():
            with _one_thread():
                forked = [Worker.fork(shipment.tables) for _ in range(count)]
        pool = Pool(shipment.pickled_table, forked)

        def submit(call: Call, time_limit: float) -> Future:
            return threads.submit(pool.call, shipment.request(call, time_limit))

        try:
            yield Backend(submit, lambda: count)
        finally:
            pool.close()


@contextmanager
def dask_cluster(
    units: Sequence[Unit], address: str, on_gpu: bool, patience: float | None
) -> Iterator[Backend]:
    try:
        from covshift.benchmark.sweep.cluster import connect
    except ImportError:
        raise ValueError(
            '--cluster needs Dask: install covshift with the extra "cluster"'
        ) from None
    with shipping(units) as shipment, connect(address, shipment, on_gpu, patience) as cluster:
        yield Backend(cluster.submit, cluster.count_workers, queues=True)


@contextmanager
def _one_thread() -> Iterator[None]:
    with one_torch_thread(), threadpool_limits(1):
        yield

"""The client's side of a run on a Dask cluster.

Dask would drop a worker's copy of a table between two units, and would queue every unit behind the
worker that kept one. So the client chooses each unit's worker, and sends that worker the table the
first time that it is needed. Dask still moves a unit whose worker is lost or busy.
"""

import logging
import time
import uuid
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterator
from concurrent.futures import CancelledError, Future
from contextlib import contextmanager, suppress
from itertools import count

from distributed import Client, KilledWorker
from distributed import Future as RemoteFuture

from covshift.benchmark.sweep.cluster_plugins import (
    EndWithClient,
    LacksData,
    TrainingProcesses,
    call_on_worker,
    receive_table,
)
from covshift.benchmark.sweep.progress import duration
from covshift.benchmark.sweep.shipping import Shipment
from covshift.benchmark.sweep.worker import Lost
from covshift.common.plugins import describe_error

log = logging.getLogger(__name__)

CONNECT_SECONDS = 10
REPLY_SECONDS = 60
PATIENCE_SECONDS = 600
RESUME = "finished fits are saved, so repeat the command to resume"


@contextmanager
def connect(
    address: str, shipment: Shipment, on_gpu: bool, patience: float | None
) -> Iterator["Cluster"]:
    """`patience` is how many seconds the run may go without any worker."""
    with _without_dask_log():
        try:
            client = Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
        except (OSError, ValueError) as error:
            raise OSError(f"no Dask scheduler answers at {address}") from error
        try:
            yield Cluster(client, address, shipment, on_gpu, patience)
        finally:
            with suppress(OSError):  # a scheduler that is gone cannot be told
                client.close(timeout=CONNECT_SECONDS)


class Cluster:
    def __init__(
        self, client: Client, address: str, shipment: Shipment, on_gpu: bool, patience: float | None
    ) -> None:
        self._client, self._address, self._shipment = client, address, shipment
        self._on_gpu, self._patience = on_gpu, patience
        self._run = f"covshift-{uuid.uuid4().hex}"
        self._processes: dict[str, int] = {}  # how many each Dask worker may train in
        self._delivered: dict[str, set[str]] = defaultdict(set)
        self._in_hand: dict[Future, str | None] = {}
        self._priorities = count(0, -1)
        self._had_workers = False
        self._empty_since: float | None = None
        with self._reporting_faults():
            client.register_plugin(EndWithClient(self._run, client.id), name=self._run)
            client.register_plugin(TrainingProcesses(on_gpu), name=self._run)

    def count_workers(self) -> int:
        """Ask the scheduler, and stop the run if it has had no worker for too long."""
        with self._reporting_faults():
            threads = self._client.nthreads(callback_timeout=REPLY_SECONDS)
        self._processes = dict.fromkeys(threads, 1) if self._on_gpu else threads
        if not threads:
            self._keep_waiting()
        else:
            if self._empty_since is not None:
                log.info("The cluster has workers now.")
            self._had_workers, self._empty_since = True, None
        return sum(self._processes.values())

    def submit(self, call: Callable[[], object], time_limit: float) -> Future:
        request, future = self._shipment.request(call, time_limit), Future[object]()

        def settle(remote: RemoteFuture) -> None:
            try:
                result = remote.result()
            except KilledWorker:
                result = Lost("the Dask workers that took it died")
            except BaseException as error:
                return future.set_exception(self._fault(error))
            if isinstance(result, LacksData):
                self._delivered[result.worker].difference_update(request.tables)
            future.set_result(result)

        worker = self._in_hand[future] = self._least_busy(request.tables)
        with self._reporting_faults():
            if worker:
                self._deliver(request.tables, worker)
            remote = self._client.submit(
                *(call_on_worker, self._run, request),
                pure=False,
                priority=next(self._priorities),
                workers=worker,
                allow_other_workers=worker is not None,
            )
            remote.add_done_callback(settle)
        return future

    def _least_busy(self, tables: Collection[str]) -> str | None:
        """Among equally busy workers, one that has the tables already."""
        self._in_hand = {call: worker for call, worker in self._in_hand.items() if not call.done()}
        calls = Counter(self._in_hand.values())

        def rank(worker: str) -> tuple[float, bool]:
            lacks = not self._delivered[worker].issuperset(tables)
            return calls[worker] / self._processes[worker], lacks

        return min(self._processes, key=rank, default=None)

    def _deliver(self, tables: Collection[str], worker: str) -> None:
        for name in set(tables) - self._delivered[worker]:
            parcel = self._run, name, self._shipment.pickled_table(name)
            # If the worker has just been lost, the unit comes back and is sent to another.
            self._client.run(receive_table, *parcel, workers=[worker], on_error="ignore")
            self._delivered[worker].add(name)

    def _keep_waiting(self) -> None:
        # The first workers may be in a batch system's queue for hours, so they get no default.
        limit = self._patience or (PATIENCE_SECONDS if self._had_workers else None)
        if self._empty_since is None:
            self._empty_since = time.monotonic()
            state = "has lost all its workers" if self._had_workers else "has no workers yet"
            up_to = f" up to {duration(limit)} (--time-limit)" if limit else ""
            log.warning("The cluster %s; waiting%s for one.", state, up_to)
        elif limit and time.monotonic() - self._empty_since > limit:
            raise OSError(
                f"the cluster at {self._address} has had no worker for {duration(limit)}; {RESUME}"
            )

    @contextmanager
    def _reporting_faults(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:  # Dask passes on whatever the scheduler or a worker raised
            raise self._fault(error) from error

    def _fault(self, error: BaseException) -> OSError:
        if self._client.status != "running" or isinstance(error, OSError | CancelledError):
            return OSError(f"the Dask scheduler at {self._address} no longer answers; {RESUME}")
        return OSError(f"the cluster at {self._address} failed: {describe_error(error)[:300]}")


@contextmanager
def _without_dask_log() -> Iterator[None]:
    """Dask's client logs a traceback for each attempt to reach a scheduler that is gone."""
    logs = [logging.getLogger(f"distributed.{name}") for name in ("client", "batched", "comm")]
    levels = [each.level for each in logs]
    for each in logs:
        each.setLevel(logging.CRITICAL + 1)
    try:
        yield
    finally:
        for each, level in zip(logs, levels, strict=True):
            each.setLevel(level)

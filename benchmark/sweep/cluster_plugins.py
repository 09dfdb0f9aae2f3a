"""The part of a run that lives on a Dask cluster. It imports neither torch nor the methods."""

import asyncio
from dataclasses import dataclass

from distributed import Scheduler, SchedulerPlugin, Worker, WorkerPlugin, get_worker

from covshift.benchmark.sweep.worker import NotStarted, Pool, Request


@dataclass(frozen=True)
class LacksData(NotStarted):
    worker: str


class TrainingProcesses(WorkerPlugin):
    """What one Dask worker keeps for one run: the pickled tables, and the processes that train."""

    def __init__(self, on_gpu: bool) -> None:
        self.on_gpu = on_gpu

    def setup(self, worker: Worker) -> None:
        self.tables: dict[str, bytes] = {}
        # Each process would open a CUDA context of its own, in the same card's memory.
        self.pool = Pool(self.tables.__getitem__, single=self.on_gpu)

    def teardown(self, worker: Worker) -> None:
        self.pool.close()


class EndWithClient(SchedulerPlugin):
    """Removes a run from the workers when its client leaves, even if that client was killed."""

    def __init__(self, run: str, client: str) -> None:
        self.run, self.client = run, client

    def remove_client(self, scheduler: Scheduler, client: str) -> None:
        if client == self.client:
            scheduler.remove_plugin(self.run)
            if self.run in scheduler.worker_plugins:
                removal = scheduler.unregister_worker_plugin(None, self.run)
                self._removal = asyncio.create_task(removal)


def receive_table(run: str, name: str, pickled: bytes, dask_worker: Worker) -> None:
    _processes(dask_worker, run).tables[name] = pickled


def call_on_worker(run: str, request: Request) -> object:
    worker = get_worker()
    processes = _processes(worker, run)
    if not processes.tables.keys() >= set(request.tables):
        return LacksData(worker.address)
    return processes.pool.call(request)


def _processes(worker: Worker, run: str) -> TrainingProcesses:
    plugin = worker.plugins[run]
    assert isinstance(plugin, TrainingProcesses)
    return plugin

"""A Dask scheduler and workers on loopback, started as users start them: under their nannies."""

import logging
import os
import signal
import subprocess
import sys
import time
from contextlib import suppress
from functools import partial
from operator import attrgetter
from types import SimpleNamespace

import numpy as np
import pytest

from covshift.benchmark.runs import load_run
from covshift.benchmark.suites.reader import Overrides, load_suite
from covshift.benchmark.sweep import runner
from covshift.benchmark.sweep.runner import Resources, run_suite
from covshift.benchmark.sweep.shipping import Shipment
from covshift.benchmark.sweep.worker import NotStarted

distributed = pytest.importorskip("distributed")
psutil = pytest.importorskip("psutil")  # Dask needs it

from covshift.benchmark.sweep.cluster import connect  # noqa: E402

COMMAND = [sys.executable, "-P", "-c", "from covshift.benchmark.cli import main; main()"]
SLEEP = "__import__('time').sleep(600)"


def until(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


class Dask:
    def __init__(self, folder):
        self.folder, self.processes = folder, []
        self.scheduler = self._start("scheduler", "--port", 0, "--dashboard-address", "127.0.0.1:0")
        self.client = distributed.Client(scheduler_file=folder / "dask.json", set_as_default=False)
        self.address = self.client.scheduler.address

    def add_workers(self, count, threads=1):
        options = "--nthreads", threads, "--local-directory", self.folder
        options += "--dashboard-address", "127.0.0.1:0"
        nannies = [self._start("worker", *options) for _ in range(count)]
        self.client.wait_for_workers(count, timeout=120)
        return nannies

    def _start(self, program, *options):
        command = [sys.executable, "-P", "-m", "dask", program, *options, "--no-dashboard"]
        command += ["--host", "127.0.0.1", "--scheduler-file", self.folder / "dask.json"]
        process = subprocess.Popen(
            list(map(str, command)), stderr=subprocess.DEVNULL, start_new_session=True
        )
        self.processes.append(process)
        return process

    def close(self):
        self.client.close(timeout=10)
        for process in self.processes:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            process.wait()


@pytest.fixture
def dask(tmp_path):
    """A scheduler without workers, for a test that breaks it."""
    yield (started := Dask(tmp_path))
    started.close()


@pytest.fixture(scope="module")
def shared(tmp_path_factory):
    """Two workers of two threads each."""
    started = Dask(tmp_path_factory.mktemp("dask"))
    started.add_workers(2, threads=2)
    yield started
    started.close()


def suite(*methods, trials=2):
    return load_suite("quick", Overrides(["sim1-r2"], methods, None, 3, 1000, trials))


def command(dask, method, out):
    options = "--tasks sim1-r2 --first-seed 1000 --seeds 1 --trials 1 --methods"
    return [
        *COMMAND,
        "run",
        "quick",
        *options.split(),
        method,
        "--cluster",
        dask.address,
        "--out",
        out,
    ]


def results(cluster, calls):
    """Run the calls side by side, and again where one was moved to a worker without its data."""
    cluster.count_workers()
    found = [future.result() for future in [cluster.submit(call, 60) for call in calls]]
    return [
        results(cluster, [call])[0] if isinstance(result, NotStarted) else result
        for call, result in zip(calls, found, strict=True)
    ]


def gone(pid):
    try:
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def test_training_does_not_inherit_the_nannys_memory_setting(shared):
    read = partial(os.getenv, "MALLOC_TRIM_THRESHOLD_")
    assert all(shared.client.run(read).values())
    with connect(shared.address, Shipment([]), False, None) as cluster:
        assert results(cluster, [read]) == [None]


def test_each_worker_is_sent_a_table_once_for_all_its_folds_and_units(shared, monkeypatch):
    rows = b"x" * 100_000
    folds = [SimpleNamespace(name=name, fold_of="table", rows=rows) for name in "abc"]
    shipment, sent = Shipment(folds), []
    pickled = shipment.pickled_table
    monkeypatch.setattr(shipment, "pickled_table", lambda name: sent.append(name) or pickled(name))
    calls = [partial(attrgetter("name"), fold) for fold in folds * 4]
    with connect(shared.address, shipment, False, None) as cluster:
        assert results(cluster, calls) + results(cluster, calls) == list("abc" * 8)
    assert sent == ["table", "table"]
    assert len(shipment.request(calls[0], 1).payload) < len(rows) < len(pickled("table")) < 200_000


def test_the_threads_of_a_gpu_worker_share_one_process_which_ends_with_the_run(shared):
    def process():
        time.sleep(0.1)
        return os.getppid(), os.getpid()

    with connect(shared.address, Shipment([]), True, None) as cluster:
        assert cluster.count_workers() == 2
        workers, processes = map(set, zip(*results(cluster, [process] * 6), strict=True))
    assert len(processes) == len(workers)
    until(lambda: all(map(gone, processes)))


def test_a_killed_client_leaves_no_training_process(shared, tmp_path, plugin):
    marker = tmp_path / "training"
    method = plugin(
        f"__import__('pathlib').Path({str(marker)!r}).write_text(str(os.getpid())); {SLEEP}"
    )
    with subprocess.Popen(command(shared, method, tmp_path / "run")) as client:
        try:
            until(lambda: marker.exists() and marker.read_text())
        finally:
            client.kill()
    until(lambda: gone(int(marker.read_text())))
    plugins = shared.client.run(lambda dask_worker: list(dask_worker.plugins))
    assert not [name for names in plugins.values() for name in names if "covshift" in name]


def test_a_run_needs_no_shared_files_and_survives_losing_a_worker(
    shared, tmp_path, plugin, monkeypatch
):
    marker, before = str(tmp_path / "lost"), set(shared.client.nthreads())
    first_time = f"seed == 1001 and factor == 1 and not os.path.exists({marker!r})"
    method = plugin(f"if {first_time}: open({marker!r}, 'w'); os.kill(os.getppid(), 9); {SLEEP}")
    chosen = suite("erm", method)
    os.remove(method.rpartition(":")[0])
    run = run_suite(chosen, tmp_path / "run", Resources(cluster=shared.address))
    assert len(before - set(shared.client.nthreads())) == 1
    shared.client.wait_for_workers(2, timeout=120)  # its nanny starts another

    monkeypatch.setattr(runner, "any_users_code", lambda units: False)
    unbroken = run_suite(suite("erm", plugin()), tmp_path / "unbroken", Resources(1))
    found, wanted = (np.stack(each.frame["test_scores"]) for each in (run, unbroken))
    np.testing.assert_allclose(found, wanted, rtol=1e-5)


def test_a_run_that_lost_every_worker_says_so_and_stops_with_its_records(
    dask, tmp_path, plugin, caplog
):
    (nanny,) = dask.add_workers(1)
    count = f"open({str(tmp_path / 'fits')!r}, 'a').write('.')"
    third = f"os.path.getsize({str(tmp_path / 'fits')!r}) == 3"
    method = plugin(f"{count}; {third} and (os.killpg({nanny.pid}, 9), {SLEEP})")
    resources = Resources(cluster=dask.address, time_limit=2)
    with caplog.at_level(logging.INFO), pytest.raises(OSError, match="has had no worker for 2 s"):
        run_suite(suite(method, trials=1), tmp_path / "run", resources)
    assert "has lost all its workers; waiting up to 2 s" in caplog.text
    assert sorted(load_run(tmp_path / "run").frame["outcome"]) == ["done", "done", "missing"]


def test_a_dead_scheduler_is_one_line(dask, tmp_path):
    arguments = command(dask, "erm", tmp_path / "run")
    with subprocess.Popen(arguments, stderr=subprocess.PIPE, text=True) as client:
        assert "fits to train" in client.stderr.readline()
        assert "has no workers yet" in client.stderr.readline()
        dask.client.close()
        dask.scheduler.kill()
        (line,) = client.stderr.readlines()
    assert client.returncode == 2
    assert line.startswith(f"covshift: the Dask scheduler at {dask.address} no longer answers")

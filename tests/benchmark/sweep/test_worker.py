import os
import sys
import threading
import time
from functools import cache, partial
from types import SimpleNamespace

import pytest

from covshift.benchmark.sweep.forking import can_fork
from covshift.benchmark.sweep.shipping import Shipment
from covshift.benchmark.sweep.worker import Lost, Pool, Request, Worker

TASK = SimpleNamespace(name="task", fold_of=None, rows=[1, 2, 3])
FORK = pytest.param("fork", marks=pytest.mark.skipif(sys.platform != "linux", reason="forks"))


@pytest.fixture
def sent():
    return []


@pytest.fixture(params=["spawn", FORK])
def start(request):
    return request.param


@pytest.fixture
def call(start, sent):
    shipment = Shipment([TASK])

    @cache  # made inside the test, so that a forked worker's output is captured there
    def pool():
        forked = [Worker.fork(shipment.tables)] if start == "fork" else []
        return Pool(lambda name: sent.append(name) or shipment.pickled_table(name), forked)

    yield lambda function, limit=60: pool().call(shipment.request(function, limit))
    pool().close()


def test_a_worker_is_reused_and_starts_no_thread_pool(call, monkeypatch):
    def threads():
        import numpy
        import threadpoolctl

        numpy.ones((2, 2)) @ numpy.ones(2)
        return {pool["num_threads"] for pool in threadpoolctl.threadpool_info()}

    monkeypatch.setenv("OPENBLAS_NUM_THREADS", "8")
    assert call(threads) == {1}
    assert call(os.getpid) == call(os.getpid) != os.getpid()


def test_a_hang_or_a_crash_costs_only_its_own_call(call):
    assert call(partial(time.sleep, 600), 0.1) == Lost(
        "passed the time limit of 0.1 s (see --time-limit)", timed_out=True
    )
    assert call(partial(os._exit, 7)) == Lost("its worker died with status 7", worth_retrying=True)
    assert call(partial(abs, -1)) == 1


def test_a_table_goes_to_a_worker_at_most_once_and_again_to_its_successor(call, start, sent):
    rows = partial(getattr, TASK, "rows")
    assert call(rows) == call(rows) == TASK.rows
    assert sent == ([] if start == "fork" else ["task"])
    sent.clear()
    call(partial(os._exit, 1))
    assert (call(rows), sent) == (TASK.rows, ["task"])


def test_what_a_call_prints_stays_out_of_standard_output(call, capfd):
    assert call(partial(os.write, 1, b"chatter")) == 7
    assert tuple(capfd.readouterr()) == ("", "chatter")


def test_code_that_a_worker_lacks_is_named():
    pool = Pool({}.__getitem__)
    lost = pool.call(Request(b"cno_such_module\nf\n.", 60))
    pool.close()
    assert "No module named 'no_such_module'" in lost.reason


@pytest.mark.skipif(sys.platform != "linux", reason="forks")
def test_a_forked_worker_ends_with_its_parents_pipe_though_it_has_a_younger_sibling():
    older, younger = Worker.fork({}), Worker.fork({})
    older._process.stdin.close()
    assert (older._process.wait(), younger.alive) == (0, True)
    younger.kill()


def test_a_process_with_another_thread_is_not_forked():
    release = threading.Event()
    threading.Thread(target=release.wait).start()
    try:
        assert not can_fork()
    finally:
        release.set()

import os
import time
from functools import partial

import cloudpickle
import pytest

from covshift.benchmark.sweep.worker import Lost, Pool


@pytest.fixture
def call():
    pool = Pool()
    yield lambda function, limit=60: pool.call(cloudpickle.dumps(function), limit)
    pool.close()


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
        "passed the time limit of 0.1 s (see --time-limit)"
    )
    assert call(partial(os._exit, 7)) == Lost("its worker died with status 7", worth_retrying=True)
    assert call(partial(abs, -1)) == 1


def test_what_a_call_prints_stays_out_of_standard_output(call, capfd):
    assert call(partial(os.write, 1, b"chatter")) == 7
    assert tuple(capfd.readouterr()) == ("", "chatter")


def test_code_that_a_worker_lacks_is_named():
    pool = Pool()
    lost = pool.call(b"cno_such_module\nf\n.", 60)
    pool.close()
    assert "No module named 'no_such_module'" in lost.reason

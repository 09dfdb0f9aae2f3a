"""Real processes. Each worker takes seconds to start, so a test here covers several faults."""

import os
import signal
import subprocess
import sys
import time

import numpy as np
import pytest

from covshift.benchmark.runs import load_run
from covshift.benchmark.suites.reader import Overrides, load_suite
from covshift.benchmark.sweep import runner
from covshift.benchmark.sweep.runner import Resources, run_suite

COMMAND = [sys.executable, "-P", "-c", "from covshift.benchmark.cli import main; main()"]


def suite(*methods, seeds=3):
    return load_suite("quick", Overrides(["sim1-r2"], methods, None, seeds, 1000, 2))


def once(marker, action):
    """A line of plug-in that acts the first time that the second seed is trained."""
    first_time = f"seed == 1001 and not os.path.exists({str(marker)!r})"
    return f"if {first_time}: open({str(marker)!r}, 'w').write(str(os.getpid())); {action}"


@pytest.fixture
def unbroken(tmp_path, plugin, monkeypatch):
    """Assert that a run has the scores that one process gives without faults."""

    def check(run, *methods):
        with monkeypatch.context() as patch:
            patch.setattr(runner, "runs_users_code", lambda method: False)
            expected = run_suite(suite(*methods, plugin()), tmp_path / "unbroken", Resources(1))
        found, wanted = (np.stack(r.frame["test_scores"]) for r in (run, expected))
        np.testing.assert_allclose(found, wanted, rtol=1e-5)

    return check


def test_two_workers_give_the_table_of_one_though_one_is_killed(tmp_path, plugin, unbroken):
    dying = plugin(once(tmp_path / "died", "os.kill(os.getpid(), 9)"))
    run = run_suite(suite("erm", "ridge", dying), tmp_path / "là bas", Resources(jobs=2))
    assert (tmp_path / "died").exists()
    unbroken(run, "erm", "ridge")


def test_a_hang_fails_at_the_time_limit_and_the_rest_goes_on(tmp_path, plugin):
    hanging = plugin("while seed == 1000 and factor == 1: __import__('time').sleep(1)")
    run = run_suite(suite(hanging, seeds=1), tmp_path, Resources(jobs=1, time_limit=3))
    assert run.frame["outcome"].tolist() == ["failed", "done"]
    assert "time limit of 3 s" in run.problems()[0]


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGKILL], ids=["ctrl-c", "kill"])
def test_a_stopped_run_leaves_no_worker_and_resumes(tmp_path, plugin, unbroken, request, stop):
    out, marker = tmp_path / "run", tmp_path / "stopped"
    method = plugin(once(marker, f"os.kill(os.getppid(), {stop:d}); __import__('time').sleep(600)"))
    options = "--tasks sim1-r2 --first-seed 1000 --seeds 3 --trials 2 --jobs 1"
    # The pipes close only when the worker is gone too.
    done = subprocess.run(
        [*COMMAND, "run", "quick", *options.split(), "--methods", method, "--out", out],
        capture_output=True,
        text=True,
        timeout=300,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )
    if stop == signal.SIGINT:
        assert done.returncode == 130
        assert done.stderr.endswith("repeat the same command to resume.\n")
    assert load_run(out).frame["outcome"].tolist() == ["done"] * 2 + ["missing"] * 4
    trained = request.getfixturevalue("trained")
    run = run_suite(suite(method), out)
    assert len(trained) == 4
    unbroken(run)


def test_a_dask_run_needs_no_shared_files_and_survives_losing_a_worker(tmp_path, plugin, unbroken):
    distributed = pytest.importorskip("distributed")
    marker = tmp_path / "lost"
    method = plugin(once(marker, "os.kill(os.getppid(), 9); __import__('time').sleep(600)"))
    chosen = suite("erm", method)
    os.remove(method.rpartition(":")[0])
    options = {"host": "127.0.0.1", "dashboard_address": None, "protocol": "tcp"}
    with distributed.LocalCluster(n_workers=0, scheduler_port=0, **options) as cluster:
        command = [sys.executable, "-P", "-m", "distributed.cli.dask_worker"]
        flags = "--nthreads 1 --no-nanny --no-dashboard --host 127.0.0.1"
        command += [cluster.scheduler_address, *flags.split(), "--local-directory", tmp_path]
        workers = [subprocess.Popen(command, stderr=subprocess.DEVNULL) for _ in range(2)]
        try:
            while len(cluster.scheduler.workers) < 2:
                assert all(worker.poll() is None for worker in workers)
                time.sleep(0.05)
            run = run_suite(chosen, tmp_path / "run", Resources(cluster=cluster.scheduler_address))
            assert [worker.poll() for worker in workers].count(-signal.SIGKILL) == 1
        finally:
            for worker in workers:
                worker.kill()
                worker.wait()
    unbroken(run, "erm")


def test_a_worker_with_other_code_refuses_to_train(tmp_path, trained, monkeypatch):
    monkeypatch.setattr(runner, "code_stamp", lambda job: "another version")
    run = run_suite(suite("erm"), tmp_path)
    assert run.problems() == [
        "erm (linear) on sim1-r2: 3 failed: its worker runs another version of covshift"
    ]

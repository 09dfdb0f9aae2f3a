"""Real processes. Each worker takes seconds to start, so a test here covers several faults."""

import signal
import subprocess
import sys

import numpy as np
import pytest

from covshift.benchmark.runs import load_run
from covshift.benchmark.suites.reader import Overrides, load_suite
from covshift.benchmark.sweep import backends, dispatch, runner
from covshift.benchmark.sweep.runner import Resources, run_suite

COMMAND = [sys.executable, "-P", "-c", "from covshift.benchmark.cli import main; main()"]


def suite(*methods, seeds=3):
    return load_suite("quick", Overrides(["sim1-r2"], methods, None, seeds, 1000, 2))


def once(marker, action):
    """A line of plug-in that adds a mark for each fit, and acts at the third."""
    third = "os.lseek(marks, 0, os.SEEK_CUR) == 3"
    marks = f"marks = os.open({str(marker)!r}, os.O_CREAT | os.O_APPEND | os.O_WRONLY)"
    return f"{marks}; os.write(marks, b'.'); {third} and ({action})"


@pytest.fixture
def unbroken(tmp_path, plugin, monkeypatch):
    """Assert that a run has the scores that one process gives without faults."""

    def check(run, *methods):
        with monkeypatch.context() as patch:
            patch.setattr(runner, "any_users_code", lambda units: False)
            expected = run_suite(suite(*methods, plugin()), tmp_path / "unbroken", Resources(1))
        found, wanted = (np.stack(r.frame["test_scores"]) for r in (run, expected))
        np.testing.assert_allclose(found, wanted, rtol=1e-5)

    return check


@pytest.fixture
def quick_start(monkeypatch):
    """The first workers may be forked, since these plug-ins start no library of their own."""
    monkeypatch.setattr(backends, "any_users_code", lambda units: False)


@pytest.mark.usefixtures("quick_start")
def test_two_workers_give_the_table_of_one_though_one_is_killed(tmp_path, plugin, unbroken):
    dying = plugin(once(tmp_path / "died", "os.kill(os.getpid(), 9)"))
    run = run_suite(suite("erm", "ridge", dying), tmp_path / "là bas", Resources(jobs=2))
    assert len((tmp_path / "died").read_text()) == 6 + 1
    unbroken(run, "erm", "ridge")


@pytest.mark.usefixtures("quick_start")
def test_a_hang_fails_at_the_time_limit_and_the_rest_goes_on(tmp_path, plugin):
    hanging = plugin("while seed == 1000 and factor == 1: __import__('time').sleep(1)")
    run = run_suite(suite(hanging, seeds=1), tmp_path, Resources(jobs=1, time_limit=2))
    assert run.frame["outcome"].tolist() == ["failed", "done"]
    assert "time limit of 2 s" in run.problems()[0]


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGKILL], ids=["ctrl-c", "kill"])
def test_a_stopped_run_leaves_no_worker_and_resumes(tmp_path, plugin, unbroken, request, stop):
    out, marker = tmp_path / "run", tmp_path / "stopped"
    method = plugin(once(marker, f"os.kill(os.getppid(), {stop:d}), __import__('time').sleep(600)"))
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
    assert sorted(load_run(out).frame["outcome"]) == ["done"] * 2 + ["missing"] * 4
    trained = request.getfixturevalue("trained")
    run = run_suite(suite(method), out)
    assert len(trained) == 4
    unbroken(run)


def test_a_worker_with_other_code_refuses_to_train(tmp_path, trained, monkeypatch):
    monkeypatch.setattr(dispatch, "code_stamp", lambda job: "another version")
    run = run_suite(suite("erm"), tmp_path)
    assert run.problems() == [
        "erm (linear) on sim1-r2: 3 failed: its worker runs another version of covshift"
    ]


def test_forked_workers_give_the_scores_of_one_process(tmp_path, monkeypatch):
    monkeypatch.setattr(runner, "WORKER_START_SECONDS", 0)
    chosen = suite("ridge", "jtt")
    one, two = (run_suite(chosen, tmp_path / str(n), Resources(n)).frame for n in (1, 2))
    np.testing.assert_allclose(
        np.stack(two["test_scores"]), np.stack(one["test_scores"]), rtol=1e-5
    )


def test_a_gpu_run_has_one_worker_and_says_what_stays_on_the_cpu(
    tmp_path, trained, monkeypatch, caplog
):
    monkeypatch.setattr(runner, "check_device", lambda device: None)
    monkeypatch.setattr("covshift.benchmark.sweep.training.train", lambda jobs, device: [])
    with caplog.at_level("INFO", "covshift"):
        run_suite(suite("erm"), tmp_path, resources := Resources(device="cuda"))
    assert "K-means" in caplog.text and "stay on the CPU" in caplog.text
    assert (resources.cores(), Resources(4, "cuda").cores()) == (1, 4)

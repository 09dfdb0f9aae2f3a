"""Whether an extra is installed decides what can be trained, and never which records count."""

import sys

import pytest

from covshift.benchmark.suites.reader import Overrides, load_suite
from covshift.benchmark.sweep.runner import Resources, run_suite


def test_a_skipped_fit_is_trained_once_its_extra_is_there_and_then_kept(tmp_path, monkeypatch):
    pytest.importorskip("catboost")
    suite = load_suite("table1", Overrides(["sim1-r2"], ["catboost"], seeds=1, first_seed=1000))

    def outcomes(installed):
        with monkeypatch.context() as patch:
            if not installed:
                patch.setitem(sys.modules, "catboost", None)
            return run_suite(suite, tmp_path, Resources(jobs=1)).frame["outcome"].tolist()

    assert outcomes(installed=False) == ["skipped"]
    assert outcomes(installed=True) == ["done"]
    assert outcomes(installed=False) == ["done"]

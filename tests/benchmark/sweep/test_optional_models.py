"""Whether a package is installed decides what can be trained, and never which records count."""

import sys

from covshift.benchmark.suites.reader import Overrides, load_suite
from covshift.benchmark.sweep.runner import Resources, run_suite

MODEL = """
from covshift.methods import Linear

class Optional(Linear):
    package = "colorsys"
"""


def test_a_skipped_fit_is_trained_once_its_package_is_there_and_then_kept(tmp_path, monkeypatch):
    (path := tmp_path / "optional.py").write_text(MODEL)
    overrides = Overrides(["sim1-r2"], ["erm"], [str(path)], seeds=1, first_seed=1000)
    suite = load_suite("table1", overrides)

    def outcomes(installed):
        with monkeypatch.context() as patch:
            if not installed:
                patch.setitem(sys.modules, "colorsys", None)
            return run_suite(suite, tmp_path / "run", Resources(jobs=1)).frame["outcome"].tolist()

    assert outcomes(installed=False) == ["skipped"]
    assert outcomes(installed=True) == ["done"]
    assert outcomes(installed=False) == ["done"]

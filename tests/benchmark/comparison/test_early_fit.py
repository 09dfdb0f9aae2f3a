import os
import sys
import time
from functools import partial

import numpy as np
import pytest

from covshift.benchmark import load_model
from covshift.benchmark.comparison import workflow
from covshift.benchmark.comparison.recipe import Recipe
from covshift.benchmark.sweep import runner
from covshift.methods.stack import learners, method

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="only Linux forks")


@pytest.fixture
def with_stack(quick, houses, no_workers, monkeypatch):
    """`compare` with a stack of its linear members, as if on two cores."""
    monkeypatch.setattr(
        method, "base_learners", lambda sample, _: learners.base_learners(sample, 1)[:3]
    )
    monkeypatch.setattr(runner, "_local_cores", lambda: 2)
    monkeypatch.setattr(workflow, "can_fork", lambda: True)  # a test runner has threads
    return partial(quick, houses(n=150), methods="stack", train="A,B", jobs=None)


def in_the_copy(monkeypatch, action):
    """Do `action` before a final fit in another process, and list the fits of this one."""
    parent, fit, own = os.getpid(), Recipe.fit, []

    def watched(recipe, *device):
        own.append(recipe.method) if os.getpid() == parent else action()
        return fit(recipe, *device)

    monkeypatch.setattr(Recipe, "fit", watched)
    return own


@pytest.mark.parametrize(
    ("jobs", "action", "late"), [(None, int, []), (None, sys.exit, ["stack"]), (2, int, ["stack"])]
)
def test_the_model_is_the_same_whether_it_is_fitted_early_or_late(
    with_stack, houses, tmp_path, monkeypatch, jobs, action, late
):
    own = in_the_copy(monkeypatch, action)
    result = with_stack(use="stack", jobs=jobs, out=tmp_path)
    assert own == late
    expected = result.recipe.fit().predict(houses(n=9))
    np.testing.assert_array_equal(load_model(tmp_path).predict(houses(n=9)), expected)


def test_an_early_fit_is_stopped_when_another_method_wins(with_stack, tmp_path, monkeypatch):
    started, fork = [], os.fork
    monkeypatch.setattr(os, "fork", lambda: started.append(fork()) or started[-1])
    monkeypatch.setattr(workflow, "rank", lambda scored, aim: scored)  # ERM is the first
    own = in_the_copy(monkeypatch, partial(time.sleep, 1000))
    with_stack(out=tmp_path)
    assert own == ["erm"] and load_model(tmp_path).name == "erm (linear)"
    with pytest.raises(ProcessLookupError):
        os.kill(*started, 0)

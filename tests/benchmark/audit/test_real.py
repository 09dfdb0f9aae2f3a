"""The audit on real tables scores the model of `compare` on environments that it never saw."""

import numpy as np
import pandas as pd
import pytest

from covshift.benchmark.audit import real
from covshift.datasets import Labelled, TabularTask


class Sites(TabularTask):
    """In the site `reversed`, the target goes the other way."""

    train_envs = ("a", "b", "c")
    test_envs = ("alike", "reversed")

    def read(self):
        rng = np.random.default_rng(1000)
        site = np.repeat([*self.train_envs, *self.test_envs], 200)
        x = rng.normal(size=len(site))
        y = np.where(site == "reversed", -3, 3) * x + rng.normal(size=len(site))
        frame = pd.DataFrame({"x": x, "site": site, "y": (y > 0) * 1 if self.n_classes else y})
        return Labelled.from_frame(frame, "y", "site")


@pytest.mark.parametrize("n_classes", [0, 2])
def test_a_test_environment_that_differs_shows_in_the_loss_and_the_coverage(n_classes, brief_stack):
    options = {"methods": "erm", "models": "linear", "seeds": 1, "first_seed": 1000}
    alike, other = real.audit(Sites(n_classes=n_classes), **options).itertuples()
    assert (alike.env, alike.rows, alike.recommended) == ("alike", 200, "erm (linear)")
    assert other.loss > other.high > alike.low
    assert other.loss > 3 * alike.loss and other.stack_loss > alike.stack_loss
    assert alike.stack_loss != alike.loss
    assert alike.coverage > 0.85 > 0.5 > other.coverage


def test_only_tables_with_several_training_environments_are_audited():
    names = {task.name for task in real.cases()}
    assert "baseball" in names and "adult-real" not in names

from dataclasses import dataclass

import numpy as np
import pandas as pd

from covshift.datasets.tabular import Labelled, TabularTask

SIZES = {"a": 100, "b": 3, "one row": 1, "three rows": 3, "large": 500}


@dataclass(frozen=True, kw_only=True)
class Numbered(TabularTask):
    """The target is the row's number, unless classes are asked for."""

    name: str = "numbered"
    family: str = "numbered"
    metric: str = "mse"
    train_envs: tuple = ("a", "b")
    test_envs: tuple = ("one row", "three rows", "large")
    noisy_tests: bool = False

    def read(self):
        env = pd.Categorical(np.repeat(list(SIZES), list(SIZES.values())), list(SIZES))
        rng, number = np.random.default_rng(0), np.arange(len(env))
        frame = pd.DataFrame(
            {"x": rng.normal(size=len(env)), "k": rng.choice(["p", "q"], len(env))}
        )
        if self.noisy_tests:
            frame.loc[env.isin(self.test_envs)] = [1e9, "unseen"]
        return Labelled(frame, (number == 7) * 1 if self.n_classes else number * 1.0, env)


def targets(*parts):
    return np.concatenate([rows.y for rows in parts])


def test_every_row_is_used_exactly_once():
    split = Numbered().load(1000)
    assert sorted(targets(split.train, split.validation)) == list(range(103))
    assert sorted(targets(*split.tests.values())) == list(range(103, 607))
    assert [len(rows) for rows in split.tests.values()] == [1, 3, 500]


def test_validation_takes_a_fifth_of_each_training_environment_by_seed():
    split = Numbered().load(1000)
    assert np.bincount(split.validation.envs).tolist() == [20, 1]
    np.testing.assert_array_equal(split.train.envs, split.train.y >= 100)
    assert set(split.validation.y) != set(Numbered().load(1001).validation.y)


def test_a_class_with_one_row_always_trains():
    assert all(Numbered(n_classes=2).load(seed).train.y.sum() == 1 for seed in range(1000, 1020))


def test_test_rows_do_not_reach_training_or_the_encoder():
    clean, noisy = Numbered().load(1000), Numbered(noisy_tests=True).load(1000)
    assert clean.feature_names == noisy.feature_names
    np.testing.assert_array_equal(clean.train.x, noisy.train.x)
    np.testing.assert_array_equal(clean.validation.x, noisy.validation.x)


def test_a_sorted_file_gives_test_halves_that_are_alike():
    y = Numbered().load(1000).tests["large"].y
    assert abs(y[:250].mean() - y[250:].mean()) < 50


def test_the_target_oracle_is_never_scored_on_rows_that_it_saw():
    split = Numbered().load_target(1000)
    seen, scored = targets(split.train, split.validation), targets(*split.tests.values())
    assert sorted([*seen, *scored]) == list(range(103, 607))
    assert [len(rows) for rows in split.tests.values()] == [1, 2, 250]

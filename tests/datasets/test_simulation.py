from dataclasses import replace

import numpy as np
import pytest
from scipy.stats import ks_2samp

from covshift.common.seeds import stream
from covshift.datasets import get_task
from covshift.datasets.simulation import generator


def as_printed(world, r, proposals, rng):
    """The paper's procedure, literally: draw whole rows, then keep each with probability g."""
    task, half = world.task, world.task.n_features // 2
    z = rng.standard_normal((proposals, half + 1))
    s = 0.8 * z[:, :-1] + 0.2 * z[:, 1:]
    v = rng.standard_normal(s.shape)
    if task.confounded:
        v = 0.8 * s + 0.2 * np.roll(s, -1, axis=1) + 0.3 * v
    f = s @ np.resize([1 / 3, -2 / 3, 1, -1 / 3, 2 / 3, -1], half)
    if task.scale is None:
        f += s[:, :3].prod(axis=1)
    else:
        inner, outer = world.network
        f += (1 / (1 + np.exp(-s[:, :3] @ inner.T))) @ outer
    gap = f[:, None] - np.sign(r) * v[:, -task.n_biased :]
    g = abs(r) ** (-5 * abs(gap)) if task.kernel == "g1" else np.exp(-(gap**2) / (2 * r**2))
    keep = rng.random(proposals) < g.prod(axis=1)
    return np.c_[s, v][keep], rng.normal(f, 0.3)[keep]


def least_squares_worst(split):
    def design(rows):
        return np.c_[rows.x, np.ones(len(rows))]

    coef = np.linalg.lstsq(design(split.train), split.train.y)[0]
    losses = [(design(rows) @ coef, rows.y) for rows in split.tests.values()]
    if split.n_classes:
        return max(np.mean((score > 0.5) != y) for score, y in losses)
    return max(np.mean((score - y) ** 2) for score, y in losses)


def constant_worst(split):
    return least_squares_worst(split.project(np.zeros((split.train.x.shape[1], 1)), ["zero"]))


@pytest.mark.parametrize(
    ("name", "r"),
    [("sim1-r2", 1.5), ("sim1-r2", -3), ("sim3-p10", 0.2), ("sim3-p20", -0.8), ("mixture", -1.1)],
)
def test_the_sampler_matches_the_papers_procedure(name, r):
    world, rng = get_task(name).world(1000), np.random.default_rng(0)
    ours = world.sample(r, 5000, rng)
    x, y = as_printed(world, r, 300_000 if world.task.confounded else 20_000, rng)
    assert len(y) > 1000

    def statistics(x, y):
        return [*x.T, y, y - np.sign(r) * x[:, -1], x[:, -1] - x[:, -2]]

    for a, b in zip(statistics(ours.x, ours.y), statistics(x, y), strict=True):
        assert ks_2samp(a, b).pvalue > 1e-4


@pytest.mark.parametrize(
    ("name", "erm", "constant"),
    [("sim1-r2", 1.33, 0.64), ("sim1-r3", 1.39, 0.64), ("sim3-p10", 2.18, 1.42)],
)
def test_median_worst_cases_agree_with_an_independent_implementation(name, erm, constant):
    splits = [get_task(name).load(seed) for seed in range(1000, 1020)]
    assert np.median([least_squares_worst(s) for s in splits]) == pytest.approx(erm, rel=0.25)
    assert np.median([constant_worst(s) for s in splits]) == pytest.approx(constant, rel=0.12)


@pytest.mark.parametrize("name", ["independent-r2", "mixture", "independent-class"])
def test_stable_features_clearly_beat_erm_and_a_constant_on_extended_tasks(name):
    task = get_task(name)
    for seed in range(1000, 1005):
        split = task.load(seed)
        rival = min(least_squares_worst(split), constant_worst(split))
        assert least_squares_worst(task.load_stable(seed)) < 0.9 * rival


def test_a_split_has_the_papers_sizes():
    task = get_task("sim3-p20")
    split = task.load(1000)
    assert (split.train.x.shape, split.validation.x.shape) == ((1000, 20), (250, 20))
    assert [len(rows) for rows in split.tests.values()] == [200] * 10
    assert list(split.tests) == list(task.test_bias)
    assert split.stable.tolist() == [True] * 10 + [False] * 10
    assert split.train.envs is None


def test_mixture_labels_its_training_environments():
    train = get_task("mixture").load(1000).train
    assert np.bincount(train.envs).tolist() == [1900, 100]
    majority, minority = (
        np.corrcoef(train.x[train.envs == e, -1], train.y[train.envs == e])[0, 1] for e in (0, 1)
    )
    assert minority < 0 < majority


def test_a_seed_fixes_the_rows_and_other_seeds_differ():
    first, again, other = (get_task("sim1-r2").load(seed) for seed in (1000, 1000, 1001))
    np.testing.assert_array_equal(first.train.x, again.train.x)
    assert not np.isin(other.train.y, first.train.y).any()


def test_the_target_oracle_trains_on_fresh_rows_and_is_scored_on_the_same_ones():
    task = get_task("sim1-r2")
    usual, target = task.load(1000), task.load_target(1000)
    assert np.bincount(target.train.envs).tolist() == [100] * 10
    for env, rows in usual.tests.items():
        np.testing.assert_array_equal(target.tests[env].y, rows.y)
        assert not np.isin(rows.y, target.train.y).any()


def test_few_worlds_are_redrawn_and_only_for_their_acceptance():
    task, redrawn = get_task("sim1-r2"), 0
    for seed in range(1000, 1100):
        first_draw = stream(seed, "world 0").uniform(-6, 6, (4, 3))
        world = task.world(seed)
        redrawn += not np.array_equal(world.network[0], first_draw[:3])
        assert world.lowest_acceptance(np.random.default_rng(0)) > generator.MIN_ACCEPTANCE / 4
    assert 1 <= redrawn <= 12


def test_hopeless_selection_ends_in_an_error(monkeypatch):
    monkeypatch.setattr(generator, "MAX_WORLDS", 3)
    hopeless = replace(get_task("sim3-p30"), kernel="g1", train_bias=2, n_biased=15)
    with pytest.raises(ValueError, match="keeps almost no rows"):
        hopeless.load(1000)
    with pytest.raises(ValueError, match="keeps almost no rows"):
        generator.World(hopeless, None).sample(3.5, 2, np.random.default_rng(0))


def test_export_holds_training_and_test_rows():
    task = get_task("sim1-r2")
    frame, split = task.export(1000), task.load(1000)
    assert list(frame.columns) == [*split.feature_names, "y", "env"]
    assert frame["env"].value_counts().to_dict() == {"train": 1000} | dict.fromkeys(
        split.tests, 200
    )
    np.testing.assert_array_equal(frame["y"][:1000], split.train.y)

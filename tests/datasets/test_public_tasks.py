import gzip
import hashlib
import os
import pickle
from dataclasses import replace

import numpy as np
import pytest
from sklearn.linear_model import LinearRegression, LogisticRegression

from covshift.datasets import get_task
from covshift.datasets.published import PublishedFile

real_files = pytest.mark.skipif(not os.environ.get("COVSHIFT_DATA"), reason="needs COVSHIFT_DATA")


@pytest.fixture
def publish(tmp_path, monkeypatch):
    monkeypatch.setenv("COVSHIFT_DATA", str(tmp_path))

    def publish(name, content):
        (tmp_path / name).write_bytes(content)
        return PublishedFile(name, hashlib.sha256(content).hexdigest(), ())

    return publish


@pytest.fixture
def tiny_mnist(publish):
    """Each image is filled with its digit plus one, so a test can read the digit back."""
    files = []
    for part, n in (("train", 6000), ("t10k", 500)):
        digits = (np.arange(n) % 10).astype(np.uint8)
        images = bytes(16) + np.repeat(digits + 1, 28 * 28).tobytes()
        files.append(publish(f"{part}-images", gzip.compress(images, 1)))
        files.append(publish(f"{part}-labels", gzip.compress(bytes(8) + digits.tobytes())))
    return lambda name: replace(get_task(name), files=tuple(files))


def digit_class_and_colour(rows):
    return np.round(rows.x.max(axis=1) * 255) - 1 < 5, rows.x[:, -1] > 0


def test_rsw_order_leaves_the_label_independent_of_colour_given_the_digit(tiny_mnist):
    split = tiny_mnist("cmnist-r0.2-c0.25").load(1000)
    assert (split.train.x.shape, len(split.validation)) == ((5000, 392), 500)
    for rows, disagreement in ((split.train, 0.2), (split.tests["R=0.9"], 0.9)):
        low, colour = digit_class_and_colour(rows)
        assert np.mean(colour != low) == pytest.approx(disagreement, abs=0.03)
        assert np.mean(rows.y != low) == pytest.approx(0.25, abs=0.04)
        assert abs(np.corrcoef(colour != low, rows.y != low)[0, 1]) < 0.1


def test_irm_order_ties_colour_to_the_noisy_label_in_two_environments(tiny_mnist):
    train = tiny_mnist("cmnist-irm").load(1000).train
    wrong = digit_class_and_colour(train)[1] != train.y
    assert [wrong[train.envs == e].mean() for e in (0, 1)] == pytest.approx([0.2, 0.1], abs=0.025)


def test_on_irms_task_neither_following_nor_reversing_the_colour_wins(tiny_mnist):
    tests = tiny_mnist("cmnist-irm").load(1000).tests
    wrong = {env: np.mean(digit_class_and_colour(rows)[1] != rows.y) for env, rows in tests.items()}
    assert wrong == pytest.approx({"R=0.1": 0.1, "R=0.5": 0.5, "R=0.9": 0.9}, abs=0.04)


def test_the_image_oracles_see_no_colour_or_the_test_colouring(tiny_mnist):
    task = tiny_mnist("cmnist-r0.1-c0.2")
    coloured, grey = task.load(1000).train, task.load_stable(1000).train
    np.testing.assert_array_equal(grey.x, coloured.x[:, :196] + coloured.x[:, 196:])
    low, colour = digit_class_and_colour(task.load_target(1000).train)
    assert np.mean(colour != low) == pytest.approx(0.9, abs=0.02)


def test_a_prepared_task_travels_without_its_files(tiny_mnist, tmp_path, monkeypatch):
    task = tiny_mnist("cmnist-irm")
    task.prepare()
    monkeypatch.setenv("COVSHIFT_DATA", str(tmp_path / "elsewhere"))
    assert len(pickle.loads(pickle.dumps(task)).load(1000).train) == 5000


def test_adult_is_read_as_published(publish):
    lines = (
        "39, ?, 77, HS-grad, 9, Divorced, Sales, Wife, White, Female, 0, 0, 40, Cuba, >50K\n"
        "50, Private, 83, 11th, 7, Divorced, ?, Husband, Black, Male, 0, 0, 13, Peru, <=50K\n\n"
    )
    frame = replace(get_task("adult"), file=publish("adult", lines.encode())).export(0)
    assert frame[["y", "env"]].to_dict("list") == {"y": [1, 0], "env": ["train", "Black Male"]}
    assert frame["workclass"].isna().tolist() == [True, False]
    assert not {"race", "sex", "income"} & set(frame)


def test_king_county_is_cut_by_the_period_built(publish):
    lines = (
        'id,date,price,floors,yr_built\n"1",x,1.2e+006,"1",1919\n"2",x,5,"2",1920\n"3",x,6,"1",2015'
    )
    frame = replace(get_task("king-county"), file=publish("sales", lines.encode())).export(0)
    assert frame.to_dict("list") == {
        "floors": [1, 2, 1],
        "y": [1.2e6, 5, 6],
        "env": ["train", "1920-1939", "2000-2015"],
    }


@real_files
def test_king_county_has_the_known_sizes_and_least_squares_errors():
    task, errors = get_task("king-county"), []
    for split in map(task.load, range(1000, 1005)):
        model = LinearRegression().fit(split.train.x.astype(float), split.train.y)
        errors.append(
            [np.mean((model.predict(r.x) - r.y) ** 2) ** 0.5 for r in split.tests.values()]
        )
    assert (split.train.x.shape, len(split.validation)) == ((1161, 17), 290)
    assert [len(rows) for rows in split.tests.values()] == [1722, 4216, 4945, 4520, 4759]
    assert [np.mean(errors), np.max(errors, axis=1).mean()] == pytest.approx(
        [345e3, 480e3], rel=0.05
    )


@real_files
def test_adult_has_the_known_sizes_and_logistic_accuracy():
    split = get_task("adult").load(1000)
    sizes = [len(rows) for rows in split.tests.values()]
    assert len(split.train) + len(split.validation) == 8642
    assert (len(sizes), min(sizes), max(sizes)) == (9, 109, 19174)
    model = LogisticRegression(max_iter=500).fit(split.train.x, split.train.y)
    scores = [model.score(rows.x, rows.y) for rows in split.tests.values()]
    assert [np.mean(scores), min(scores)] == pytest.approx([0.889, 0.779], abs=0.015)


@real_files
def test_coloured_mnist_has_the_published_sizes():
    split = get_task("cmnist-r0.1-c0.25").load(1000)
    assert [len(split.train), len(split.validation), len(split.tests["R=0.9"])] == [5e4, 1e4, 1e4]
    assert (split.train.x.min(), split.train.x.max()) == (0, 1)

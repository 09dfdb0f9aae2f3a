import io

import numpy as np
import pandas as pd
import pytest

from covshift.benchmark import load_model
from covshift.benchmark.comparison.fitted.intervals import Answers, Calibration


def site(rng, spread, rows=200):
    """Residuals with a bias and a scale of their own."""
    y = rng.normal(rng.normal(0, spread), rng.lognormal(0, spread), rows)
    return Answers(np.zeros(rows), y, np.ones(rows))


def coverage(calibration, rows, level=0.9):
    low, high = calibration.interval(rows.predictions, level)
    return np.mean((low <= rows.y) & (rows.y <= high))


@pytest.mark.parametrize("count", [2, 4, 20])
@pytest.mark.parametrize("spread", [0, 0.3])
def test_new_environments_are_covered_however_few_were_held_out(count, spread):
    rng = np.random.default_rng(1000)
    fits = (Calibration.fit([site(rng, spread) for _ in range(count)]) for _ in range(60))
    found = [coverage(fit, site(rng, spread)) for fit in fits for _ in range(10)]
    assert 0.885 < np.mean(found) < 0.935


def test_intervals_widen_where_errors_grow_and_follow_the_weights():
    rng = np.random.default_rng(1000)
    guess = rng.uniform(1, 10, 3000)
    y, even = guess * rng.normal(1, 0.2, 3000), np.ones(3000)
    low, high = Calibration.fit([Answers(guess, y, even)]).interval(np.array([2.0, 9.0]), 0.9)
    assert (high - low)[1] > 2 * (high - low)[0]
    y, weight = np.tile([1.0, 100.0], 1500), np.tile([1, 1e-3], 1500)
    assert Calibration.fit([Answers(0 * y, y, weight)]).interval(np.zeros(1), 0.9)[1] < 2


def test_the_command_adds_the_ends_and_refuses_a_level_that_it_cannot_give(
    quick, houses, command, tmp_path
):
    frame = houses(n=1500)
    quick(frame[:600], out=tmp_path)
    frame[600:].to_csv(new := tmp_path / "new.csv", index=False)
    written = pd.read_csv(io.StringIO(command("predict", tmp_path, new, "--interval=0.9")[1]))
    assert list(written) == ["price", "price_low", "price_high"]
    inside = frame["price"][600:].reset_index(drop=True).between(*written.iloc[:, 1:].T.values)
    assert 0.87 < inside.mean() < 0.95
    ends = load_model(tmp_path).predict_interval(frame[600:])
    np.testing.assert_allclose(written.iloc[:, 1:].T, ends)
    for level, cause in (("90", "such as 0.9"), ("nan", "between"), ("0.99999", "at most")):
        status, out, err = command("predict", tmp_path, new, "--interval", level)
        assert (status, out) == (2, "") and cause in err


def test_sets_hold_the_true_class_and_start_with_the_prediction(quick, houses, command, tmp_path):
    frame = houses(n=1500)
    frame["price"] = pd.qcut(frame["price"], 3, ["low", "mid", "high"]).astype(str)
    model, new = quick(frame[:600], out=tmp_path).model, frame[600:]
    sets = model.predict_set(new, 0.9)
    assert 0.87 < np.mean([y in own for y, own in zip(new["price"], sets, strict=True)]) < 0.96
    assert [own[0] for own in sets] == model.predict(new).tolist()
    assert 1 < np.mean(list(map(len, sets))) < 2
    new.to_csv(tmp_path / "new.csv", index=False)
    out = command("predict", tmp_path, tmp_path / "new.csv", "--interval=0.9")[1]
    assert pd.read_csv(io.StringIO(out))["price_set"].str.split("|").tolist() == sets
    with pytest.raises(ValueError, match="use predict_set"):
        model.predict_interval(new)

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone

from covshift.benchmark.comparison.lineup import make_lineup


def rare_and_common(rng, share, n):
    """Only the share of the classes differs, which is what `prior-em` repairs."""
    y = rng.random(n) < share
    return pd.DataFrame({"size": rng.normal(1.5 * y), "price": y})


def test_target_row_methods_join_the_default_only_with_such_rows():
    without, given = (
        {one.method for one in make_lineup(None, None, None, rows).candidates}
        for rows in (False, True)
    )
    assert given - without == {"importance", "kmm", "target-coral", "target-dann", "prior-em"}


def test_a_target_row_method_can_win_and_its_final_fit_gets_the_rows(quick):
    rng = np.random.default_rng(1000)
    shares = {"A": 0.1, "B": 0.5, "C": 0.9}
    frame = pd.concat(rare_and_common(rng, p, 600).assign(city=c) for c, p in shares.items())
    for share in (0.05, 0.8):
        new = rare_and_common(rng, share, 500)[["size"]]
        result = quick(frame, methods="prior-em", unlabelled=new, seeds=2)
        assert result.verdict.chosen.method == "prior-em" and result.verdict.beats_erm
        assert result.model.predict_proba(new)[:, 1].mean() == pytest.approx(share, abs=0.07)
    assert set(result.environments["rows"]) == {300}
    refitted = clone(result.pipeline).fit(frame, frame["price"], model__X_target=new)
    assert refitted.predict_proba(new)[:, 1].mean() == pytest.approx(0.8, abs=0.07)


def test_the_nearest_environment_and_the_changed_columns_are_named(quick, houses):
    frame = houses(n=1800)
    known, new = frame[:900], frame[900:].query("city == 'C'")[["size", "kind"]]
    check = quick(known, unlabelled=new).unlabelled
    assert (check.nearest, check.unlike_all) == ("C", False)
    assert check.changes[["column", "change"]].values.tolist() == [["size", "moved"]]
    far = quick(known, unlabelled=new.assign(size=new["size"] + 6))
    assert far.unlabelled.unlike_all and "unlike every known" in " ".join(str(far).split())


def test_the_command_reads_the_file_and_refuses_a_bad_one(houses, command, tmp_path):
    data, new = tmp_path / "houses.csv", tmp_path / "new.csv"
    (frame := houses(n=300)).to_csv(data, index=False)
    base = ["compare", data, "--target=price", "--env=city", "--methods=importance,kmm"]
    base += ["--out", tmp_path / "run", "--unlabelled", new]
    for rows, cause in ((frame[:3], "10 are needed"), (frame[["kind", "city"]], "'size'")):
        rows.to_csv(new, index=False)
        status, _, err = command(*base)
        assert status == 2 and cause in err
    frame.query("city == 'A'").to_csv(new, index=False)
    status, out, _ = command(*base)
    assert status == 0 and "most resemble city A" in out and "no result" not in out

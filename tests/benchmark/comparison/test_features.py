from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest


def sites(seed, flip=0.0, curve=0.0, classes=False, n=900):
    """`fickle` has an effect of -flip, 0 and flip in the three sites, and `strong` moves."""
    rng, site = np.random.default_rng(seed), np.arange(n) % 3
    frame = pd.DataFrame(rng.normal(size=(n, 4)), columns=["strong", "weak", "fickle", "noise"])
    frame["strong"] += 0.5 * site
    frame["kind"] = rng.choice(list("abc"), n)
    y = 2 * frame["strong"] + curve * frame["strong"] ** 2 + 0.7 * frame["weak"] + 0.5 * site
    y += flip * (site - 1) * frame["fickle"] + rng.logistic(size=n)
    return frame.assign(price=y > 1 if classes else y, city=np.array(list("ABC"))[site])


def changing(result):
    return set(result.effects.query("changes")["feature"])


@pytest.mark.parametrize("classes", [False, True])
def test_reliance_follows_the_truth_and_a_reversed_effect_is_named(quick, classes):
    result = quick(sites(1000, flip=1.5, classes=classes), use="erm")
    assert result.reliance["feature"].tolist()[:2] == ["strong", "weak"]
    assert result.next_steps()[0].startswith("Check that you will know strong")
    assert changing(result) == {"fickle"}
    effects = result.effects.query("feature == 'fickle'").sort_values("env")
    assert (np.abs(effects["effect"] - [-1.5, 0, 1.5]) < 3 * effects["error"]).all()
    assert effects["error"].max() < 0.5


def test_steady_effects_are_seldom_named(quick):
    tables = (sites(seed, classes=seed % 2, n=150 * (seed % 5 + 1)) for seed in range(1000, 1010))
    assert sum(bool(changing(quick(table))) for table in tables) <= 1


def test_a_curve_that_the_model_learned_is_no_change(quick):
    assert not changing(quick(sites(1000, curve=1, n=1500), use="erm:mlp"))


def test_the_page_plots_both_and_keeps_names_as_text(quick, tmp_path):
    name = r"<i>$\oops{$ _x"
    result = quick(sites(1000, flip=1.5).rename(columns={"fickle": name}), out=tmp_path)
    page = (tmp_path / "report" / "report.html").read_text()
    assert page.count('class="chart"') == 4 and "<i>$" not in page and "&lt;i&gt;$" in page
    assert name in str(result) and "Effects that change" in str(result)
    for plot in ("reliance", "effects"):
        assert (
            name in ElementTree.parse(tmp_path / f"report/figures/{plot}.svg").getroot().itertext()
        )
    assert f"The effect of {name} changes" in " ".join(result.next_steps())


def test_tiny_environments_say_that_they_cannot_tell(quick):
    assert "too few rows to compare the effects" in str(quick(sites(1000, n=45)))

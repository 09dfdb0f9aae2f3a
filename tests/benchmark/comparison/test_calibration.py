"""How often `compare` claims what is not there, and misses what is.

Run this file as a program for the figures in docs/own-table.md.
"""

import sys
import time

import numpy as np
import pandas as pd

from covshift.benchmark import compare

QUIET = ("no clear rise", "too few rows")
FULL = {"methods": "ridge,anchor,jtt,boosting", "seeds": 2, "trials": 2}


def generate(seed, effect=None):
    """A linear table of independent rows, of subjects, or with exact copies, as the seed decides.

    `effect` gives site s0 other targets ("targets") or other inputs ("inputs"), or bends the truth
    so that trees beat a linear model ("winner").
    """
    rng = np.random.default_rng(seed)
    kind, classes = ("independent", "subjects", "copies")[seed % 3], rng.random() < 1 / 3
    sites, width = rng.integers(2, 6), rng.integers(3, 9)
    units = sites * (rng.integers(40, 70) if kind == "subjects" else rng.integers(100, 300))
    repeats = {
        "independent": 1,
        "subjects": rng.integers(4, 11),
        "copies": rng.integers(1, 5, units),
    }
    unit = np.repeat(np.arange(units), repeats[kind])
    site = unit % sites
    if effect is None and rng.random() < 0.3:  # subjects and copies then span the sites
        site = rng.integers(sites, size=len(unit))

    def draw(*shape):
        values = rng.normal(size=(units, *shape))[unit]
        return 0.8 * values + 0.6 * rng.normal(size=values.shape) if kind == "subjects" else values

    x, slopes, noise = draw(width), rng.normal(size=width), draw()
    if effect == "inputs":
        x[site == 0, 0] += 2
    y = 1.5 * x @ slopes / np.linalg.norm(slopes)
    if effect == "winner":
        y += 4 * (np.abs(x[:, 0]) - 0.8)
    if effect == "targets":
        y[site == 0] = -y[site == 0] if classes else y[site == 0] + 2
    y = np.where(y + noise > 0, "yes", "no") if classes else (y + noise).round(3)
    frame = pd.DataFrame(x.round(3)).add_prefix("x").assign(site=[f"s{k}" for k in site], y=y)
    return frame.assign(patient_id=[f"P{k:04}" for k in unit]) if kind == "subjects" else frame


def findings(seed, effect=None, **budget):
    """The environments in which a shift is named, and whether a method is said to beat ERM."""
    result = compare(
        generate(seed, effect), "y", "site", models="linear", first_seed=1000, jobs=1, **budget
    )
    diagnosis = result.diagnosis
    named = ~diagnosis["shift"].isin(QUIET) | diagnosis["moved"].map(bool)
    return set(diagnosis.loc[named, "env"]), result.verdict.beats_erm


def test_tables_without_a_shift_or_a_winner_seldom_name_one():
    found = [findings(seed, methods="ridge,jtt", seeds=1, trials=2) for seed in range(1000, 1012)]
    assert sum(bool(shifted) for shifted, _ in found) <= 1
    assert sum(winner for _, winner in found) <= 1


def test_a_clear_shift_is_found():
    for seed, effect in enumerate(["targets", "inputs"] * 3, start=1100):
        assert "s0" in findings(seed, effect, methods="erm", seeds=1)[0]


def test_a_clear_winner_is_found():
    for seed in range(1150, 1153):
        assert findings(seed, "winner", methods="boosting", seeds=1, trials=1)[1]


if __name__ == "__main__":
    first, count = map(int, sys.argv[1:]) if sys.argv[1:] else (1000, 100)
    effects = [None] * count + ["targets", "inputs"] * (count // 4) + ["winner"] * (count // 2)
    tally = pd.DataFrame(
        {"effect": effect or "none", "any shift": bool(envs), "in s0": "s0" in envs, "winner": won}
        for seed, effect in enumerate(effects, start=first)
        for envs, won in [findings(seed, effect, **FULL)]
    )
    print(tally.assign(tables=1).groupby("effect").sum())
    print(f"{time.process_time():.0f} s of processor time")

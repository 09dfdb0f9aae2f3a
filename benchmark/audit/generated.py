"""How often `compare` claims what is not there, and misses what is, on generated tables."""

from typing import Any, Literal, NamedTuple

import numpy as np
import pandas as pd

from covshift.benchmark.comparison.workflow import compare

Effect = Literal["none", "targets", "inputs", "winner"]

SHIFTED_SITE = "s0"
NO_CLAIM = ("no clear rise", "too few rows")
BUDGET: dict[str, Any] = {"methods": "ridge,anchor,jtt,boosting", "seeds": 2, "trials": 2}


class GeneratedTable(NamedTuple):
    """A linear table of independent rows, of subjects, or with exact copies, as the seed decides.

    The `effect` gives one site other "targets" or other "inputs", or bends the truth so that trees
    are a "winner" over a linear model.
    """

    seed: int
    effect: Effect = "none"

    def frame(self) -> pd.DataFrame:
        rng = np.random.default_rng(self.seed)
        kind, classes = ("independent", "subjects", "copies")[self.seed % 3], rng.random() < 1 / 3
        sites, width = int(rng.integers(2, 6)), int(rng.integers(3, 9))
        units = sites * int(rng.integers(40, 70) if kind == "subjects" else rng.integers(100, 300))
        repeats: dict[str, Any] = {
            "independent": 1,
            "subjects": rng.integers(4, 11),
            "copies": rng.integers(1, 5, units),
        }
        unit = np.repeat(np.arange(units), repeats[kind])
        site = unit % sites
        if self.effect == "none" and rng.random() < 0.3:  # subjects and copies then span the sites
            site = rng.integers(sites, size=len(unit))

        def draw(*shape: int) -> np.ndarray:
            values = rng.normal(size=(units, *shape))[unit]
            if kind == "subjects":
                return 0.8 * values + 0.6 * rng.normal(size=values.shape)
            return values

        x, slopes, noise = draw(width), rng.normal(size=width), draw()
        if self.effect == "inputs":
            x[site == 0, 0] += 2
        y = 1.5 * x @ slopes / np.linalg.norm(slopes)
        if self.effect == "winner":
            y += 4 * (np.abs(x[:, 0]) - 0.8)
        if self.effect == "targets":
            y[site == 0] = -y[site == 0] if classes else y[site == 0] + 2
        y = np.where(y + noise > 0, "yes", "no") if classes else (y + noise).round(3)
        frame = pd.DataFrame(x.round(3)).add_prefix("x").assign(site=[f"s{k}" for k in site], y=y)
        if kind == "subjects":
            frame["patient_id"] = [f"P{k:04}" for k in unit]
        return frame


def cases() -> list[GeneratedTable]:
    counts: dict[Effect, int] = {"none": 100, "targets": 25, "inputs": 25, "winner": 50}
    effects = (effect for effect, count in counts.items() for _ in range(count))
    return [GeneratedTable(seed, effect) for seed, effect in enumerate(effects)]


def audit(table: GeneratedTable, **options: Any) -> pd.DataFrame:
    """One row, with what `compare` claims of the table. `options` replace those of `BUDGET`."""
    result = compare(table.frame(), "y", "site", models="linear", jobs=1, **BUDGET | options)
    diagnosis = result.diagnosis
    named = diagnosis["env"][~diagnosis["shift"].isin(NO_CLAIM) | diagnosis["moved"].map(bool)]
    claims = {
        "any_shift": len(named) > 0,
        "in_shifted_site": SHIFTED_SITE in set(named),
        "beats_erm": result.verdict.beats_erm,
    }
    return pd.DataFrame([table._asdict() | claims])

"""Whether the best method beats ERM in the worst environment by more than noise.

Noise has two sources: seeds, and the luck of the test rows, which all seeds share. The best of many
methods is also flattered by having been picked, so the one-sided level is divided among them.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import stats

from covshift.benchmark.comparison.refit import HeldOut
from covshift.benchmark.metrics import METRICS, large_enough
from covshift.benchmark.report.document import Section, counted, decimals_for, figure
from covshift.benchmark.report.results import Results
from covshift.benchmark.report.statistics import ALPHA
from covshift.benchmark.sweep.scorers import score
from covshift.datasets.task import stream

RESAMPLES = 200


@dataclass(frozen=True)
class Entry:
    """A row of the table, with its worst environment and its score there."""

    method: str
    model: str
    worst: float
    worst_env: str

    def __str__(self) -> str:
        return self.method if self.method == self.model else f"{self.method} ({self.model})"


@dataclass(frozen=True)
class Verdict:
    metric: str
    erm: Entry  # with whichever model serves it best
    rival: Entry | None  # the best of all other rows
    rivals: int
    gain: float  # of the rival over ERM; positive is better
    noise: float  # the gain that luck could give the best of `rivals`; NaN if there is no gain
    constant_is_as_good: bool

    @property
    def beats_erm(self) -> bool:
        return self.gain > self.noise

    @property
    def chosen(self) -> Entry:
        return self.rival if self.rival and self.beats_erm else self.erm

    def __str__(self) -> str:
        return " ".join(self._sentences())

    def section(self) -> Section:
        return Section("Verdict", [str(self)])

    def _sentences(self) -> list[str]:
        decimals = decimals_for([self.erm.worst])
        label, gain = METRICS[self.metric].label, figure(self.gain, decimals)
        share = f" ({self.gain / self.erm.worst:.0%})" if self.erm.worst else ""
        gain += "" if METRICS[self.metric].higher_is_better else share
        noise = (
            f"the noise of {figure(self.noise, decimals)}, which allows for seeds, for the test "
            f"rows' luck and for picking the best of {counted(self.rivals, 'rival')}"
        )

        def worst(entry: Entry) -> str:
            return f"{figure(entry.worst, decimals)} (in {entry.worst_env})"

        if self.beats_erm:
            said = [
                f"Use {self.chosen}. Its worst {label} is {worst(self.chosen)}, and that of "
                f"{self.erm} is {worst(self.erm)}. The gain of {gain} exceeds {noise}."
            ]
        else:
            said = [
                f"Nothing beats ERM here: use {self.erm}. Its worst {label} is {worst(self.erm)}."
            ]
            if self.gain > 0:
                said.append(f"{self.rival} is ahead by {gain}, but that is within {noise}.")
        if self.chosen.method in ("boosting", "ridge"):
            said.append(f"The gain comes from the model: {self.chosen.method} ignores the shift.")
        elif self.chosen.model != self.erm.model:
            said.append("The two use different models, so the gain may come from the model.")
        if self.constant_is_as_good:
            said.append(
                "Take care: in the worst case, no better score is to be had from it than from "
                "ignoring the features and predicting a constant."
            )
        return said


def judge(results: Results, refit: Callable[[Entry], Mapping[str, HeldOut]]) -> Verdict:
    """Judge a run of one table. `refit` is asked only if there is a gain to test."""
    ranked = results.summary.dropna(subset="rank")
    is_erm = ranked["method"] == "erm"
    if not is_erm.any():
        faults = results.run.problems() or ["its score is undefined in every test environment"]
        raise ValueError(f"there is no verdict, since erm has no complete result: {faults[0]}")
    metric = ranked["metric"].iloc[0]
    sign = METRICS[metric].sign

    def best(rows: pd.DataFrame) -> Entry:
        row = rows.loc[(sign * rows["worst"]).idxmin()]
        envs = of_row(results.environments, row["method"], row["model"]).query("counts")
        worst_env = (sign * envs["score"]).groupby(envs["env"].to_numpy()).mean().idxmax()
        return Entry(row["method"], row["model"], row["worst"], worst_env)

    erm, rivals = best(ranked[is_erm]), int((~is_erm).sum())
    rival, gain, noise = None, np.nan, np.nan
    if rivals:
        rival = best(ranked[~is_erm])
        ours, theirs = (of_row(results.seeds, e.method, e.model)["worst"] for e in (rival, erm))
        gains = sign * (theirs.to_numpy() - ours.to_numpy())
        gain = gains.mean()
        if gain > 0:
            noise = margin(gains, row_error(metric, refit(rival), refit(erm)), rivals)
    chosen = rival if rival and gain > noise else erm
    constant = ranked.loc[ranked["method"] == "constant", "worst"]
    as_good = bool((sign * constant <= sign * chosen.worst).any())
    return Verdict(metric, erm, rival, rivals, gain, noise, as_good)


def of_row(frame: pd.DataFrame, method: str, model: str) -> pd.DataFrame:
    return frame[(frame["method"] == method) & (frame["model"] == model)]


def margin(gains: np.ndarray, row_error: float, rivals: int) -> float:
    """The mean of the seeds' `gains` that luck gives any of so many rivals one time in twenty."""
    n = len(gains)
    from_seeds = gains.var(ddof=1) / n if n > 1 else 0.0
    variance = from_seeds + row_error**2
    # Welch and Satterthwaite: only the seeds' share of the variance is itself uncertain.
    freedom = (n - 1) * (variance / from_seeds) ** 2 if from_seeds else np.inf
    return float(stats.t.isf(ALPHA / rivals, freedom) * np.sqrt(variance))


def row_error(metric: str, first: Mapping[str, HeldOut], second: Mapping[str, HeldOut]) -> float:
    """The standard error of the difference of two worst cases, by a paired bootstrap of rows."""
    rng, sign = stream(0, "bootstrap"), METRICS[metric].sign
    worst = np.full((RESAMPLES, 2), np.nan)
    for env in np.array(list(first))[large_enough([len(h.test.rows) for h in first.values()])]:
        y = first[env].test.rows.y
        both = np.stack([first[env].test.predictions, second[env].test.predictions])
        draws = (rng.integers(len(y), size=len(y)) for _ in range(RESAMPLES))
        worst = np.fmax(worst, [sign * score(metric, both[:, rows], y[rows])[0] for rows in draws])
    return float(np.nanstd(worst[:, 0] - worst[:, 1], ddof=1))

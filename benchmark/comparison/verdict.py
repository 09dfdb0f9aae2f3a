"""Whether the best method beats ERM in the worst environment by more than noise.

Noise has two sources: seeds, and the luck of the test rows, which all seeds share. The best of many
methods is also flattered by having been picked, so the one-sided level is divided among them.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from itertools import compress

import numpy as np
from scipy import stats

from covshift.benchmark.analysis.line import Line
from covshift.benchmark.analysis.results import Results
from covshift.benchmark.analysis.statistics import ALPHA
from covshift.benchmark.comparison.ranking import ranking, worst_environment
from covshift.benchmark.comparison.refit import HeldOut
from covshift.benchmark.metrics import METRICS, large_enough
from covshift.benchmark.report.document import decimals_for, figure
from covshift.benchmark.sweep.scorers import score
from covshift.common.messages import counted
from covshift.common.seeds import stream

RESAMPLES = 200


@dataclass(frozen=True, repr=False)
class Verdict:
    erm: Line  # with whichever model serves it best
    rivals: list[Line]  # every other ranked row, the best first
    gain: float  # of the best rival over ERM; positive is better
    noise: float  # the gain that luck could give the best of the rivals; NaN if there is no gain

    @property
    def beats_erm(self) -> bool:
        return bool(self.gain > self.noise)

    @property
    def chosen(self) -> Line:
        return self.rivals[0] if self.beats_erm else self.erm

    def __repr__(self) -> str:
        return " ".join([self._finding(), *self._cautions()])

    def _finding(self) -> str:
        metric, erm, chosen = METRICS[self.erm.metric], self.erm, self.chosen
        decimals = decimals_for([erm.averages["worst"]])

        def worst(line: Line) -> str:
            return f"{figure(line.averages['worst'], decimals)} (in {worst_environment(line)!r})"

        use = f"Use {_name(chosen)}. Its worst {metric.label} is {worst(chosen)}"
        if not self.gain > 0:
            return f"Nothing beats ERM here. {use}."
        gain = figure(self.gain, decimals)
        gain += "" if metric.higher_is_better else f" ({self.gain / erm.loss():.1%})"
        noise = (
            f"the noise of {figure(self.noise, decimals)}, which allows for seeds, for the test "
            f"rows' luck and for picking the best of {counted(len(self.rivals), 'rival')}"
        )
        if self.beats_erm:
            against = f"against {worst(erm)} for {_name(erm)}"
            return f"{use}, {against}. The gain of {gain} exceeds {noise}."
        ahead = f"{_name(self.rivals[0])} is ahead by {gain}"
        return f"Nothing beats ERM here. {use}; {ahead}, but that is within {noise}."

    def _cautions(self) -> list[str]:
        chosen = self.chosen
        if any(line.method == "constant" and line.loss() <= chosen.loss() for line in self.rivals):
            return [
                "Take care: in the worst case, a constant that ignores the features is as good."
            ]
        if chosen.role == "control":
            return [f"The gain comes from the model: {chosen.method} does nothing about the shift."]
        if chosen.model != self.erm.model:
            return ["The two use different models, so the gain may come from the model."]
        return []


def _name(line: Line) -> str:
    return line.method if line.method == line.model else f"{line.method} ({line.model})"


def judge(results: Results, refit: Callable[[Line], Mapping[str, HeldOut]]) -> Verdict:
    """Judge a run of one table. `refit` is asked only if there is a gain to test."""
    ranked = [line for line in ranking(results) if line.ranked]
    erm = next((line for line in ranked if line.method == "erm"), None)
    if erm is None:
        faults = results.run.problems() or ["its score is undefined in every test environment"]
        raise ValueError(f"there is no verdict, since erm has no complete result: {faults[0]}")
    rivals = [line for line in ranked if line.method != "erm"]
    if not rivals:
        return Verdict(erm, rivals, np.nan, np.nan)
    gains = erm.sign * (erm.worst_by_seed - rivals[0].worst_by_seed)
    noise = np.nan
    if gains.mean() > 0:
        noise = margin(gains, row_error(erm.metric, refit(rivals[0]), refit(erm)), len(rivals))
    return Verdict(erm, rivals, float(gains.mean()), noise)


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
    for env in compress(first, large_enough([len(held.test.rows) for held in first.values()])):
        y = first[env].test.rows.y
        both = np.stack([first[env].test.predictions, second[env].test.predictions])
        draws = (rng.integers(len(y), size=len(y)) for _ in range(RESAMPLES))
        worst = np.fmax(worst, [sign * score(metric, both[:, rows], y[rows])[0] for rows in draws])
    return float(np.nanstd(worst[:, 0] - worst[:, 1], ddof=1))

"""A run under one selection rule, as tidy frames: per environment, per seed and per table row."""

from collections.abc import Callable
from functools import cached_property
from itertools import repeat

import numpy as np
import pandas as pd

from covshift.benchmark.folds import join_folds
from covshift.benchmark.report.selection import ROW, by_environment, large, select, signs
from covshift.benchmark.report.statistics import ALPHA, holm, mean_and_error, settle, signed_rank_p
from covshift.benchmark.runs import Run

STATISTICS = ("mean", "std", "worst")
EXTRA_METRICS = ("balanced_accuracy", "auc", "log_loss")
DIAGNOSTICS = ("gate_stable", "gate_variant", "precision", "recall", "ess")
_SCORES = (*STATISTICS, "train", "validation")

Reference = Callable[[pd.DataFrame], pd.DataFrame]
"""Given the ranked rows of one task and model, the candidates for the row to compare them with."""


class Results:
    """The frames are computed when first asked for. Rows keep the manifest's order."""

    def __init__(self, run: Run, rule: str = "validation") -> None:
        self.run, self.rule = run, rule
        self.picks = join_folds(select(run.frame, rule), run.frame).reset_index(drop=True)

    @cached_property
    def environments(self) -> pd.DataFrame:
        """One row per pick and test environment; `counts` if it enters mean, std and worst."""
        picks = self.picks
        rows = by_environment(picks, "test_rows")
        present = ~np.isnan(rows)
        scores = by_environment(picks, "test_scores")[present]
        return picks.loc[np.nonzero(present)[0], [*ROW, "role", "seed"]].assign(
            env=[name for names in picks["test_envs"] for name in names],
            rows=rows[present].astype(int),
            score=scores,
            error=by_environment(picks, "test_errors")[present],
            counts=large(picks)[present] & ~np.isnan(scores),
        )

    @cached_property
    def seeds(self) -> pd.DataFrame:
        """The picks with their mean, std and worst, and the `sampling_error` of that worst."""
        picks = self.picks
        scored = self.environments[self.environments["counts"]]
        pick = scored.index.to_numpy()
        scored = scored.reset_index(drop=True)
        over_envs = scored["score"].groupby(pick)
        worst = scored.loc[(signs(picks)[pick] * scored["score"]).groupby(pick).idxmax()]
        worst.index = np.unique(pick)
        return picks.assign(
            mean=over_envs.mean(),
            std=over_envs.std(),
            worst=worst["score"],
            sampling_error=worst["error"],
        ).dropna(subset="worst")

    @cached_property
    def summary(self) -> pd.DataFrame:
        """One row per task, method and model: averages over seeds, each with its `_se`.

        `rank` orders the worst case within a task and model. Oracles get none, nor do rows that
        are not `complete`. `best_worst` (likewise mean and std) marks the leader, and `tied`
        the rows that cannot be told from it, itself included.
        """
        summary = self._averages
        verdict = self.against(lambda rows: rows)["verdict"]
        return summary.assign(tied=verdict.eq("tie").reindex(summary.index, fill_value=False))

    def against(self, reference: Reference) -> pd.DataFrame:
        """Compare each ranked row's worst case with the best `reference` of its task and model.

        `gain` is positive where the row is the better. `p` is from Wilcoxon's test paired by seed,
        Holm-corrected among the rows that face one reference. Where seeds share their test rows,
        they cannot average out those rows' luck, so a win or loss must also exceed the larger of
        the two scores' sampling errors. The index is that of `summary`.
        """
        ranked = self._averages.dropna(subset="rank")
        contests: list[tuple[object, ...]] = []
        for (task, _), rows in ranked.groupby(["task", "model"], sort=False):
            candidates = reference(rows)
            if candidates.empty:
                continue
            rival = candidates["rank"].idxmin()
            others = rows.index != rival
            gains = settle(self._losses[rival] - self._losses[rows.index])
            gain, gain_se = mean_and_error(gains)
            p = np.ones(len(rows))
            p[others] = holm(signed_rank_p(gains[others]))
            clear = p < ALPHA
            if self.run.manifest.tasks[task].shared_test_rows:
                error = rows["sampling_error"]
                clear &= ~(np.abs(gain) <= np.fmax(error.to_numpy(), error[rival]))
            verdict = np.where(clear, np.where(gain > 0, "win", "loss"), "tie")
            name = repeat(rows.at[rival, "method"])
            contests += zip(rows.index, name, gain, gain_se, p, verdict, strict=False)
        columns = ["row", "reference", "gain", "gain_se", "p", "verdict"]
        return ranked[ROW].join(
            pd.DataFrame(contests, columns=columns).set_index("row"), how="inner"
        )

    @cached_property
    def _averages(self) -> pd.DataFrame:
        seeds = self.seeds
        by_row = seeds.groupby(ROW, sort=False)
        scores = by_row[list(_SCORES)]
        averages = pd.concat(
            [scores.mean(), scores.sem().add_suffix("_se"), by_row["sampling_error"].mean()], axis=1
        )
        summary = effort(self.run.frame).join(averages.astype(float).apply(settle))
        summary["seeds"] = by_row.size().reindex(summary.index, fill_value=0)
        summary["collapsed"] = by_row["collapsed"].sum().reindex(summary.index, fill_value=0)
        summary["complete"] = (summary["seeds"] == summary["planned_seeds"]) & (
            summary["missing"] == 0
        )
        summary = summary.reset_index().assign(selection=self.rule)
        ranked = summary["complete"] & (summary["role"] != "oracle")
        field = [summary["task"], summary["model"]]
        losses = {
            s: summary[s].where(ranked) * (1 if s == "std" else signs(summary)) for s in STATISTICS
        }
        return summary.assign(
            rank=losses["worst"].groupby(field).rank(),
            comparisons=ranked.groupby(field).transform("sum").sub(1).where(ranked, 0),
            **{f"best_{s}": v == v.groupby(field).transform("min") for s, v in losses.items()},
        )

    @cached_property
    def _losses(self) -> np.ndarray:
        """The worst case as a loss: [rows of the summary, seeds]."""
        seeds = self.seeds.assign(loss=signs(self.seeds) * self.seeds["worst"])
        grid = seeds.pivot(index=ROW, columns="seed", values="loss")
        return grid.reindex(pd.MultiIndex.from_frame(self._averages[ROW])).to_numpy()

    @cached_property
    def details(self) -> pd.DataFrame:
        """Beside `summary`: the picks' diagnostics, and the extra metrics' mean over environments."""
        seeds = self.seeds
        values = pd.DataFrame(list(seeds["diagnostics"]), seeds.index, DIAGNOSTICS, dtype=float)
        for metric in EXTRA_METRICS:
            scores = pd.DataFrame(by_environment(seeds, f"test_{metric}"), seeds.index)
            values[metric] = scores.where(large(seeds)[:, : scores.shape[1]]).mean(axis=1)
        means = values.groupby([seeds[name] for name in ROW]).mean().apply(settle)
        return self.summary.join(means, on=ROW)


def effort(frame: pd.DataFrame) -> pd.DataFrame:
    """For each row of the table, whatever the rule: its budget, its outcomes and its time."""
    outcomes = ("done", "skipped", "diverged", "failed", "missing")
    fits = frame[[*ROW, "role", "metric", "seed", "trial", "seconds"]].assign(
        **{outcome: frame["outcome"] == outcome for outcome in outcomes},
        reason=frame["reason"].where(frame["outcome"].isin(["skipped", "failed"])),
    )
    by_row = fits.groupby(ROW, sort=False)
    return pd.concat(
        [
            by_row[["role", "metric", "reason"]].first(),
            by_row[[*outcomes, "seconds"]].sum(),
            by_row["seed"].nunique().rename("planned_seeds"),
            by_row["trial"].max().rename("trials") + 1,
        ],
        axis=1,
    )


def named(method: str) -> Reference:
    return lambda rows: rows[rows["method"] == method]


def controls(rows: pd.DataFrame) -> pd.DataFrame:
    return rows[rows["role"] == "control"]

"""A run under one selection rule: per environment, per seed, and as summaries."""

from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from covshift.benchmark.analysis.folds import join_folds
from covshift.benchmark.analysis.labels import label_of
from covshift.benchmark.analysis.paired import rank
from covshift.benchmark.analysis.run import Run
from covshift.benchmark.analysis.selection import (
    ROW,
    RULES,
    SCORE_COLUMNS,
    by_environment,
    large,
    select,
    signs,
)
from covshift.benchmark.analysis.statistics import mean_and_error, settle
from covshift.benchmark.analysis.summaries import (
    FEW_ROWS,
    OUTCOMES,
    STATISTICS,
    Environment,
    Summary,
)
from covshift.common.messages import choose, listing

EXTRA_METRICS = ("balanced_accuracy", "auc", "log_loss")
DIAGNOSTICS = (
    "gate_stable",
    "gate_variant",
    "precision",
    "recall",
    "ess",
    "ess_share",
    "gates_open",
)
AVERAGED = (*STATISTICS, "train", "validation", "sampling_error", *EXTRA_METRICS, *DIAGNOSTICS)


class Results:
    """Each view is computed when first asked for, and keeps the manifest's order."""

    def __init__(self, run: Run, rule: str = "validation") -> None:
        if choose("selection rule", rule, RULES) not in run.rules:
            raise ValueError(
                f"this run has no scores for the rule {rule!r}; it offers {listing(run.rules)}"
            )
        self.run, self.rule = run, rule
        self.picks = join_folds(select(run.frame, rule), run.frame).reset_index(drop=True)
        self._scores = by_environment(self.picks, "test_scores")  # [picks, environments]
        self._counts = large(self.picks) & ~np.isnan(self._scores)

    @cached_property
    def environments(self) -> pd.DataFrame:
        """One row per pick and test environment; `counts` if it enters mean, std and worst."""
        picks = self.picks
        rows = by_environment(picks, "test_rows")
        present = ~np.isnan(rows)
        return picks.loc[np.nonzero(present)[0], [*ROW, "seed"]].assign(
            env=np.concatenate([np.array([], object), *picks["test_envs"].to_numpy()]),
            rows=rows[present].astype(int),
            score=self._scores[present],
            error=by_environment(picks, "test_errors")[present],
            counts=self._counts[present],
        )

    @cached_property
    def seeds(self) -> pd.DataFrame:
        """One row per scored pick, with each of `AVERAGED`; `sampling_error` is the worst's."""
        picks, scores = self.picks, np.where(self._counts, self._scores, np.nan)
        mean, error = mean_and_error(scores)
        losses = np.where(self._counts, signs(picks)[:, None] * scores, -np.inf)
        worst = np.arange(len(picks)), losses.argmax(axis=1)
        columns: dict[str, Any] = {
            "mean": mean,
            "std": error * np.sqrt(self._counts.sum(axis=1)),
            "worst": scores[worst],
            "sampling_error": by_environment(picks, "test_errors")[worst],
        }
        for metric in EXTRA_METRICS:
            extra = by_environment(picks, f"test_{metric}")
            counts = self._counts[:, : extra.shape[1]]
            columns[metric], _ = mean_and_error(np.where(counts, extra, np.nan))
        diagnostics = picks["diagnostics"].tolist()
        for name in DIAGNOSTICS:
            columns[name] = np.array([own.get(name, np.nan) for own in diagnostics], float)
        column = SCORE_COLUMNS.get(self.rule)
        columns["fallback"] = picks[column].isna().to_numpy() if column else False
        kept = picks[[*ROW, "seed", "trial", "params", "collapsed", "train", "validation"]]
        return pd.concat([kept, pd.DataFrame(columns)], axis=1)[self._counts.any(axis=1)]

    @cached_property
    def summaries(self) -> list[Summary]:
        frame, seeds = self.run.frame, self.seeds
        fits = frame.groupby(ROW, sort=False).indices
        rows = sorted(fits, key=lambda row: fits[row][0])
        grid = np.full((len(rows), len(AVERAGED) + 2, frame["seed"].nunique()), np.nan)
        at_row = pd.MultiIndex.from_tuples(rows).get_indexer(pd.MultiIndex.from_frame(seeds[ROW]))
        at_seed = np.searchsorted(np.unique(frame["seed"]), seeds["seed"])
        grid[at_row, :, at_seed] = seeds[[*AVERAGED, "collapsed", "fallback"]].to_numpy(float)
        averages, errors = (table.tolist() for table in mean_and_error(grid[:, :-2]))
        worst = grid[:, AVERAGED.index("worst")]
        collapsed, fallbacks = np.nansum(grid[:, -2:], axis=2).T
        open_gates = (grid[:, AVERAGED.index("gates_open")] == 1).sum(axis=1)
        few_rows = (grid[:, AVERAGED.index("ess_share")] < FEW_ROWS).sum(axis=1)

        seed, trial, seconds = (frame[name].to_numpy() for name in ("seed", "trial", "seconds"))
        outcomes = {name: frame["outcome"].eq(name).to_numpy() for name in OUTCOMES}
        role, metric, reason = (frame[name].array for name in ("role", "metric", "reason"))
        environments = self._environments_by_row()
        cells = {(c.task, c.method, c.model): c for c in self.run.manifest.cells}
        summaries = []
        for i, row in enumerate(rows):
            own = fits[row]
            with_outcome = {name: own[marks[own]] for name, marks in outcomes.items()}
            summary = Summary(
                task=row[0],
                method=row[1],
                label=label_of(cells[row]),
                model=row[2],
                own_model=cells[row].own_model or "",
                role=role[own[0]],
                metric=metric[own[0]],
                planned_seeds=len(np.unique(seed[own])),
                trials=int(trial[own].max()) + 1,
                fits={name: len(some) for name, some in with_outcome.items()},
                reasons={
                    name: reason[with_outcome[name][0]]
                    for name in ("skipped", "failed")
                    if len(with_outcome[name])
                },
                seconds=float(settle(seconds[own].sum())),
                seeds=int(np.sum(~np.isnan(worst[i]))),
                # To predict a constant is that control's purpose, and no fault to flag.
                collapsed=0 if cells[row].base == "constant" else int(collapsed[i]),
                open_gates=int(open_gates[i]),
                few_rows=int(few_rows[i]),
                fallbacks=int(fallbacks[i]),
                averages=dict(zip(AVERAGED, averages[i], strict=True)),
                errors=dict(zip(AVERAGED, errors[i], strict=True)),
                worst_by_seed=worst[i],
                environments=environments.get(row, {}),
            )
            summaries.append(summary)
        rank(self.run.manifest, summaries)
        return summaries

    @cached_property
    def summary(self) -> pd.DataFrame:
        """`summaries` as a frame, which is what the CSV holds."""
        return pd.DataFrame(
            {
                "task": summary.task,
                "method": summary.method,
                "model": summary.model,
                "selection": self.rule,
                "metric": summary.metric,
                "seeds": summary.seeds,
                **{name: summary.averages[name] for name in STATISTICS},
                **{f"{name}_se": summary.errors[name] for name in STATISTICS},
                "role": summary.role,
                "trials": summary.trials,
                "rank": summary.rank,
                "tied": summary.tied,
                "complete": summary.complete,
                "collapsed": summary.collapsed,
                **summary.fits,
                "reason": "; ".join(summary.reasons.values()),
                "seconds": summary.seconds,
                **summary.averages,
            }
            for summary in self.summaries
        )

    def _environments_by_row(self) -> dict[tuple[str, ...], dict[str, Environment]]:
        groups = self.environments.groupby([*ROW, "env"], sort=False)
        scores = groups["score"].mean()
        columns = (settle(scores), groups["rows"].max(), groups["counts"].all())
        found: dict[tuple[str, ...], dict[str, Environment]] = {}
        for key, *values in zip(scores.index, *(c.tolist() for c in columns), strict=True):
            found.setdefault(key[:-1], {})[key[-1]] = Environment(*values)
        return found

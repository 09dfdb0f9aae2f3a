"""The comparison's scores as frames."""

import numpy as np
import pandas as pd

from covshift.benchmark.comparison.experiment import Experiment
from covshift.benchmark.comparison.lineup import Candidate
from covshift.benchmark.comparison.performance import Performance
from covshift.benchmark.comparison.verdict import Verdict
from covshift.common.messages import counted


def summarise(experiment: Experiment, verdict: Verdict, frame: pd.DataFrame) -> pd.DataFrame:
    """One row per candidate, the best first and those without a result last."""
    scored = {one.candidate: one for one in verdict.ranking}
    rows = []
    for candidate in dict.fromkeys([*scored, *experiment.candidates]):
        fits = candidate.fits_in(frame)
        row = {
            "task": experiment.title,
            "method": candidate.method,
            "model": candidate.model,
            "role": candidate.role,
            "metric": experiment.metric,
            "seeds": len(experiment.seeds_of(candidate)),
            "complete": candidate in scored,
            "note": why_unfinished(candidate, fits),
            "seconds": fits["seconds"].sum(),
        }
        rows.append(row | (_scores(scored[candidate], verdict) if candidate in scored else {}))
    return pd.DataFrame(rows).fillna({"worst_env": "", "against_best": "no result"})


def _scores(one: Performance, verdict: Verdict) -> dict[str, object]:
    if one is verdict.best:
        standing = "best"
    elif not verdict.leads[one].testable:
        standing = "too few to test"
    elif verdict.leads[one].value < 0:
        standing = "ahead, perhaps by luck"
    else:
        standing = "clearly worse" if verdict.leads[one].clear else "within the noise"
    return {
        "rank": verdict.ranking.index(one) + 1,
        "against_best": standing,
        "mean": one.mean,
        "mean_se": one.mean_error,
        "std": one.std,
        "worst": one.worst,
        "worst_env": one.worst_env,
        "worst_adjusted": one.sign * one.loss("worst"),
        **one.other_metrics,
    }


def why_unfinished(candidate: Candidate, fits: pd.DataFrame) -> str:
    """How many fits did not finish, and the first one's reason."""
    if candidate.role == "oracle":
        return "an oracle cannot be recommended; `covshift report` gives its scores"
    unfinished = fits[fits["outcome"] != "done"]
    return "; ".join(
        f"{counted(len(some), 'fit')} {outcome}: {some['reason'].iloc[0]}"
        for outcome, some in unfinished.groupby("outcome")
    )


def by_environment(experiment: Experiment, verdict: Verdict) -> pd.DataFrame:
    """One row per candidate, seed and test environment. Those that `counts` are summarised."""
    parts = (
        pd.DataFrame(
            {
                "task": experiment.title,
                "method": one.method,
                "model": one.model,
                "seed": np.repeat(seeds, len(one.envs)),
                "env": one.envs * len(seeds),
                "rows": np.tile(one.rows, len(seeds)),
                "score": one.scores.ravel(),
                "error": one.errors.ravel(),
                "counts": np.tile(one.counted, len(seeds)),
            }
        )
        for one in verdict.ranking
        for seeds in [experiment.seeds_of(one.candidate)]
    )
    return pd.concat(parts, ignore_index=True)

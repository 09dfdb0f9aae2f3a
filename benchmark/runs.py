"""Open a run folder, and train any of its selected fits again."""

from __future__ import annotations

import logging
import math
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from covshift.benchmark.analysis.run import Run, assemble
from covshift.benchmark.analysis.selection import select
from covshift.benchmark.records.store import Store
from covshift.common.messages import choose

if TYPE_CHECKING:
    from covshift.benchmark.suites.suite import Suite
    from covshift.benchmark.sweep.refit import Refit

log = logging.getLogger(__name__)
SAME_SCORE = 0.02  # another machine, or other company in a population, changes the rounding


@dataclass(frozen=True)
class StoredRun(Run):
    def refit(
        self,
        task: str,
        method: str,
        model: str | None = None,
        seed: int | None = None,
        *,
        rule: str = "validation",
        suite: str | Path | None = None,
        device: str = "cpu",
    ) -> Refit:
        """Train again the fit that `rule` selects; by default, of the first model and seed.

        This reads the run's suite again, and so imports any plug-in that the suite names. Give
        `suite` if the file has moved.
        """
        from covshift.benchmark.sweep.plan import jobs_of
        from covshift.benchmark.sweep.refit import Refit

        fits = self.frame
        for column, wanted in (
            ("task", task),
            ("method", method),
            ("model", model),
            ("seed", seed),
        ):
            values = fits[column].astype(str)
            chosen = values.iloc[0] if wanted is None else str(wanted)
            fits = fits[values == choose(column, chosen, values.unique())]
        picks = select(fits, rule)
        if picks.empty:
            raise ValueError(f"{method} has no finished fit there: {fits['reason'].iloc[0]}")
        pick = picks.iloc[0]
        found = [
            jobs_of(study, entry, model_entry, int(pick["seed"]), pick["trial"] + 1)[-1]
            for study in self._suite(suite).studies
            for entry in study.methods
            for model_entry in study.models
            if (study.task.name, entry.label, model_entry.label)
            == (pick["fold"] or task, method, pick["model"])
        ]
        if not found:
            raise ValueError(f"the suite has no {method} on {task}; name its file with suite=")
        refit = Refit.of(found[0], _settable(pick["params"], found[0].params), device)
        again = refit.curve["validation"].iloc[-1]
        if not math.isclose(again, pick["validation"], rel_tol=SAME_SCORE):
            log.warning(
                "The refit's validation score is %.4g, and the record's %.4g: the code or the "
                "data has changed, or training amplified a difference in rounding.",
                *(again, pick["validation"]),
            )
        return refit

    def _suite(self, path: str | Path | None) -> Suite:
        from covshift.benchmark.suites.reader import Overrides, load_suite

        source = dict(self.manifest.source or {"suite": self.manifest.suite})
        stored = source.pop("suite")
        if self.manifest.source is None:  # format 1 kept no more than the labels
            cells = self.manifest.cells
            source = {
                f"{k}s": list({getattr(c, k) for c in cells}) for k in ("task", "method", "model")
            }
        return load_suite(path or stored, Overrides(**source))


def _settable(recorded: dict[str, Any], planned: dict[str, Any]) -> dict[str, Any]:
    """The recorded values that differ from the plan's, as they do once a search space is edited."""
    return {
        name: value
        for name, value in recorded.items()
        if name in planned and value != planned[name] and isinstance(value, int | float)
    }


def load_run(folder: str | Path) -> StoredRun:
    store = Store(Path(folder))
    run = assemble(store.read_manifest(), store.read_records())
    return StoredRun(run.manifest, run.frame)

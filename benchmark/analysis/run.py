"""A run is a manifest and one tidy frame. Everything after training is a function of the two."""

import json
from dataclasses import dataclass

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from covshift.benchmark.analysis.folds import pool_folds
from covshift.benchmark.analysis.selection import offered_rules
from covshift.benchmark.records.manifest import Manifest
from covshift.benchmark.records.record import JSON_COLUMNS, Record, to_table


@dataclass(frozen=True)
class Run:
    """`frame` has one row for each fit that `manifest` expects, in the manifest's order.

    Its columns are the fields of `Record`, with `method` and `model` as the table shows them, and
    `role`, `trial`, `metric` and `fold`. Fields with an entry per test environment hold NumPy
    arrays; `params` and `diagnostics` hold dicts.
    A fit with no record has the outcome "missing".
    """

    manifest: Manifest
    frame: pd.DataFrame

    @property
    def rules(self) -> list[str]:
        """The selection rules that its records have the scores for."""
        return offered_rules(self.frame)

    def problems(self) -> list[str]:
        """One line for each row of the table that lacks fits, or in which every fit diverged."""
        frame, cell = self.frame, ["task", "method", "model"]
        diverged = frame["outcome"].eq("diverged").groupby([frame[c] for c in cell])
        bad = frame["outcome"].isin(["failed", "missing"]) | diverged.transform("all")
        return [
            f"{method} ({model}) on {task}: {len(fits)} {outcome}: {fits['reason'].iloc[0]}"
            for (task, method, model, outcome), fits in frame[bad].groupby(
                [*cell, "outcome"], sort=False
            )
        ]


def assemble(manifest: Manifest, records: pa.Table) -> Run:
    """Pick the manifest's fits out of `records`; results of any other settings stay out."""
    expected = pd.DataFrame(
        [
            (key, c.task, c.method, c.role, c.model, seed, trial, manifest.tasks[c.task].metric)
            for c, seed, trial, key in manifest.fits()
        ],
        columns=["key", "task", "method", "role", "model", "seed", "trial", "metric"],
    )
    blank = to_table([Record("", "", "", "", 0, {}, "failed", "not trained yet")])
    position = pc.index_in(pa.array(expected["key"], pa.string()), records["key"])
    found = pa.concat_tables([records, blank]).take(position.fill_null(len(records)))
    frame = found.select([name for name in found.column_names if name not in expected]).to_pandas()
    frame.loc[position.is_null().to_numpy(zero_copy_only=False), "outcome"] = "missing"
    for name in JSON_COLUMNS:
        frame[name] = json.loads(f"[{','.join(found[name].to_pylist())}]")
    return Run(*pool_folds(manifest, pd.concat([expected, frame], axis=1)))

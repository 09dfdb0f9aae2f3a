"""Keep results/ complete and current: one compact run folder for each bundled suite."""

import logging
from collections.abc import Iterator, Sequence
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

from covshift.benchmark.analysis.run import Run
from covshift.benchmark.records.record import SCHEMA
from covshift.benchmark.records.store import Store, distinct
from covshift.benchmark.runs import load_run
from covshift.benchmark.suites.suite import Suite
from covshift.benchmark.sweep.plan import make_plan
from covshift.benchmark.sweep.runner import (
    Resources,
    estimate_plan,
    pending,
    run_plan,
    without_unavailable,
)

log = logging.getLogger(__name__)

PUBLISHED = (
    "table1",
    "simulations",
    "table2",
    "figure1",
    "figure2",
    "figure3",
    "extended",
    "mlp",
    "schedule",
    "real",
    "real-target",
)


def update(
    suites: Sequence[Suite], results: Path, resources: Resources, sources: Sequence[Path] = ()
) -> list[Run]:
    """Train what is missing or stale. A fit that any suite or source already has is copied."""
    known = _known(results, sources)
    runs = []
    for suite in suites:
        store = Store(results / suite.name)
        with store.locked():
            plan = without_unavailable(make_plan(suite), known, store)
            own = store.read_records()
            borrowed = _among(known, [job.key for job in pending(plan, own)])
            if len(borrowed):
                # Stale records stay until the end: they tell how long their successors will take.
                store.replace_records(distinct(pa.concat_tables([own, borrowed])))
            run = run_plan(plan, store, resources)
            current = _among(store.read_records(), run.frame["key"].tolist())
            store.replace_records(current)
        known = distinct(pa.concat_tables([known, current]))
        runs.append(run)
    return runs


def forecast(
    suites: Sequence[Suite], results: Path, resources: Resources, sources: Sequence[Path] = ()
) -> Iterator[str]:
    known = _known(results, sources)
    for suite in suites:
        plan = without_unavailable(make_plan(suite), known, Store(results / suite.name))
        yield estimate_plan(plan, known, resources)


def outdated(suites: Sequence[Suite], results: Path) -> Iterator[str]:
    """Yield a line for each way in which the records differ from what the code would publish."""
    for suite in suites:
        plan, store = make_plan(suite), Store(results / suite.name)
        records = store.read_records()
        if jobs := pending(plan, records):
            methods = ", ".join(sorted({job.method.name for job in jobs}))
            yield f"{suite.name}: {len(jobs):,} fits are missing or stale ({methods})"
        elif not store.has_run() or store.read_manifest().to_json() != plan.manifest.to_json():
            yield f"{suite.name}: the suite has changed since it was published"
        elif len(records) > len(plan.jobs):
            yield f"{suite.name}: {len(records) - len(plan.jobs):,} records are left over"


def published_runs(results: Path, loaded: Sequence[Run] = ()) -> list[Run]:
    at_hand = {run.manifest.suite: run for run in loaded}
    names = [name for name in PUBLISHED if Store(results / name).has_run()]
    return [at_hand.get(name) or load_run(results / name) for name in names]


def _known(results: Path, sources: Sequence[Path]) -> pa.Table:
    for source in sources:
        Store(source).read_manifest()  # a mistyped folder must not cost hours of training
    folders = [*sorted(path.parent for path in results.glob("*/records")), *sources]
    tables = [Store(folder).read_records() for folder in folders]
    return distinct(pa.concat_tables([SCHEMA.empty_table(), *tables]))


def _among(records: pa.Table, keys: Sequence[str]) -> pa.Table:
    return records.filter(pc.is_in(records["key"], pa.array(keys, pa.string())))

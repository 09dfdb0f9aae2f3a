"""Open a run folder."""

from pathlib import Path

from covshift.benchmark.analysis.run import Run, assemble
from covshift.benchmark.records.store import Store


def load_run(folder: str | Path) -> Run:
    store = Store(Path(folder))
    return assemble(store.read_manifest(), store.read_records())

"""Where `compare` and `predict` may write without destroying anything."""

import hashlib
import re
from collections.abc import Sequence
from pathlib import Path

from covshift.benchmark.comparison.fitted.file import FILE, RELEASED_FILE
from covshift.benchmark.comparison.fitted.model import FittedModel
from covshift.benchmark.records.record import NewerFormat
from covshift.benchmark.records.store import Store
from covshift.datasets.table import Format

REPORT_FOLDER = "report"
RUN_CONTENTS = (FILE, RELEASED_FILE, REPORT_FOLDER, "records", "manifests", "predictions", ".lock")


def default_folder(files: Sequence[Path], title: str, sheet: str | None) -> Path:
    """A folder in runs/ that no other table, target or environment column shares."""
    words = re.findall(r"\w+", f"{files[0].stem} {title}".lower())
    identity = ascii([[str(file.resolve()) for file in files], title, sheet])
    digest = hashlib.sha256(identity.encode()).hexdigest()[:8]
    return Path("runs", f"{'-'.join(words)[:50]}-{digest}")


def check_run_folder(folder: Path, own_suite: str) -> None:
    """Refuse a folder in which `compare` would replace something that it did not write."""
    store = Store(folder)
    if not store.has_run():
        for name in (REPORT_FOLDER, FILE, RELEASED_FILE):
            if (path := folder / name).is_file() or any(path.glob("*")):
                raise ValueError(f"--out would overwrite {path}, which is no part of a run")
        return
    try:
        suite = store.read_manifest().suite
    except NewerFormat:
        raise
    except ValueError:  # damaged or merged, which the run is about to mend
        return
    if suite != own_suite:
        raise ValueError(f"--out {folder} holds a run of the suite {suite!r}; name another folder")


def check_output(out: Path, new_rows: Path, folder: Path) -> None:
    """Refuse a file for `predict` that is its input, or belongs to the run."""
    if out.is_dir() or not out.parent.is_dir():
        raise ValueError(f"--out must be a file in a folder that exists, not {out}")
    if _within(out, new_rows):
        raise ValueError(f"--out would overwrite the input, {new_rows}")
    if any(_within(out, folder / name) for name in RUN_CONTENTS):
        raise ValueError(f"--out would overwrite or add to the files of the run in {folder}")


def check_not_data(out: Path, stored: FittedModel, kept: Sequence[str]) -> None:
    """Refuse a file for `predict` that the model learned from, or that holds rows like those."""
    if any(_within(out, Path(source)) for source in stored.sources):
        raise ValueError(f"--out would overwrite the training data, {out}")
    # The data may have been moved. Earlier predictions have no features, unless they were kept.
    if not out.is_file() or {feature.name for feature in stored.schema.features} <= set(kept):
        return
    try:
        stored.schema.read(out, Format())
    except (ValueError, OSError):
        return
    raise ValueError(f"--out would overwrite {out}, which holds data with the model's features")


def _within(path: Path, place: Path) -> bool:
    """Whether `path` is `place` under any name, or lies in it."""
    path = path.resolve()
    return place.exists() and any(
        one.exists() and one.samefile(place) for one in (path, *path.parents)
    )

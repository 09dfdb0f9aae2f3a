"""Apply a comparison's model to new rows, and write the answers in the format that a name asks."""

import gzip
import io
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from covshift.benchmark.comparison.fitted.model import FittedModel
from covshift.benchmark.comparison.fitted.profile import describe_changes
from covshift.benchmark.report.formats import to_csv
from covshift.benchmark.suites.own_table.wild import wild_cells
from covshift.common.files import write_file
from covshift.datasets.coding import NumberCoding
from covshift.datasets.table import NewRows

WORKBOOK_ROWS = 1_048_575


def predictions(model: FittedModel, rows: NewRows, level: float | None = None) -> pd.DataFrame:
    """For each row: the kept columns, the target, any interval or set, and any probabilities."""
    target, outputs = model.schema.target, model.outputs(rows.features)
    answers: dict[str, Any] = {target: outputs}
    if model.classes:
        answers[target] = model.classes_[outputs.argmax(axis=1)]
        if level is not None:
            sets = model.sets(outputs, level)
            answers[f"{target}_set"] = ["|".join(map(str, labels)) for labels in sets]
        names = (f"P({target}={label})" for label in model.classes)
        answers |= dict(zip(names, outputs.T, strict=True))
    elif level is not None:
        low, high = model.calibrated.interval(outputs, level)
        answers |= {f"{target}_low": low, f"{target}_high": high}
    kept = rows.kept.rename(columns={name: f"{name} (given)" for name in answers})
    return pd.concat([kept.reset_index(drop=True), pd.DataFrame(answers)], axis=1)


def describe_rows(model: FittedModel, features: pd.DataFrame) -> list[str]:
    """Name the wild cells of new rows, and the columns that differ from those of training."""
    notes = []
    for name, coding in model.coding.columns.items():
        if (
            isinstance(coding, NumberCoding)
            and coding.plausible
            and features[name].dtype.kind == "f"
        ):
            values, (low, high) = features[name].to_numpy(), coding.plausible
            if (wild := np.isfinite(values) & ((values < low) | (values > high))).any():
                notes.append(f"{name} has {wild_cells(values, wild)}, read as missing.")
    if changes := describe_changes(model.profile.check(features)):
        notes += ["These rows differ from those of training:", *(f"  {one}" for one in changes)]
    return notes


def _text(frame: pd.DataFrame, separator: str = ",") -> bytes:
    return to_csv(frame, digits=None, separator=separator).encode()


def _workbook(frame: pd.DataFrame) -> bytes:
    from openpyxl.utils.exceptions import IllegalCharacterError

    if len(frame) > WORKBOOK_ROWS:
        raise ValueError(f"a workbook holds {WORKBOOK_ROWS:,} rows at most; write .csv or .parquet")
    content = io.BytesIO()
    with pd.ExcelWriter(content, engine="openpyxl") as writer:
        try:
            frame.to_excel(writer, sheet_name="predictions", index=False)
        except IllegalCharacterError:
            raise ValueError("a workbook cannot hold control characters; write .csv") from None
        for row in writer.sheets["predictions"].iter_rows():
            for cell in row:
                if isinstance(cell.value, str):
                    cell.data_type = "s"  # or a label such as =1+1 would be a formula
    return content.getvalue()


_WRITERS: dict[str, Callable[[pd.DataFrame], bytes]] = {
    ".csv": _text,
    ".txt": _text,
    ".tsv": lambda frame: _text(frame, "\t"),
    ".csv.gz": lambda frame: gzip.compress(_text(frame), compresslevel=6, mtime=0),
    ".parquet": lambda frame: frame.to_parquet(index=False),
    ".xlsx": _workbook,
}


def writer_for(path: Path) -> Callable[[pd.DataFrame], None]:
    """A function that writes a frame to `path`, whole or not at all."""
    name = path.name.lower() if path.suffix else ".csv"
    suffix = next((suffix for suffix in _WRITERS if name.endswith(suffix)), None)
    if suffix is None:
        raise ValueError(f"--out must end in one of {', '.join(_WRITERS)}, not {path.suffix}")

    def write(frame: pd.DataFrame) -> None:
        content = _WRITERS[suffix](frame)
        if path.exists() and not path.is_file():  # a pipe, which must not be replaced
            path.write_bytes(content)
        else:
            write_file(path.resolve(), content)

    return write

"""The records of an audit of `compare`, which lie beside the published suites as one CSV file."""

from pathlib import Path

import pandas as pd

from covshift.common.files import write_file

FOLDER = "audit"


def write_audit(results: Path, name: str, records: pd.DataFrame) -> Path:
    path = results / FOLDER / f"{name}.csv"
    write_file(path, records.to_csv(index=False, float_format="%.6g", lineterminator="\n").encode())
    return path


def read_audits(results: Path) -> dict[str, pd.DataFrame]:
    return {path.stem: pd.read_csv(path) for path in (results / FOLDER).glob("*.csv")}

"""The cells of one source, before any column has been given a type."""

from dataclasses import dataclass, field

import pandas as pd

from covshift.datasets.table.options import Format


@dataclass
class Sheet:
    """Cells under distinct names. A column is text unless it was plainly something else."""

    source: str
    cells: pd.DataFrame
    format: Format
    decimal: str | None = None  # the mark that the table as a whole uses, if it shows one
    notes: list[str] = field(default_factory=list)

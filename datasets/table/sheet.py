"""The cells of one source before they have types, and the conventions by which they are read."""

from dataclasses import dataclass, field

import pandas as pd
import pyarrow as pa

from covshift.datasets.table.options import Format


@dataclass
class Sheet:
    """Cells under distinct names. Those of a text file are all text, as written."""

    source: str
    cells: pd.DataFrame
    format: Format
    typed: bool = False  # a frame or Parquet file, whose rows are all data and types are meant
    decimal: str | None = None  # the mark that the table as a whole uses, if it shows one
    notes: list[str] = field(default_factory=list)

    def place(self, name: str) -> str:
        """Where a column is, for the start of a message."""
        return f"{self.source}, column {name!r}"


@dataclass(frozen=True)
class Convention:
    """How a column was written. It is stored with a model and settles how new rows are read."""

    decimal: str | None = None
    unit: str | None = None  # empty for bare numbers, and None where it is not known
    largest: float | None = None  # the largest magnitude, which tells 0.2 from 20 and 1.2 from 1200
    date_order: str | None = None
    middle_year: int | None = None  # a year of two digits is the one nearest to this
    exact: bool = False  # whether labels that differ in case or leading zeros are distinct


def as_arrow(text: pd.Series) -> pa.ChunkedArray:
    """The Arrow array behind a column of text, without the checks of `pa.array`."""
    return text.array.__arrow_array__()


def may_hold(text: pd.Series, characters: str) -> bool:
    """False if no cell has any of the characters. It scans bytes, which is quicker than cells."""
    texts = (bytes(chunk.buffers()[2] or b"") for chunk in as_arrow(text).chunks)
    return any(character.encode() in data for data in texts for character in characters)

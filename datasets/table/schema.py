"""What was learned about a table's columns, kept so that new rows are read in the same way."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Any, NamedTuple, Self

import pandas as pd

from covshift.common.messages import counted, listing
from covshift.datasets.table.columns import Column, Kind, read_column, read_labels
from covshift.datasets.table.files import Source, read_sheet
from covshift.datasets.table.names import match, match_all
from covshift.datasets.table.options import Format

Label = str | int | float | bool


@dataclass(frozen=True)
class Feature:
    """A column that the model uses."""

    name: str
    kind: Kind
    labels: tuple[str, ...] = ()
    date_order: str | None = None

    @classmethod
    def of(cls, column: Column) -> Self:
        """What must be remembered of a column."""
        labels = column.values.cat.categories if column.kind == "category" else ()
        return cls(column.name, column.kind, tuple(labels), column.date_order)


class NewRows(NamedTuple):
    """The features of new rows in their own order, and what the user should know of them."""

    features: pd.DataFrame
    notes: list[str]
    kept: pd.DataFrame  # the columns that were asked for, as written


@dataclass(frozen=True)
class Schema:
    """The target, its classes (none for regression) and the features."""

    target: str
    classes: tuple[Label, ...]
    features: tuple[Feature, ...]

    def to_dict(self) -> dict[str, Any]:
        """The schema as values that JSON can hold."""
        return asdict(self)

    @classmethod
    def from_dict(cls, stored: dict[str, Any]) -> Self:
        """The inverse of `to_dict`."""
        features = (Feature(**f | {"labels": tuple(f["labels"])}) for f in stored["features"])
        return cls(stored["target"], tuple(stored["classes"]), tuple(features))

    def read(
        self, source: Source, format: Format | None = None, keep: Sequence[str] = ()
    ) -> NewRows:
        """Read new rows, which need only the features, in any order and any spelling."""
        sheet = read_sheet(source, [feature.name for feature in self.features], format or Format())
        present = list(sheet.cells.columns)
        names = [match(f.name, present, f"{sheet.source}: column") for f in self.features]
        if sheet.cells.empty:
            raise ValueError(f"{sheet.source} has no rows under its header")
        values, notes = {}, sheet.notes
        for feature, name in zip(self.features, names, strict=True):
            if feature.kind == "category":
                column = read_labels(name, [sheet], feature.labels)
                if len(unseen := column.values.cat.categories[len(feature.labels) :]):
                    count = counted(len(unseen), "label")
                    notes.append(f"{name}: {count} not seen in training: {listing(unseen, 3)}")
            else:
                column = read_column(name, [sheet], feature.kind, feature.date_order)
                if remark := column.remark():
                    notes.append(f"{name}: {remark}")
            values[feature.name] = column.exported()
        kept = sheet.cells[match_all(keep, present, "--keep column")]
        return NewRows(pd.DataFrame(values, copy=False), notes, kept)

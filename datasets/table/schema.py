"""What was learned about a table's columns, kept so that new rows are read in the same way."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd

from covshift.common.messages import counted, listing
from covshift.datasets.table.clutter import remove_clutter
from covshift.datasets.table.columns import Column, read_cells
from covshift.datasets.table.files import Source, read_sheet
from covshift.datasets.table.labels import match_labels
from covshift.datasets.table.names import match, match_all
from covshift.datasets.table.numerals import check_unit, decimal_mark
from covshift.datasets.table.options import Format, Kind
from covshift.datasets.table.sheet import Convention, Sheet

Label = str | int | float | bool


@dataclass(frozen=True)
class Feature:
    """A column that the model uses."""

    name: str
    kind: Kind
    labels: tuple[str, ...] = ()
    convention: Convention = field(default_factory=Convention)

    @classmethod
    def of(cls, column: Column) -> Self:
        """What must be remembered of a column."""
        labels = column.values.cat.categories if column.kind == "category" else ()
        return cls(column.name, column.kind, tuple(labels), column.convention)

    @cached_property
    def _categories(self) -> tuple[pd.CategoricalDtype, dict[str, int]]:
        dtype = pd.CategoricalDtype(pd.Index(self.labels, dtype="str"))
        return dtype, {label: code for code, label in enumerate(self.labels)}

    def ready(self, cells: pd.Series) -> Any:
        """The values of cells that need no reading, or else None. It keeps `predict` quick."""
        if self.kind == "category":
            dtype, code = self._categories
            if cells.dtype.name == "category" and cells.dtype.categories.equals(dtype.categories):
                return cells.array
            if len(cells) > 1000:
                return None
            codes = [code.get(cell, -1) if isinstance(cell, str) else -1 for cell in cells.tolist()]
            return None if -1 in codes else pd.Categorical.from_codes(codes, dtype=dtype)
        if not isinstance(cells.dtype, np.dtype):
            return None
        if self.kind == "date" and cells.dtype.kind == "M":
            return cells.to_numpy("datetime64[ms]")
        if self.kind == "number" and cells.dtype.kind in "biuf" and self.convention.unit != "%":
            values = cells.to_numpy(np.float64)
            return None if np.isinf(values).any() else values
        return None

    def read(self, name: str, sheet: Sheet) -> pd.Series:
        """A column of new rows by the conventions of training, with notes of what was not known."""
        if self.kind == "category":
            values = match_labels(sheet.cells[name], self.labels, self.convention.exact)
            if len(unseen := values.cat.categories[len(self.labels) :]):
                count = counted(len(unseen), "label")
                sheet.notes.append(f"{name}: {count} not seen in training: {listing(unseen, 3)}")
            return values
        column = read_cells(name, sheet, self.kind, self.convention, checked=True)
        check_unit(column.convention, self.convention, sheet.place(name), "training")
        if remark := column.remark():
            sheet.notes.append(f"{name}: {remark}")
        return column.exported()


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
    columns: tuple[str, ...] = ()  # all those of training, which name new rows that have no header

    def to_dict(self) -> dict[str, Any]:
        """The schema as values that JSON can hold."""
        return asdict(self)

    @classmethod
    def from_dict(cls, stored: dict[str, Any]) -> Self:
        """The inverse of `to_dict`. It also opens format 1, which recorded no conventions."""
        features = []
        for f in stored["features"]:
            # Format 1 took two-digit years as 1970 to 2069, and new rows must agree with that.
            before = {"date_order": f.get("date_order"), "middle_year": 2020}
            convention = Convention(**f.get("convention", before))
            features.append(Feature(f["name"], f["kind"], tuple(f["labels"]), convention))
        columns = tuple(stored.get("columns", ()))
        return cls(stored["target"], tuple(stored["classes"]), tuple(features), columns)

    def read(
        self, source: Source, format: Format | None = None, keep: Sequence[str] = ()
    ) -> NewRows:
        """Read new rows, which need only the features, in any order and any spelling."""
        format = format or Format()
        wanted = [feature.name for feature in self.features]
        sheet = read_sheet(source, [*wanted, *([keep] if isinstance(keep, str) else keep)], format)
        if format.no_header and not format.names and not sheet.typed:
            sheet.cells.columns = pd.Index(self._names_by_position(sheet))
        present = sheet.cells.columns.tolist()
        names = {match(f.name, present, f"{sheet.source}: column"): f for f in self.features}
        if len(names) < len(wanted):
            absent = [name for name in wanted if name not in present]
            raise ValueError(f"{sheet.source}: column {listing(absent)} was not found")
        if not sheet.typed:
            remove_clutter(sheet, {name: feature.labels for name, feature in names.items()})
        if sheet.cells.empty:
            raise ValueError(f"{sheet.source} has no rows under its header")

        values = {name: feature.ready(sheet.cells[name]) for name, feature in names.items()}
        unread = [name for name in names if values[name] is None]
        numbers = [name for name in unread if names[name].kind == "number"]
        # Where training mixed decimal marks, one column says nothing about another.
        if numbers and not {f.convention.decimal for f in self.features} >= {".", ","}:
            sheet.decimal = decimal_mark(sheet.cells[numbers])
        values |= {name: names[name].read(name, sheet) for name in unread}
        features = pd.DataFrame(dict(zip(wanted, values.values(), strict=True)), copy=False)
        asked = match_all(keep, sheet.cells.columns.tolist(), "--keep column") if keep else []
        kept = pd.DataFrame({name: sheet.cells[name] for name in asked}, index=features.index)
        return NewRows(features, sheet.notes, kept)

    def _names_by_position(self, sheet: Sheet) -> Sequence[str]:
        """The columns of training, or all but the target, or the features alone."""
        others = [name for name in self.columns if name != self.target]
        for names in (self.columns, [feature.name for feature in self.features], others):
            if len(names) == sheet.cells.shape[1]:
                return names
        raise ValueError(f"{sheet.source} has other columns than training had; say --names")

"""A user's own table: reading it, and working out what its columns and rows are for."""

from covshift.datasets.table.files import Source
from covshift.datasets.table.loading import load_table
from covshift.datasets.table.options import Format, Options
from covshift.datasets.table.schema import NewRows, Schema
from covshift.datasets.table.table import Table

__all__ = ["Format", "NewRows", "Options", "Schema", "Source", "Table", "load_table"]

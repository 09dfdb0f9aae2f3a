"""What is learned from: simulations, public data sets and users' tables."""

from covshift.datasets.real.declared import REAL_TABLES
from covshift.datasets.registry import get_task, task_names
from covshift.datasets.rows import Rows, Split
from covshift.datasets.tabular import Labelled, TabularTask
from covshift.datasets.task import DataUnavailable, Task

__all__ = [
    "REAL_TABLES",
    "DataUnavailable",
    "Labelled",
    "Rows",
    "Split",
    "TabularTask",
    "Task",
    "get_task",
    "task_names",
]

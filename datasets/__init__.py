"""What is learned from: simulations, public data sets and users' tables."""

from covshift.datasets.registry import get_task, task_names
from covshift.datasets.task import DataUnavailable, Rows, Split, Task

__all__ = ["DataUnavailable", "Rows", "Split", "Task", "get_task", "task_names"]

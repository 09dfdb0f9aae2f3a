"""A user's table as tasks, one for each fold of held-out environments."""

from covshift.benchmark.suites.own_table.design import KEYS
from covshift.benchmark.suites.own_table.folds import table_tasks

__all__ = ["KEYS", "table_tasks"]

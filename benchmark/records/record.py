"""A record holds one fit. This module fixes its fields and its form on disk, which is Parquet."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np
import pyarrow as pa

FORMAT = 2
"""Raised whenever an older covshift would misread a record or a manifest."""

Outcome = Literal["done", "skipped", "diverged", "failed"]
NAN = float("nan")


@dataclass(frozen=True)
class Record:
    """One fit. Scores are in the task's metric, and NaN where they are undefined."""

    key: str
    """Covers all that decides the result, and nothing of the suite that asked for it."""
    task: str
    method: str
    model: str
    seed: int
    params: Mapping[str, Any]
    outcome: Outcome
    reason: str = ""

    train: float = NAN
    validation: float = NAN
    robust: float = NAN
    """The worst score over slices of the validation rows."""
    held_out: float = NAN
    """The score on held-out training environments, of the same setting trained without them."""
    weighted: float = NAN
    """The score on the validation rows, weighted towards the unlabelled target rows."""

    # One entry per test environment; empty unless the outcome is "done".
    test_envs: Sequence[str] = ()
    test_rows: Sequence[int] = ()
    test_scores: Sequence[float] = ()
    test_half_a: Sequence[float] = ()
    test_half_b: Sequence[float] = ()
    test_errors: Sequence[float] = ()
    """The standard error of each score that comes from sampling the environment's rows."""
    test_balanced_accuracy: Sequence[float] = ()
    test_auc: Sequence[float] = ()
    test_log_loss: Sequence[float] = ()

    collapsed: bool = False
    diagnostics: Mapping[str, float] = field(default_factory=dict)
    """Where they apply: ess, gate_stable, gate_variant, and of a selection precision, recall."""
    seconds: float = 0.0
    """This fit's share of the processor time that its population took."""
    precision: str = ""
    versions: str = ""
    predictions: list[np.ndarray] | None = field(default=None, compare=False, repr=False)
    """Only where the suite keeps them. They are stored apart; see `Predictions`."""


_SCORES = pa.list_(pa.float64())
SCHEMA = pa.schema(
    {
        "key": pa.string(),
        "task": pa.string(),
        "method": pa.string(),
        "model": pa.string(),
        "seed": pa.int64(),
        "params": pa.string(),
        "outcome": pa.string(),
        "reason": pa.string(),
        "train": pa.float64(),
        "validation": pa.float64(),
        "robust": pa.float64(),
        "held_out": pa.float64(),
        "weighted": pa.float64(),
        "test_envs": pa.list_(pa.string()),
        "test_rows": pa.list_(pa.int64()),
        "test_scores": _SCORES,
        "test_half_a": _SCORES,
        "test_half_b": _SCORES,
        "test_errors": _SCORES,
        "test_balanced_accuracy": _SCORES,
        "test_auc": _SCORES,
        "test_log_loss": _SCORES,
        "collapsed": pa.bool_(),
        "diagnostics": pa.string(),
        "seconds": pa.float64(),
        "precision": pa.string(),
        "versions": pa.string(),
    },
    metadata={"covshift_format": str(FORMAT)},
)
JSON_COLUMNS = ("params", "diagnostics")


def to_table(records: Sequence[Record]) -> pa.Table:
    columns = {name: [getattr(record, name) for record in records] for name in SCHEMA.names}
    for name in JSON_COLUMNS:
        columns[name] = [json.dumps(value, sort_keys=True) for value in columns[name]]
    return pa.Table.from_pydict(columns, SCHEMA)


def migrated(table: pa.Table, version: int) -> pa.Table:
    """Records of any earlier format, in today's. Format 1 lacked two selection scores."""
    if version == 1:
        for name in ("held_out", "weighted"):
            blank = pa.repeat(NAN, len(table))
            table = table.add_column(SCHEMA.get_field_index(name), name, blank)
    return table.replace_schema_metadata(SCHEMA.metadata)


class NewerFormat(ValueError):
    """A file that a later covshift wrote. Unlike a damaged one, it must not be replaced."""


def require_readable(version: int, source: object) -> None:
    if version > FORMAT:
        raise NewerFormat(
            f"{source} has record format {version}, and this covshift reads up to {FORMAT}: "
            "upgrade covshift, or use another folder"
        )

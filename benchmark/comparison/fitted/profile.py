"""A summary of the training columns, and the check of new rows against it."""

from dataclasses import asdict, dataclass
from typing import Any, Self

import numpy as np
import pandas as pd

from covshift.benchmark.comparison.fitted.histograms import MISSING, Binning, Histograms
from covshift.common.messages import counted
from covshift.datasets.coding import as_numbers
from covshift.datasets.outliers import plausible_limits

ALPHA = 0.002  # the chance that each of the three tests names a column of unchanged rows
MIN_MOVED_ROWS = 20  # fewer have no distribution to speak of
MIN_OUTSIDE = 0.05  # of the new rows
MIN_EMPTIED = 0.1  # the rise in the share of empty cells
MAX_TESTED_ROWS = 100_000
SHOWN = 12


@dataclass(frozen=True)
class ColumnProfile:
    binnings: dict[str, Binning]
    counts: np.ndarray  # [feature, bin]
    ranges: dict[str, tuple[float, float]]  # of each number or date, rounded outwards
    distinct: float  # the share of rows that remain without repeats
    independent: float  # blocks for each row

    @classmethod
    def fit(cls, features: pd.DataFrame, blocks: np.ndarray | None = None) -> Self:
        histograms = Histograms(features)
        independent = 1 if blocks is None else len(np.unique(blocks)) / len(blocks)
        distinct = _distinct(_thinned(features))
        ranges = {
            name: _range(as_numbers(column))
            for name, column in features.items()
            if column.dtype != "category" and column.notna().any()
        }
        return cls(histograms.binnings, histograms.count(), ranges, distinct, independent)

    def to_dict(self) -> dict[str, Any]:
        return asdict(self) | {"counts": self.counts.tolist()}

    @classmethod
    def from_dict(cls, stored: dict[str, Any]) -> Self:
        binnings = {name: Binning(**fields) for name, fields in stored["binnings"].items()}
        rest = (stored[name] for name in ("ranges", "distinct", "independent"))
        return cls(binnings, np.array(stored["counts"]), *rest)

    def check(self, features: pd.DataFrame) -> pd.DataFrame:
        """One row for each finding: its `column`, its kind of `change`, a `share` and a `note`."""
        rows = _thinned(features)
        histograms = Histograms(rows, self.binnings)
        # Rows that repeat more often than those of training are copies, and no further evidence.
        worth = min(1, _distinct(rows) / self.distinct)
        counts = histograms.count() * worth
        found = [*self._emptied(counts), *self._outside(rows, worth)]
        # An empty cell has its own finding, so it is no part of this one.
        before, after = self.counts[:, :MISSING], counts[:, :MISSING]
        after = after * (after.sum(axis=1, keepdims=True) >= MIN_MOVED_ROWS)
        before, after = before * self.independent, after * self.independent
        for name, distance in histograms.moved(before, after, ALPHA).items():
            note = f"{name} moved: {distance:.0%} of its values would have to change to match."
            found.append((name, "moved", distance, note))
        return pd.DataFrame(found, columns=["column", "change", "share", "note"])

    def _emptied(self, counts: np.ndarray) -> list[tuple[str, str, float, str]]:
        found = []
        for name, before, after in zip(self.binnings, self.counts, counts, strict=True):
            usual, share = before[MISSING] / before.sum(), after[MISSING] / after.sum()
            if share >= usual + MIN_EMPTIED and self._is_rare(
                after[MISSING], after.sum(), before[MISSING] + 1, before.sum()
            ):
                note = f"{name} is empty in {share:.0%} of the rows, against {usual:.0%} before."
                found.append((name, "went empty", share, note))
        return found

    def _outside(self, rows: pd.DataFrame, worth: float) -> list[tuple[str, str, float, str]]:
        found, trained = [], dict(zip(self.binnings, self.counts[:, :MISSING].sum(1), strict=True))
        for name, (low, high) in self.ranges.items():
            values = as_numbers(rows[name])
            values = values[~np.isnan(values)]
            beyond = np.maximum(low - values, values - high)
            outside, least = int((beyond > 0).sum()), max(1, MIN_OUTSIDE * len(values))
            # A value as far out as the range is wide needs no company to be worth a word.
            if (beyond > high - low).sum() >= least or (
                outside >= max(least, 2 / worth)
                and self._is_rare(outside * worth, len(values) * worth, 2, trained[name])
            ):
                ends = " to ".join(_shown(end, rows[name]) for end in (low, high))
                share = outside / len(values)
                note = f"{name} left its range, {ends}, in {share:.0%} of the rows."
                found.append((name, "left its range", share, note))
        return found

    def _is_rare(self, count: float, rows: float, expected: float, trained: float) -> bool:
        """Whether `count` of `rows` is beyond chance, at a rate of `expected` in `trained`."""
        from scipy.special import bdtrc

        rate = min(1.0, max(expected / (trained + 1), 1 / (trained * self.independent + 1)))
        return bool(bdtrc(round(count) - 1, max(round(rows), 1), rate) < ALPHA / len(self.binnings))


def describe_changes(changes: pd.DataFrame) -> list[str]:
    """The gravest finding of each column, and a count of the columns that would crowd a screen."""
    notes = changes.drop_duplicates("column")["note"].tolist()
    if len(notes) > SHOWN:
        notes[SHOWN:] = [f"{counted(len(notes) - SHOWN, 'more column')} changed."]
    return notes


def _thinned(features: pd.DataFrame) -> pd.DataFrame:
    if len(features) <= MAX_TESTED_ROWS:
        return features
    return features.sample(MAX_TESTED_ROWS, random_state=0)


def _distinct(features: pd.DataFrame) -> float:
    return float(1 - features.duplicated().mean())


def _range(values: np.ndarray) -> tuple[float, float]:
    """Without wild cells, and rounded so that its ends give no row's value away."""
    values = values[~np.isnan(values)]
    if np.ptp(values):
        least, most = plausible_limits(values)
        values = values[(values >= least) & (values <= most)]
    low, high = values.min(), values.max()
    step = 10 ** (np.floor(np.log10(high - low or abs(high) or 1)) - 1)
    ends = np.floor(low / step) * step, np.ceil(high / step) * step
    return float(min(ends[0], low)), float(max(ends[1], high))


def _shown(end: float, column: pd.Series) -> str:
    return str(np.datetime64(round(end), "D")) if column.dtype.kind == "M" else f"{end:z.12g}"

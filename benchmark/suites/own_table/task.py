"""One fold of a user's table: which rows train, which validate and which test."""

from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd

from covshift.benchmark.suites.own_table.rows import TableRows
from covshift.common.seeds import stream
from covshift.datasets.blocks import set_aside
from covshift.datasets.tabular import VALIDATION_EVERY, Labelled, TabularTask


@dataclass(frozen=True, kw_only=True)
class TableTask(TabularTask):
    data: TableRows = field(repr=False, compare=False)
    digest: str  # stands for `data` in the fingerprint
    clip: bool = True

    def read(self) -> Labelled:
        return self.data

    def hold_out(self, training: np.ndarray, seed: int) -> tuple[np.ndarray, np.ndarray]:
        data, rng = self.data, stream(seed, "validation")
        if self.ordered and data.env[training].isin(self.train_envs).all():
            return self._hold_out_latest(training, rng)
        fitted, held_out = super().hold_out(training, seed)
        if data.blocks is None or not np.isin(data.blocks[held_out], data.blocks[fitted]).any():
            return fitted, held_out
        # Each environment is a single block, so whole environments must be held out.
        rows = rng.permutation(training)
        whole = set_aside(data.blocks[rows], np.zeros(len(rows)), 1 / VALIDATION_EVERY, rng)
        return rows[~whole], rows[whole]

    def _halve(self, seed: int) -> tuple[np.ndarray, np.ndarray]:
        """Every seed is scored on the same rows, so that their predictions can be compared."""
        return super()._halve(0 if self.unlabelled else seed)

    def _hold_out_latest(
        self, training: np.ndarray, rng: np.random.Generator
    ) -> tuple[np.ndarray, np.ndarray]:
        """Periods are validated on their latest rows, as the model will be used on later ones."""
        data = self.data
        rows = rng.permutation(training)  # so that the seed decides among rows of the same time
        time = np.zeros(len(rows)) if data.time is None else data.time[rows]
        rows = rows[np.lexsort((time, data.env.codes[rows]))]
        # Blocks are numbered in the order of their earliest rows, and held out whole.
        block = pd.factorize(rows if data.blocks is None else data.blocks[rows])[0]
        cut = np.sort(block)[len(rows) - max(1, len(rows) // VALIDATION_EVERY)]
        # Methods that compare environments need rows of two.
        periods = data.env.codes[rows]
        if len(later := np.unique(periods)[1:]):
            cut = max(cut, int(np.median(block[periods == later[0]])) + 1)
        held_out = block >= max(1, min(cut, block.max()))
        return rng.permutation(rows[~held_out]), rng.permutation(rows[held_out])

    def row_numbers(self, seed: int) -> list[np.ndarray]:
        """The `number` of each row of `load(seed)`: for validation, then each test environment.

        A `Split` does not say where its rows came from, so the numbers travel in place of weights.
        """
        data = self.data
        tagged = replace(data, features=pd.DataFrame({"row": data.number}), weight=data.number + 1)
        split = replace(self, data=tagged).load(seed)
        parts = [split.validation, *split.tests.values()]
        return [np.asarray(rows.weight, dtype=np.int64) - 1 for rows in parts]

"""Tasks cut from one table: some environments train, the others test."""

from __future__ import annotations

from abc import abstractmethod
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from covshift.common.seeds import stream
from covshift.datasets.task import Rows, Split, Task

if TYPE_CHECKING:
    import pandas as pd

VALIDATION_EVERY = 5  # one training row in five is held out


@dataclass(frozen=True)
class Labelled:
    """A table's rows before encoding."""

    features: pd.DataFrame
    y: np.ndarray  # as in `Rows`
    env: pd.Categorical  # named environments, in the order that reports show them
    weight: np.ndarray | None = None  # as in `Rows`
    blocks: np.ndarray | None = None  # as in `Rows`

    def rows_of(self, envs: tuple[str, ...]) -> np.ndarray:
        return np.flatnonzero(self.env.isin(envs))


@dataclass(frozen=True, kw_only=True)
class TabularTask(Task):
    """A seed holds out validation rows, and the encoder is fitted on the training rows left."""

    train_envs: tuple[str, ...]
    test_envs: tuple[str, ...]
    max_categories: int = 50
    clip: bool = False  # whether the encoder tames wild values
    shared_test_rows: bool = True

    def __post_init__(self) -> None:
        object.__setattr__(self, "n_train_envs", len(self.train_envs))

    @abstractmethod
    def read(self) -> Labelled: ...

    @cached_property
    def table(self) -> Labelled:
        return self.read()

    def prepare(self) -> None:
        _ = self.table

    def load(self, seed: int) -> Split:
        training = self.table.rows_of(self.train_envs)
        return self._split(training, self.table.rows_of(self.test_envs), seed)

    def load_target(self, seed: int) -> Split:
        """Train on half of each test environment, and score on the other half."""
        rows, place = self._deal(self.table.rows_of(self.test_envs), stream(seed, "target"))
        return self._split(rows[place % 2 == 1], rows[place % 2 == 0], seed)

    def export(self, seed: int) -> pd.DataFrame:
        """The rows before encoding. `train` includes those that a seed holds out."""
        env = np.where(self.table.env.isin(self.train_envs), "train", self.table.env)
        frame = self.table.features.assign(y=self.table.y, env=env)
        return frame[frame["env"].isin(["train", *self.test_envs])]

    def _deal(self, rows: np.ndarray, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        """Shuffle rows and number them from 0 within each environment and class.

        Cuts by that number keep every stratum's share, and leave its first row on a known side.
        """
        import pandas as pd

        rows = rng.permutation(rows)
        strata = [self.table.env.codes[rows]] + [self.table.y[rows]] * bool(self.n_classes)
        return rows, pd.Series(rows).groupby(strata).cumcount().to_numpy()

    def hold_out(self, training: np.ndarray, seed: int) -> tuple[np.ndarray, np.ndarray]:
        """Divide the training environments' rows into shuffled training and validation rows."""
        rng = stream(seed, "validation")
        rows, place = self._deal(training, rng)
        if self.table.blocks is not None:
            distinct, block = np.unique(self.table.blocks[rows], return_inverse=True)
            place = rng.permutation(len(distinct))[block]
        held_out = place % VALIDATION_EVERY == VALIDATION_EVERY // 2
        return rows[~held_out], rows[held_out]

    def _split(self, training: np.ndarray, testing: np.ndarray, seed: int) -> Split:
        from covshift.datasets.encoder import Encoder

        table = self.table
        fitted, held_out = self.hold_out(training, seed)
        encoder = Encoder(self.max_categories, self.clip).fit(table.features.iloc[fitted])
        trained_envs = np.unique(table.env.codes[training])

        def encode(rows: np.ndarray) -> Rows:
            x = encoder.transform(table.features.iloc[rows])
            weight, blocks = (
                None if values is None else values[rows] for values in (table.weight, table.blocks)
            )
            return Rows(x, table.y[rows], None, weight, blocks)

        def with_envs(rows: np.ndarray) -> Rows:
            envs = np.searchsorted(trained_envs, table.env.codes[rows])
            return replace(encode(rows), envs=envs if len(trained_envs) > 1 else None)

        train, validation = with_envs(fitted), with_envs(held_out)
        # Files are often sorted, and the oracle rule cuts each environment in two by position.
        testing = stream(seed, "test").permutation(testing)
        tested = encode(testing)
        tests = {env: tested[table.env[testing] == env] for env in self.test_envs}
        names = tuple(encoder.get_feature_names_out())
        return Split(train, validation, tests, self.n_classes, names, encoder.feature_groups_)

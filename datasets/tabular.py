"""Tasks cut from one table: some environments train, the others test."""

from __future__ import annotations

from abc import abstractmethod
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from covshift.datasets.task import Rows, Split, Task, stream

if TYPE_CHECKING:
    import pandas as pd

VALIDATION_EVERY = 5  # one training row in five is held out


@dataclass(frozen=True)
class Labelled:
    """A table's rows before encoding."""

    features: pd.DataFrame
    y: np.ndarray  # as in `Rows`
    env: pd.Categorical  # named environments, in the order that reports show them

    def rows_of(self, envs: tuple[str, ...]) -> np.ndarray:
        return np.flatnonzero(self.env.isin(envs))


@dataclass(frozen=True, kw_only=True)
class TabularTask(Task):
    """A seed holds out validation rows, and the encoder is fitted on the training rows left."""

    train_envs: tuple[str, ...]
    test_envs: tuple[str, ...]
    max_categories: int = 50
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

    def _split(self, training: np.ndarray, testing: np.ndarray, seed: int) -> Split:
        from covshift.datasets.encoder import Encoder

        table = self.table
        training, place = self._deal(training, stream(seed, "validation"))
        held_out = place % VALIDATION_EVERY == VALIDATION_EVERY // 2
        encoder = Encoder(self.max_categories).fit(table.features.iloc[training[~held_out]])

        def encode(rows: np.ndarray, envs: np.ndarray | None = None) -> Rows:
            return Rows(encoder.transform(table.features.iloc[rows]), table.y[rows], envs)

        labels = np.unique(table.env.codes[training], return_inverse=True)[1]
        train, validation = (
            encode(training[part], labels[part] if labels.any() else None)
            for part in (~held_out, held_out)
        )
        # Files are often sorted, and the oracle rule cuts each environment in two by position.
        testing = stream(seed, "test").permutation(testing)
        tested = encode(testing)
        members = {env: table.env[testing] == env for env in self.test_envs}
        tests = {env: Rows(tested.x[member], tested.y[member]) for env, member in members.items()}
        names = tuple(encoder.get_feature_names_out())
        return Split(train, validation, tests, self.n_classes, names, encoder.feature_groups_)

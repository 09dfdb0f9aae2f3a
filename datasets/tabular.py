"""Tasks cut from one table: some environments train, the others test."""

from __future__ import annotations

from abc import abstractmethod
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from covshift.common.messages import choose, counted, listing
from covshift.common.seeds import stream
from covshift.datasets.blocks import set_aside
from covshift.datasets.rows import Rows, Split
from covshift.datasets.task import Task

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

    @staticmethod
    def from_frame(
        frame: pd.DataFrame, target: str, env: str, blocks: str | None = None
    ) -> Labelled:
        """The rows of `frame`. Every column that is not named here is a feature."""
        import pandas as pd

        named = [name for name in (target, env, blocks) if name is not None]
        for name in named:
            if name not in frame:
                choose("column", name, map(str, frame.columns))
            if missing := int(frame[name].isna().sum()):
                raise ValueError(f"the column {name!r} is empty in {counted(missing, 'row')}")
        return Labelled(
            features=frame.drop(columns=named),
            y=frame[target].to_numpy(),
            env=pd.Categorical(frame[env]).rename_categories(str),
            blocks=None if blocks is None else pd.factorize(frame[blocks])[0].astype(np.int64),
        )

    def rows_of(self, envs: tuple[str, ...]) -> np.ndarray:
        return np.flatnonzero(self.env.isin(envs))


@dataclass(frozen=True, kw_only=True)
class TabularTask(Task):
    """A seed holds out validation rows, and the encoder is fitted on the training rows left."""

    train_envs: tuple[str, ...]  # in order of time, where they are periods
    test_envs: tuple[str, ...]
    max_categories: int = 50
    clip: bool = False  # whether the encoder clips wild values
    max_train_rows: int | None = None  # drawn by seed; the validation rows are among them
    max_test_rows: int | None = None  # drawn by seed from each test environment
    max_unlabelled_rows: int = 2000
    shared_test_rows: bool = True

    def __post_init__(self) -> None:
        super().__post_init__()
        for name in ("train_envs", "test_envs"):
            envs = getattr(self, name)
            if isinstance(envs, str) or not len(envs):
                raise ValueError(f"{name} must list one environment or more, not {envs!r}")
            self._derive(**{name: tuple(dict.fromkeys(map(str, envs)))})
        self._derive(n_train_envs=len(self.train_envs))
        if both := [env for env in self.train_envs if env in self.test_envs]:
            raise ValueError(f"{listing(both)} cannot be in both train_envs and test_envs")
        for name in ("max_train_rows", "max_test_rows", "max_unlabelled_rows"):
            if (limit := getattr(self, name)) is not None and limit < 10:
                raise ValueError(f"{name} must be at least 10, not {limit}")

    @abstractmethod
    def read(self) -> Labelled: ...

    @cached_property
    def table(self) -> Labelled:
        table = self.read()
        present = table.env.categories
        for env in (*self.train_envs, *self.test_envs):
            if env not in present:
                choose("environment", env, present)
        return replace(table, y=self._target(np.asarray(table.y)))

    def _target(self, y: np.ndarray) -> np.ndarray:
        """Numbers as floats, and classes as their places in sorted order."""
        if not self.n_classes:
            if y.dtype.kind not in "biuf":
                raise ValueError(f"the target of {self.name} is not a number, so set n_classes")
            return y.astype(float, copy=False)
        if y.dtype.kind in "iu" and y.min() >= 0 and y.max() < self.n_classes:
            return y.astype(np.int64, copy=False)
        classes, index = np.unique(y, return_inverse=True)
        if len(classes) != self.n_classes:
            raise ValueError(
                f"{self.name} has n_classes = {self.n_classes}, but its target holds "
                f"{counted(len(classes), 'value')}: {listing(classes)}"
            )
        return index.astype(np.int64)

    def _fingerprinted_data(self) -> object:
        from pandas.util import hash_pandas_object

        table = self.table
        cells = hash_pandas_object(table.features.assign(__env=table.env), index=False).to_numpy()
        kinds = [(str(name), str(kind)) for name, kind in table.features.dtypes.items()]
        return kinds, cells, table.y, table.weight, table.blocks

    def prepare(self) -> None:
        _ = self.table

    def load(self, seed: int) -> Split:
        training = self.table.rows_of(self.train_envs)
        if self.unlabelled:
            spare, scored = self._halve(seed)
            return self._split(training, scored, seed, unlabelled=spare)
        return self._split(training, self.table.rows_of(self.test_envs), seed)

    def load_target(self, seed: int) -> Split:
        """Train on half of each test environment, and score on the other half."""
        return self._split(*self._halve(seed), seed)

    def export(self, seed: int) -> pd.DataFrame:
        """The rows before encoding and sampling. `train` includes those that a seed holds out."""
        env = np.where(self.table.env.isin(self.train_envs), "train", self.table.env)
        frame = self.table.features.assign(y=self.table.y, env=env)
        return frame[frame["env"].isin(["train", *self.test_envs])]

    def _shuffle_in_strata(
        self, rows: np.ndarray, rng: np.random.Generator, by_class: bool = True
    ) -> tuple[np.ndarray, np.ndarray]:
        """Shuffle rows and number them from 0 within each environment and class.

        Cuts by that number keep every stratum's share, and leave its first row on a known side.
        """
        import pandas as pd

        rows = rng.permutation(rows)
        strata = [self.table.env.codes[rows]]
        if self.n_classes and by_class:
            strata.append(self.table.y[rows])
        return rows, pd.Series(rows).groupby(strata).cumcount().to_numpy()

    def hold_out(self, training: np.ndarray, seed: int) -> tuple[np.ndarray, np.ndarray]:
        """Divide the training environments' rows into shuffled training and validation rows."""
        rng, table = stream(seed, "validation"), self.table
        rows, place = self._shuffle_in_strata(training, rng)
        held_out = place % VALIDATION_EVERY == VALIDATION_EVERY // 2
        if table.blocks is not None:
            # Where each environment is a single block, whole environments would have to go.
            whole = set_aside(table.blocks[rows], table.env.codes[rows], 1 / VALIDATION_EVERY, rng)
            held_out = whole if whole.any() else held_out
        return rows[~held_out], rows[held_out]

    def _halve(self, seed: int) -> tuple[np.ndarray, np.ndarray]:
        """Divide each test environment into rows that may be learned from, and rows to score."""
        rng, table = stream(seed, "target"), self.table
        testing = table.rows_of(self.test_envs)
        # Which rows a method gets without their labels must not depend on those labels.
        rows, place = self._shuffle_in_strata(testing, rng, by_class=not self.unlabelled)
        spare = place % 2 == 1
        if table.blocks is not None:
            envs = table.env.codes[rows]
            whole = set_aside(table.blocks[rows], envs, 1 / 2, rng)
            divided = np.isin(envs, np.intersect1d(envs[whole], envs[~whole]))
            spare = np.where(divided, whole, spare)
        return rows[spare], rows[~spare]

    def _draw_training(self, rows: np.ndarray, seed: int) -> np.ndarray:
        """At most `max_train_rows` random rows, with some from every environment."""
        if self.max_train_rows is None or len(rows) <= self.max_train_rows:
            return rows
        rows, place = self._shuffle_in_strata(rows, stream(seed, "sample"), by_class=False)
        envs = self.table.env.codes[rows]
        depth = place / np.bincount(envs)[envs]
        return rows[np.argsort(depth, kind="stable")[: self.max_train_rows]]

    def _split(
        self,
        training: np.ndarray,
        testing: np.ndarray,
        seed: int,
        unlabelled: np.ndarray | None = None,
    ) -> Split:
        from covshift.datasets.encoder import Encoder

        table, codes = self.table, self.table.env.codes
        fitted, held_out = self.hold_out(self._draw_training(training, seed), seed)
        # Files are often sorted, and the oracle rule cuts each environment in two by position.
        testing = stream(seed, "test").permutation(testing)
        tested = [
            testing[codes[testing] == code][: self.max_test_rows]
            for code in table.env.categories.get_indexer(self.test_envs)
        ]
        spare = testing[:0] if unlabelled is None else unlabelled[: self.max_unlabelled_rows]

        encoder = Encoder(self.max_categories, self.clip).fit(table.features.iloc[fitted])
        parts = [fitted, held_out, *tested, spare]
        encoded = encoder.transform(table.features.iloc[np.concatenate(parts)])
        *labelled, spare_x = np.split(encoded, np.cumsum([len(part) for part in parts[:-1]]))

        # Environments are numbered in the order in which the task lists them.
        listed = table.env.categories.get_indexer([*self.train_envs, *self.test_envs])
        trained = listed[np.isin(listed, codes[training])]
        numbers = np.zeros(len(table.env.categories), dtype=np.int64)
        numbers[trained] = np.arange(len(trained))

        def label(x: np.ndarray, rows: np.ndarray, with_envs: bool = False) -> Rows:
            weight, blocks = (
                None if values is None else values[rows] for values in (table.weight, table.blocks)
            )
            envs = numbers[codes[rows]] if with_envs and len(trained) > 1 else None
            # A copy, since a view would carry the test rows along in its `base`.
            return Rows(x.copy(), table.y[rows], envs, weight, blocks)

        return Split(
            train=label(labelled[0], fitted, with_envs=True),
            validation=label(labelled[1], held_out, with_envs=True),
            tests=dict(zip(self.test_envs, map(label, labelled[2:], tested), strict=True)),
            n_classes=self.n_classes,
            feature_names=tuple(encoder.get_feature_names_out()),
            feature_groups=encoder.feature_groups_,
            unlabelled=None if unlabelled is None else spare_x.copy(),
        )

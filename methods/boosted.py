"""Trained LightGBM trees. Predicting with them needs no torch."""

from dataclasses import dataclass
from functools import cached_property
from types import ModuleType
from typing import Any, Self

import numpy as np

from covshift.methods.fit import probabilities
from covshift.methods.sample import Sample


def import_lightgbm() -> ModuleType:
    """Imported late, so that a broken install costs only the fits that use trees."""
    try:
        import lightgbm
    except (ImportError, OSError) as error:
        raise OSError(
            f"trees need LightGBM, which did not load ({error}); on macOS, `brew install libomp`"
        ) from error
    return lightgbm


@dataclass(frozen=True)
class Categories:
    """Turns each one-hot block back into one column of codes, which trees split natively."""

    plain: np.ndarray  # the columns that stay as they are
    blocks: list[np.ndarray]  # the columns of each block

    @classmethod
    def of(cls, sample: Sample) -> Self:
        wide = np.flatnonzero(np.bincount(sample.groups) > 2)
        blocks = [np.flatnonzero(sample.groups == group) for group in wide]
        blocks = [block for block in blocks if _is_one_hot(sample.x[:, block])]
        coded = np.concatenate([np.zeros(0, int), *blocks])
        return cls(np.setdiff1d(np.arange(sample.x.shape[1]), coded), blocks)

    @property
    def positions(self) -> list[int]:
        return list(range(len(self.plain), len(self.plain) + len(self.blocks)))

    def inputs(self, x: np.ndarray) -> np.ndarray:
        """Code 0 is a row with none of a block's indicators set."""
        x = np.asarray(x, np.float64)
        if not self.blocks:
            return x
        codes = [(x[:, block] @ np.arange(1, len(block) + 1)).round() for block in self.blocks]
        return np.column_stack([x[:, self.plain], *codes])


def _is_one_hot(x: np.ndarray) -> bool:
    return bool(((x == 0) | (x == 1)).all() and x.sum(axis=1).max() <= 1)


@dataclass(frozen=True)
class BoostedTrees:
    text: str  # the trees, in LightGBM's own format
    categories: Categories
    start: np.ndarray  # [output]: the constant that boosting began at
    y_mean: float
    y_scale: float
    classifies: bool
    rounds: int | None = None  # how many to use, if not all

    @cached_property
    def booster(self) -> Any:
        return import_lightgbm().Booster(model_str=self.text)

    def __call__(self, x: np.ndarray) -> np.ndarray:
        scores = self.booster.predict(
            self.categories.inputs(x), num_iteration=self.rounds, raw_score=True, num_threads=1
        )
        outputs = scores.reshape(len(x), len(self.start)) + self.start
        return (
            probabilities(outputs)
            if self.classifies
            else outputs[:, 0] * self.y_scale + self.y_mean
        )

"""Trained LightGBM trees. Predicting with them needs no torch."""

import ctypes
import weakref
from contextlib import suppress
from dataclasses import dataclass
from functools import cache, cached_property
from importlib.util import find_spec
from pathlib import Path
from types import ModuleType
from typing import Self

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


@cache
def _library() -> ctypes.CDLL:
    """LightGBM's C library alone, since its Python package spends a second on scikit-learn."""
    spec = find_spec("lightgbm")
    for path in Path(spec.origin).parent.glob("*/lib_lightgbm.*") if spec and spec.origin else ():
        with suppress(OSError):
            return ctypes.CDLL(str(path))
    return import_lightgbm().basic._LIB  # it lies elsewhere, or the import says what is wrong


class _LoadedTrees:
    """A model inside LightGBM's C library."""

    def __init__(self, text: str) -> None:
        self._text, self._handle, library = text, ctypes.c_void_p(), _library()
        rounds, columns = ctypes.c_int(), ctypes.c_int()
        if library.LGBM_BoosterLoadModelFromString(
            text.encode(), ctypes.byref(rounds), ctypes.byref(self._handle)
        ):
            raise ValueError("LightGBM cannot read the stored trees")
        weakref.finalize(self, library.LGBM_BoosterFree, self._handle)
        library.LGBM_BoosterGetNumClasses(self._handle, ctypes.byref(columns))
        self._outputs = columns.value

    def __reduce__(self) -> tuple[type, tuple[str]]:
        return _LoadedTrees, (self._text,)

    def scores(self, x: np.ndarray, rounds: int | None) -> np.ndarray:
        """The raw scores [row, output] of the first `rounds`, or of all."""
        x, scores = np.ascontiguousarray(x, np.float64), np.empty((len(x), self._outputs))
        float64 = row_major = raw_scores = 1  # the C library's codes
        if len(x) and _library().LGBM_BoosterPredictForMat(
            self._handle,
            *(ctypes.c_void_p(x.ctypes.data), float64, *x.shape, row_major),
            *(raw_scores, 0, int(rounds or -1), b"num_threads=1"),
            *(ctypes.byref(ctypes.c_int64()), ctypes.c_void_p(scores.ctypes.data)),
        ):
            raise ValueError(f"the trees were not trained on {x.shape[1]} columns")
        return scores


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
    def _loaded(self) -> _LoadedTrees:
        return _LoadedTrees(self.text)

    def __call__(self, x: np.ndarray) -> np.ndarray:
        outputs = self._loaded.scores(self.categories.inputs(x), self.rounds) + self.start
        return (
            probabilities(outputs)
            if self.classifies
            else outputs[:, 0] * self.y_scale + self.y_mean
        )

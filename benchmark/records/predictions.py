"""Each fit's predictions for held-out rows, kept beside the records where a suite asks for them."""

import zipfile
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from covshift.common.files import replacing


@dataclass(frozen=True)
class Predictions:
    """The files `predictions/KEY.npz` of a run folder.

    Each holds the validation rows and then each test environment, in the order of the `Split`.
    """

    folder: Path

    def has(self, key: str) -> bool:
        return zipfile.is_zipfile(self._path(key))

    def add(self, key: str, parts: list[np.ndarray]) -> None:
        with replacing(self._path(key)) as file:
            np.savez(file, *parts)

    def read(self, key: str) -> list[np.ndarray]:
        with np.load(self._path(key)) as parts:
            return list(parts.values())

    def _path(self, key: str) -> Path:
        return self.folder / "predictions" / f"{key}.npz"

"""Each fit's predictions for held-out rows, kept beside the records where a suite asks for them."""

import hashlib
import zipfile
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from covshift.common.files import replacing


@dataclass(frozen=True)
class Predictions:
    """The files `predictions/NAME.npz` of a run folder.

    Each holds the validation rows and then each test environment, in the order of the `Split`. Good
    predictions all but give their rows' targets away, so they are masked by a stream of bytes that
    only `secret` gives again.
    """

    folder: Path
    secret: str = field(default="", repr=False)

    def has(self, key: str) -> bool:
        return zipfile.is_zipfile(self._path(key))

    def add(self, key: str, parts: list[np.ndarray]) -> None:
        bits = [np.ascontiguousarray(part, np.float64).view(np.uint64) for part in parts]
        with replacing(self._path(key)) as file:
            np.savez(file, *self._masked(key, bits))

    def read(self, key: str) -> list[np.ndarray]:
        with np.load(self._path(key)) as parts:
            return [bits.view(np.float64) for bits in self._masked(key, list(parts.values()))]

    def _masked(self, key: str, parts: list[np.ndarray]) -> list[np.ndarray]:
        """Masking twice gives the parts back."""
        return [
            bits ^ np.frombuffer(self._bytes(key, number, bits.nbytes), "<u8").reshape(bits.shape)
            for number, bits in enumerate(parts)
        ]

    def _bytes(self, key: str, purpose: object, count: int) -> bytes:
        return hashlib.shake_256(f"{self.secret} {key} {purpose}".encode()).digest(count)

    def _path(self, key: str) -> Path:
        return self.folder / "predictions" / f"{self._bytes(key, 'name', 8).hex()}.npz"

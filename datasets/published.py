"""A file of a public data set. Kept apart from `download`, whose imports are slow."""

from dataclasses import dataclass, field
from pathlib import Path


@dataclass(frozen=True)
class PublishedFile:
    name: str  # its path inside the data folder
    sha256: str
    mirrors: tuple[str, ...] = field(repr=False, compare=False)  # not part of a task's fingerprint

    def fetch(self) -> Path:
        from covshift.datasets.download import fetch

        return fetch(self.name, self.sha256, self.mirrors)

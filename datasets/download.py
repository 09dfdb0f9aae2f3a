"""Published files: found in the data folder, or downloaded into it and verified."""

import hashlib
import os
import sys
import tempfile
import zipfile
from pathlib import Path

import pooch
from rich.console import Console
from rich.progress import Progress

from covshift.common.files import write_file
from covshift.datasets.task import DataUnavailable

TIMEOUT_SECONDS = 30


def data_folder() -> Path:
    """`COVSHIFT_DATA`, or else the user's cache."""
    return Path(os.environ.get("COVSHIFT_DATA") or pooch.os_cache("covshift")).expanduser()


def fetch(name: str, sha256: str, mirrors: tuple[str, ...]) -> Path:
    """The path of the file `name` in the data folder, downloaded only if it is absent or damaged.

    A mirror serves the file itself, or a zip archive that holds it.
    """
    path = data_folder().absolute() / name
    if path.is_file() and pooch.file_hash(path) == sha256:
        return path
    state = "fails its checksum" if path.exists() else "is missing"
    causes = []
    for url in mirrors:
        try:
            _download(url, path, sha256)
        except (OSError, ValueError, zipfile.BadZipFile) as error:
            causes.append(f"{url}: {_describe(error)}")
        else:
            return path
    raise DataUnavailable(
        f"{path.name} {state} and could not be downloaded ({'; '.join(causes)}). "
        f"Put it at {path}, or set COVSHIFT_DATA to a folder that holds {name}"
    )


def _download(url: str, path: Path, sha256: str) -> None:
    """Only a verified file is put in place, in one step, so workers can share the folder."""
    path.parent.mkdir(parents=True, exist_ok=True)
    progress = Progress(console=Console(stderr=True), disable=not sys.stderr.isatty())
    with tempfile.TemporaryDirectory(dir=path.parent) as scratch, progress:
        received, bar = Path(scratch, path.name), _ProgressBar(progress, path.name)
        pooch.HTTPDownloader(progressbar=bar, timeout=TIMEOUT_SECONDS)(url, str(received), None)
        content = received.read_bytes()
        if zipfile.is_zipfile(received) and pooch.file_hash(received) != sha256:
            with zipfile.ZipFile(received) as archive:
                if path.name not in archive.namelist():
                    raise ValueError(f"the archive holds no {path.name}")
                content = archive.read(path.name)
    _verify(content, sha256)
    write_file(path, content)


def _verify(content: bytes, sha256: str) -> None:
    if not content:
        raise ValueError("the reply was empty")
    if hashlib.sha256(content).hexdigest() != sha256:
        is_page = content.lstrip()[:14].lower().startswith((b"<!doctype html", b"<html"))
        raise ValueError("the reply was an HTML page" if is_page else "the checksum is wrong")


def _describe(error: Exception) -> str:
    """The innermost cause: the layers of the HTTP client each repeat it at length."""
    cause: BaseException = error
    while (inner := cause.__cause__ or cause.__context__) is not None:
        cause = inner
    return str(cause).partition(" for url:")[0]


class _ProgressBar:
    """The interface that pooch drives, over a rich progress bar."""

    total = 0  # pooch sets it, in bytes

    def __init__(self, progress: Progress, label: str) -> None:
        self.progress, self.bar = progress, progress.add_task(label)

    def update(self, n_bytes: int) -> None:
        self.progress.update(self.bar, advance=n_bytes, total=self.total or None)

    def reset(self) -> None:
        self.progress.reset(self.bar)

    def close(self) -> None:
        self.progress.stop()

"""A run folder on disk.

    records/METHOD-DIGEST.parquet    a batch of records
    manifests/DIGEST.json.gz         what the last command asked for

Files appear whole or not at all, never change, and are named for their content. So a kill cannot
tear one, and copying a folder into another merges the two.
"""

import gzip
import hashlib
import logging
import re
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import reduce
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from covshift.benchmark.records.manifest import Manifest, merge
from covshift.benchmark.records.record import SCHEMA, migrated, require_readable
from covshift.common.files import PARTIAL_SUFFIX, write_file

log = logging.getLogger(__name__)

# Grouping floats' bytes by position lets the compressor drop the bits that scoring rounds off.
_COLUMNS = [f"{f.name}.list.element" if pa.types.is_list(f.type) else f.name for f in SCHEMA]
_FLOATS = [
    column
    for column, field in zip(_COLUMNS, SCHEMA, strict=True)
    if getattr(field.type, "value_type", field.type) == pa.float64()
]


@dataclass(frozen=True)
class Store:
    folder: Path

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Hold the folder for writing. A second run waits, then reuses the first one's fits."""
        from filelock import FileLock, Timeout

        lock = FileLock(self.folder / ".lock")
        try:
            for name in ("records", "manifests"):
                (self.folder / name).mkdir(parents=True, exist_ok=True)
            lock.acquire(blocking=False)
        except Timeout:
            log.warning("Another run is using %s; waiting for it to end.", self.folder)
            lock.acquire()
        except OSError as error:
            raise OSError(f"cannot write to {self.folder}: {error.strerror}") from error
        try:
            for leftover in self.folder.glob(f"*/*{PARTIAL_SUFFIX}"):
                leftover.unlink()
            yield
        finally:
            lock.release()

    def read_records(self, set_aside_damaged: bool = False) -> pa.Table:
        """Return one record per key, a failure only where no other attempt succeeded."""
        tables = [SCHEMA.empty_table()]
        for path in self._record_files():
            if (table := _read(path)) is not None:
                tables.append(table)
            elif set_aside_damaged:
                path.replace(path.with_suffix(".damaged"))
        return distinct(pa.concat_tables(tables))

    def add(self, records: pa.Table) -> Path:
        """Save a batch of records, all of one method."""
        path = self._path_for(records)
        buffer = pa.BufferOutputStream()
        pq.write_table(
            records,
            buffer,
            compression="zstd",
            compression_level=9,
            use_dictionary=[name for name in _COLUMNS if name not in (*_FLOATS, "key")],
            use_byte_stream_split=_FLOATS,
            write_statistics=False,
            write_page_checksum=True,
        )
        write_file(path, buffer.getvalue().to_pybytes())
        return path

    def replace_records(self, records: pa.Table) -> None:
        """Keep just `records`, one file per method. A file that is already right is left alone."""
        records = records.sort_by(
            [(name, "ascending") for name in ("task", "model", "seed", "key")]
        )
        kept = set()
        for method in records["method"].unique():
            batch = records.filter(pc.equal(records["method"], method))
            path = self._path_for(batch)
            kept.add(path if path.exists() and _read(path) is not None else self.add(batch))
        for path in set(self._record_files()) - kept:
            path.unlink()

    def read_manifest(self) -> Manifest:
        paths = self._manifest_files()
        if not paths:
            raise FileNotFoundError(f"{self.folder} holds no run; `covshift run` makes one")
        manifests = []
        for path in paths:
            text = _decompress(path)
            if text is None:
                raise ValueError(f"{path} is damaged: repeat the run's command to restore it")
            manifests.append(Manifest.from_json(text, path))
        return reduce(merge, sorted(manifests, key=lambda manifest: -len(manifest.cells)))

    def write_manifest(self, manifest: Manifest) -> None:
        """Make `manifest` the only one, so that no table mixes in what earlier commands asked."""
        text = manifest.to_json().encode()
        path = self.folder / "manifests" / f"{_digest(text)}.json.gz"
        earlier = {other: _decompress(other) for other in self._manifest_files()}
        for other, content in earlier.items():
            if content not in (None, text):
                Manifest.from_json(content, other)  # refuses a newer format before it is replaced
        if earlier.get(path) != text:
            write_file(path, gzip.compress(text, compresslevel=6, mtime=0))
        for other in earlier.keys() - {path}:
            other.unlink()

    def has_run(self) -> bool:
        return bool(self._manifest_files())

    def _record_files(self) -> list[Path]:
        return sorted((self.folder / "records").glob(f"*-{_ANY_DIGEST}.parquet"))

    def _manifest_files(self) -> list[Path]:
        return sorted((self.folder / "manifests").glob(f"{_ANY_DIGEST}.json.gz"))

    def _path_for(self, records: pa.Table) -> Path:
        method = re.sub(r"[^a-z0-9]+", "-", records["method"][0].as_py().lower())[:40]
        content = repr(records.select(["key", "outcome", "seconds"]).to_pydict())
        return self.folder / "records" / f"{method}-{_digest(content.encode())}.parquet"


def distinct(records: pa.Table) -> pa.Table:
    """Keep the first record of each key, taking skips after fits, and failures last."""
    skipped, failed = (pc.equal(records["outcome"], o).to_numpy() for o in ("skipped", "failed"))
    order = np.lexsort([skipped, failed])
    keys = records["key"].take(order)
    return records.take(order[pc.index_in(keys.unique(), keys).to_numpy()])


_ANY_DIGEST = "[0-9a-f]" * 12


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:12]


def _read(path: Path) -> pa.Table | None:
    content = path.read_bytes()
    try:
        file = pq.ParquetFile(pa.BufferReader(content), page_checksum_verification=True)
        version = int(file.metadata.metadata[b"covshift_format"])
        table = migrated(file.read(use_threads=False), version)
    except (OSError, ValueError, KeyError, TypeError, pa.ArrowException):
        table = None
    else:
        require_readable(version, path)
    if table is None or not table.schema.equals(SCHEMA):
        log.warning("%s is damaged; its fits count as not trained.", path)
        return None
    return table


def _decompress(path: Path) -> bytes | None:
    try:
        return gzip.decompress(path.read_bytes()) or None
    except (gzip.BadGzipFile, EOFError, zlib.error):
        return None

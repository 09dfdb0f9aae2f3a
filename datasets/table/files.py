"""Opening a source, whatever its container: a frame, an archive, Parquet, a workbook or text."""

import bz2
import gzip
import io
import json
import lzma
import os
import re
import zipfile
import zlib
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, Protocol, TypeAlias

import charset_normalizer
import pandas as pd
import pyarrow as pa
from python_calamine import CalamineError

from covshift.common.messages import listing
from covshift.datasets.table.delimited import read_delimited
from covshift.datasets.table.names import column_names
from covshift.datasets.table.options import MAX_BYTES, MAX_COLUMNS, MAX_ROWS, Format, check_limit
from covshift.datasets.table.sheet import Sheet
from covshift.datasets.table.workbooks import read_workbook


class ArrowStream(Protocol):
    """A table of Arrow, polars or DuckDB."""

    def __arrow_c_stream__(self, requested_schema: Any = None) -> Any: ...


Source: TypeAlias = pd.DataFrame | ArrowStream | str | os.PathLike[str]

_UNPACKERS: dict[bytes, Callable[[Any], Any]] = {
    b"\x1f\x8b": gzip.open,
    b"BZh": bz2.open,
    b"\xfd7zXZ": lzma.open,
    b"\x28\xb5\x2f\xfd": lambda file: pa.input_stream(file, compression="zstd"),
}
_DAMAGE = (CalamineError, EOFError, OSError, RuntimeError, pa.ArrowException)
_DAMAGED_ARCHIVE = (lzma.LZMAError, zipfile.BadZipFile, zlib.error)
_CODE_PAGES = ["cp1251", "cp932", "gb18030"]  # Cyrillic, Japanese and Chinese
# Four bytes beyond ASCII in a row, or three katakana. In cp1252 only a repeated mark looks so.
_NOT_WESTERN = re.compile(rb"(?:[\x80-\xff]{4}|(?:\x83.){3})[@-\xff]*")


def read_sheet(source: Source, wanted: Sequence[str], format: Format) -> Sheet:
    """Read the table whose header names the wanted columns. Content decides, not the suffix."""
    if not isinstance(source, str | os.PathLike):
        return _from_frame(source, "the table", wanted, format)
    path = Path(source).expanduser()
    check_limit(path, path.stat().st_size, MAX_BYTES, "bytes")
    data = None if path.is_dir() else path.read_bytes()
    try:
        if data is None:
            return _from_frame(_read_parquet(path, path), str(path), wanted, format)
        return _from_bytes(_unpacked(data, path), path, wanted, format)
    except (*_DAMAGE, *_DAMAGED_ARCHIVE) as error:
        cause = str(error).partition("\n")[0]
        fault = "a folder, but not of Parquet" if data is None else "damaged, locked or not a table"
        raise ValueError(f"{path} is {fault}: {cause}") from error


def _unpacked(data: bytes, path: Path) -> bytes:
    """The content of a compressed file, or of a zip archive that holds a single file."""
    unpack = next((f for magic, f in _UNPACKERS.items() if data.startswith(magic)), None)
    stream = unpack(io.BytesIO(data)) if unpack else None
    if data.startswith(b"PK\x03\x04"):
        archive = zipfile.ZipFile(io.BytesIO(data))
        size = sum(member.file_size for member in archive.infolist())
        check_limit(path, size, MAX_BYTES, "bytes once unpacked")
        names = [n for n in archive.namelist() if not re.search(r"^__MACOSX|(^|/)\.|/$", n)]
        if not {"[Content_Types].xml", "mimetype"} & set(names):  # which mark a workbook
            if len(names) != 1:
                raise ValueError(f"{path} holds {listing(names)}; unpack it and name one file")
            stream = archive.open(names[0])
    if stream is None:
        return data
    unpacked = io.BytesIO()
    while unpacked.write(stream.read(1 << 24)):
        check_limit(path, unpacked.tell(), MAX_BYTES, "bytes once unpacked")
    return unpacked.getvalue()


def _from_bytes(data: bytes, path: Path, wanted: Sequence[str], format: Format) -> Sheet:
    source = str(path)
    if data.startswith(b"PAR1"):
        return _from_frame(_read_parquet(pa.BufferReader(data), path), source, wanted, format)
    if data.startswith(b"ARROW1"):
        return _from_frame(pa.ipc.open_file(data).read_all(), source, wanted, format)
    if data.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        return read_workbook(data, source, wanted, format)
    if data.startswith(b"\x93NUMPY"):
        raise ValueError(f"{path} is a NumPy array, which has no column names; save it as CSV")
    encoding = format.encoding or _guess_encoding(data)
    try:
        if encoding != "utf-8" or not data.isascii():  # a large file is spared two copies
            data = data.decode(encoding).removeprefix("\ufeff").encode()
    except (LookupError, UnicodeError) as error:
        raise ValueError(f"{path}: {error}; name the encoding with --encoding") from None
    if re.match(rb'\s*(\[\s*)?\{\s*"', data):
        raise ValueError(f"{path} is JSON or JSON Lines; save it as CSV or Parquet")
    sheet = read_delimited(data, source, wanted, format)
    if not format.encoding and not encoding.startswith("utf"):
        sheet.notes.append(f"read as {encoding}; if letters look wrong, say --encoding")
    return sheet


def _guess_encoding(data: bytes) -> str:
    """Unicode if it fits, or else the code page that suits the words that are not ASCII."""
    unicode = json.detect_encoding(data)  # by a byte-order mark, or by where the zeros are
    if unicode != "utf-8" or data.isascii():
        return unicode
    with suppress(UnicodeDecodeError):
        data.decode()
        return "utf-8"
    words = [word for word in _NOT_WESTERN.findall(data) if len(set(word[:4])) > 2][:1000]
    if not words:
        return "cp1252"
    # The detector needs a long text, and would be drowned by the digits around the words.
    sample = (b" ".join(words) + b" ") * 20
    best = charset_normalizer.from_bytes(sample, cp_isolation=_CODE_PAGES).best()
    return best.encoding if best else "utf-8"  # which fails, and so asks for --encoding


def _read_parquet(file: Any, path: Path) -> pa.Table:
    from pyarrow import dataset, parquet  # slow to import, and most tables are text

    parts = parquet.ParquetDataset(file, partitioning=dataset.partitioning(flavor="hive"))
    rows = sum(part.count_rows() for part in parts.fragments)
    check_limit(path, rows * len(parts.schema), MAX_BYTES // 8, "cells")
    return parts.read()


def _from_frame(frame: Any, source: str, wanted: Sequence[str], format: Format) -> Sheet:
    if not isinstance(frame, pd.DataFrame):
        if not hasattr(frame, "__arrow_c_stream__") or isinstance(frame, pd.Series):
            kind = f"{type(frame).__module__.partition('.')[0]} {type(frame).__name__}"
            raise ValueError(f"a {kind} is not a table with named columns; give a DataFrame")
        exact = {pa.int64(): pd.Int64Dtype(), pa.uint64(): pd.UInt64Dtype()}  # despite gaps
        frame = pa.table(frame).to_pandas(date_as_object=False, types_mapper=exact.get)
    check_limit(source, len(frame), MAX_ROWS, "rows")
    check_limit(source, frame.shape[1], MAX_COLUMNS, "columns")
    # An index is not data, unless the user asks for it by name.
    if levels := [name for name in frame.index.names if name in wanted and name not in frame]:
        frame = frame.reset_index(levels)
    cells = frame.reset_index(drop=True)
    if (names := column_names(cells.columns.tolist())) != cells.columns.tolist():
        cells.columns = pd.Index(names)
    return Sheet(source, cells, format, typed=True)

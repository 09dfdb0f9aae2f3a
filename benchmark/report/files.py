"""Writing only what changed, so that a report that is already right costs and alters nothing."""

import hashlib
from dataclasses import dataclass, field
from importlib.resources import files
from pathlib import Path

from covshift.benchmark.report.plots import Chart
from covshift.common.files import write_file

PICTURE_FORMATS = ("png", "pdf")


@dataclass
class Writer:
    """Collects the paths that differ from what they should hold. With `check` it writes nothing."""

    check: bool = False
    changed: list[Path] = field(default_factory=list)
    _kept: set[Path] = field(default_factory=set)

    def text(self, path: Path, content: str) -> None:
        self._kept.add(path)
        # Git may have changed the line ends, which makes no file stale.
        if _read(path).replace(b"\r\n", b"\n") != content.encode():
            self._write(path, content.encode())

    def picture(self, folder: Path, chart: Chart) -> bytes:
        """Draw `chart` unless it is drawn already, and return the PNG."""
        paths = _paths(folder, chart)
        self._kept.update(paths.values())
        if not is_drawn(folder, chart):
            pictures = dict.fromkeys(paths, b"") if self.check else draw(chart)
            for format, path in paths.items():
                self._write(path, pictures[format])
        return _read(paths["png"])

    def remove_others(self, folder: Path, pattern: str) -> None:
        """Remove what an earlier report left under these names, as it shows other records."""
        for path in sorted(set(folder.glob(pattern)) - self._kept):
            self.changed.append(path)
            if not self.check:
                path.unlink()

    def _write(self, path: Path, content: bytes) -> None:
        self.changed.append(path)
        if not self.check:
            write_file(path, content)


def is_drawn(folder: Path, chart: Chart) -> bool:
    """A picture's bytes vary with fonts and library versions, so its stamp is compared instead."""
    mark = stamp(chart).encode()
    return all(mark in _read(path) for path in _paths(folder, chart).values())


def draw(chart: Chart) -> dict[str, bytes]:
    """The chart in each of `PICTURE_FORMATS`. Importing matplotlib for it takes a second."""
    from covshift.benchmark.report import drawing

    return drawing.draw(chart, stamp(chart))


def stamp(chart: Chart) -> str:
    """A digest of a chart's numbers and of the code that draws them."""
    code = [
        (files(__package__) / f"{name}.py").read_text("utf-8") for name in ("drawing", "palette")
    ]
    return "covshift-" + hashlib.sha256(ascii([chart, code]).encode()).hexdigest()[:16]


def _paths(folder: Path, chart: Chart) -> dict[str, Path]:
    return {format: folder / f"{chart.name}.{format}" for format in PICTURE_FORMATS}


def _read(path: Path) -> bytes:
    return path.read_bytes() if path.is_file() else b""

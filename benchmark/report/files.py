"""Writing only what changed, so that a report that is already right costs and alters nothing."""

import hashlib
from dataclasses import dataclass, field
from pathlib import Path

from covshift.benchmark.report.drawing import svg
from covshift.benchmark.report.drawing.figures import picture
from covshift.benchmark.report.packing import unpacked
from covshift.benchmark.report.plots import Chart
from covshift.common.files import write_file

PICTURE_FORMATS = ("svg", "png", "pdf")


@dataclass
class Writer:
    """Collects the paths that differ from what they should hold. With `check` it writes nothing."""

    check: bool = False
    changed: list[Path] = field(default_factory=list)
    _kept: set[Path] = field(default_factory=set)

    def text(self, path: Path, content: str) -> None:
        self._kept.add(path)
        if not _holds(path, content):
            self._write(path, content.encode())

    def vector(self, folder: Path, chart: Chart) -> None:
        """Write `chart` as SVG."""
        self.text(folder / f"{chart.name}.svg", _as_svg(chart))

    def picture(self, folder: Path, chart: Chart) -> None:
        """Write `chart` in each of `PICTURE_FORMATS`."""
        self.vector(folder, chart)
        # Their bytes vary with fonts and library versions, so a stamp inside is compared instead.
        stamp = "covshift-" + hashlib.sha256(_as_svg(chart).encode()).hexdigest()[:16]
        paths = {format: folder / f"{chart.name}.{format}" for format in ("png", "pdf")}
        self._kept.update(paths.values())
        if not all(stamp.encode() in _read(path) for path in paths.values()):
            from covshift.benchmark.report.drawing.printing import printed

            for format, content in printed(picture(chart), stamp).items():
                self._write(paths[format], content)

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
    return _holds(folder / f"{chart.name}.svg", _as_svg(chart))


def _as_svg(chart: Chart) -> str:
    return svg.standalone(picture(chart), chart.title)


def _holds(path: Path, content: str) -> bool:
    """Neither Git's change of line ends nor another zlib's packing makes a file stale."""
    found, wanted = _read(path).replace(b"\r\n", b"\n"), content.encode()
    return found == wanted or unpacked(found) == unpacked(wanted)


def _read(path: Path) -> bytes:
    return path.read_bytes() if path.is_file() else b""

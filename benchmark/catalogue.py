"""The suites that come with covshift."""

from pathlib import Path


def bundled_suites() -> dict[str, Path]:
    return {path.stem: path for path in sorted(Path(__file__).with_name("suites").glob("*.toml"))}

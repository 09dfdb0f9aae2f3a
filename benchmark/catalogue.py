"""The names that a user can choose among, and the answer to a wrong one."""

from collections.abc import Iterable
from difflib import get_close_matches
from pathlib import Path


def bundled_suites() -> dict[str, Path]:
    return {path.stem: path for path in sorted(Path(__file__).with_name("suites").glob("*.toml"))}


def choose(kind: str, name: str, choices: Iterable[str]) -> str:
    """Return `name` if it is one of `choices`; otherwise raise, naming the nearest."""
    choices = list(choices)
    if name in choices:
        return name
    nearest = get_close_matches(name.lower(), choices, n=1, cutoff=0)
    raise ValueError(
        f"unknown {kind} {name!r}" + "".join(f"; did you mean {n!r}?" for n in nearest)
    )

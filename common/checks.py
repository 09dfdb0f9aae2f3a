"""The outcome of one conformance check, for `covshift check`."""

from collections.abc import Callable
from dataclasses import dataclass

from covshift.common.plugins import describe_error


@dataclass(frozen=True)
class Finding:
    name: str
    passed: bool
    detail: str = ""


class Broken(Exception):
    """Raised by a check, with a sentence that says what is wrong."""


def attempt(name: str, check: Callable[[], object]) -> Finding:
    """Run a check. It passes unless it raises an error."""
    try:
        check()
    except Broken as error:
        return Finding(name, False, str(error))
    except Exception as error:  # the user's own code, which may raise anything
        return Finding(name, False, describe_error(error))
    return Finding(name, True)

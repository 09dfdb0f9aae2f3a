"""Random search: the hyperparameters of each trial."""

from collections.abc import Mapping
from typing import Any

from covshift.benchmark.suites.suite import MethodEntry
from covshift.common.seeds import stream
from covshift.methods.contract import MODEL, Method
from covshift.methods.space import Distribution


def search_space(entry: MethodEntry, n_classes: int) -> dict[str, Distribution]:
    """What is searched for an entry that has its model."""
    own = entry.method.configured(dict(entry.params)).full_space(n_classes)
    # A method's `decay` or `rate` overrides its model's, which is then not searched.
    stated = {*entry.params, *entry.space} & Method.__dataclass_fields__.keys()
    fixed = {*entry.params, *(MODEL + name for name in stated)}
    space = {**own, **entry.space}
    return {name: space[name] for name in sorted(space) if name not in fixed}


def draw_trials(
    entry: MethodEntry, space: Mapping[str, Distribution], seed: int, trials: int
) -> list[dict[str, Any]]:
    """Return what each trial sets: the published or default setting, then random draws.

    Each hyperparameter has its own stream, keyed by the seed and the method's name. More trials
    therefore extend the list, and variants of one method are compared on the same draws.
    """

    def purpose(name: str) -> str:
        """A stream's name lacks the model's prefix, unless the method searches the same name."""
        short = name.removeprefix(MODEL)
        return f"search {entry.method.name} {name if short in space else short}"

    streams = {name: stream(seed, purpose(name)) for name in space}
    draws = [
        {name: space[name].draw(streams[name]) for name in space}
        for _ in range(trials - 1 if space else 0)
    ]
    return [{**setting, **entry.params} for setting in (entry.first, *draws)]

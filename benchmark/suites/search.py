"""Random search: the hyperparameters of each trial."""

import copy
from collections.abc import Mapping
from typing import Any

from covshift.benchmark.suites.suite import Entrant
from covshift.common.seeds import stream
from covshift.methods.contract import Method
from covshift.methods.space import Distribution


def configure(method: Method, params: Mapping[str, Any]) -> Method:
    """A copy of `method` with these hyperparameters, such as those of a record."""
    return copy.deepcopy(method).set_params(**params)


def search_space(entrant: Entrant, model: str, n_classes: int) -> dict[str, Distribution]:
    own = configure(entrant.method, entrant.params).space(model, n_classes)
    space = {**own, **entrant.space}
    return {name: space[name] for name in sorted(space) if name not in entrant.params}


def draw_trials(
    entrant: Entrant, space: Mapping[str, Distribution], seed: int, trials: int
) -> list[dict[str, Any]]:
    """Return what each trial sets: the published or default setting, then random draws.

    Each hyperparameter has its own stream, keyed by the seed and the method's name. More trials
    therefore extend the list, and variants of one method are compared on the same draws.
    """
    streams = {name: stream(seed, f"search {entrant.method.name} {name}") for name in space}
    draws = [
        {name: space[name].draw(streams[name]) for name in space}
        for _ in range(trials - 1 if space else 0)
    ]
    return [{**setting, **entrant.params} for setting in (entrant.first, *draws)]

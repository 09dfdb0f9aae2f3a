"""Conformance checks for a task, as `covshift check` runs them."""

import pickle
from collections.abc import Callable, Iterator
from functools import partial

import numpy as np

from covshift.common.checks import Broken, Finding, attempt
from covshift.datasets.rows import Rows, Split
from covshift.datasets.tabular import TabularTask
from covshift.datasets.task import Task

SEED = 1000


def check_task(task: Task) -> list[Finding]:
    """Load the task for two seeds, and hold its rows to the contract and to what it declares."""
    loaded: list[Split] = []
    findings = [attempt("loads", lambda: loaded.append(_load(task.load)))]
    if not loaded:
        return findings
    split = loaded[0]
    findings.append(attempt("shapes and types", partial(_check_shapes, split)))
    if not findings[-1].passed:
        return findings
    checks: dict[str, Callable[[Task, Split], None]] = {
        "declared fields match the data": _fields_match,
        "a seed always gives the same rows": _repeats,
        "seeds differ": _seeds_differ,
        "no test row is trained on": _no_leak,
        "survives pickling": _survives_pickling,
    }
    if task.has_target:
        checks["load_target"] = _check_target
    if task.has_stable:
        checks["load_stable"] = _check_stable
    return findings + [attempt(name, partial(check, task, split)) for name, check in checks.items()]


def _require(condition: object, fault: str) -> None:
    if not condition:
        raise Broken(fault)


def _load(loader: Callable[[int], Split], seed: int = SEED) -> Split:
    split = loader(seed)
    _require(isinstance(split, Split), f"it must return a Split, not {type(split).__name__}")
    return split


def _parts(split: Split) -> Iterator[tuple[str, Rows]]:
    yield "train", split.train
    yield "validation", split.validation
    yield from ((f"tests[{env!r}]", rows) for env, rows in split.tests.items())


def _check_shapes(split: Split) -> None:
    _require(isinstance(split.tests, dict) and split.tests, "tests must map names to Rows")
    _require(all(isinstance(env, str) for env in split.tests), "the keys of tests must be text")
    width = split.train.x.shape[-1]
    for name, rows in _parts(split):
        _require(isinstance(rows, Rows), f"{name} must be Rows, not {type(rows).__name__}")
        _check_rows(name, rows, width, split.n_classes)
    for name in ("feature_names", "feature_groups", "stable"):
        values = getattr(split, name)
        _require(values is None or len(values) == width, f"{name} must have {width} entries")
    if split.unlabelled is not None:
        _require(split.unlabelled.shape[1:] == (width,), f"unlabelled must have {width} columns")
        _require(np.isfinite(split.unlabelled).all(), "unlabelled holds NaN or infinity")


def _check_rows(name: str, rows: Rows, width: int, n_classes: int) -> None:
    _require(rows.y.ndim == 1 and len(rows), f"{name}.y must have shape [n], not {rows.y.shape}")
    wanted = (len(rows), width)
    _require(rows.x.shape == wanted, f"{name}.x must have shape {wanted}, not {rows.x.shape}")
    for part, values in vars(rows).items():
        if values is not None:
            _require(isinstance(values, np.ndarray), f"{name}.{part} must be a NumPy array")
            _require(len(values) == len(rows), f"{name}.{part} must have {len(rows)} entries")
            if part in ("envs", "blocks"):
                _require(values.dtype.kind == "i", f"{name}.{part} must hold integers")
            _require(np.isfinite(values).all(), f"{name}.{part} holds NaN or infinity")
    _require(rows.weight is None or (rows.weight > 0).all(), f"{name}.weight must be positive")
    if n_classes:
        indices = rows.y.dtype.kind == "i" and rows.y.min() >= 0 and rows.y.max() < n_classes
        _require(indices, f"{name}.y must hold integers from 0 to {n_classes - 1}")
    else:
        _require(rows.y.dtype.kind == "f", f"{name}.y must hold floats, since n_classes is 0")


def _fields_match(task: Task, split: Split) -> None:
    _require(
        task.n_classes == split.n_classes,
        f"the task has n_classes = {task.n_classes}, but its Split has {split.n_classes}",
    )
    task.require_suitable_metric()
    envs = [0] if split.train.envs is None else np.unique(split.train.envs).tolist()
    _require(
        len(envs) == task.n_train_envs,
        f"the task has n_train_envs = {task.n_train_envs}, but its training rows have {len(envs)}",
    )
    _require(envs == list(range(len(envs))), "train.envs must number the environments from 0")
    if len(envs) > 1:
        labels = split.validation.envs
        labelled = labels is not None and np.isin(labels, envs).all()
        _require(labelled, "validation.envs must be numbered as train.envs is")
    _require(
        task.unlabelled == (split.unlabelled is not None),
        "Split.unlabelled must be given exactly when the task has unlabelled = True",
    )
    _require(task.has_stable or split.stable is None, "Split.stable needs has_stable = True")
    _require(
        task.test_bias is None or task.test_bias.keys() == split.tests.keys(),
        "test_bias must name the test environments",
    )


def _equal(one: Split, other: Split) -> bool:
    def arrays(split: Split) -> list[np.ndarray]:
        held = [values for _, rows in _parts(split) for values in vars(rows).values()]
        return [values for values in (*held, split.unlabelled) if values is not None]

    first, second = arrays(one), arrays(other)
    return len(first) == len(second) and all(map(np.array_equal, first, second))


def _repeats(task: Task, split: Split) -> None:
    _require(_equal(split, task.load(SEED)), "draw every random number from the seed")


def _seeds_differ(task: Task, split: Split) -> None:
    same = np.array_equal(split.train.x, task.load(SEED + 1).train.x)
    _require(not same, "two seeds give the same training rows")


def _survives_pickling(task: Task, split: Split) -> None:
    import cloudpickle

    copy = pickle.loads(cloudpickle.dumps(task))
    _require(_equal(split, copy.load(SEED)), "a pickled copy gives other rows")


def _no_leak(task: Task, split: Split) -> None:
    """Rows may be equal by chance where features are few and discrete.

    So a leak is a test row that is among the training rows although validation rows, which share
    their distribution, and the training rows themselves hardly ever are.
    """

    def keys(x: np.ndarray) -> list[bytes]:
        return [row.tobytes() for row in x]

    def share(rows: list[bytes], among: set[bytes]) -> float:
        return sum(row in among for row in rows) / len(rows)

    if isinstance(task, TabularTask) and type(task).load is TabularTask.load:
        return  # its environments are disjoint, so equal rows are the table's own repeats
    train = keys(split.train.x)
    chance = 1 - len(set(train)) / len(train)
    if chance > 0.1:
        return
    given = {"training": set(train), "validation": set(keys(split.validation.x))}
    if split.unlabelled is not None:
        given["unlabelled"] = set(keys(split.unlabelled))
    for env, rows in split.tests.items():
        for name, among in given.items():
            shared = share(keys(rows.x), among)
            fault = f"{shared * len(rows):,.0f} of the rows of {env!r} are also {name} rows"
            _require(shared <= (5 * chance + 0.05 if chance else 0), fault)


def _check_target(task: Task, split: Split) -> None:
    target = _load(task.load_target)
    _check_shapes(target)
    _require(target.tests.keys() == split.tests.keys(), "it must score the environments of load")
    _no_leak(task, target)


def _check_stable(task: Task, split: Split) -> None:
    stable = _load(task.load_stable)
    _check_shapes(stable)
    _require(np.array_equal(stable.train.y, split.train.y), "it must give the rows of load")

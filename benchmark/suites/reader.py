"""Read a suite from TOML, and apply the command line's choices. docs/protocol.md lists the keys."""

import tomllib
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from covshift.benchmark.analysis.selection import RULES
from covshift.benchmark.report.charts import FIGURES
from covshift.benchmark.suites.catalogue import bundled_suites
from covshift.benchmark.suites.search import configure
from covshift.benchmark.suites.suite import SEEDS, TRIALS, Entrant, Study, Suite
from covshift.common.messages import choose
from covshift.datasets import Task, get_task
from covshift.methods.population import MODELS
from covshift.methods.registry import get_method, method_names
from covshift.methods.space import Choice, Distribution, LogUniform, Uniform

NEWCOMERS = "*"
"""In a list of methods: every file in baselines/ that no bundled suite names."""

# Each key with the type of its value. A `list` holds names, and a `dict` is a table.
_BUDGET = {"methods": list, "models": list, "seeds": int, "first_seed": int, "trials": int}
_TASK_KEYS = _BUDGET | {"method": dict}
_SHOWN = {"rules": list, "figures": list, "published": str, "varies": str}
_SUITE_KEYS = _TASK_KEYS | _SHOWN | {"title": str, "tasks": list, "task": dict}
_METHOD_KEYS = {"use": str, "params": dict, "first": dict, "space": dict}
_KINDS = {list: "a list of names", int: "a whole number", dict: "a table", str: "text"}
_DEFAULTS = {"methods": [], "models": ["linear"], "seeds": SEEDS, "first_seed": 0, "trials": TRIALS}

Table = dict[str, Any]


@dataclass(frozen=True)
class Overrides:
    """Choices that take precedence over the file's, for every task."""

    tasks: Sequence[str] | None = None
    methods: Sequence[str] | None = None
    models: Sequence[str] | None = None
    seeds: int | None = None
    first_seed: int | None = None
    trials: int | None = None


def load_suite(source: str | Path, overrides: Overrides | None = None) -> Suite:
    """Read a bundled suite by its name, or a TOML file."""
    path = Path(source)
    if path.suffix.lower() != ".toml" and not path.is_file():
        path = bundled_suites()[choose("suite", str(source), bundled_suites())]
    with _within(path.name):
        table = tomllib.loads(path.read_text("utf-8-sig"))
        _check_suite(table)
    chosen = {
        key: value for key, value in asdict(overrides or Overrides()).items() if value is not None
    }
    names = chosen.get("tasks", table.get("tasks", list(table.get("task", {}))))
    if not names:
        raise ValueError(f"{path.name} names no tasks")
    studies = [
        study for name in dict.fromkeys(names) for study in _studies(name, table, chosen, path)
    ]
    shown = {key: table[key] for key in _SHOWN if key in table}
    return Suite(path.stem, table.get("title", path.stem), studies, **shown)


@contextmanager
def _within(place: str) -> Iterator[None]:
    try:
        yield
    except ValueError as error:
        raise ValueError(f"{place}: {error}") from error


def _check(table: object, keys: Mapping[str, type]) -> None:
    if not isinstance(table, dict):
        raise ValueError(f"expected a table, not {table!r}")
    for key, value in table.items():
        kind = keys[choose("key", key, keys)]
        names = value if isinstance(value, list) else []
        if type(value) is not kind or not all(isinstance(name, str) for name in names):
            raise ValueError(f"{key} must be {_KINDS[kind]}, not {value!r}")


def _check_suite(table: Table) -> None:
    _check(table, _SUITE_KEYS)
    for kind, choices in (("rule", RULES), ("figure", FIGURES)):
        for name in table.get(f"{kind}s", []):
            choose(kind, name, choices)
    _check_methods(table, table.get("methods", []))
    for name, section in table.get("task", {}).items():
        with _within(f"[task.{name}]"):
            if "tasks" in table:
                choose("task", name, table["tasks"])
            if isinstance(section, dict) and "file" in section:
                section = {key: section[key] for key in section if key in _TASK_KEYS}
            _check(section, _TASK_KEYS)
            _check_methods(section, section.get("methods", table.get("methods", [])))


def _check_methods(table: Table, listed: Collection[str]) -> None:
    for label, section in table.get("method", {}).items():
        with _within(f"[method.{label}]"):
            _check(section, _METHOD_KEYS)
            if "use" not in section and not {":", "."} & set(
                label
            ):  # a misspelt section would do nothing
                choose("method", label, [*listed, *method_names()])


def _studies(name: str, table: Table, chosen: Table, path: Path) -> Iterator[Study]:
    section = table.get("task", {}).get(name, {})
    budget = _DEFAULTS | table | section | chosen
    for key, least in (("seeds", 1), ("trials", 1), ("first_seed", 0)):
        if budget[key] < least:
            raise ValueError(f"{key} must be at least {least}, not {budget[key]}")
    models = [choose("model", model, MODELS) for model in dict.fromkeys(budget["models"])]
    labels = _expand(budget["methods"])
    if not labels or not models:
        raise ValueError(f"{path.name} names no {'models' if labels else 'methods'} for {name}")
    scopes = [scope.get("method", {}) for scope in (table, section)]
    # A file named on the command line is found from here; one in the TOML, from the TOML's folder.
    from_file = {*table.get("methods", []), *section.get("methods", [])}
    entrants = [read_entrant(label, scopes, path.parent, label in from_file) for label in labels]
    seeds = range(budget["first_seed"], budget["first_seed"] + budget["seeds"])
    for task in _tasks(name, section, path):
        yield Study(task, entrants, models, seeds, budget["trials"])


def _tasks(name: str, section: Table, path: Path) -> Sequence[Task]:
    if "file" not in section:
        return [get_task(name)]
    from covshift.benchmark.suites.own_table import KEYS, table_tasks

    options = {key: value for key, value in section.items() if key not in _TASK_KEYS}
    files = options.pop("file")
    paths = [path.parent / str(file) for file in (files if isinstance(files, list) else [files])]
    with _within(f"{path.name}: [task.{name}]"):
        for key in options:
            choose("key", key, [*KEYS, *_TASK_KEYS])
        return table_tasks(paths, name=name, **options)


def _expand(labels: Sequence[str]) -> list[str]:
    groups = [_newcomers() if label == NEWCOMERS else [label] for label in labels]
    return list(dict.fromkeys(label for group in groups for label in group))


def _newcomers() -> list[str]:
    named = set()
    for path in bundled_suites().values():
        table = tomllib.loads(path.read_text("utf-8"))
        for scope in (table, *table.get("task", {}).values()):
            named.update(scope.get("methods", []))
    return [
        name
        for name in method_names()
        if name not in named and type(get_method(name)).__module__.startswith("covshift.baselines.")
    ]


def read_entrant(
    label: str, scopes: Sequence[Table] = (), folder: Path = Path(), from_file: bool = False
) -> Entrant:
    """The entrant that a name stands for, given any [method.LABEL] sections in `scopes`."""
    sections = [scope[label] for scope in scopes if label in scope]
    spec = next((section["use"] for section in reversed(sections) if "use" in section), label)
    is_file = spec.endswith(".py") or ".py:" in spec
    method = get_method(str(folder / spec) if is_file and (from_file or spec != label) else spec)
    params, first, ranges = (
        {name: value for section in sections for name, value in section.get(key, {}).items()}
        for key in ("params", "first", "space")
    )
    with _within(f"[method.{label}]"):
        configure(method, first | params).resolved(MODELS[0])
        space = {name: _distribution(name, value) for name, value in ranges.items()}
        for name, distribution in space.items():
            if name in params:
                raise ValueError(f"{name} is both fixed in params and searched in space")
            for value in ranges[name].get("choice", distribution.extremes):
                configure(method, params | {name: value}).resolved(MODELS[0])
    return Entrant(method.name if spec == label else label, method, params, first, space)


def _distribution(name: str, value: object) -> Distribution:
    if not isinstance(value, dict) or len(value) != 1:
        raise ValueError(f"write the range of {name} like {{ log_uniform = [0.01, 10] }}")
    ((kind, arguments),) = value.items()
    choose("distribution", kind, ["choice", "uniform", "log_uniform"])
    match kind, arguments:
        case "choice", [_, *_]:
            return Choice(*arguments)
        case "uniform", [int() | float() as low, int() | float() as high] if low < high:
            return Uniform(low, high)
        case "log_uniform", [int() | float() as low, int() | float() as high] if 0 < low < high:
            return LogUniform(low, high)
    wanted = {"choice": "a list of values", "uniform": "[low, high]"}
    raise ValueError(f"{name}: {kind} takes {wanted.get(kind, '[low, high] above 0')}")

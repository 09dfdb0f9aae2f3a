"""Read a suite from TOML, and apply the command line's choices."""

import copy
import os
import tomllib
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from functools import cache
from pathlib import Path
from typing import Any

from covshift.benchmark.analysis.selection import RULES
from covshift.benchmark.catalogue import bundled_suites
from covshift.benchmark.report.charts import FIGURES
from covshift.benchmark.suites.schema import (
    BudgetTable,
    EntryTable,
    SuiteTable,
    TaskTable,
    distribution,
    parse,
)
from covshift.benchmark.suites.suite import SEEDS, TRIALS, MethodEntry, ModelEntry, Study, Suite
from covshift.common import plugins
from covshift.common.messages import choose
from covshift.datasets import Task, get_task
from covshift.methods.models.registry import get_model, model_names
from covshift.methods.registry import get_method, method_names

UNLISTED = "*"
"""In a list of methods: every file in baselines/ that no bundled suite names."""

_DEFAULTS = {"methods": [], "models": ["linear"], "seeds": SEEDS, "first_seed": 0, "trials": TRIALS}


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
    path, origin = Path(source), os.path.abspath(source)
    if path.suffix.lower() != ".toml" and not path.is_file():
        origin = choose("suite", str(source), bundled_suites())
        path = bundled_suites()[origin]
    with _errors_in(path.name):
        table = parse(SuiteTable, tomllib.loads(path.read_text("utf-8-sig")))
        _check_names(table)
    # A file named on the command line is found from here; one in the TOML, from the TOML's folder.
    named = {*(table.tasks or ()), *table.task, *_listed(table, "method"), *_listed(table, "model")}

    def anchored(names: Sequence[str]) -> list[str]:
        return [name if name in named else plugins.anchored(name) for name in names]

    chosen: dict[str, Any] = {
        key: value if isinstance(value, int) else anchored(value)
        for key, value in asdict(overrides or Overrides()).items()
        if value is not None
    }
    budget = parse(BudgetTable, {key: chosen[key] for key in chosen if key != "tasks"})
    names = chosen.get("tasks", table.tasks or list(table.task))
    if not names:
        raise ValueError(f"{path.name} names no tasks")
    studies = [s for name in dict.fromkeys(names) for s in _studies(name, table, budget, path)]
    shown = table.model_dump(include={"rules", "figures", "published", "varies"})
    return Suite(path.stem, table.title or path.stem, studies, {"suite": origin, **chosen}, **shown)


@contextmanager
def _errors_in(place: str) -> Iterator[None]:
    """Begin an error's message with the file or section that it is about."""
    try:
        yield
    except ValueError as error:
        raise ValueError(f"{place}: {error}") from error


def _listed(table: SuiteTable, kind: str) -> list[str]:
    """Every method, or every model, that the suite or one of its tasks lists."""
    scopes = (table, *table.task.values())
    return [name for scope in scopes for name in getattr(scope, f"{kind}s") or ()]


def _check_names(table: SuiteTable) -> None:
    """A section for something that is not there would do nothing, so it must be a mistake."""
    for rule in table.rules:
        choose("rule", rule, RULES)
    for label in table.held_out:
        choose("method", label, _listed(table, "method"))
    for figure in table.figures:
        choose("figure", figure.partition(":")[0], FIGURES)
    for name in table.task if table.tasks else ():
        with _errors_in(f"[task.{name}]"):
            choose("task", name, table.tasks or ())
    for kind, registered in (("method", method_names), ("model", model_names)):
        for scope in (table, *table.task.values()):
            for label, section in getattr(scope, kind).items():
                if not section.use and not plugins.is_path(label):
                    with _errors_in(f"[{kind}.{label}]"):
                        choose(kind, label, [*_listed(table, kind), *registered()])


def _studies(name: str, table: SuiteTable, chosen: BudgetTable, path: Path) -> Iterator[Study]:
    section = table.task.get(name, TaskTable())
    budget: dict[str, Any] = dict(_DEFAULTS)
    for scope in (table, section, chosen):
        budget |= scope.model_dump(include=set(_DEFAULTS), exclude_none=True)
    methods, models = _expand(budget["methods"]), list(dict.fromkeys(budget["models"]))
    if not methods or not models:
        raise ValueError(f"{path.name} names no {'models' if methods else 'methods'} for {name}")

    def merged(kind: str, label: str) -> EntryTable:
        general, own = (getattr(s, kind).get(label, EntryTable()) for s in (table, section))
        return general.updated(own)

    model_entries = [read_model(label, merged("model", label), path.parent) for label in models]
    entries = [
        read_method(label, merged("method", label), path.parent, model_entries) for label in methods
    ]
    seeds = range(budget["first_seed"], budget["first_seed"] + budget["seeds"])
    held_out = table.held_out or [entry.label for entry in entries if "held-out" in table.rules]
    for task in _tasks(name, section, table.task_params, path):
        yield Study(task, entries, model_entries, seeds, budget["trials"], held_out=held_out)


def _tasks(name: str, section: TaskTable, shared: dict[str, Any], path: Path) -> Sequence[Task]:
    options = dict(section.model_extra or {})
    if "file" not in options:
        params = shared | section.params | ({"name": name} if section.use else {})
        return [get_task(plugins.anchored(section.use or name, path.parent), params)]
    from covshift.benchmark.suites.own_table import table_tasks  # imports pandas

    files = options.pop("file")
    paths = [path.parent / str(file) for file in (files if isinstance(files, list) else [files])]
    with _errors_in(f"{path.name}: [task.{name}]"):
        return table_tasks(paths, name=name, **options)


def _expand(labels: Sequence[str]) -> list[str]:
    groups = [_unlisted_baselines() if label == UNLISTED else [label] for label in labels]
    return list(dict.fromkeys(label for group in groups for label in group))


@cache
def _named_in_bundled_suites() -> set[str]:
    texts = (path.read_text("utf-8") for path in bundled_suites().values())
    return {n for text in texts for n in _listed(parse(SuiteTable, tomllib.loads(text)), "method")}


def _unlisted_baselines() -> list[str]:
    return [
        name
        for name in method_names()
        if name not in _named_in_bundled_suites()
        and type(get_method(name)).__module__.startswith("covshift.baselines.")
    ]


def read_model(label: str, section: EntryTable | None = None, folder: Path = Path()) -> ModelEntry:
    """The model that a label stands for, given its `[model.LABEL]` section if it has one."""
    section = section or EntryTable()
    model = get_model(plugins.anchored(section.use or label, folder))
    with _errors_in(f"[model.{label}]"):
        settings = _settings(section, lambda p: copy.copy(model).set_params(**p).validate())
    return ModelEntry(label if section.use else model.name, model, **settings)


def read_method(
    label: str,
    section: EntryTable | None = None,
    folder: Path = Path(),
    models: Sequence[ModelEntry] = (),
) -> MethodEntry:
    """The method that a label stands for, given its `[method.LABEL]` section if it has one."""
    section = section or EntryTable()
    method = get_method(plugins.anchored(section.use or label, folder))

    def validate(params: Mapping[str, Any]) -> None:
        for entry in models:
            bound = method.on(entry.model).configured(dict(params))
            bound.on(bound.model).validate()

    with _errors_in(f"[method.{label}]"):
        settings = _settings(section, validate)
    return MethodEntry(label if section.use else method.name, method, **settings)


def _settings(section: EntryTable, validate: Callable[[dict[str, Any]], object]) -> dict[str, Any]:
    """A section's settings, once `validate` has accepted every value that they can take."""
    space = {name: distribution(name, value) for name, value in section.space.items()}
    validate(section.first | section.params)
    for name, values in space.items():
        if name in section.params:
            raise ValueError(f"{name} is both fixed in params and searched in space")
        for value in section.space[name].get("choice", values.extremes):
            validate(section.params | {name: value})
    return {"params": section.params, "first": section.first, "space": space}

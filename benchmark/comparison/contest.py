"""What `compare` trains: the table's folds, the methods, and their budget."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from covshift.benchmark.suites.own_table import Design, TableTask, make_tasks, settings
from covshift.benchmark.suites.reader import read_entrant
from covshift.benchmark.suites.suite import Study, Suite
from covshift.common.messages import choose, counted, one_line
from covshift.datasets.table import Table, load_table
from covshift.datasets.table.files import Source
from covshift.methods import model_names

SEEDS = 3
TRIALS = 3
# One method of each kind, among those that are quick on tens of thousands of rows.
LINEUP = {
    "linear": ("erm", "jtt", "irm", "groupdro", "anchor"),
    "mlp": ("erm", "rsw-mip", "cvar-dro", "groupdro"),
}
CONTROLS = ("constant", "ridge", "boosting")
RULES = ("validation", "robust")  # those that search, and see no test row


@dataclass(frozen=True)
class Budget:
    """Whatever is None takes its default."""

    methods: str | Sequence[str] | None = None
    models: str | Sequence[str] | None = None
    seeds: int | None = None
    first_seed: int | None = None
    trials: int | None = None
    rule: str = "validation"

    def __post_init__(self) -> None:
        choose("selection rule", self.rule, RULES)
        for name, least in (("seeds", 1), ("trials", 1), ("first_seed", 0)):
            if (value := getattr(self, name)) is not None and value < least:
                raise ValueError(f"{name} must be at least {least}, not {value}")

    def lineup(self) -> dict[str, list[str]]:
        """Each method with the models that it is to try."""
        models = [choose("model", model, model_names()) for model in _names(self.models)] or list(
            LINEUP
        )
        if asked := _names(self.methods):
            return dict.fromkeys(["erm", *map(_anchored, asked), "constant"], models)
        methods = dict.fromkeys(method for model in models for method in LINEUP[model])
        own = {method: [model for model in models if method in LINEUP[model]] for method in methods}
        return own | dict.fromkeys(CONTROLS, models)


@dataclass(frozen=True)
class Contest:
    table: Table
    design: Design
    tasks: Sequence[TableTask]
    suite: Suite
    specs: Mapping[str, str]  # for each row's label, the method as `get_method` takes it
    rule: str

    def describe(self) -> str:
        """What was understood of the table, and how it will be tested."""
        data, table = self.tasks[0].data, self.table
        lines = [f"Scored by {self.tasks[0].metric.replace('_', ' ')} (--metric)."]
        if len(self.tasks) > 1:
            lines.append(
                f"Environments are held out in {len(self.tasks)} folds (--folds, --train)."
            )
        if pooled := len(set(table.env_names) - set(data.env.categories)):
            lines.append(f"{counted(pooled, 'small environment')} are scored in pools.")
        if len(data.y) < len(table.y):
            lines.append(
                f"Methods are compared on {len(data.y):,} random rows (--max-rows); "
                f"the chosen one predicts from all {len(table.y):,}."
            )
        return "\n".join([table.describe(), "", *lines, ""])


def make_contest(data: Source | Sequence[Source], budget: Budget, given: dict[str, Any]) -> Contest:
    """Check every option, then read the table."""
    options, design = settings(given)
    lineup = budget.lineup()
    entrants = {spec: read_entrant(spec) for spec in lineup}
    specs = {entrant.label: spec for spec, entrant in entrants.items()}
    if twice := [
        entrant.label for spec, entrant in entrants.items() if specs[entrant.label] != spec
    ]:
        raise ValueError(f"two methods are both called {twice[0]!r}; rename one")

    table = load_table(data, options)
    name = one_line(f"{table.schema.target} by {table.account.divided_by}")
    tasks = make_tasks(table, name, design)
    first = budget.first_seed or 0
    seeds = range(first, first + (budget.seeds or SEEDS))
    studies = [
        Study(task, [entrant], lineup[spec], seeds, budget.trials or TRIALS)
        for task in tasks
        for spec, entrant in entrants.items()
        # A default that cannot run here would only add an empty row.
        if budget.methods or not entrant.method.needs_envs or task.n_train_envs > 1
    ]
    suite = Suite("compare", name, studies, rules=(budget.rule,), figures=("boxplot",))
    return Contest(table, design, tasks, suite, specs, budget.rule)


def _names(given: str | Sequence[str] | None) -> list[str]:
    names = given.split(",") if isinstance(given, str) else given or ()
    return list(dict.fromkeys(name.strip() for name in names if name.strip()))


def _anchored(spec: str) -> str:
    """A plug-in's file by its absolute path, since `predict` may run from another folder."""
    file, _, name = spec.rpartition(":")
    return f"{os.path.abspath(Path(file).expanduser())}:{name}" if file.endswith(".py") else spec

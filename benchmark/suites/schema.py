"""The keys of a suite file and their types. docs/protocol.md says what each means."""

from typing import Annotated, Any, Self, TypeVar

from pydantic import BaseModel, ConfigDict, Field, ValidationError, model_validator

from covshift.common.messages import choose
from covshift.methods.space import Choice, Distribution, LogUniform, Uniform

Count = Annotated[int, Field(ge=1)]
_EXPECTED = {
    "int_type": "must be a whole number",
    "list_type": "must be a list",
    "string_type": "must be text",
    "dict_type": "must be a table",
    "model_type": "must be a table",
    "greater_than_equal": "must be at least {ge}",
}


class _Table(BaseModel):
    model_config = ConfigDict(strict=True, defer_build=True)

    @model_validator(mode="before")
    @classmethod
    def _has_known_keys(cls, table: Any) -> Any:
        for key in table if isinstance(table, dict) else ():
            choose("key", key, cls.keys_for(table))
        return table

    @classmethod
    def keys_for(cls, table: dict[str, Any]) -> list[str]:
        return list(cls.model_fields)


class EntryTable(_Table):
    """A `[method.LABEL]` or `[model.LABEL]` section."""

    use: str | None = None
    params: dict[str, Any] = {}
    first: dict[str, Any] = {}
    space: dict[str, Any] = {}

    def updated(self, other: Self) -> Self:
        joined = {k: getattr(self, k) | getattr(other, k) for k in ("params", "first", "space")}
        return self.model_copy(update={"use": other.use or self.use, **joined})


class BudgetTable(_Table):
    """What a task's section, and then the command line, can say in place of the suite."""

    methods: list[str] | None = None
    models: list[str] | None = None
    seeds: Count | None = None
    first_seed: Annotated[int, Field(ge=0)] | None = None
    trials: Count | None = None


class TaskTable(BudgetTable):
    """A `[task.NAME]` section. With a `file`, its other keys are the options of `compare`."""

    model_config = ConfigDict(extra="allow")

    use: str | None = None
    params: dict[str, Any] = {}
    method: dict[str, EntryTable] = {}
    model: dict[str, EntryTable] = {}

    @classmethod
    def keys_for(cls, table: dict[str, Any]) -> list[str]:
        if "file" not in table:
            return [*cls.model_fields, "file"]
        from covshift.benchmark.suites.own_table import KEYS  # imports pandas

        return [*(cls.model_fields.keys() - {"use", "params"}), "file", *KEYS]


class SuiteTable(BudgetTable):
    title: str | None = None
    tasks: list[str] | None = None
    task_params: dict[str, Any] = {}
    rules: list[str] = ["validation"]
    held_out: list[str] = []
    figures: list[str] = []
    published: str | None = None
    varies: str | None = None
    task: dict[str, TaskTable] = {}
    method: dict[str, EntryTable] = {}
    model: dict[str, EntryTable] = {}


AnyTable = TypeVar("AnyTable", bound=_Table)


def parse(kind: type[AnyTable], content: dict[str, Any]) -> AnyTable:
    """Check `content`, and report its first fault in one line."""
    try:
        return kind.model_validate(content)
    except ValidationError as error:
        fault = error.errors()[0]
    path = [str(part) for part in fault["loc"] if not isinstance(part, int)]
    if fault["type"] == "value_error":
        message = str(fault["ctx"]["error"])
    else:
        expected = _EXPECTED.get(fault["type"], "is not valid").format(**fault.get("ctx", {}))
        message = f"{path.pop()} {expected}, not {fault['input']!r}"
    raise ValueError(f"[{'.'.join(path)}]: {message}" if path else message)


def distribution(name: str, value: object) -> Distribution:
    """A search range such as `{ log_uniform = [0.01, 10] }`."""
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

"""A task's parameters: how class attributes become fields, and how values for them are checked."""

import inspect
import sys
from collections.abc import Mapping
from contextlib import suppress
from copy import copy
from dataclasses import Field, dataclass, field, fields, is_dataclass
from functools import partial
from typing import Any

from covshift.common.messages import choose

_PLAIN = (bool, int, float, str, tuple, list, dict)


def declare_fields(cls: type) -> None:
    """Annotate a new class's bare attributes, so that `dataclass` takes them as fields."""
    inherited: dict[str, Field[Any]] = {}
    for base in reversed(cls.__bases__):
        if is_dataclass(base):
            make_dataclass(base)
            inherited |= {each.name: each for each in fields(base)}
    annotations = inspect.get_annotations(cls)
    for name, value in list(vars(cls).items()):
        if name.startswith("_") or name.isupper() or isinstance(value, Field):
            continue
        if "ClassVar" in str(annotations.get(name)):
            continue
        if name in inherited:
            annotations.setdefault(name, _annotation(cls, name))
        elif isinstance(value, _PLAIN):
            annotations.setdefault(name, type(value))
        if name in annotations:
            compare = inherited[name].compare if name in inherited else True
            if type(value).__hash__ is None:  # `dataclass` refuses a list or an array as a default
                setattr(cls, name, field(default_factory=partial(copy, value), compare=compare))
            else:
                setattr(cls, name, field(default=value, compare=compare))
    cls.__annotations__ = annotations


def make_dataclass(cls: type) -> None:
    if "__dataclass_fields__" not in vars(cls):
        dataclass(frozen=True, kw_only=True)(cls)


def changed_fields(task: Any) -> dict[str, object]:
    """The fields that can change a result and differ from their default in the oldest class."""
    defaults = {
        name: each.default
        for owner in type(task).__mro__
        for name, each in getattr(owner, "__dataclass_fields__", {}).items()
    }
    values = {each.name: getattr(task, each.name) for each in fields(task) if each.compare}
    return {
        name: values[name] for name in sorted(values) if not _same(values[name], defaults[name])
    }


def checked_params(cls: type, params: Mapping[str, Any]) -> dict[str, Any]:
    """`params` as values for the fields of `cls`. An unknown or ill-typed one is refused."""
    make_dataclass(cls)
    known = {each.name: each for each in fields(cls) if each.init}
    return {
        choose("parameter", name, known): _typed(name, value, _annotation(cls, name))
        for name, value in params.items()
    }


def _same(value: object, default: object) -> bool:
    plain = isinstance(value, _PLAIN) and isinstance(default, _PLAIN)
    return value is default or (plain and value == default)


def _annotation(cls: type, name: str) -> Any:
    """The type of one field. Any value suits a type that is imported for type checkers alone."""
    for owner in cls.__mro__:
        if (annotation := inspect.get_annotations(owner).get(name)) is not None:
            if not isinstance(annotation, str):
                return annotation
            with suppress(NameError, KeyError):
                return eval(annotation, vars(sys.modules[owner.__module__]))
            break
    return Any


def _typed(name: str, value: Any, annotation: Any) -> Any:
    from pydantic import ConfigDict, TypeAdapter, ValidationError

    # The tuple lets the configuration apply to a field whose own type is a dataclass.
    adapter = TypeAdapter(tuple[annotation], config=ConfigDict(arbitrary_types_allowed=True))
    # TOML has lists but no tuples.
    for candidate in (value, tuple(value)) if isinstance(value, list) else (value,):
        with suppress(ValidationError):
            return adapter.validate_python((candidate,), strict=True)[0]
    wanted = inspect.formatannotation(annotation)
    raise ValueError(f"the parameter {name} must be of type {wanted}, not {value!r}")

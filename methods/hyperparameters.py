"""What methods and models share: each is a dataclass of its hyperparameters, with a name."""

import dataclasses
import math
from numbers import Integral, Real
from typing import Any, ClassVar, Literal, Self, dataclass_transform, get_args, get_origin

from covshift.common.messages import nearest
from covshift.common.plugins import default_name
from covshift.methods.space import Distribution

_PLAIN = (str, int, float, tuple, type(None))


@dataclass_transform(kw_only_default=True, field_specifiers=(dataclasses.field,))
class _Declarative(type):
    """Makes each class a dataclass, named after the class unless it states a name."""

    def __init__(cls, name: str, bases: tuple[type, ...], members: dict[str, Any]) -> None:
        super().__init__(name, bases, members)
        dataclasses.dataclass(kw_only=True)(cls)  # type: ignore[arg-type]
        cls._fields = dataclasses.fields(cls)  # type: ignore[arg-type]
        cls._space = {f.name: f.metadata["space"] for f in cls._fields if "space" in f.metadata}
        cls.name = members.get("name", default_name(name))
        cls.label = members.get("label", cls.name)


class Hyperparameters(metaclass=_Declarative):
    """Fields that scikit-learn can read, set and clone. Those declared with `tune` are searched."""

    name: ClassVar[str]
    label: ClassVar[str]  # as papers print it
    _fields: ClassVar[tuple[dataclasses.Field[Any], ...]]
    _space: ClassVar[dict[str, Distribution]]

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        return {field.name: getattr(self, field.name) for field in self._fields}

    def set_params(self, **params: Any) -> Self:
        known = self.get_params()
        for name, value in params.items():
            if name not in known:
                hint = nearest(name, known) if known else "it has none"
                raise ValueError(f"{self.name} has no hyperparameter {name!r}; {hint}")
            setattr(self, name, value)
        return self

    def declared_space(self) -> dict[str, Distribution]:
        return dict(self._space)

    def per_member(self) -> dict[str, float]:
        """The hyperparameters that may differ within one population: the searched numbers."""
        values = {name: getattr(self, name) for name in self._space}
        return {name: value for name, value in values.items() if _is_number(value)}

    def shared(self) -> list[object]:
        """What all members of a population have in common. Objects count by their identity."""
        varying = self.per_member()
        return [
            id(type(self)),
            *(
                repr(value) if isinstance(value, _PLAIN) else id(value)
                for field in self._fields
                if field.name not in varying
                for value in [getattr(self, field.name)]
            ),
        ]

    def validate(self) -> None:
        for field in self._fields:
            if problem := _problem(field, value := getattr(self, field.name)):
                raise ValueError(f"{self.name}: {field.name} = {value!r} {problem}")


def _is_number(value: Any) -> bool:
    return isinstance(value, Real) and not isinstance(value, bool)


def _problem(field: dataclasses.Field[Any], value: Any) -> str | None:
    if value is None and field.default is None:
        return None
    if get_origin(field.type) is Literal and value not in get_args(field.type):
        return f"is unknown; {nearest(value, get_args(field.type))}"
    if field.type in (int, int | None) and not (isinstance(value, Integral) and int(value) > 0):
        return "must be a whole number from 1 up"
    if field.type is bool and not isinstance(value, bool):
        return "must be true or false"
    if field.name == "rate" and not (_is_number(value) and value > 0):
        return "must be a positive number"
    if "space" in field.metadata and _is_number(field.metadata["space"].extremes[0]):
        low, high = field.metadata["within"]
        if not (_is_number(value) and low <= value <= high and math.isfinite(value)):
            return f"must be a number from {low:g} " + (f"to {high:g}" if high < math.inf else "up")
    return None

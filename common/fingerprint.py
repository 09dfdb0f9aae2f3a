"""A digest of an object together with the code that it runs, wherever that code is kept.

It follows the names that the code uses, so it covers helper functions and constants in other
modules or notebook cells. Comments, docstrings, layout and the names of modules do not count.
Libraries, and the parts of covshift that carry a declared version, count by their names alone.
"""

import ast
import dataclasses
import dis
import hashlib
import inspect
import sys
from collections.abc import Iterator
from functools import cache, cached_property, partial
from importlib import import_module
from importlib.util import find_spec, resolve_name
from types import CodeType, FunctionType, MethodType, ModuleType
from typing import Any

from covshift.common.plugins import is_users_file

# The parts of covshift whose code is read. The rest is held by golden tests and version numbers.
FOLLOWED = (
    "covshift.baselines.",
    "covshift.methods.adjusted.",
    "covshift.methods.blanket.",
    "covshift.methods.boosted.",
    "covshift.methods.models.trees.",
    "covshift.methods.rsw.",
    "covshift.methods.stack.",
)
_WRAPPERS = {
    partial: ("func", "args", "keywords"),
    MethodType: ("__func__", "__self__"),
    property: ("fget",),
    cached_property: ("func",),
}
_GENERATED = ("_abc_impl", "_fields", "_space")  # what metaclasses add to a class
_PLAIN = (str, bytes, int, float, complex, range, type(None))


def fingerprint(value: object) -> str:
    return hashlib.sha256(repr(_Describer().describe(value)).encode()).hexdigest()[:16]


def _is_users(module_name: str | None) -> bool:
    """Code without a file, as in a notebook or at a prompt, is the user's too."""
    name = module_name or "__main__"
    if name in sys.builtin_module_names:
        return False
    module = sys.modules.get(name)
    files = [getattr(module, "__file__", None), *getattr(module, "__path__", ())]
    return name == "__main__" or is_users_file(next(filter(None, files), "<typed>"))


def _is_followed(module_name: str | None) -> bool:
    return f"{module_name}.".startswith(FOLLOWED)


class _Describer:
    """Turns an object into nested plain values. Each object is spelled out once."""

    def __init__(self) -> None:
        self.seen: dict[int, object] = {}  # holds the objects, so that their ids stay their own
        self.packages: set[str] = set()  # installed packages that hold plug-ins

    def describe(self, value: Any) -> object:
        if isinstance(value, _PLAIN):
            return repr(value)
        if isinstance(value, tuple):
            return [self.describe(item) for item in value]
        if isinstance(value, set | frozenset):
            return sorted(repr(self.describe(item)) for item in value)
        if id(value) in self.seen:
            return getattr(value, "__name__", type(value).__name__).rpartition(".")[2]
        self.seen[id(value)] = value
        if isinstance(value, list):
            return [self.describe(item) for item in value]
        if isinstance(value, dict):
            return [(self.describe(key), self.describe(item)) for key, item in value.items()]
        if isinstance(value, ModuleType):
            return "module" if _is_users(value.__name__) else value.__name__.partition(".")[0]
        if inspect.isclass(value) or inspect.isfunction(value):
            return self.definition(value)
        return self.instance(value)

    def instance(self, value: Any) -> object:
        for wrapper, parts in _WRAPPERS.items():
            if isinstance(value, wrapper):
                return [self.describe(getattr(value, name)) for name in parts]
        if hasattr(value, "__wrapped__"):  # a static or class method, or a cached function
            return self.describe(value.__wrapped__)
        kind = self.describe(type(value))
        if dataclasses.is_dataclass(value):
            fields = (field.name for field in dataclasses.fields(value) if field.compare)
            return kind, [(name, self.describe(getattr(value, name))) for name in fields]
        if hasattr(value, "get_params"):
            return kind, self.describe(dict(sorted(value.get_params(deep=False).items())))
        if hasattr(value, "__array__"):
            import joblib

            return joblib.hash(value.tolist() if hasattr(value, "is_cuda") else value)
        if self.is_plug_in(type(value)) or hasattr(value, "state_dict"):
            return kind, self.describe(getattr(value, "__dict__", None))
        text = repr(value)
        return kind, "" if " at 0x" in text else text

    def is_plug_in(self, definition: Any) -> bool:
        module = definition.__module__
        return _is_users(module) or str(module).partition(".")[0] in self.packages

    def definition(self, value: type | FunctionType) -> object:
        if _is_followed(value.__module__):
            return self.source(value)
        if inspect.isclass(value) and any(_is_contract(base) for base in value.__mro__):
            self.packages |= {value.__module__.partition(".")[0]} - {"covshift"}
        if not self.is_plug_in(value):
            return str(value.__module__).partition(".")[0], value.__qualname__
        if isinstance(value, FunctionType):
            return self.function(value)
        members = {
            name: member
            for name, member in sorted(vars(value).items())
            if name not in _GENERATED and (not name.startswith("__") or _is_handwritten(member))
        }
        defaults = [
            (field.name, field.default, dict(field.metadata))
            for field in getattr(value, "__dataclass_fields__", {}).values()
        ]
        return value.__name__, self.describe([value.__bases__, members, defaults])

    def function(self, function: FunctionType) -> object:
        """The user's code is read as loaded, since its file may have been edited since."""
        steps = list(_instructions(function.__code__))
        names = list(dict.fromkeys(arg for _, arg in steps if isinstance(arg, str)))
        used = {name: function.__globals__[name] for name in names if name in function.__globals__}
        used |= _imports(steps, function.__globals__.get("__package__"))
        modules = {name for name, value in used.items() if isinstance(value, ModuleType)}
        code = [
            (step, "module" if isinstance(arg, str) and arg in modules else self.describe(arg))
            for step, arg in steps
        ]
        values = [*used.values(), *(cell.cell_contents for cell in function.__closure__ or ())]
        defaults = function.__defaults__, function.__kwdefaults__
        return code, self.describe(defaults), [self.reached(value, names) for value in values]

    def reached(self, value: object, names: list[str]) -> object:
        """A value that code uses. Of a module, only the members that the code names count."""
        if not isinstance(value, ModuleType):
            return self.describe(value)
        package = value.__name__.partition(".")[0]
        if not (
            _is_users(value.__name__) or _is_followed(value.__name__) or package in self.packages
        ):
            return value.__name__ if package != "covshift" else package
        members = [name for name in names if name in vars(value)]
        rest = [name for name in names if not isinstance(vars(value).get(name), ModuleType)]
        return [self.reached(vars(value)[name], rest) for name in members]

    def source(self, value: type | FunctionType) -> object:
        """Our own code is read as text, which is the same in every version of Python."""
        module = sys.modules[value.__module__]
        text, names, imports = _definitions(module)[value.__qualname__.partition(".")[0]]
        used = [vars(module)[name] for name in names if name in vars(module)]
        used += [getattr(import_module(place), name) for place, name in imports]
        return text, [self.describe(each) for each in used]


def _is_contract(cls: type) -> bool:
    return cls.__module__.startswith("covshift.") and cls.__name__ in ("Method", "Model", "Task")


def _is_handwritten(member: object) -> bool:
    """Whether a special method was written by hand, rather than made by `dataclass`."""
    function = getattr(member, "__wrapped__", member)
    return inspect.isfunction(function) and "__create_fn__" not in function.__code__.co_qualname


def _instructions(code: CodeType) -> Iterator[tuple[str, object]]:
    for step in dis.get_instructions(code):
        if isinstance(step.argval, CodeType):
            yield from _instructions(step.argval)
        elif step.opname != "NOP":
            yield step.opname, step.argval


def _imports(steps: list[tuple[str, Any]], package: str | None) -> dict[str, ModuleType]:
    """The user's own modules that a function imports as it runs."""
    modules = {}
    for index, (name, module) in enumerate(steps):
        if name == "IMPORT_NAME":
            full = resolve_name("." * steps[index - 2][1] + module, package)
            found = find_spec(full.partition(".")[0])
            if found and found.has_location and is_users_file(found.origin or ""):
                modules[module] = import_module(full)
    return modules


@cache
def _definitions(module: ModuleType) -> dict[str, tuple[str, list[str], list[tuple[str, str]]]]:
    """Each function and class of a module: its text, the names it uses and what it imports."""
    found = {}
    for top in ast.parse(inspect.getsource(module)).body:
        if isinstance(top, ast.FunctionDef | ast.ClassDef):
            imports = [
                (node.module, alias.name)
                for node in ast.walk(top)
                if isinstance(node, ast.ImportFrom) and node.module and _is_followed(node.module)
                for alias in node.names
            ]
            code = _StripNonCode().visit(top)
            names = sorted({node.id for node in ast.walk(code) if isinstance(node, ast.Name)})
            found[top.name] = ast.unparse(code), names, imports
    return found


class _StripNonCode(ast.NodeTransformer):
    """Removes what cannot change a result: docstrings, annotations and import lines."""

    def visit_Expr(self, node: ast.Expr) -> ast.AST | None:
        return None if isinstance(node.value, ast.Constant) else node

    def visit_Import(self, node: ast.AST) -> None:
        return None

    visit_ImportFrom = visit_Import

    def visit_arg(self, node: ast.arg) -> ast.AST:
        return ast.arg(node.arg)

    def visit_FunctionDef(self, node: ast.FunctionDef) -> ast.AST:
        node.returns = None
        return self.generic_visit(node)

    def visit_AnnAssign(self, node: ast.AnnAssign) -> ast.AST:
        node.annotation = ast.Constant(None)
        return node

"""Find a method by name, file or import path, and fingerprint its source."""

import ast
import hashlib
import importlib.util
import inspect
import pkgutil
import sys
from functools import cache
from importlib import import_module
from importlib.metadata import entry_points
from pathlib import Path
from types import ModuleType
from typing import Any

from covshift.common.messages import nearest
from covshift.methods.contract import Method
from covshift.methods.external import External

# Part of every record's key. Raise it when a change to the shared code changes any result;
# the golden-output tests fail until you do.
ENGINE_VERSION = 2
ENTRY_POINTS = "covshift.methods"


@cache
def _registered() -> dict[str, Any]:
    """Each entry point is a method, an estimator, or a module or package that defines methods."""
    found: dict[str, Any] = {}
    for point in entry_points(group=ENTRY_POINTS):
        target = point.load()
        if isinstance(target, ModuleType):
            inner = pkgutil.iter_modules(getattr(target, "__path__", []), f"{target.__name__}.")
            modules = [target, *(import_module(module.name) for module in inner)]
            named = [(cls.name, cls) for module in modules for cls in _methods_in(module)]
        else:
            named = [(point.name, target)]
        for name, cls in named:
            if found.setdefault(name, cls) is not cls:
                owners = f"{found[name].__module__} and {cls.__module__}"
                raise ValueError(f"two methods are named {name!r}, in {owners}; rename one")
    return found


def _methods_in(module: ModuleType) -> list[type[Method]]:
    """The public methods that a module defines, or lists in `__all__`."""
    return [
        cls
        for name, cls in inspect.getmembers(module, inspect.isclass)
        if issubclass(cls, Method)
        and not name.startswith("_")
        and (cls.__module__ == module.__name__ or name in getattr(module, "__all__", ()))
    ]


def method_names() -> list[str]:
    return sorted(_registered())


def get_method(spec: Any) -> Method:
    """A method from its name, `file.py:Class`, `module:Class`, a class or an instance."""
    target = _find(spec) if isinstance(spec, str) else spec
    try:
        method = target() if inspect.isclass(target) else target
    except TypeError as error:
        raise ValueError(f"{spec} cannot be built without arguments: {error}") from error
    if isinstance(method, Method):
        return method
    if all(hasattr(method, name) for name in ("fit", "predict", "get_params")):
        return External(estimator=method)
    raise ValueError(f"{spec} is neither a covshift Method nor a scikit-learn estimator")


def _find(spec: str) -> Any:
    place, _, name = (spec, "", "") if spec.endswith(".py") else spec.rpartition(":")
    if not place:
        if name.strip().lower() not in (
            methods := {k.lower(): v for k, v in _registered().items()}
        ):
            raise ValueError(f"unknown method {name!r}; {nearest(name, method_names())}")
        return methods[name.strip().lower()]
    try:
        module = _load_file(Path(place)) if place.endswith(".py") else import_module(place)
    except Exception as error:  # the user's own code, which may raise anything
        raise ValueError(f"cannot load {place}: {type(error).__name__}: {error}") from error
    if not name and len(defined := _methods_in(module)) == 1:
        return defined[0]
    if not hasattr(module, name):
        classes = [name for name, _ in inspect.getmembers(module, inspect.isclass)]
        raise ValueError(f"name a class of {place}, as {place}:Class; {nearest(name, classes)}")
    return getattr(module, name)


def _load_file(path: Path) -> ModuleType:
    """Import a file under a name taken from its text, so that an edit is never missed."""
    source = path.expanduser().read_bytes()
    name = f"covshift_plugin_{hashlib.sha256(source).hexdigest()[:16]}"
    if name not in sys.modules:
        module = ModuleType(name)
        module.__file__ = str(path.expanduser().resolve())
        module.__dict__["__source__"] = importlib.util.decode_source(source)
        sys.modules[name] = module
        try:
            exec(compile(source, module.__file__, "exec"), module.__dict__)
        except BaseException:
            del sys.modules[name]
            raise
    return sys.modules[name]


def fingerprint(method: Method) -> str:
    """A digest of the method's own code, without comments or layout, and the engine's version."""
    cls: type = type(method.estimator if isinstance(method, External) else method)
    return _fingerprint(cls)


@cache
def _fingerprint(cls: type) -> str:
    parts = {f"{cls.__name__} {ENGINE_VERSION}"}
    pending = {base.__module__ for base in cls.__mro__ if base not in Method.__mro__}
    seen = set()
    while pending:
        seen.add(name := pending.pop())
        module = sys.modules[name]
        if name.partition(".")[0] == "sklearn":
            parts.add(sys.modules["sklearn"].__version__)
            continue
        tree = _code(module, cls)
        parts.add(ast.unparse(tree))
        imports = (node.module for node in ast.walk(tree) if isinstance(node, ast.ImportFrom))
        pending |= {other for other in imports if other and _is_own(other, name)} - seen
    return hashlib.sha256("\n".join(sorted(parts)).encode()).hexdigest()[:16]


def _is_own(imported: str, importer: str) -> bool:
    """Whether an imported module is one method's code: a baseline, or a sibling in its package."""
    package = importer.rpartition(".")[0]
    sibling = package not in ("", "covshift.methods") and imported.startswith(f"{package}.")
    return imported in sys.modules and (sibling or imported.startswith("covshift.baselines."))


def _code(module: ModuleType, cls: type) -> ast.Module:
    """A module's syntax tree without docstrings. Code typed into a prompt has only bytecode."""
    try:
        tree = ast.parse(vars(module).get("__source__") or inspect.getsource(module))
    except (OSError, TypeError):
        codes = [value.__code__ for value in vars(cls).values() if inspect.isfunction(value)]
        return ast.parse(repr([(c.co_code, c.co_names, str(c.co_consts)) for c in codes]))
    for node in ast.walk(tree):
        documented = ast.Module | ast.ClassDef | ast.FunctionDef
        if isinstance(node, documented) and ast.get_docstring(node) is not None:
            node.body = node.body[1:]
    return tree

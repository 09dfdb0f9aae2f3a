"""Load the user's own method, model or task from `FILE.py:NAME`, `FILE.py` or `MODULE:NAME`.

A file is imported as a submodule of this module, under a name that spells out its path. So a
pickle of one of its classes finds the file again in a new process.
"""

import ast
import inspect
import os
import pkgutil
import re
import sys
import sysconfig
import traceback
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from importlib import import_module, invalidate_caches
from importlib.machinery import ModuleSpec, SourceFileLoader
from importlib.metadata import entry_points
from importlib.util import spec_from_file_location
from pathlib import Path
from types import ModuleType
from typing import Any

from covshift.common.messages import nearest

__path__: list[str] = []  # lets this module have submodules
_PREFIX = f"{__name__}.file_"
_STANDARD_LIBRARY = sysconfig.get_path("stdlib")
_SOURCE_FOLDERS = tuple(
    f"{Path(__file__).resolve().parents[1] / folder}{os.sep}"
    for folder in ("baselines", "benchmark", "common", "datasets", "methods")
)

# For each loaded file, the modules that it brought in and the text that each had then.
_loaded: dict[Path, dict[ModuleType, bytes]] = {}


def default_name(class_name: str) -> str:
    """The name of a method, model or task that states none: `RiskGap` gives "risk-gap"."""
    return re.sub(r"(?<=[a-z0-9])(?=[A-Z])", "-", class_name).lower()


def is_path(spec: str) -> bool:
    """Whether `spec` names a file or a module, rather than something registered."""
    return spec.endswith(".py") or ":" in spec


def anchored(spec: str, folder: Path = Path()) -> str:
    """`spec` with its file, if it names one, as an absolute path that starts from `folder`."""
    place, name = _place_and_name(spec)
    if not place.endswith(".py"):
        return spec
    path = os.path.abspath(folder / Path(place).expanduser())
    return f"{path}:{name}" if name else path


def load(spec: str, *wanted: Callable[[Any], bool]) -> Any:
    """What `spec` names. A bare file must define exactly one object of a `wanted` kind."""
    place, name = _place_and_name(anchored(spec))
    try:
        module = _import_file(Path(place)) if place.endswith(".py") else import_module(place)
    except Exception as error:  # the user's own code, which may raise anything
        raise ValueError(f"cannot load {place}: {describe_error(error)}") from error
    for kind in () if name else wanted:
        if len(defined := defined_in(module, kind)) == 1:
            return defined[0]
    if not hasattr(module, name):
        classes = [name for name, _ in inspect.getmembers(module, inspect.isclass)]
        raise ValueError(f"name a class of {place}, as {place}:Class; {nearest(name, classes)}")
    return getattr(module, name)


def registered(group: str, wanted: Callable[[Any], bool]) -> dict[str, Any]:
    """What a group of entry points names. A module or package gives every `wanted` class in it."""
    found: dict[str, Any] = {}
    for point in entry_points(group=group):
        target = point.load()
        if isinstance(target, ModuleType):
            inner = pkgutil.iter_modules(getattr(target, "__path__", []), f"{target.__name__}.")
            modules = [target, *(import_module(module.name) for module in inner)]
            classes = [cls for module in modules for cls in defined_in(module, wanted)]
            named = [(getattr(cls, "name", cls.__name__), cls) for cls in classes]
        else:
            named = [(point.name, target)]
        for name, cls in named:
            if found.setdefault(name, cls) is not cls:
                raise name_clash(name, found[name].__module__, cls.__module__)
    return found


def registered_specs(group: str) -> dict[str, str]:
    """Each entry point of a group as a spec for `load`. Unlike `registered`, it imports nothing."""
    specs: dict[str, str] = {}
    for point in entry_points(group=group):
        spec = f"{point.module}:{point.attr or ''}"
        if specs.setdefault(point.name, spec) != spec:
            raise name_clash(point.name, specs[point.name], spec)
    return specs


def name_clash(name: str, first: str, second: str) -> ValueError:
    return ValueError(f"two plug-ins are named {name!r}, in {first} and {second}; rename one")


def instantiate(target: Any, spec: object) -> Any:
    """An instance of `target` if it is a class, and otherwise `target` itself."""
    try:
        return target() if inspect.isclass(target) else target
    except TypeError as error:
        raise ValueError(f"{spec} cannot be built without arguments: {error}") from error


def defined_in(module: ModuleType, wanted: Callable[[Any], bool]) -> list[Any]:
    """The public, wanted objects that a module defines itself or lists in `__all__`."""
    return [
        value
        for name, value in inspect.getmembers(module, wanted)
        if not name.startswith("_")
        and (value.__module__ == module.__name__ or name in getattr(module, "__all__", ()))
    ]


def is_users_file(file: str) -> bool:
    """Whether a source file is neither covshift's, nor Python's, nor an installed package's."""
    installed = file.startswith((_STANDARD_LIBRARY, "<frozen")) or "-packages" in file
    return not installed and not os.path.realpath(file).startswith(_SOURCE_FOLDERS)


def describe_error(error: BaseException) -> str:
    """An error in one line, with the last place in the user's own code that it passed through."""
    text = " ".join(f"{type(error).__name__}: {error}".split())
    frames = traceback.extract_tb(error.__traceback__)[1:]
    own = [frame for frame in frames if frame.filename.endswith(".py")]
    own = [frame for frame in own if is_users_file(frame.filename)]
    return f"{text} ({Path(own[-1].filename).name}, line {own[-1].lineno})" if own else text


def _place_and_name(spec: str) -> tuple[str, str]:
    place, _, name = (spec, "", "") if spec.endswith(".py") else spec.rpartition(":")
    return place, name


def _import_file(path: Path) -> ModuleType:
    """Import a file, afresh if it or a file beside it that it uses has been edited."""
    name = _PREFIX + os.fsencode(path).hex()
    if any(_source_of(module) != text for module, text in _loaded.get(path, {}).items()):
        _forget(_loaded.pop(path))
    return import_module(name)


def _source_of(module: ModuleType) -> bytes:
    path = Path(module.__file__ or "")
    return path.read_bytes() if path.is_file() else b""


def _forget(modules: Iterable[ModuleType]) -> None:
    for module in modules:
        if getattr(sys.modules.get(module.__name__), "__file__", None) == module.__file__:
            del sys.modules[module.__name__]


@contextmanager
def _importing_from(folder: Path) -> Iterator[None]:
    """Look in `folder` first. It then stays last on the path, for imports inside functions."""
    writes, sys.dont_write_bytecode = sys.dont_write_bytecode, True  # a quick edit can fool a .pyc
    sys.path.insert(0, str(folder))
    invalidate_caches()
    try:
        yield
    finally:
        sys.dont_write_bytecode = writes
        sys.path.remove(str(folder))
        if str(folder) not in sys.path:
            sys.path.append(str(folder))


def _import_siblings(path: Path) -> None:
    """Import now the files beside `path` that its functions would import later, to watch them."""
    for node in ast.walk(ast.parse(path.read_bytes())):
        names = [alias.name for alias in node.names] if isinstance(node, ast.Import) else []
        for name in [node.module] if isinstance(node, ast.ImportFrom) and node.module else names:
            sibling = path.parent.joinpath(*name.split(".")).with_suffix(".py")
            if name not in sys.modules and sibling.is_file():
                with suppress(ImportError):  # it may never be needed
                    import_module(name)


class _FileLoader(SourceFileLoader):
    def exec_module(self, module: ModuleType) -> None:
        path = Path(self.path)
        for other, modules in _loaded.items():
            # Helpers are imported again: they may be edited, or be another folder's namesakes.
            _forget([helper for helper in modules if helper.__file__ != str(other)])
        before = set(sys.modules)
        with _importing_from(path.parent):
            exec(self.source_to_code(path.read_bytes(), self.path), vars(module))
            _import_siblings(path)
        new = [sys.modules[name] for name in set(sys.modules) - before]
        files = {one: vars(one).get("__file__") or "" for one in new if inspect.ismodule(one)}
        helpers = [
            one
            for one, file in files.items()
            if path.parent in Path(file).parents and is_users_file(file)
        ]
        _loaded[path] = {one: _source_of(one) for one in (module, *helpers)}


class _FileFinder:
    def find_spec(self, name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        if not name.startswith(_PREFIX):
            return None
        file = os.fsdecode(bytes.fromhex(name.removeprefix(_PREFIX)))
        return spec_from_file_location(name, file, loader=_FileLoader(name, file))


sys.meta_path.append(_FileFinder())

"""A predictor that holds objects of a plug-in or of another library, which only a pickle can store.

It is loaded only for a user who names that code again, and it imports nothing that they did not.
"""

import inspect
import io
import pickle
import shlex
import sys
from collections.abc import Iterable, Sequence
from importlib import import_module
from pathlib import Path
from typing import Any

from covshift.common import plugins
from covshift.common.messages import one_line
from covshift.methods.fit import Predictor

# Any covshift has these, so a pickle may use them without their being named.
OWN_PACKAGES = frozenset({"covshift", "cloudpickle", "numpy", "pandas", "scipy"})


def place_of(spec: str) -> str:
    """The file or the module of `FILE.py[:CLASS]` or `MODULE[:CLASS]`."""
    return spec if spec.endswith(".py") else spec.rpartition(":")[0] or spec


def short_name(spec: str) -> str:
    """What a user must name again: a file's name, wherever it now lies, or a package."""
    place = place_of(spec)
    return Path(place).name if place.endswith(".py") else place.partition(".")[0]


def require_named(needed: Iterable[str], named: Sequence[str]) -> None:
    """Refuse unless the user has named all of the code that a folder needs."""
    needed, given = list(needed), [short_name(spec) for spec in named]
    if absent := [name for name in needed if name not in given]:
        names = list(dict.fromkeys([*named, *absent]))
        options = " ".join(f"--plugin {shlex.quote(name)}" for name in names)
        raise ValueError(
            one_line(
                f"this model runs code of {' and '.join(absent)}. If you trust the folder, name "
                f"that code: {options}, or load_model(folder, plugins={names})"
            )
        )


def pack(predictor: Predictor, specs: Sequence[Any]) -> tuple[bytes, dict[str, str]]:
    """The pickle, and for each name that must be given to load it, its module's present name."""
    from cloudpickle import CloudPickler

    modules = set()

    class Watching(CloudPickler):
        def reducer_override(self, value: Any) -> Any:
            if inspect.isclass(value) or inspect.isfunction(value):
                modules.add(value.__module__ or "builtins")
            return super().reducer_override(value)

    content = io.BytesIO()
    Watching(content).dump(predictor)
    places = [place_of(spec) for spec in specs if isinstance(spec, str) and plugins.is_path(spec)]
    packages = {module.partition(".")[0] for module in modules}
    places = places or sorted(packages - OWN_PACKAGES - sys.stdlib_module_names) or ["covshift"]
    return content.getvalue(), {short_name(place): _imported(place) for place in places}


def unpack(content: bytes, needed: dict[str, str], named: Sequence[str]) -> Predictor:
    require_named(needed or ["covshift"], named)
    loaded = {short_name(spec): _imported(place_of(spec)) for spec in named}
    # A file's module is named after its path, which may have changed.
    moved = {module: loaded[name] for name, module in needed.items() if name.endswith(".py")}

    def allowed(module: str) -> str:
        module = moved.get(module, module)
        package = module.partition(".")[0]
        if module.startswith(f"{plugins.__name__}.") and module not in loaded.values():
            raise ValueError("this model runs code of another file too; add it with --plugin")
        if package not in {*sys.modules, *OWN_PACKAGES, *sys.stdlib_module_names}:
            require_named([package], named)
        return module

    class Guarded(pickle.Unpickler):
        def find_class(self, module: str, name: str) -> Any:
            if name == "subimport":  # cloudpickle's way to a module that a function uses
                return lambda wanted: import_module(allowed(wanted))
            return super().find_class(allowed(module), name)

    try:
        return Guarded(io.BytesIO(content)).load()
    except ValueError:
        raise
    except Exception as error:  # the plug-in's own code, which may have changed in any way
        raise ValueError(
            f"the model does not fit the code that was named ({plugins.describe_error(error)}); "
            "repeat `covshift compare`"
        ) from error


def _imported(place: str) -> str:
    """Import a file or a module, and return its name in `sys.modules`."""
    return plugins.load(f"{place}:__name__")

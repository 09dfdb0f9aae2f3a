import ast
import subprocess
import sys
import tomllib
from collections import Counter, defaultdict
from graphlib import TopologicalSorter
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PACKAGES = ("benchmark", "baselines", "methods", "datasets", "common")  # each imports later ones


def imports(path):
    """The covshift modules that a file imports anywhere, as paths from the root."""
    for node in ast.walk(ast.parse(path.read_text("utf-8"))):
        names = [alias.name for alias in node.names] if isinstance(node, ast.Import) else []
        if isinstance(node, ast.ImportFrom):
            assert node.level == 0, f"{path} has a relative import"
            names = [f"{node.module}.{alias.name}" for alias in node.names]
        for parts in (name.split(".")[1:] for name in names if name.startswith("covshift.")):
            place = ROOT.joinpath(*parts)
            yield parts if place.is_dir() or place.with_suffix(".py").exists() else parts[:-1]


@pytest.mark.parametrize("package", PACKAGES)
def test_imports_run_one_way(package):
    """Between the source folders, and between the subfolders and loose modules of each."""
    graph = defaultdict(set)
    for path in (ROOT / package).rglob("*.py"):
        own = path.relative_to(ROOT).with_suffix("").parts[1]
        for folder, *inner in imports(path):
            assert folder in PACKAGES[PACKAGES.index(package) :], path
            if folder == package:
                graph[own] |= {inner[0] if inner else "__init__"} - {own}
    assert graph
    TopologicalSorter(graph).prepare()  # raises an error that names any cycle


def test_no_two_classes_share_a_name():
    trees = [
        ast.parse(path.read_text("utf-8")) for p in PACKAGES for path in (ROOT / p).rglob("*.py")
    ]
    names = Counter(n.name for tree in trees for n in tree.body if isinstance(n, ast.ClassDef))
    assert [name for name, count in names.items() if count > 1] == []


def test_every_folder_of_code_is_installed():
    listed = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["setuptools"]["packages"]
    folders = {path.parent for package in PACKAGES for path in (ROOT / package).rglob("*.py")}
    assert set(listed) == {".".join(["covshift", *f.relative_to(ROOT).parts]) for f in folders}


def test_help_loads_no_heavy_library():
    code = (
        "import atexit, sys; from covshift.benchmark.cli import main;"
        "atexit.register(lambda: print(*sys.modules, file=sys.stderr)); main(['--help'])"
    )
    done = subprocess.run([sys.executable, "-P", "-c", code], capture_output=True, text=True)
    assert "leaderboard" in done.stdout
    assert "typer" in done.stderr.split()
    assert not {"torch", "numpy", "pandas", "pyarrow", "sklearn"} & set(done.stderr.split())

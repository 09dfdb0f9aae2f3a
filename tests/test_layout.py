import ast
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
MAY_IMPORT = {
    "common": {"common"},
    "datasets": {"datasets", "common"},
    "methods": {"methods", "datasets", "common"},
    "baselines": {"baselines", "methods"},
    "benchmark": {"benchmark", "baselines", "methods", "datasets", "common"},
}


def imported_names(path):
    for node in ast.walk(ast.parse(path.read_text("utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            assert node.level == 0, f"{path} has a relative import"
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


@pytest.mark.parametrize("package", MAY_IMPORT)
def test_imports_run_one_way(package):
    paths = list((ROOT / package).rglob("*.py"))
    assert paths
    for path in paths:
        used = {name.split(".")[1] for name in imported_names(path) if name.startswith("covshift.")}
        assert used <= MAY_IMPORT[package], path


def test_every_folder_of_code_is_installed():
    listed = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["setuptools"]["packages"]
    folders = {path.parent for package in MAY_IMPORT for path in (ROOT / package).rglob("*.py")}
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

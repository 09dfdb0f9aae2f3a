"""Made-up runs whose right answers are known."""

import shutil
import subprocess
import zlib
from dataclasses import replace

import numpy as np
import pytest

from covshift.benchmark.analysis.run import assemble
from covshift.benchmark.records.manifest import Cell, Manifest, TaskInfo
from covshift.benchmark.records.record import Record, to_table


def role(method):
    control = method in ("constant", "ridge", "boosting", "catboost")
    return "oracle" if method.startswith("oracle") else "control" if control else "method"


def made_up(methods, *, tasks=("t",), models=("linear",), seeds=10, trials=1, **presentation):
    """A run in which `methods[name](task, seed, trial)` gives each fit.

    A fit is its test scores, a dict of record fields, or None for one that was never trained.
    Where the models differ, `methods[name]` is a dict with a function for each.
    """
    tasks = [TaskInfo(t, t, "mse") if isinstance(t, str) else t for t in tasks]
    fixed = presentation.pop("fixed", {})
    suite = presentation.pop("suite", "made-up")
    own_model = presentation.pop("own_model", ())
    cells, records = [], []
    for task in tasks:
        for method, fit in methods.items():
            for model in models:
                name = f"{suite}/{task.name}/{method}/{model}"
                keys = {s: [f"{name}/{s}/{t}" for t in range(trials)] for s in range(seeds)}
                base = "rsw-mip" if method in fixed else method
                cell = Cell(task.name, method, model, role(method), base, keys)
                own = method if method in own_model else None
                cells.append(replace(cell, fixed=fixed.get(method, {}), own_model=own))
                for seed, trial in np.ndindex(seeds, trials):
                    found = (fit[model] if isinstance(fit, dict) else fit)(task.name, seed, trial)
                    if found is not None:
                        head = (keys[seed][trial], task.name, method, model, seed)
                        records.append(Record(*head, **_fields(found, trial)))
    title = presentation.pop("title", suite.capitalize())
    manifest = Manifest(suite, title, {task.name: task for task in tasks}, cells, **presentation)
    return assemble(manifest, to_table(records))


def _fields(found, trial):
    found = found if isinstance(found, dict) else {"test_scores": found}
    scores = list(found.get("test_scores", []))
    return {
        "params": {"strength": 10.0**trial},
        "outcome": "done",
        "train": 0.5,
        "validation": 1.0,
        "robust": 1.0,
        "test_envs": [f"e{i}" for i in range(len(scores))],
        "test_rows": [200] * len(scores),
        "test_half_a": scores,
        "test_half_b": scores,
        "test_errors": [0.0] * len(scores),
        "seconds": 2.0,
    } | found


def around(level, noise=0.01, envs=3, **fields):
    """Fits whose scores rise by 0.1 an environment to a worst case of about `level`."""

    def fit(task, seed, trial):
        rng = np.random.default_rng([seed, trial, zlib.crc32(f"{task} {level}".encode())])
        scores = level - 0.1 * np.arange(envs)[::-1] + noise * rng.normal()
        return {"test_scores": scores.tolist(), "validation": rng.uniform(0.4, 0.6)} | fields

    return fit


@pytest.fixture(name="made_up", scope="session")
def made_up_fixture():
    return made_up


@pytest.fixture(name="around", scope="session")
def around_fixture():
    return around


@pytest.fixture
def pdflatex(tmp_path):
    """Compile LaTeX in an article that loads booktabs alone, and return the log."""
    if not shutil.which("pdflatex"):
        pytest.skip("needs pdflatex")

    def compiled(body):
        preamble = r"\documentclass{article}\usepackage{booktabs}\begin{document}"
        (tmp_path / "paper.tex").write_text(f"{preamble}\n{body}\n\\end{{document}}", "utf-8")
        command = ["pdflatex", "-interaction=nonstopmode", "-halt-on-error", "paper.tex"]
        done = subprocess.run(
            command, cwd=tmp_path, capture_output=True, text=True, errors="replace"
        )
        assert done.returncode == 0, done.stdout[-1500:]
        return done.stdout

    return compiled


@pytest.fixture(scope="session")
def real_run():
    """Twelve real tables. Trees halve ERM's loss, and `robust` gains on the first six alone."""
    periods = ["baseball", "bike-sharing", "electricity", "gas-drift", "gas-turbine", "rodents"]
    names = [*periods, "aqsoldb", "maize", "parkinsons", "sachs", "support2", "wearables"]

    def fit(factor, skipped=()):
        def one(task, seed, trial):
            k = names.index(task)
            if task in skipped:
                return {"outcome": "skipped", "reason": "it needs environments"}
            return {"test_scores": [0.0, 10.0 ** (k % 4) * factor(k)], "held_out": 1.0}

        return one

    def on_both(factor, skipped=()):
        return {
            "linear": fit(lambda k: 2 * factor(k), skipped),
            "trees": fit(factor, skipped),
        }

    methods = {
        "erm": on_both(lambda k: 1),
        "robust": on_both(lambda k: 0.81 if k < 6 else 1.1),
        "irm": on_both(lambda k: 1.5, skipped=names[:6]),
        "rsw-mip": on_both(lambda k: 1.3),
        "stack": fit(lambda k: 0.8),
        "catboost": fit(lambda k: 1.25),
        "oracle-target": on_both(lambda k: 0.25 if k % 2 else 0.75),
    }
    return made_up(
        methods,
        tasks=[TaskInfo(name, name, "rmse", shared_test_rows=True) for name in names],
        models=["linear", "trees"],
        seeds=1,
        suite="real",
        own_model=["stack", "catboost"],
    )

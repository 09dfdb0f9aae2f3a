import sys
from pathlib import Path

import numpy as np
import pytest

import covshift.baselines as baselines
from covshift.benchmark import publish
from covshift.benchmark.records.store import Store
from covshift.benchmark.runs import load_run
from covshift.benchmark.suites import reader
from covshift.benchmark.suites.suite import MethodEntry, Study, Suite
from covshift.benchmark.sweep.runner import Resources, run_suite
from covshift.datasets import DataUnavailable, get_task
from covshift.methods import get_method, registry

RESULTS = Path(__file__).parents[2] / "results"
BUDGET = "seeds = 2\nfirst_seed = 1000\ntrials = 2\n"


@pytest.fixture
def suites(tmp_path, monkeypatch, covshift, trained):
    """Two small suites in place of the bundled ones, which share ridge on sim1-r2."""
    paths = {name: tmp_path / f"{name}.toml" for name in ("one", "two")}
    others = [name for name in registry.method_names() if name not in ("erm", "ridge")]
    paths["one"].write_text(f'{BUDGET}tasks = ["sim1-r2"]\nmethods = ["erm", "ridge", "*"]')
    paths["two"].write_text(f'{BUDGET}tasks = ["sim1-r2", "sim1-r3"]\nmethods = ["ridge"]')
    paths["unpublished"] = tmp_path / "unpublished.toml"
    paths["unpublished"].write_text(f"methods = {others}")
    monkeypatch.setattr(reader, "bundled_suites", lambda: paths)
    monkeypatch.setattr(publish, "PUBLISHED", ("one", "two"))
    (tmp_path / "results").mkdir()
    return paths


def update(**options):
    chosen = [reader.load_suite(name) for name in publish.PUBLISHED]
    return publish.update(chosen, Path("results"), Resources(), **options)


def files():
    paths = [path for path in Path("results").rglob("*.*") if path.name != ".lock"]
    return {path: (path.read_bytes(), path.stat().st_mtime_ns) for path in paths}


def test_a_new_baseline_costs_only_its_own_fits_and_is_ranked(
    suites, covshift, trained, plugin, monkeypatch, request
):
    assert covshift("leaderboard", "--check")[0] == 1
    assert covshift("leaderboard")[0] == 0
    assert len(trained) == 2 + 4 + 4
    before = files()
    trained.clear()
    assert covshift("leaderboard")[0] == covshift("leaderboard", "--check")[0] == 0
    assert (trained, files()) == ([], before)

    folder = Path(plugin().rpartition(":")[0]).parent
    monkeypatch.setattr(baselines, "__path__", [*baselines.__path__, str(folder)])
    monkeypatch.setattr(registry, "_registered", registry._registered.__wrapped__)
    request.addfinalizer(lambda: sys.modules.pop("covshift.baselines.Shrunk"))
    assert "one: 4 fits are missing or stale (shrunk)" in covshift("leaderboard", "--check")[2]
    assert covshift("leaderboard")[0] == 0
    assert [job.method.name for job in trained] == ["shrunk"] * 4
    page = Path("results/LEADERBOARD.md")
    assert "shrunk" in page.read_text("utf-8")

    page.write_text("edited by hand")
    assert f"{page} does not match" in covshift("leaderboard", "--check")[2]
    assert page.read_text() == "edited by hand"


def test_stale_records_are_replaced(suites, trained):
    update()
    suites["two"].write_text(suites["two"].read_text() + "\nmethod.ridge.first.strength = 3.0")
    trained.clear()
    run = update()[1]
    assert [job.setting for job in trained] == [{"strength": 3}] * 4
    stored = Store(Path("results/two")).read_records()["key"].to_pylist()
    assert sorted(stored) == sorted(run.frame["key"])


def test_a_run_folder_is_taken_up_without_training(suites, trained):
    for name in publish.PUBLISHED:
        run_suite(reader.load_suite(name), "elsewhere")
    trained.clear()
    runs = update(sources=[Path("elsewhere")])
    assert (trained, [run.problems() for run in runs]) == ([], [[], []])
    with pytest.raises(FileNotFoundError, match="holds no run"):
        update(sources=[Path("misspelt")])


def test_data_that_cannot_be_had_keeps_its_published_rows(suites, trained, monkeypatch, caplog):
    def prepare(task):
        if task.name == "sim1-r3":
            raise DataUnavailable("no mirror answers")

    before = update()[1].frame.query("task == 'sim1-r3'")
    suites["two"].write_text(suites["two"].read_text() + "\nmethod.ridge.first.strength = 3.0")
    monkeypatch.setattr(type(get_task("sim1-r3")), "prepare", prepare)
    trained.clear()
    update()
    after = load_run("results/two").frame.query("task == 'sim1-r3'")
    assert after[["key", "validation"]].equals(before[["key", "validation"]])
    assert {job.task.name for job in trained} == {"sim1-r2"}
    assert "Skipping sim1-r3" in caplog.text


@pytest.mark.parametrize("method", ["ridge", "stg", "rsw-mip"])
def test_a_published_fit_can_be_trained_again_from_its_record(tmp_path, method):
    if not Store(RESULTS / "table1").has_run():
        pytest.skip("results/table1 has been removed for a rebuild")
    frame = load_run(RESULTS / "table1").frame
    fit = frame.query(f"method == '{method}' and task == 'sim1-r2' and trial == 0").iloc[0]
    entry = MethodEntry(method, get_method(method), params=fit.params)
    study = Study(get_task(fit.task), [entry], [fit.model], [int(fit.seed)], trials=1)
    again = run_suite(Suite("again", "Again", [study]), tmp_path, Resources(1)).frame.iloc[0]
    assert again.key == fit.key
    np.testing.assert_allclose(again.test_scores, fit.test_scores, rtol=0.01)

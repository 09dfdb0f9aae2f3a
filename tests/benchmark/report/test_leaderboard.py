import shutil
import zlib
from dataclasses import replace

import pytest

from covshift.benchmark.analysis.results import Results
from covshift.benchmark.analysis.standings import tracks
from covshift.benchmark.records.manifest import TaskInfo
from covshift.benchmark.report.leaderboard.blocks import Blocks
from covshift.benchmark.report.leaderboard.board import Board
from covshift.benchmark.report.leaderboard.render import render_leaderboard


@pytest.fixture(scope="module")
def runs(made_up, around):
    """Two suites on the same simulations. `guest` lacks one of them."""
    settings = [TaskInfo(f"sim{i}", "simulation", "mse") for i in range(2)]

    def suite(name, levels):
        methods = {method: around(level) for method, level in levels.items()}
        methods["guest"] = lambda task, *fit: None if task == "sim0" else around(0.4)(task, *fit)
        return made_up(methods, tasks=settings, suite=name)

    shared = {"erm": 2, "constant": 2.5, "oracle-stable": 0.3}
    return [suite("table1", shared | {"old": 3}), suite("simulations", shared | {"new": 1})]


@pytest.fixture(scope="module")
def blocks(runs, real_run):
    return Blocks(Board([*runs, real_run]))


def block(request):
    return f"Before.\n\n<!-- covshift: {request} -->\nold\n<!-- /covshift -->\n\nAfter.\n"


def test_suites_that_share_tasks_rank_together_in_whole_counts(runs):
    (track,) = tracks(map(Results, runs))
    assert track.ordered(track.field) == ["new", "erm", "constant", "old"]
    assert [track.mean_rank(method) for method in ("new", "old")] == [1, 4]
    assert track.ratio("new") == pytest.approx(0.5, abs=0.01)
    assert (track.tally("new"), track.tally("old")) == ({"win": 2}, {"loss": 2})
    assert track.tally("guest") == {"win": 1}, "it is tested where it ran, but moves no rank"


def test_models_families_variants_and_real_data_stay_out_of_each_others_ranking(made_up, around):
    digits = TaskInfo("digits", "digits", "mse", image=True, shared_test_rows=True)
    houses = TaskInfo("houses", "houses", "rmse", shared_test_rows=True)
    variants = made_up({"rsw-e2": around(1)}, tasks=["v"], varies="n_envs")
    mlp = made_up({"m": around(1)}, tasks=["t", digits, houses], models=["mlp"])
    linear = made_up({"m": around(1)})
    found = tracks(map(Results, [variants, mlp, linear, linear]))
    assert [(*track.tasks, track.model, len(track.summaries)) for track in found] == [
        ("t", "mlp", 1),
        ("digits", "mlp", 1),
        ("t", "linear", 1),
    ]


def test_the_leaderboard_opens_with_its_result_and_keeps_the_tracks_apart(runs, real_run, tmp_path):
    frame = real_run.frame.replace({"method": {"robust": "peeks"}}).assign(weighted=1.0)
    cells = [
        replace(c, method=c.method.replace("robust", "peeks")) for c in real_run.manifest.cells
    ]
    manifest = replace(real_run.manifest, suite="real-target", cells=cells)
    render_leaderboard(
        [*runs, replace(real_run, manifest=manifest, frame=frame), real_run], tmp_path
    )
    _, opening, *others = (tmp_path / "LEADERBOARD.md").read_text("utf-8").split("\n## ")
    assert "On 12 real tables, the best is stack." in opening
    assert "the best is new, with 0.50 times" in opening
    assert "RSW at its best" in opening
    having = [section.partition("\n")[0] for section in others if "peeks" in section]
    assert having == ["With unlabelled target rows"]
    figures = {path.stem for path in tmp_path.glob("figures/*.svg")}
    assert figures == {"real-tables", "critical-difference", "heat-map", "choices"}


def test_rendering_again_changes_no_file_whatever_packed_it(made_up, around, tmp_path, monkeypatch):
    runs = [made_up({"erm": around(1), "m": around(2)}, figures=["boxplot"])]
    assert tmp_path / "here/LEADERBOARD.md" in render_leaderboard(runs, tmp_path / "here")
    clone = shutil.copytree(tmp_path / "here", tmp_path / "a clöne")
    board = clone / "LEADERBOARD.md"
    board.write_bytes(board.read_bytes().replace(b"\n", b"\r\n"))
    compress = zlib.compress
    monkeypatch.setattr(zlib, "compress", lambda content, level: compress(content, 1))
    assert render_leaderboard(runs, clone) == []

    before = {path: path.read_bytes() for path in clone.rglob("*.*")}
    other = [made_up({"erm": around(1), "m": around(0.5)}, figures=["boxplot"])]
    stale = {path.name for path in render_leaderboard(other, clone, check=True)}
    assert {"LEADERBOARD.md", "index.html", "boxplot-linear-validation.svg"} < stale
    assert before == {path: path.read_bytes() for path in clone.rglob("*.*")}


def test_figures_of_other_records_are_removed(made_up, around, tmp_path):
    old = [tmp_path / name for name in ("figures/heat-map.svg", "made-up/figures/bias.svg")]
    for path in old:
        path.parent.mkdir(parents=True)
        path.write_text("old")
    render_leaderboard([made_up({"erm": around(1)}, seeds=1)], tmp_path)
    assert not any(path.exists() for path in old)


@pytest.mark.parametrize(
    ("request_", "present", "absent"),
    [
        ("conclusions", "the best is stack", "|"),
        ("conclusions suite=table1", "the best is ERM", "stack"),
        ("ranking", "robust on linear", "sim0"),
        ("ranking top=1", "CatBoost (control)", "robust on"),
        ("ranking methods=robust:linear caption=no", "| robust on linear | 7 ", "stack"),
        ("tables methods=stack,erm:trees against=catboost", "0.640", "robust"),
        ("summary suite=real", "ERM (trees model", "Periods"),
        ("shift", "More shift (6)", "stack"),
        ("shift by=kind models=trees methods=robust", "0.810", "linear"),
        ("shift by=size gap=validation", "validation loss", "Periods"),
        ("choices", "0.50 for trees", "!["),
        ("headline tracks=linear", "| guest", "real tables"),
        ("time", "3.0 min", "stack"),  # 90 fits of 2 seconds
        (
            "scores suite=table1 tasks=sim1 methods=erm rules=default,oracle caption=no",
            "sim1: worst<br>oracle",
            "Bold",
        ),
        ("versus suite=simulations against=control methods=new", "Constant on sim0", "guest"),
        ("diagnostics suite=table1 show=fit methods=erm", "0.500", "guest"),
        ("scores suite=extended", "\nold\n", "|"),
    ],
)
def test_a_block_is_rendered_from_the_records(blocks, request_, present, absent):
    text = blocks.refresh(block(request_), "README.md")
    assert text.startswith("Before.") and text.endswith("After.\n")
    body = text.partition("-->")[2]
    assert present in body
    assert absent not in body


def test_a_hand_edit_of_a_block_is_noticed_and_an_example_is_left_alone(made_up, around, tmp_path):
    runs, page = [made_up({"erm": around(1)}, seeds=2)], tmp_path / "README.md"
    example = f"```markdown\n{block('time')}```\n"
    page.write_text(example + block("time"), "utf-8")
    render_leaderboard(runs, tmp_path / "results", [page])
    assert page.read_text("utf-8").startswith(example)
    assert render_leaderboard(runs, tmp_path / "results", [page], check=True) == []
    page.write_text(page.read_text("utf-8").replace("4.0 s", "1.0 s"), "utf-8")
    assert render_leaderboard(runs, tmp_path / "results", [page], check=True) == [page]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (block("score suite=table1"), "did you mean 'scores'"),
        (block("scores suite=tabel1"), "did you mean 'table1'"),
        (block("scores suite=table1 methods=emr"), "did you mean 'erm'"),
        (block("scores suite=table1 method=erm"), "did you mean 'methods'"),
        (block("scores"), "suite"),
        (block("ranking methods=stak"), "did you mean 'stack'"),
        (block("ranking top=few"), "whole number"),
        (block("ranking suite=table1"), "several real tables"),
        (block("tables against=erm"), "several models"),
        ("<!-- covshift: time -->\nprose that must not be lost\n" + block("time"), "lacks its"),
    ],
)
def test_a_faulty_block_is_refused_with_its_cause(blocks, text, message):
    with pytest.raises(ValueError, match=f"README.md.*{message}"):
        blocks.refresh(text, "README.md")

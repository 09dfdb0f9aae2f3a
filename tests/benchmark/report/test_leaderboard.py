import shutil

import pytest

from covshift.benchmark.analysis.references import BEST_CONTROL, ERM
from covshift.benchmark.analysis.results import Results
from covshift.benchmark.analysis.standings import tracks
from covshift.benchmark.records.manifest import TaskInfo
from covshift.benchmark.report import files
from covshift.benchmark.report.leaderboard import render_leaderboard


@pytest.fixture(scope="module")
def runs(made_up, around):
    """`simulated` wins four settings of one simulator, and `real` wins two real tables."""

    def suite(name, tasks, levels, **options):
        methods = {method: around(level) for method, level in levels.items()}
        return made_up(methods, tasks=tasks, suite=name, **options)

    shared = {"erm": 2, "constant": 2.5, "oracle-stable": 0.3}
    settings = [TaskInfo(f"sim{i}", "simulation", "mse") for i in range(4)]
    return [
        suite("table1", settings, shared | {"simulated": 1, "real": 3}),
        suite("figure1", ["a", "b"], shared | {"simulated": 3, "real": 1, "guest": 0.5}),
    ]


def block(request):
    return f"Before.\n\n<!-- covshift: {request} -->\nold\n<!-- /covshift -->\n\nAfter.\n"


def refreshed(runs, folder, text):
    page = folder / "README.md"
    page.write_text(text, "utf-8")
    render_leaderboard(runs, folder / "results", [page])
    return page.read_text("utf-8")


def test_settings_of_one_simulator_do_not_outvote_the_real_data(runs):
    track = tracks(map(Results, runs))["linear"]
    assert track.mean_rank("real") == pytest.approx((4 + 1 + 1) / 3)
    assert track.mean_rank("simulated") == pytest.approx((1 + 4 + 4) / 3)
    assert track.votes("simulated", track.verdicts(ERM)) == [1, 0, 2]
    assert track.votes("erm", track.verdicts(BEST_CONTROL)) == [3, 0, 0]


def test_a_method_that_lacks_tasks_is_listed_apart_and_moves_no_rank(runs):
    track = tracks(map(Results, runs))["linear"]
    assert track.order() == [["erm", "real", "constant", "simulated"], ["guest"]]
    assert track.mean_rank("guest") == track.mean_rank("real", "a") == 1


def test_models_images_and_variants_are_kept_out_of_each_others_ranking(made_up, around):
    tasks = ["t", TaskInfo("digits", "digits", "mse", image=True)]
    variants = made_up({"rsw-e2": around(1)}, tasks=["v"], varies="n_envs")
    runs = [made_up({"m": around(1)}, tasks=tasks, models=["mlp"]), made_up({"m": around(1)})]
    found = tracks(map(Results, [variants, *runs, runs[1]]))
    assert {name: len(track.summaries) for name, track in found.items()} == {
        "linear": 1,
        "mlp": 1,
        "mlp on images": 1,
    }


def test_rendering_again_changes_no_file_and_draws_nothing(made_up, around, tmp_path, monkeypatch):
    runs = [made_up({"erm": around(1), "m": around(2)}, figures=["boxplot"])]
    assert tmp_path / "here/LEADERBOARD.md" in render_leaderboard(runs, tmp_path / "here")
    clone = shutil.copytree(tmp_path / "here", tmp_path / "a clöne")
    board = clone / "LEADERBOARD.md"
    board.write_bytes(board.read_bytes().replace(b"\n", b"\r\n"))
    monkeypatch.delattr(files, "draw")
    assert render_leaderboard(runs, clone) == []

    before = {path: path.read_bytes() for path in clone.rglob("*.*")}
    other = [made_up({"erm": around(1), "m": around(0.5)}, figures=["boxplot"])]
    stale = {path.name for path in render_leaderboard(other, clone, check=True)}
    assert {"LEADERBOARD.md", "index.html", "boxplot-linear-validation.png"} < stale
    assert before == {path: path.read_bytes() for path in clone.rglob("*.*")}


def test_blocks_are_rendered_from_the_records_and_a_hand_edit_is_noticed(runs, tmp_path):
    requests = [
        "headline",
        "time",
        "scores suite=figure1 tasks=b methods=real,erm rules=default,oracle caption=no",
        "versus suite=table1 against=control tasks=sim0 methods=simulated",
        "diagnostics suite=table1 show=fit methods=erm",
        "scores suite=extended",
    ]
    text = refreshed(runs, tmp_path, "".join(map(block, requests)))
    headline, time, scores, versus, diagnostics, unpublished = text.split("Before.")[1:]
    assert "(1.0)" in headline and "2 / 0 / 1" in headline
    assert "6.7 min" in time  # 200 fits of 2 seconds
    assert "b: worst<br>oracle" in scores and "guest" not in scores and "Bold" not in scores
    assert "win" in versus and "constant on sim0" in versus
    assert "0.500" in diagnostics
    assert "\nold\n" in unpublished
    assert text.count("After.") == len(requests)

    page, results = tmp_path / "README.md", tmp_path / "results"
    assert render_leaderboard(runs, results, [page], check=True) == []
    page.write_text(text.replace("6.7 min", "1.0 min"), "utf-8")
    assert render_leaderboard(runs, results, [page], check=True) == [page]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (block("score suite=table1"), "did you mean 'scores'"),
        (block("scores suite=tabel1"), "did you mean 'table1'"),
        (block("scores suite=table1 methods=emr"), "did you mean 'erm'"),
        (block("scores suite=table1 method=erm"), "did you mean 'methods'"),
        (block("scores"), "suite"),
        ("<!-- covshift: time -->\nprose that must not be lost\n" + block("time"), "lacks its"),
    ],
)
def test_a_faulty_block_is_refused_with_its_cause(made_up, around, tmp_path, text, message):
    with pytest.raises(ValueError, match=f"README.md.*{message}"):
        refreshed([made_up({"erm": around(1)}, suite="table1", seeds=1)], tmp_path, text)
    assert (tmp_path / "README.md").read_text() == text

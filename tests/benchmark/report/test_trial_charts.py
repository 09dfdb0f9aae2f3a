import numpy as np
import pytest

from covshift.benchmark.analysis.results import Results
from covshift.benchmark.records.manifest import TaskInfo
from covshift.benchmark.report.charts import charts, check_figure
from covshift.benchmark.report.drawing.canvas import Label
from covshift.benchmark.report.drawing.figures import picture
from covshift.benchmark.report.output import write_all
from covshift.benchmark.report.plots import file_label


def fit(task, seed, trial):
    level = {"t": 1.0, "u": 1000.0}[task]
    params = {"strength": [0, 0.1, 10][trial], "kernel": ["$a", None, "$a"][trial], "steps": 5}
    return {"params": params, "test_scores": [0.0, level * (1 + trial)], "validation": 3.0 - trial}


def plots(run, request):
    return [plot for chart in charts(Results(run), request) for plot in chart.plots]


def test_sensitivity_shows_every_trial_of_what_varies(made_up):
    run = made_up({"m": fit}, seeds=2, trials=3)
    kernel, strength = plots(run, "sensitivity")
    assert plots(run, "sensitivity:strength") == [strength]
    assert (kernel.categories, kernel.series[0].x) == (["$a", "null"], [0, 1, 0] * 2)
    assert strength.series[0].x == pytest.approx([0, 0.1, 10] * 2)
    assert [line.y for line in strength.references] == [[1, 2, 3], [3, 2, 1]]


def test_over_several_tasks_sensitivity_is_relative_to_the_median_trial(made_up):
    (plot,) = plots(made_up({"m": fit}, tasks="tu", seeds=1, trials=3), "sensitivity:strength")
    assert plot.series[0].y == [0.5, 1, 1.5] * 2


def test_variants_of_a_method_share_one_sensitivity_plot(made_up, around):
    fixed = {f"e{n}": {"n_envs": n} for n in (2, 8)}
    methods = {name: around(1, params=own) for name, own in fixed.items()}
    (plot,) = plots(made_up(methods, seeds=1, fixed=fixed), "sensitivity")
    assert (plot.title, plot.series[0].x) == ("RSW-MIP", [2, 8])


def test_selection_sets_each_held_out_score_against_the_worst_test_score(made_up):
    def scored(task, seed, trial):
        return {"test_scores": [0.5 + trial / 4, 1], "validation": trial / 2, "held_out": trial / 8}

    run = made_up({"m": scored}, tasks=[TaskInfo("t", "t", "accuracy")], seeds=1, trials=2)
    found = [(plot.series[0].x, plot.series[0].y) for plot in plots(run, "selection")]
    assert found == [([0, 0.5], [0.5, 0.75]), ([0, 0.125], [0.5, 0.75])]


def test_a_wild_trial_is_counted_instead_of_flattening_the_plot(made_up):
    def wild(task, seed, trial):
        return fit(task, seed, trial) | ({"test_scores": [1e9, 1]} if seed == trial == 0 else {})

    (chart,) = charts(Results(made_up({"m": wild}, seeds=3, trials=3)), "sensitivity:strength")
    texts = [mark.text for mark in picture(chart).marks if isinstance(mark, Label)]
    assert "Off the axis: 1 trial" in texts
    assert {"1", "2", "3"} <= set(texts), "the axis spans the other trials"


@pytest.mark.parametrize(
    ("request_", "reason"),
    [
        ("bias", "it needs a simulated task"),
        ("weightings", "it needs variants"),
        ("sensitivity:strenght", "did you mean 'strength'"),
    ],
)
def test_a_figure_that_cannot_be_had_is_said(made_up, tmp_path, caplog, request_, reason):
    write_all(made_up({"m": fit}, seeds=1, trials=3), tmp_path, [request_])
    assert reason in caplog.text
    assert f"The figure {request_} is not drawn" in (tmp_path / "report.html").read_text("utf-8")


def test_only_sensitivity_takes_a_hyperparameter():
    with pytest.raises(ValueError, match="only the figure sensitivity"):
        check_figure("boxplot:lr")


def test_any_model_label_gives_a_figure_in_the_folder_that_stays_while_current(made_up, tmp_path):
    run = made_up({"m": fit}, models=["../$n<e>t:1"], seeds=1, trials=3)
    write_all(run, tmp_path, ["sensitivity:kernel"])
    assert len(list((tmp_path / "figures").glob("sensitivity-*-kernel-trials.png"))) == 1
    assert write_all(run, tmp_path) == []
    write_all(made_up({"m": fit}, seeds=1, trials=3), tmp_path)
    assert not list((tmp_path / "figures").iterdir())


def test_file_labels_are_safe_and_differ_even_where_case_does_not_count():
    rng = np.random.default_rng(1000)
    labels = {"".join(rng.choice(list("aA/\\.:* é"), rng.integers(1, 4))) for _ in range(300)}
    labels |= {"x" * 300, "x" * 301}
    names = [file_label(label, labels).casefold() for label in labels]
    assert len(set(names)) == len(labels)
    assert all(name.isidentifier() and name.isascii() and len(name) < 50 for name in names)
    assert file_label("ExtraTreesRegressor") == "ExtraTreesRegressor"

import io
import itertools

import numpy as np
import pytest
from matplotlib import style
from matplotlib.backends.backend_agg import FigureCanvasAgg
from PIL import Image

from covshift.benchmark.analysis.results import Results
from covshift.benchmark.records.manifest import TaskInfo
from covshift.benchmark.report import drawing
from covshift.benchmark.report.charts import FIGURES, charts
from covshift.benchmark.report.palette import style_of
from covshift.methods.registry import method_names

BIAS = {"e0": 2.0, "e1": -2.0, "e2": 1.5}


def only_plot(run, kind, index=0):
    (chart,) = charts([Results(run)], kind)
    return chart.plots[index]


def laid_out(chart):
    with style.context(["default", drawing.STYLE]):
        figure = drawing._figure(chart)
        FigureCanvasAgg(figure).draw()
    return figure


@pytest.mark.parametrize(("metric", "worst"), [("mse", 0.9), ("accuracy", 0.7)])
def test_a_box_spans_the_environments_and_a_control_marks_its_worst(made_up, around, metric, worst):
    methods = {"erm": around(0.5, noise=0), "constant": around(0.9, noise=0)}
    plot = only_plot(made_up(methods, tasks=[TaskInfo("t", "t", metric)]), "boxplot")
    assert [(s.label, s.y) for s in plot.series] == [("erm", pytest.approx([0.3, 0.4, 0.5]))]
    assert [(s.label, s.y) for s in plot.references] == [("constant", pytest.approx([worst]))]


def test_error_is_plotted_in_the_order_of_test_bias(made_up, around):
    run = made_up(
        {"m": around(1, noise=0)}, tasks=[TaskInfo("t", "t", "mse", test_bias=BIAS), "real"]
    )
    (chart,) = charts([Results(run)], "bias")
    ((series,),) = [plot.series for plot in chart.plots]
    assert series.x == (-2, 1.5, 2)
    assert series.y == pytest.approx([0.9, 1, 0.8])


def test_variants_form_one_curve_over_the_number_of_weightings(made_up, around):
    methods = {"e8": around(1, noise=0), "e2": around(2, noise=0), "erm": around(3, noise=0)}
    run = made_up(methods, fixed={"e8": {"n_envs": 8}, "e2": {"n_envs": 2}})
    plot = only_plot(run, "weightings", index=1)
    assert [(s.base, s.x, s.y) for s in plot.series] == [("rsw-mip", [2, 8], [2, 1])]
    assert [reference.label for reference in plot.references] == ["erm"]


@pytest.mark.parametrize("kind", ["boxplot", "bias", "train-test"])
def test_variants_of_one_method_look_different(made_up, around, kind):
    methods, fixed = {"e8": around(1), "e2": around(2)}, {"e8": {"n_envs": 8}, "e2": {"n_envs": 2}}
    run = made_up(methods, tasks=[TaskInfo("t", "t", "mse", test_bias=BIAS)], fixed=fixed)
    assert len({style_of(series.base) for series in only_plot(run, kind).series}) == 2


def test_training_and_test_scores_stand_beside_the_ceiling(made_up, around):
    task = TaskInfo("t", "t", "accuracy", ceiling=0.75)
    run = made_up({"m": around(0.625, noise=0, envs=1, train=0.875)}, tasks=[task], seeds=1)
    plot = only_plot(run, "train-test")
    assert plot.series[0].y == [0.875, 0.625]
    assert np.isnan(plot.series[0].errors).all(), "one seed has no error bar"
    assert [(r.label, r.y) for r in plot.references] == [("ceiling", [0.75])]


def test_an_incomplete_method_is_labelled(made_up):
    run = made_up({"m": lambda task, seed, trial: [1.0, 2.0] if seed else None})
    assert only_plot(run, "boxplot").series[0].label == "m (incomplete)"


def test_built_in_methods_all_look_different():
    looks = [style_of(name) for name in method_names()]
    assert len(set(looks)) == len(looks)


@pytest.mark.parametrize("kind", [kind for kind in FIGURES if kind != "sensitivity"])
def test_labels_are_plain_text_inside_the_figure_and_clear_of_each_other(made_up, around, kind):
    names = ["_private", r"$\broken{$", "a_b & $c%", "x" * 200, *(f"method-{i}" for i in range(12))]
    methods = {name: around(1 + i / 10) for i, name in enumerate([*names, "constant"])}
    task = TaskInfo(r"$\broken{$", "t", "rmse", "$", test_bias=BIAS)
    fixed = {"method-0": {"n_envs": 2}, "method-1": {"n_envs": 4}}
    (chart,) = charts([Results(made_up(methods, tasks=[task], seeds=2, fixed=fixed))], kind)
    figure = laid_out(chart)
    axes, (legend,) = figure.axes[0], figure.legends
    stacked = axes.get_yticklabels() if kind in ("boxplot", "train-test") else []
    labels = [*figure.texts, axes.title, axes.xaxis.label, *stacked, *legend.get_texts()]
    assert {"_private", r"$\broken{$"} <= {label.get_text() for label in labels}
    boxes = [label.get_window_extent() for label in labels]
    assert all(figure.bbox.contains(*box.p0) and figure.bbox.contains(*box.p1) for box in boxes)
    assert not any(a.overlaps(b) for a, b in itertools.combinations(boxes, 2))


def test_the_png_keeps_each_methods_exact_colour(made_up, around):
    methods = {name: around(1 + i / 10) for i, name in enumerate(["mixup", "dro", "my-own"])}
    (chart,) = charts([Results(made_up(methods, seeds=1))], "boxplot")
    image = Image.open(io.BytesIO(drawing.draw(chart, "stamp")["png"])).convert("RGB")
    shown = {"#{:02X}{:02X}{:02X}".format(*colour) for _, colour in image.getcolors()}
    assert {"#FFFFFF", *(style_of(name).colour for name in methods)} <= shown


def test_a_far_off_score_is_noted_instead_of_flattening_the_plot(made_up, around):
    run = made_up({"a": around(1), "b": around(1.2), "wild": around(5e4, noise=0)})
    (axes,) = laid_out(*charts([Results(run)], "boxplot")).axes
    assert axes.get_xlim()[1] < 2
    assert [text.get_text() for text in axes.texts] == ["to 5e+04 →"]

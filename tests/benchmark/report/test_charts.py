import io
import itertools
from xml.etree import ElementTree

import numpy as np
import pytest
from PIL import Image

from covshift.benchmark.analysis.results import Results
from covshift.benchmark.records.manifest import TaskInfo
from covshift.benchmark.report.charts import FIGURES, charts
from covshift.benchmark.report.drawing import svg
from covshift.benchmark.report.drawing.axes import linear_axis, log_axis
from covshift.benchmark.report.drawing.canvas import Dots, Label, Stroke, text_width
from covshift.benchmark.report.drawing.figures import picture, plot_panels
from covshift.benchmark.report.drawing.legend import Legend
from covshift.benchmark.report.drawing.palette import COLOURS
from covshift.benchmark.report.drawing.printing import printed

BIAS = {"e0": 2.0, "e1": -2.0, "e2": 1.5}


def only_plot(run, kind, index=0):
    (chart,) = charts(Results(run), kind)
    return chart.plots[index]


@pytest.mark.parametrize(("metric", "worst"), [("mse", 0.9), ("accuracy", 0.7)])
def test_a_box_spans_the_environments_and_a_control_marks_its_worst(made_up, around, metric, worst):
    methods = {"erm": around(0.5, noise=0), "constant": around(0.9, noise=0)}
    plot = only_plot(made_up(methods, tasks=[TaskInfo("t", "t", metric)]), "boxplot")
    assert [(s.label, s.y) for s in plot.series] == [("ERM", pytest.approx([0.3, 0.4, 0.5]))]
    assert [(s.label, s.y) for s in plot.references] == [("Constant", pytest.approx([worst]))]


def test_error_is_plotted_in_the_order_of_test_bias(made_up, around):
    run = made_up(
        {"m": around(1, noise=0)}, tasks=[TaskInfo("t", "t", "mse", test_bias=BIAS), "real"]
    )
    (chart,) = charts(Results(run), "bias")
    ((series,),) = [plot.series for plot in chart.plots]
    assert series.x == (-2, 1.5, 2)
    assert series.y == pytest.approx([0.9, 1, 0.8])


def test_variants_form_one_curve_over_the_number_of_weightings(made_up, around):
    methods = {"e8": around(1, noise=0), "e2": around(2, noise=0), "erm": around(3, noise=0)}
    run = made_up(methods, fixed={"e8": {"n_envs": 8}, "e2": {"n_envs": 2}})
    plot = only_plot(run, "weightings", index=1)
    assert [(s.base, s.x, s.y) for s in plot.series] == [("rsw-mip", [2, 8], [2, 1])]
    assert [reference.label for reference in plot.references] == ["ERM"]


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


def marks(canvas, kind):
    return [mark for mark in canvas.marks if isinstance(mark, kind)]


def extent(label):
    (x, y), width = label.at, text_width(label.text, label.size)
    left = x - width * {"start": 0, "middle": 0.5, "end": 1}[label.anchor]
    return left, y - 0.8 * label.size, left + width, y + 0.2 * label.size


def test_of_many_lines_a_few_have_distinct_colours_and_the_others_are_grey(made_up, around):
    methods = {f"m{i}": around(1 + i) for i in range(20)} | {
        "erm": around(30),
        "rsw-mip": around(40),
    }
    tasks = [TaskInfo(name, name, "mse", test_bias=BIAS) for name in "ab"]
    (chart,) = charts(Results(made_up(methods, tasks=tasks, seeds=1)), "bias")
    colours = {name: one for name, one in Legend(chart).colours.items() if one != "faint"}
    assert set(colours) == {"m0", "m1", "ERM", "RSW-MIP"}
    assert len(set(colours.values())) == 4
    for panel in plot_panels(chart):
        assert len({line.name for line in marks(panel, Stroke) if line.name}) == len(methods)


def test_variants_of_one_method_look_different(made_up, around):
    methods, fixed = {"e8": around(1), "e2": around(2)}, {"e8": {"n_envs": 8}, "e2": {"n_envs": 2}}
    run = made_up(methods, tasks=[TaskInfo("t", "t", "mse", test_bias=BIAS)], fixed=fixed)
    assert len(set(Legend(*charts(Results(run), "bias")).colours.values())) == 2


def test_each_dot_is_named_and_lies_where_its_axis_says(made_up, around):
    run = made_up({"erm": around(0.5, noise=0)}, seeds=1)
    (panel,) = plot_panels(*charts(Results(run), "boxplot"))
    ticks = {label.text: label.at[0] for label in marks(panel, Label)}
    dots = {dot.name: dot.points[0][0] for dot in marks(panel, Dots)}
    assert list(dots) == ["ERM, e0: 0.300", "ERM, e1: 0.400", "ERM, e2: 0.500"]
    assert dots["ERM, e1: 0.400"] == pytest.approx(ticks["0.4"])


@pytest.mark.parametrize("kind", FIGURES)
def test_labels_are_plain_text_inside_the_figure_and_clear_of_each_other(made_up, around, kind):
    names = ["<b>&", r"$\broken{$", "東京" * 40, "x" * 200, *(f"method-{i}" for i in range(12))]
    methods = {name: around(1 + i / 10) for i, name in enumerate([*names, "constant"])}
    task = TaskInfo(r"$\broken{$", "t", "rmse", "$", test_bias=BIAS)
    fixed = {"method-0": {"n_envs": 2}, "method-1": {"n_envs": 4}}
    run = made_up(methods, tasks=[task], seeds=2, trials=2, fixed=fixed)
    canvas = picture(charts(Results(run), kind)[0])
    shown = ElementTree.fromstring(svg.standalone(canvas, "<&>")).itertext()
    assert {"<b>&", r"$\broken{$"} <= set(shown)
    boxes = [extent(label) for label in marks(canvas, Label)]
    assert all(
        a >= 0 and b >= 0 and c <= canvas.width and d <= canvas.height for a, b, c, d in boxes
    )
    for one, other in itertools.combinations(boxes, 2):
        assert one[2] <= other[0] or other[2] <= one[0] or one[3] <= other[1] or other[3] <= one[1]


def test_the_png_has_each_mark_where_the_svg_has_it(made_up, around):
    run = made_up({r"$\broken{$": around(1), "rsw-mip": around(2)}, seeds=1)
    canvas = picture(*charts(Results(run), "boxplot"))
    image = Image.open(io.BytesIO(printed(canvas, "stamp")["png"])).convert("RGB")
    scale, dots = image.width / canvas.width, marks(canvas, Dots)
    assert {dot.colour for dot in dots} == {"blue", "red"}
    for dot in dots:
        pixel = image.getpixel([round(scale * value) for value in dot.points[0]])
        assert "#{:02x}{:02x}{:02x}".format(*pixel) == COLOURS[dot.colour][0]


def test_a_far_off_score_is_noted_instead_of_flattening_the_plot(made_up, around):
    run = made_up({"a": around(1), "b": around(1.2), "wild": around(5e4, noise=0)})
    (panel,) = plot_panels(*charts(Results(run), "boxplot"))
    assert {"→ 50,000", "1", "1.1"} <= {label.text for label in marks(panel, Label)}


def test_an_axis_of_any_size_holds_its_values_and_has_distinct_ticks():
    rng = np.random.default_rng(1000)
    for scale, spread in itertools.product(10.0 ** np.arange(-9, 13, 3), (0, 1e-7, 0.01, 1, 1e4)):
        values = (scale * (1 + spread * rng.random(5))).tolist()
        for axis in (linear_axis(values), log_axis(values)):
            texts = [text for _, text in axis.ticks]
            assert axis.low < min(values) and max(values) < axis.high
            assert len(set(texts)) == len(texts) > 0

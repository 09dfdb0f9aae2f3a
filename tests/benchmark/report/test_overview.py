"""Comparing with a reference: on each task, and over several real tables."""

import io
import re
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from covshift.benchmark.analysis.ratios import method_ratios, real_tables, rule_ratios
from covshift.benchmark.analysis.references import ERM, find_reference
from covshift.benchmark.analysis.results import Results
from covshift.benchmark.analysis.statistics import bootstrap_interval
from covshift.benchmark.records.manifest import TaskInfo
from covshift.benchmark.report.output import FORMATS, render, write_all


def tables(count, metric="rmse"):
    return [TaskInfo(str(k), str(k), metric, shared_test_rows=True) for k in range(count)]


def times(factor):
    """A worst loss of `factor(table)` times a level that differs vastly between tables."""
    return lambda task, seed, trial: [0.0, 10.0 ** (int(task) % 4) * factor(int(task))]


def ratios(run, reference=ERM):
    results = Results(run)
    found = method_ratios(results, reference, results.summaries)
    return {method: ratio for (method, _), ratio in found.items()}


def prose(text):
    return " ".join(text.split())


METHODS = {
    "erm": times(lambda k: 1),
    "better": times(lambda k: 0.8 + k / 100),
    "mixed": times(lambda k: 2 if k % 2 else 0.5),
    "oracle-target": times(lambda k: 0.5),
}


def test_a_ratio_is_a_geometric_mean_with_whole_counts_and_scipys_p(made_up):
    found = ratios(made_up(METHODS, tasks=tables(10), seeds=1))
    factors = 0.8 + np.arange(10) / 100
    better, mixed, oracle = (found[name] for name in ("better", "mixed", "oracle-target"))
    assert better.mean == pytest.approx(stats.gmean(factors))
    assert factors.min() < better.low < better.mean < better.high < factors.max()
    assert better.p == pytest.approx(2 * stats.wilcoxon(np.log(factors)).pvalue)
    assert (better.wins, better.losses, better.verdict, better.largest_on) == (10, 0, "win", "9")
    assert (mixed.mean, mixed.wins, mixed.losses, mixed.verdict) == (pytest.approx(1), 5, 5, "tie")
    assert (oracle.mean, oracle.verdict) == (pytest.approx(0.5), "")
    assert "erm" not in found


def test_the_bootstrap_interval_is_scipys():
    values = np.random.default_rng(1000).exponential(size=24)
    theirs = stats.bootstrap([values], np.mean, method="percentile").confidence_interval
    assert bootstrap_interval(values) == pytest.approx(np.array(theirs), abs=0.04)


@pytest.mark.parametrize(("count", "verdict"), [(6, "too few to test"), (7, "win")])
def test_too_few_tables_are_never_a_tie(made_up, count, verdict):
    assert ratios(made_up(METHODS, tasks=tables(count), seeds=1))["better"].verdict == verdict


def test_tables_on_which_nothing_differs_do_not_make_a_test_possible(made_up):
    methods = {"erm": METHODS["erm"], "m": times(lambda k: 0.5 if k < 3 else 1)}
    assert ratios(made_up(methods, tasks=tables(10), seeds=1))["m"].verdict == "too few to test"


def test_squared_errors_count_as_their_roots_and_a_family_counts_once(made_up):
    tasks = tables(3, "mse")
    tasks[2] = replace(tasks[2], family="1")
    methods = {"erm": METHODS["erm"], "m": times(lambda k: 16 if k else 1)}
    ratio = ratios(made_up(methods, tasks=tasks, seeds=1))["m"]
    assert (ratio.tables, ratio.mean) == (2, pytest.approx(2))


def test_a_table_with_a_missing_seed_is_left_out_and_named(made_up):
    def partial(task, seed, trial):
        return None if (task, seed) == ("1", 1) else METHODS["better"](task, seed, trial)

    run = made_up({"erm": METHODS["erm"], "m": partial}, tasks=tables(3), seeds=2)
    assert ratios(run)["m"].tables == 2
    assert "Left out where incomplete: m on 1." in render(run)


def test_only_several_real_tables_that_are_scored_by_a_loss_get_a_summary(made_up):
    for tasks in (tables(1), tables(3, "accuracy"), ["0", "1"]):
        assert not real_tables(made_up(METHODS, tasks=tasks, seeds=1).manifest)


def test_a_method_of_one_model_is_the_reference_for_every_model(made_up):
    run = made_up(METHODS, tasks=tables(2), models=["linear", "my:net"], seeds=1)
    kept = [c for c in run.manifest.cells if (c.method, c.model) != ("better", "linear")]
    manifest = replace(run.manifest, cells=kept)
    assert find_reference(manifest, "better").model == "my:net"
    assert find_reference(manifest, "erm").model is None
    assert find_reference(manifest, "erm:my:net").model == "my:net"
    results = Results(run)
    found = method_ratios(results, find_reference(manifest, "better"), results.summaries)
    assert found["erm", "linear"].mean == pytest.approx((0.8 * 0.81) ** -0.5)
    for text, message in (("beter", "did you mean 'better'"), ("erm:trees", "ran on 'linear'")):
        with pytest.raises(ValueError, match=message):
            find_reference(manifest, text)


@pytest.mark.parametrize("format", FORMATS)
def test_every_format_compares_against_the_named_method(made_up, around, format):
    run = made_up({"erm": around(3, envs=1), "a&b": around(2, envs=1), "m": around(1, envs=1)})
    text = render(run, format=format, against="a&b")
    if format == "csv":
        table = pd.read_csv(io.StringIO(text), index_col="method")
        assert table["verdict"].dropna().to_dict() == {"erm": "loss", "m": "win"}
        assert table.at["m", "gain"] == pytest.approx(1, abs=0.02)
    else:
        escaped = {"text": "a&b", "html": "a&amp;b"}.get(format, r"a\&b")
        assert re.search(rf"Against {re.escape(escaped)} .* loss.* win", text, re.S)


def test_too_few_seeds_are_never_a_tie(made_up, around):
    run = made_up({"erm": around(1), "constant": around(9)}, seeds=3)
    text = render(run, against="erm")
    assert "too few to test" in text
    assert not re.search(r"\btie\b", text)
    assert Results(run).summary["tied"].tolist() == [True, False]


def test_a_terminal_gets_the_summary_of_many_tables_alone(made_up, tmp_path):
    run = made_up(METHODS, tasks=tables(8), models=["linear", "trees"], seeds=1)
    text, full = render(run), render(run, full=True)
    assert text.startswith("Made-up, against ERM (linear model")
    assert max(map(len, text.splitlines())) <= 100
    assert "Std" not in text
    assert full.index("95% interval") < full.index("Std")
    write_all(run, tmp_path)
    assert set(pd.read_csv(tmp_path / "tables/summary.csv")["model"]) == {"linear", "trees"}
    assert "95% interval" in (tmp_path / "report.html").read_text("utf-8")


def test_without_its_reference_the_summary_says_so(made_up):
    run = made_up({"better": METHODS["better"]}, tasks=tables(2), seeds=1)
    assert "no summary over the tables" in prose(render(run))


def searched(task, seed, trial):
    """Trial 1 is twice as good. Only the held-out score tells, and table 0 has none."""
    held_out = np.nan if task == "0" else -trial
    return {"test_scores": [2.0 - trial], "validation": -float(trial == 0), "held_out": held_out}


def test_a_rule_is_judged_only_where_it_has_its_score(made_up):
    run = made_up({"erm": searched, "m": searched}, tasks=tables(8), seeds=1, trials=2)
    ratio = rule_ratios(Results(run), [Results(run, "held-out")])["held-out"]
    assert (ratio.mean, ratio.tables, ratio.verdict) == (pytest.approx(0.5), 7, "win")
    assert re.search(r"^held-out +0.500", render(run), re.M)


def test_without_its_score_a_rule_falls_back_to_validation_and_says_so(made_up):
    def fit(held_out):
        return lambda task, seed, trial: {
            "test_scores": [1.0],
            "validation": -trial,
            "held_out": held_out[trial] if task == "1" else np.nan,
        }

    methods = {"m": fit([np.nan] * 3), "erm": fit([2, 1, np.nan])}
    run = made_up(methods, tasks=["0", "1"], seeds=1, trials=3)
    assert Results(run, "held-out").picks["trial"].tolist() == [2, 2, 2, 1]
    assert "the validation rule chose on 0 and for m on 1." in prose(render(run, "held-out"))


def test_a_run_offers_only_the_rules_that_its_records_have(made_up, around, tmp_path):
    write_all(made_up({"m": around(1, held_out=1.0)}, seeds=1), tmp_path)
    assert (tmp_path / "tables/held-out.md").exists()
    assert 'value="held-out"' in (tmp_path / "report.html").read_text("utf-8")
    run = made_up({"m": around(1)}, seeds=1, rules=["held-out"])
    write_all(run, tmp_path)
    for path in (tmp_path / "report.html", *(tmp_path / "tables").iterdir()):
        assert not re.search("held-out|weighted", path.name + path.read_text("utf-8"))
    assert "validation rule" in render(run, run.manifest.rules)
    with pytest.raises(ValueError, match="no scores for the rule 'weighted'"):
        render(run, "weighted")


def test_open_gates_and_weights_on_few_rows_are_flagged(made_up):
    def fit(**diagnostics):
        return lambda task, seed, trial: {"test_scores": [1.0], "diagnostics": diagnostics}

    methods = {
        "open": fit(gates_open=1.0),
        "narrow": fit(ess_share=0.037),
        "sound": fit(gates_open=0.9, ess_share=0.5),
    }
    text = prose(render(made_up(methods, seeds=2)))
    assert "no feature is dropped: open in 2 of 2 selected fits (t)." in text
    assert "(effective sample size): narrow in 2 of 2 selected fits (t)." in text

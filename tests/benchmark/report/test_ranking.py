"""One ranking over the real tables. The fixture `real_run` says what is true of them."""

import math
import re
from dataclasses import replace

import numpy as np
import pytest
from scipy import stats

from covshift.benchmark.analysis import shift
from covshift.benchmark.analysis.ranking import Ranking
from covshift.benchmark.analysis.results import Results
from covshift.benchmark.analysis.statistics import critical_difference
from covshift.benchmark.records.manifest import TaskInfo
from covshift.benchmark.report import conclusions
from covshift.benchmark.report.leaderboard.choices import choices
from covshift.benchmark.report.leaderboard.render import render_leaderboard
from covshift.benchmark.report.leaderboard.shift import shift_summary, shift_tables
from covshift.benchmark.report.ranking import budget, per_table, ranking_table
from covshift.benchmark.report.ranking_charts import critical_difference_chart, heat_map_chart


@pytest.fixture(scope="module")
def ranking(real_run):
    return Ranking(Results(real_run))


def rows(table):
    (panel,) = table.panels
    names = [column.name for column in panel.columns]
    return {
        row[0].text: dict(zip(names, (cell.text for cell in row), strict=True))
        for row in panel.rows
    }


def test_pairings_face_erm_on_its_best_model_and_an_own_model_counts_once(ranking):
    assert ranking.reference.name == "ERM on trees"
    ratios = {pairing.name: ratio.mean for pairing, ratio in ranking.ratios.items()}
    assert [pairing.name for pairing in ranking.field[:3]] == [
        "stack",
        "robust on trees",
        "ERM on trees",
    ]
    assert ratios["stack"] == pytest.approx(0.8)
    assert ratios["robust on linear"] == pytest.approx(2 * math.sqrt(0.81 * 1.1))
    assert len(ranking.field) == 10


def test_erm_stands_in_where_a_method_does_not_apply_but_not_against_the_same_model(ranking):
    row = rows(ranking_table(ranking))["IRM on trees"]
    assert (row["Ratio"], row["Tables"], row["Wins"], row["Losses"]) == ("1.225", "6", "0", "6")
    (pairing,) = ranking.find("irm:trees")
    assert ranking.on_same_model()[pairing].mean == pytest.approx(1.5)


def test_an_oracle_has_no_place_rank_or_verdict_though_its_loss_is_least(ranking):
    row = rows(ranking_table(ranking))["Oracle (target) on trees"]
    assert float(row["Ratio"]) < 0.8
    assert row["Place"] == row["Mean rank"] == row["Verdict"] == ""


def test_a_method_that_fails_on_a_table_is_not_ranked_and_is_named(real_run):
    frame = real_run.frame.copy()
    frame.loc[(frame["method"] == "stack") & (frame["task"] == "maize"), "outcome"] = "diverged"
    table = ranking_table(Ranking(Results(replace(real_run, frame=frame))))
    assert (rows(table)["stack"]["Place"], rows(table)["robust on trees"]["Place"]) == ("", "1")
    assert table.notes[-1].endswith("on a table: stack.")


def test_mean_ranks_are_scipys(ranking):
    logs = [list(ranking.logs[pairing].values()) for pairing in ranking.field]
    ranks = ranking.mean_ranks(ranking.field)
    assert list(ranks.values()) == pytest.approx(stats.rankdata(logs, axis=0).mean(axis=1))


@pytest.mark.parametrize("methods", [2, 5, 10, 40])
def test_the_critical_difference_is_nemenyis(methods):
    quantile = stats.studentized_range.ppf(0.95, methods, np.inf) / math.sqrt(2)
    expected = quantile * math.sqrt(methods * (methods + 1) / (6 * 24))
    assert critical_difference(methods, 24) == pytest.approx(expected, rel=1e-3)


def test_a_bar_joins_just_the_rows_whose_ranks_are_within_the_critical_difference(ranking):
    (plot,) = critical_difference_chart(ranking).plots
    ranks, gap = [one.y[0] for one in plot.series], critical_difference(len(plot.series), 12)
    assert len(plot.joined) > 1
    for a, b in np.ndindex(len(ranks), len(ranks)):
        joined = a == b or any(
            first <= min(a, b) and max(a, b) <= last for first, last in plot.joined
        )
        assert joined == (abs(ranks[a] - ranks[b]) < gap)


def test_the_heat_map_has_each_tables_ratio_and_no_stand_in(ranking):
    plot = heat_map_chart(ranking).plots[0]
    cells = {one.label: dict(zip(plot.categories, one.y, strict=True)) for one in plot.series}
    assert cells["robust on trees"]["baseball"] == pytest.approx(0.81)
    assert cells["robust on trees"]["maize"] == pytest.approx(1.1)
    assert math.isnan(cells["IRM on trees"]["baseball"])


def test_each_tables_loss_is_summed_up_against_the_named_reference(ranking):
    stack, catboost = *ranking.find("stack"), *ranking.find("catboost")
    table = rows(per_table(ranking, [stack, catboost], catboost))
    assert table["bike-sharing"] == {
        "Table": "bike-sharing",
        "Loss": "RMSE",
        "stack": "8.00",
        "CatBoost": "12.50",
    }
    assert [table[name]["stack"] for name in ("Ratio", "Wins", "Losses")] == ["0.640", "12", "0"]


def test_the_sentences_give_the_gains_and_the_losses(ranking):
    best = conclusions.best_on_tables(ranking)
    assert best.startswith("On 12 real tables, the best is stack.")
    assert "0.80 times that of ERM on its best model, trees" in best
    assert "0.64 times that of default CatBoost" in best
    assert best.count("better on 12 tables, worse on 0; a significant gain") == 2
    (same,) = conclusions.on_same_model(ranking)
    assert "none is significantly better than ERM on the same model, and 2 are" in same
    assert same.endswith("For 2, the tables are too few to test.")
    (rsw,) = conclusions.rsw_on_tables(ranking)
    assert "place 6 of 10" in rsw and "1.30 times" in rsw and "a significant loss" in rsw


def test_the_model_and_the_method_are_each_given_their_share(ranking):
    model, method, rule, chart = choices(ranking, {})
    assert "by 0.50 for trees (a significant gain)" in model
    assert "best method multiplies ERM's loss by 0.94 on linear and 0.94 on trees" in method
    assert "cannot be compared" in rule
    assert [plot.title for plot in chart.plots] == ["The model", "The method"]


def test_tables_are_split_by_what_they_declare_and_by_their_gap(ranking):
    kinds = shift.by_kind(ranking.results)
    assert list(kinds.values()) == [ranking.tasks[:6], ranking.tasks[6:]]
    sizes = shift.gaps(ranking.results, "oracle")
    assert sizes["bike-sharing"] == pytest.approx(4)
    assert set(shift.by_size(sizes)["More shift"]) == set(ranking.tasks[1::2])
    assert shift.gaps(ranking.results, "validation")["bike-sharing"] == pytest.approx(5 * 2**0.5)

    robust = shift_tables(ranking, "kind")[0].panels[0].rows[0]
    assert [cell.text for cell in robust] == [
        "robust",
        *("0.810", "6", "0", "too few to test"),
        *("1.100", "0", "6", "too few to test"),
    ]
    periods = rows(*shift_summary(ranking))["Periods (6)"]
    assert (periods["Best method"], periods["Tied"], periods["Too few to test"]) == (
        "robust",
        "0",
        "2",
    )


def test_the_budget_is_that_of_the_records(made_up, around):
    tasks = [TaskInfo(name, name, "rmse", shared_test_rows=True) for name in "ab"]
    run = made_up({name: around(1) for name in ("erm", "a", "b")}, tasks=tasks, seeds=3, trials=4)
    untuned = run.frame[(run.frame["method"] != "b") | (run.frame["trial"] == 0)]
    text = budget(Ranking(Results(replace(run, frame=untuned.reset_index(drop=True)))))
    assert "3 seeds" in text
    assert "2 pairings had 4 trials and 1 pairing had the default setting alone" in text


@pytest.mark.parametrize(
    "levels", [{"erm": 1, "constant": 2}, {"erm": 0, "m": 1}, {"erm": 1, "m": 1}, {"a": 1, "b": 2}]
)
def test_a_leaderboard_with_little_to_rank_still_renders(made_up, tmp_path, levels):
    tasks = [TaskInfo(name, name, "rmse", shared_test_rows=True) for name in "ab"]
    methods = {name: lambda *_, level=level: [level] for name, level in levels.items()}
    written = render_leaderboard([made_up(methods, tasks=tasks, seeds=1)], tmp_path)
    assert tmp_path / "LEADERBOARD.md" in written
    assert not any(
        re.search(r"\bnan\b", path.read_text("utf-8")) for path in written if path.suffix != ".html"
    )

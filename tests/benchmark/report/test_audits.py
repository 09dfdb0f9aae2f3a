import pandas as pd
import pytest

from covshift.benchmark.records.audits import write_audit
from covshift.benchmark.report.leaderboard.render import render_leaderboard

GENERATED = pd.DataFrame(
    [
        ("none", False, False, True),
        ("none", False, False, False),
        ("inputs", True, False, True),
        ("inputs", True, True, True),
    ],
    columns=["effect", "any_shift", "in_shifted_site", "beats_erm"],
)
REAL = pd.DataFrame(
    [
        ("sachs", 0, "stack", "ridge", 1, 2, 1.5, 1.5, 0.9),
        ("sachs", 0, "stack", "ridge", 1, 2, 3.5, 3.5, 0.5),
        ("maize", 0, "ridge", "ridge", 3, 9, 8.0, 2.0, 0.8),
        ("rodents", 8, "stack", "stack", 0, 1, 0.5, 0.5, 1.0),
    ],
    columns=[
        "table",
        "classes",
        "recommended",
        "best_mean",
        "low",
        "high",
        "loss",
        "stack_loss",
        "coverage",
    ],
)


@pytest.fixture
def rendered(made_up, around, tmp_path):
    def render(show):
        page = tmp_path / "page.md"
        page.write_text(f"<!-- covshift: audit show={show} -->\nold\n<!-- /covshift -->\n")
        render_leaderboard([made_up({"erm": around(1)}, seeds=1)], tmp_path, [page])
        rows = (line.strip("|").split("|") for line in page.read_text().splitlines())
        return {name.strip(): [cell.strip() for cell in cells] for name, *cells in rows}

    return render


def test_claims_are_counted_only_where_the_truth_is_known(rendered, tmp_path):
    write_audit(tmp_path, "generated", GENERATED)
    rows = rendered("claims")
    assert rows["No shift and no better method"] == ["2", "0", "", "1"]
    assert rows["Other inputs in one site"] == ["2", "2", "1", ""]


def test_each_real_table_counts_once_whatever_its_environments(rendered, tmp_path):
    write_audit(tmp_path, "real", REAL)
    rows = rendered("verdicts")
    assert rows["It recommends stack"] == ["2", "1", "1"]
    assert rows["Stack had the best mean score"] == ["1", "0", "1"]
    ratios = rows["Its worst test loss over that of stack (geometric mean)"]
    assert ratios == ["1.587", "1.000", "2.000"]
    assert rows["Its range holds the mean test loss"] == ["2", "0", "2"]
    assert rows["The share of test environments in its range"] == ["0.83", "0.50", "1.00"]
    assert rendered("coverage")["Intervals, all tables"] == ["2", "0.75", "0.65", "0.50", "sachs"]


def test_a_block_stays_as_it_is_until_its_audit_has_run(rendered):
    assert "old" in rendered("verdicts")

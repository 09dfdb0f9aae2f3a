import re
import shlex
from pathlib import Path

import pandas as pd

TUTORIAL = Path(__file__).parents[3] / "docs" / "tutorial-table.md"


def test_the_tutorial_runs_as_printed_and_finds_what_it_says(command, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    text, names = TUTORIAL.read_text("utf-8"), {}
    make_table, use_model = re.findall(r"^```python\n(.*?)^```", text, re.S | re.M)
    exec(make_table, names)
    printed = []
    for line in re.findall(r"^covshift (.*)", text, re.M):
        name, *arguments = shlex.split(line)
        status, out, err = command(name, *arguments, *["--methods=ridge"] * (name == "compare"))
        assert status == 0, err
        printed.append(" ".join((err + out).split()))
    assert "sale_id left out: an identifier" in printed[0]

    page = Path("runs/houses/report/report.html").read_text("utf-8")
    assert all(f"<h2>{title}</h2>" in page for title in re.findall(r"- \*\*(.*?)\*\*", text))
    assert "It beats ERM" not in page and re.search("Its worst was [^ ]+, in city Bath", page)
    assert "In city Bath, the error rose because the same inputs go with other targets" in page
    assert "Leeds area (" in printed[1]

    exec(use_model, names)
    prices, truth = pd.read_csv("prices.csv"), names["houses"].query("city == 'Derby'")
    assert list(prices) == ["sale_id", "price", "price_low", "price_high"]
    assert prices["sale_id"].tolist() == truth["sale_id"].tolist()
    assert (prices["price"] - names["prices"]).abs().max() < 1e-6
    held = truth["price"].reset_index(drop=True).between(prices["price_low"], prices["price_high"])
    assert held.mean() >= 0.9

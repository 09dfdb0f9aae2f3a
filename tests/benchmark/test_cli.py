import io
import os
import re
from pathlib import Path

import pandas as pd
import pytest

from covshift.datasets import task_names
from covshift.methods import method_names

SMALL = ("run", "quick", "--tasks", "sim1-r2", "--seeds", 2, "--first-seed", 1000, "--trials", 2)


def test_run_prints_tables_and_report_reads_them_back(covshift, trained):
    status, out, err = covshift(*SMALL, "--methods", "erm, ridge,constant")
    assert status == 0
    assert "default rule" in out and "validation rule" in out
    assert "8 of 8 fits to train" in err and "fits to train" not in out
    status, out, _ = covshift("report", "runs/quick", "--select", "oracle", "--format", "csv")
    table = pd.read_csv(io.StringIO(out))
    assert table[["method", "model", "selection", "seeds"]].values.tolist() == [
        [method, "linear", "oracle", 2] for method in ("erm", "ridge", "constant")
    ]
    assert (table["worst"] > table["mean"]).all()


def test_a_failure_is_in_the_table_and_in_the_exit_status(covshift, trained, plugin):
    status, out, err = covshift(*SMALL, "--methods", f"erm,{plugin('1 / 0')}")
    assert status == 1
    assert "failed" in out
    assert "shrunk (linear) on sim1-r2: 4 failed: ZeroDivisionError" in err


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("run tabel1", "did you mean 'table1'"),
        ("run absent.toml", "absent.toml: No such file"),
        ("run quick --tasks sim1-2", "did you mean 'sim1-r2'"),
        ("run quick --methods rsw-mpi", "did you mean 'rsw-mip'"),
        ("run quick --methods ,", "no methods"),
        ("run quick --models mpl", "did you mean 'mlp'"),
        ("run quick --seeds 0", "seeds must be at least 1"),
        ("run quick --jobs 0", "jobs must be above 0"),
        ("run quick --figures box", "did you mean 'boxplot'"),
        ("run quick --device cuda:99", "not available"),
        ("run quick --device cdua --cluster unused", "did you mean 'cuda'"),
        (f"run quick --out {os.devnull}/run", "cannot write to"),
        ("report nowhere", "holds no run"),
        ("export sim1-2", "did you mean 'sim1-r2'"),
        ("check emr", "did you mean 'erm'"),
        ("leaderboard", "no folder results"),
    ],
)
def test_bad_input_gets_one_line_before_any_training(covshift, trained, arguments, message):
    status, out, err = covshift(*arguments.split())
    assert (status, out, trained, os.listdir()) == (2, "", [], [])
    assert message in err and err.count("\n") == 1


def test_a_dry_run_prints_the_fits_and_the_time(covshift):
    status, out, _ = covshift(*SMALL, "--methods", "ridge", "--dry-run", "--jobs", 1)
    assert status == 0
    assert re.fullmatch(r"quick: 4 of 4 fits to train, about \d+ s on 1 core\n", out)


def test_list_names_every_suite_task_and_method(covshift):
    assert {"table1", *task_names(), *method_names()} <= set(covshift("list")[1].split())


@pytest.mark.parametrize("encoding", ["ascii", "cp1252"])
def test_output_is_utf8_whatever_the_locale(covshift, trained, monkeypatch, encoding):
    suite = 'title = "東京"\ntasks = ["sim1-r2"]\nmethods = ["erm"]\nseeds = 2\nfirst_seed = 1000'
    Path("mine.toml").write_text(suite, "utf-8")
    with monkeypatch.context() as patch:
        patch.setattr("sys.stdout", stdout := io.TextIOWrapper(io.BytesIO(), encoding))
        assert covshift("run", "mine.toml")[0] == 0
    assert "東京" in stdout.buffer.getvalue().decode()


def test_export_writes_a_seeds_rows(covshift):
    assert covshift("export", "sim1-r2", "--seed", 1000, "--out", "a.csv")[0] == 0
    table = pd.read_csv("a.csv")
    assert table["env"].value_counts().tolist() == [1000] + [200] * 10
    assert not table.equals(pd.read_csv(io.StringIO(covshift("export", "sim1-r2")[1])))


def test_check_tells_a_sound_method_from_a_faulty_one(covshift, plugin):
    assert covshift("check", "ridge")[0] == 0
    status, out, _ = covshift("check", plugin("factor = 1"))
    assert status == 1 and "FAIL" in out

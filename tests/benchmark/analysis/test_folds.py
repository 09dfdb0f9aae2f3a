import pytest

from covshift.benchmark.analysis.results import Results
from covshift.benchmark.analysis.run import assemble
from covshift.benchmark.records.manifest import Cell, Manifest, TaskInfo
from covshift.benchmark.records.record import Record, to_table

# For each fold, whose one test environment has its name: each trial's validation and test score.
SCORES = {"north": [(1, 10), (2, 20)], "south": [(9, 50), (3, 30)]}


def line_of(folds):
    records = [
        Record(
            f"{fold} {trial}",
            *(fold, "erm", "linear", 0, {}, "done"),
            validation=validation,
            test_envs=[fold],
            test_rows=[100],
            test_scores=[test],
            test_errors=[0.1],
        )
        for fold in folds
        for trial, (validation, test) in enumerate(SCORES[fold])
    ]
    tasks = {fold: TaskInfo(fold, "table", "mse", fold_of="table") for fold in SCORES}
    cells = [Cell(f, "erm", "linear", "method", "erm", {0: [f"{f} 0", f"{f} 1"]}) for f in SCORES]
    (line,) = Results(
        assemble(Manifest("suite", "Suite", tasks, cells), to_table(records))
    ).summaries
    return line


def test_each_fold_picks_its_own_trial_and_the_worst_is_over_all_folds():
    line = line_of(SCORES)
    assert line.task == "table"
    assert {env: own.score for env, own in line.environments.items()} == {"north": 10, "south": 30}
    assert [line.averages[s] for s in ("mean", "worst", "validation")] == pytest.approx([20, 30, 2])


def test_a_seed_that_lacks_a_fold_is_not_scored_on_the_rest():
    line = line_of(["north"])
    assert (line.seeds, line.ranked) == (0, False)

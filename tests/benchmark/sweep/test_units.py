from collections import Counter
from dataclasses import replace

import pytest

from covshift.benchmark.suites.reader import Overrides, load_suite
from covshift.benchmark.sweep.costs import Shape
from covshift.benchmark.sweep.plan import make_plan
from covshift.benchmark.sweep.units import (
    LONGEST_SECONDS,
    MOST_BYTES,
    RETRY_UNITS,
    SHARED_FITS,
    USUAL_SECONDS,
    pack,
)
from covshift.methods import Cost, get_method, get_model


@pytest.fixture(scope="module")
def jobs():
    suite = load_suite("table1", Overrides(["sim1-r2"], ["rsw-mip", "ridge"]))
    return list(make_plan(suite).jobs.values())


def packed(jobs, per_fit, workers=1, size=1000, failed=()):
    shapes = {"sim1-r2": Shape(1000, 10, 0, size)}
    return pack(jobs, shapes, lambda job: Cost(1, per_fit), workers, failed)


@pytest.mark.parametrize("per_fit", [1e-4, 0.03, 0.7, 9, 100])
@pytest.mark.parametrize("workers", [1, 2, 64])
def test_each_job_is_in_one_short_unit_of_one_method_and_the_longest_go_first(
    jobs, per_fit, workers
):
    units = packed(jobs, per_fit, workers)
    assert Counter(job.key for unit in units for job in unit.jobs) == {job.key: 1 for job in jobs}
    assert all(len({job.method.name for job in unit.jobs}) == 1 for unit in units)
    seconds = [unit.seconds for unit in units]
    assert seconds == sorted(seconds, reverse=True)
    shared = min(SHARED_FITS * per_fit, LONGEST_SECONDS)
    assert seconds[0] <= 1 + 2 * max(USUAL_SECONDS, shared)


def test_cheap_fits_stay_in_one_population_unless_cores_would_idle(jobs):
    assert len(packed(jobs, 0.05)) == 2
    assert len(packed(jobs, 0.05, workers=8)) >= 8


def test_large_data_is_held_one_seed_at_a_time(jobs):
    units = packed(jobs, 1e-4, size=MOST_BYTES)
    assert all(len({job.seed for job in unit.jobs}) == 1 for unit in units)


def test_fits_that_failed_are_tried_in_smaller_units(jobs):
    assert len(packed(jobs, 1e-4, failed={job.key for job in jobs})) >= 2 * RETRY_UNITS


def test_one_large_search_pays_its_overhead_once_on_each_worker(jobs):
    search = [job for job in jobs if job.method.name == "rsw-mip"]
    assert [len(unit.jobs) for unit in packed(search, 0.15, workers=2)] == [100, 100]


@pytest.mark.parametrize("error", [0.1, 1, 10])
def test_the_real_suite_keeps_a_tables_seeds_and_trials_together_though_costs_are_off(error):
    overrides = Overrides(methods=["erm", "rsw-irm"], models=["mlp"], seeds=3)
    plan = make_plan(load_suite("real", overrides))
    tasks = plan.manifest.tasks
    shapes = {name: Shape(4800, 10 + number, 0, 10**6) for number, name in enumerate(tasks)}
    units = pack(plan.jobs.values(), shapes, lambda job: Cost(0.5, error), workers=8)
    assert [len(unit.jobs) for unit in units] == [3 * 4] * (2 * len(tasks))
    assert all(len({job.task.name for job in unit.jobs}) == 1 for unit in units)


def test_a_method_that_fits_by_itself_is_cut_between_seeds_and_keeps_their_trials():
    searched = make_plan(load_suite("real", Overrides(["sim1-r2"], ["erm"], ["mlp"], seeds=3))).jobs
    method = get_method("blanket").on(get_model("mlp"))
    units = packed([replace(job, method=method) for job in searched.values()], 30)
    assert [[job.seed for job in unit.jobs] for unit in units] == [[seed] * 4 for seed in range(3)]

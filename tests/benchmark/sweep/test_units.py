from collections import Counter

import pytest

from covshift.benchmark.suites.reader import Overrides, load_suite
from covshift.benchmark.sweep.costs import Cost, Shape
from covshift.benchmark.sweep.plan import make_plan
from covshift.benchmark.sweep.units import RETRY_UNITS, UNIT_BYTES, UNIT_SECONDS, pack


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
    assert seconds[0] <= 1 + 2 * max(UNIT_SECONDS, per_fit)


def test_cheap_fits_stay_in_one_population_unless_cores_would_idle(jobs):
    assert len(packed(jobs, 0.05)) == 2
    assert len(packed(jobs, 0.05, workers=8)) >= 8


def test_large_data_is_held_one_seed_at_a_time(jobs):
    units = packed(jobs, 1e-4, size=UNIT_BYTES)
    assert all(len({job.seed for job in unit.jobs}) == 1 for unit in units)


def test_fits_that_failed_are_tried_in_smaller_units(jobs):
    assert len(packed(jobs, 1e-4, failed={job.key for job in jobs})) >= 2 * RETRY_UNITS

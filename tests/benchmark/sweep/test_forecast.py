"""The forecast and the probe, on clocks that the tests move themselves."""

import logging
from dataclasses import replace
from types import SimpleNamespace

import pytest

from covshift.benchmark.suites.reader import Overrides, load_suite
from covshift.benchmark.sweep import backends, probe
from covshift.benchmark.sweep.forecast import Forecast
from covshift.benchmark.sweep.plan import make_plan
from covshift.benchmark.sweep.progress import Status
from covshift.benchmark.sweep.training import by_data
from covshift.benchmark.sweep.units import Unit
from covshift.methods import Cost


def units_of(method, per_fit, seeds=10):
    """A unit for each seed, of up to four trials."""
    suite = load_suite("quick", Overrides(["sim1-r2"], [method], ["mlp"], seeds, 1000, 4))
    return [Unit(jobs, Cost(0, per_fit)) for jobs in by_data(make_plan(suite).jobs.values())]


@pytest.fixture
def clock(monkeypatch):
    """Training takes 0.1 s for each fit and 0.01 s for each of its steps; `spent` adds it up."""
    clock = SimpleNamespace(spent=0.0)
    clock.monotonic = clock.perf_counter = clock.process_time = lambda: clock.spent

    def train(jobs, device):
        clock.spent += sum(0.1 + 0.01 * job.setting.get("steps", 1000) for job in jobs)

    monkeypatch.setattr(probe, "time", clock)
    monkeypatch.setattr(probe, "train", train)
    return clock


def test_one_unit_of_each_kind_goes_first_and_corrects_its_own_kind():
    slow, quick = units_of("erm", 1), units_of("jtt", 2)
    forecast = Forecast([*quick, *slow], workers=2)
    order = forecast.samples_first()
    assert [unit.jobs[0].method.name for unit in order[:2]] == ["jtt", "erm"]
    assert len(order) == len(set(order)) == 20
    forecast.finish(order[0], 0.8)
    forecast.finish(order[1], 40)
    assert forecast.seconds_left() == pytest.approx(9 * (0.8 + 40) / 2)


def test_a_kind_that_is_not_timed_leans_towards_those_that_are():
    timed, (other,) = units_of("erm", 1), units_of("jtt", 1, seeds=1)
    forecast = Forecast([*timed, other], workers=1)
    forecast.observe(timed[0], 9 * timed[0].seconds)
    assert forecast.seconds_of(other) == pytest.approx(3 * other.seconds)


def test_more_workers_than_units_shorten_nothing():
    assert Forecast(units_of("erm", 1, seeds=2), workers=64).seconds_left() == 4


def test_the_length_is_announced_once_and_only_when_most_of_the_work_is_timed(caplog):
    light, heavy = units_of("erm", 0.25), units_of("jtt", 25)
    forecast = Forecast([*heavy, *light], workers=1)
    status = Status("suite", forecast)
    assert str(status) == "0 of 80 fits, timing the first"
    with caplog.at_level(logging.INFO, "covshift"):
        forecast.finish(light[0], 1)
        status.announce_length()
        assert "perhaps" in str(status) and not caplog.messages
        for unit in heavy[:2]:
            forecast.finish(unit, 1000)
            status.announce_length()
    assert caplog.messages == ["suite: training takes about 2.5 h on 1 core"]


@pytest.mark.parametrize("guess", [0.1, 10, 1000])
def test_a_probe_finds_a_units_time_from_a_fraction_of_it_whatever_the_guess(clock, guess):
    (unit,) = units_of("erm", guess, seeds=1)
    assert probe.time_unit(unit, "cpu") == pytest.approx(4 * 10.1)
    assert clock.spent < 0.15 * 4 * 10.1


def test_a_method_without_steps_is_timed_on_one_whole_seed(clock, plugin):
    units = units_of(plugin(), 0.01, seeds=3)
    unit = replace(units[0], jobs=[job for each in units for job in each.jobs])
    assert probe.time_unit(unit, "cpu") == pytest.approx(12 * 10.1)
    assert clock.spent == pytest.approx(4 * 10.1)


def test_a_probe_stops_at_its_budget(clock):
    units = [unit for name in ("erm", "jtt", "mixup") for unit in units_of(name, 1, seeds=1)]
    forecast = Forecast(units, workers=8)
    with backends.in_process() as backend:
        probe.probe(forecast, backend, "cpu")
    assert clock.spent > probe.LEAST_SECONDS and 0 < forecast.timed_share < 1

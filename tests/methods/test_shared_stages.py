"""A stage that does not depend on the model runs once for all models, and changes no fit."""

from dataclasses import replace

import numpy as np
import pytest

from covshift.benchmark.suites.reader import Overrides, load_suite
from covshift.benchmark.sweep.costs import Shape
from covshift.benchmark.sweep.plan import make_plan
from covshift.benchmark.sweep.units import pack
from covshift.methods import (
    Cost,
    Member,
    Method,
    Tuned,
    Uniform,
    fit_population,
    get_method,
    get_model,
    method_names,
    tune,
)
from covshift.methods.check import toy_sample

SHARING = [name for name in method_names() if get_method(name).shares_stage]
MODELS = [get_model("linear"), get_model("mlp")]


def test_a_stage_runs_once_for_each_sample_seed_and_setting():
    computed = []

    class Tilted(Method):
        tilt: Tuned = tune(1.0, Uniform(0, 2))

        def weights(self, population):
            def compute():
                computed.append(population.shape)
                return (population.x[:, :, 0] * self.tilt[..., None]).exp()

            return population.tensor_once("weights", compute)

    samples = [toy_sample(0, seed=seed) for seed in (1000, 1001)]
    members = [
        Member(Tilted(tilt=tilt, steps=3).on(model), sample, 1000)
        for model in MODELS
        for sample in samples
        for tilt in (0.5, 1.0)
    ]
    sizes = [fit.diagnostics["ess"] for fit in fit_population(members)]
    assert computed == [(2, 2)]
    assert sizes[:4] == sizes[4:]
    assert len(set(sizes)) == 4


def test_a_copy_of_a_population_does_not_reuse_its_stages():
    found = []

    class Halving(Method):
        def weights(self, population):
            half = replace(population, samples=[population.samples[0].take(np.arange(60))])
            found.extend(
                each.once("rows", lambda p=each: [p.n_rows]) for each in (population, half)
            )

    fit_population([Member(Halving(), toy_sample(0, rows=120), 1000)])
    assert found == [[120], [60]]


@pytest.mark.parametrize("name", SHARING)
def test_sharing_changes_no_fit(name):
    method, sample = get_method(name).set_params(steps=10), toy_sample(0, rows=60)
    method.set_params(**({"rounds": 1} if hasattr(method, "rounds") else {}))
    members = [Member(method.on(model), sample, 1000) for model in MODELS]
    together, (alone,) = fit_population(members)[1], fit_population(members[1:])
    np.testing.assert_array_equal(together.predict(sample.x), alone.predict(sample.x))


def test_a_sweep_keeps_the_models_of_such_a_method_in_one_unit():
    overrides = Overrides(["sim1-r2"], ["hrm", "jtt"], ["linear", "mlp"], seeds=1, trials=2)
    jobs = make_plan(load_suite("table1", overrides)).jobs.values()
    units = pack(jobs, {"sim1-r2": Shape(1000, 10, 0, 1)}, lambda job: Cost(1, 0.01), workers=1)
    found = sorted((u.jobs[0].method.name, len({job.model for job in u.jobs})) for u in units)
    assert found == [("hrm", 2), ("jtt", 1), ("jtt", 1)]

"""An exact property of each baseline."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from scipy.optimize import minimize_scalar
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.linear_model import LogisticRegression

from covshift.baselines import dwr, hrm, srdo, svi
from covshift.methods import MLP, Linear, Member, Population, Sample, fit_population, get_method
from covshift.methods.check import toy_sample
from covshift.methods.engine.batches import Feed
from covshift.methods.engine.environments import from_labels, given
from covshift.methods.engine.losses import loss_for, scale_derivative
from covshift.methods.engine.network import Gates, Network, forward
from covshift.methods.engine.step import Step
from covshift.methods.rsw.gated import gated_gradients
from covshift.methods.rsw.weightings import WEIGHTINGS

TOY = toy_sample(0)


def fit(name, sample=TOY, model="linear", **params):
    return fit_population([Member(get_method(name).set_params(**params), sample, 1000)], model)[0]


def predictions(name, sample=TOY, model="linear", **params):
    return fit(name, sample, model, **params).predict(sample.x)


def least_squares(x, y, at=None):
    design = np.column_stack([x, np.ones(len(x))])
    beta = np.linalg.lstsq(design, y)[0]
    return (x if at is None else at) @ beta[:-1] + beta[-1]


OLS = least_squares(TOY.x, TOY.y)


def population_of(sample):
    return Population([sample], [1000], 1, loss_for(sample.n_classes))


def hooks(name, **params):
    """A method as its hooks see it, in a population of one."""
    method = get_method(name).set_params(**params).on(Linear())
    return method.set_params(
        **{k: torch.tensor([[float(v)]]) for k, v in method.per_member().items()}
    )


def step_on(sample=TOY, envs=None):
    population = population_of(sample)
    envs = given(population) if envs is None else envs
    return Step(
        Network.random(population, (population.n_columns, population.n_outputs)),
        Feed(population, None, envs, len(sample.y)),
    )


def correlated(rows, rho, seed=0):
    x = np.random.default_rng(seed).multivariate_normal([0, 0], [[1, rho], [rho, 1]], rows)
    return Sample(x, x @ [1.0, -2.0] + 3)


@pytest.mark.parametrize("name", ["erm", "oracle-stable", "oracle-target", "mixup"])
def test_least_squares_solves_the_normal_equations(name):
    np.testing.assert_allclose(predictions(name), OLS, atol=1e-7)


@pytest.mark.parametrize("n_classes", [2, 3])
def test_linear_erm_is_logistic_regression(n_classes):
    sample = toy_sample(n_classes)
    expected = (
        LogisticRegression(tol=1e-8).fit(sample.inputs, sample.y).predict_proba(sample.inputs)
    )
    np.testing.assert_allclose(predictions("erm", sample), expected, atol=3e-3)


@pytest.mark.parametrize("n_classes", [0, 2])
@pytest.mark.parametrize("name", ["erm", "ridge", "constant", "dro", "cvar-dro", "anchor", "irm"])
def test_integer_weights_equal_duplicated_rows(name, n_classes):
    sample = toy_sample(n_classes, rows=60)
    counts = np.random.default_rng(0).integers(1, 4, 60)
    copies = Sample(
        sample.x.repeat(counts, 0),
        sample.y.repeat(counts),
        n_classes,
        envs=sample.envs.repeat(counts),
    )
    weighted, repeated = (fit(name, s, steps=20) for s in (replace(sample, weight=counts), copies))
    np.testing.assert_allclose(weighted.predict(sample.x), repeated.predict(sample.x), atol=5e-3)


def test_a_class_without_training_rows_gets_no_probability():
    sample = toy_sample(2)
    probabilities = predictions("erm", Sample(sample.x, 2 * sample.y, 3))
    np.testing.assert_allclose(probabilities[:, ::2], predictions("erm", sample), atol=1e-6)


def test_the_controls_are_what_they_say():
    np.testing.assert_allclose(predictions("constant"), TOY.y.mean())
    x = (TOY.x - TOY.x.mean(0)) / TOY.x.std(0)
    beta = np.linalg.solve(x.T @ x / len(x) + 0.5 * np.eye(5), x.T @ TOY.y / len(x))
    np.testing.assert_allclose(
        predictions("ridge", strength=0.5), x @ beta + TOY.y.mean(), atol=1e-6
    )
    trees = HistGradientBoostingRegressor().fit(TOY.x, TOY.y)
    np.testing.assert_allclose(predictions("boosting"), trees.predict(TOY.x), atol=1e-5)


@pytest.mark.parametrize(("name", "params"), [("mixup", {}), ("c-mixup", {"bandwidth": 1e6})])
def test_mixups_expected_loss_has_its_closed_form(name, params):
    method, plain = hooks(name, alpha=2.0, **params), step_on()
    risks = [Step(plain.network, plain.feed, transform=method.transform).risk for _ in range(600)]
    residuals, c = plain.outputs - plain.batch.y, 2.0 / (2 * 2.0 + 1)
    expected = (1 - c) * residuals.square().mean() + c * residuals.mean().square()
    assert torch.cat(risks).mean() == pytest.approx(expected.item(), rel=0.03)


def test_c_mixup_with_no_bandwidth_is_erm():
    step = step_on()
    mixed = hooks("c-mixup", bandwidth=1e-8).transform(step, step.batch)
    torch.testing.assert_close(mixed.x, step.batch.x)


def test_a_gate_is_open_with_its_stated_probability():
    step = step_on()
    step.network.gates = Gates(torch.full((1, 1, 1, 5), 0.5), torch.full((1, 1, 1, 1), 0.5))
    draws = torch.cat([Step(step.network, step.feed).gates for _ in range(1000)])
    assert step.network.gates.open.mean() == pytest.approx(0.8413, abs=1e-4)
    assert (draws > 0).float().mean() == pytest.approx(0.8413, abs=0.02)


@pytest.mark.parametrize("scale", [1, 1e6])
@pytest.mark.parametrize("name", ["stg", "svi"])
def test_gates_keep_useful_features_and_closed_ones_have_no_effect(name, scale):
    rng = np.random.default_rng(0)
    x = rng.normal(size=(400, 20))
    sample = Sample(x, scale * (x[:, :5].sum(1) + rng.normal(size=400)))
    fitted = fit(name, sample, **({"rounds": 1} if name == "svi" else {}))
    assert fitted.selected[:5].all()
    assert fitted.selected[5:].sum() <= 1
    np.testing.assert_allclose(fitted.predict(x * fitted.selected), fitted.predict(x))


def test_a_factorial_design_needs_no_decorrelation():
    x = np.array(np.meshgrid(*[[-1.0, 1.0]] * 3)).reshape(3, -1).T
    population = population_of(Sample(x, x[:, 0]))
    torch.testing.assert_close(hooks("dwr").weights(population), torch.ones(1, 1, 8))


def test_dwr_descends_its_stated_objective(monkeypatch):
    rng = np.random.default_rng(0)
    x = rng.normal(size=(2500, 4)) @ rng.normal(size=(4, 4))
    population = population_of(Sample(x, x[:, 0], weight=rng.uniform(0.5, 2, 2500)))
    start, found = population.tensor(rng.uniform(0.5, 2, 2500)), []

    def one_step(parameters, gradients, schedule):
        parameters[0].copy_(start)
        found.extend(gradients())

    monkeypatch.setattr(dwr, "descend", one_step)
    dwr.decorrelate(population, population.tensor([[300.0]]))

    roots, given = start.clone().requires_grad_(), population.weight[0, 0]
    w = roots**2 / (given @ roots**2)
    covariance = torch.cov(population.x[0, 0], correction=0, aweights=w * given)
    norms = (covariance.square() * (1 - torch.eye(4))).sum(1).sqrt()
    (2500 * (norms.mean() + 300 * 2.5e-5 * given @ w**2)).backward()
    torch.testing.assert_close(found[0][0, 0], roots.grad, rtol=1e-3, atol=1e-4)


@pytest.mark.parametrize("evenness", [1.0, 1e3])
def test_dwr_decorrelates_a_large_table_as_well_as_a_small_one(evenness, monkeypatch):
    rng = np.random.default_rng(1000)
    x = rng.normal(size=(800, 6)) @ (np.eye(6) + 0.3 * rng.normal(size=(6, 6)))
    population = population_of(Sample(x, x[:, 0]))

    def value():
        w = dwr.decorrelate(population, population.tensor([[evenness]]))[0, 0]
        covariance = torch.cov(population.x[0, 0], correction=0, aweights=w)
        norms = (covariance.square() * (1 - torch.eye(6))).sum(1).sqrt()
        return float(norms.mean() + evenness * 2.5e-5 * w.square().mean())

    by_adam = value()
    monkeypatch.setattr(dwr, "LARGE", 0)
    monkeypatch.setattr(dwr, "descend", None)
    assert value() < 1.02 * by_adam + 1e-3


@pytest.mark.parametrize("n_classes", [0, 2, 3])
def test_svi_writes_out_the_gradient_of_its_objective(n_classes):
    population, method = population_of(toy_sample(n_classes)), hooks("svi")
    start = Network.random(population, (population.n_columns, population.n_outputs))
    mean = torch.linspace(-0.2, 1.2, population.n_columns).view(1, 1, 1, -1)
    gates = Gates(mean, torch.full((1, 1, 1, 1), svi.GATE_NOISE))
    network = replace(start, gates=gates).trainable(population)
    step = Step(network, Feed(population, None, None, population.n_rows))
    expected = torch.autograd.grad(method.objective(step).sum(), network.parameters)
    for found, wanted in zip(method.gradients(step), expected, strict=True):
        torch.testing.assert_close(found, wanted, rtol=1e-4, atol=1e-5)


@pytest.mark.parametrize("name", ["dwr", "srdo"])
def test_weights_cut_correlation_and_keep_a_noiseless_fit(name):
    sample = correlated(600, 0.45)
    population = population_of(sample)
    weights = hooks(name).weights(population)
    assert abs(torch.cov(population.x[0, 0], aweights=weights[0, 0])[0, 1]) < 0.15
    np.testing.assert_allclose(predictions(name, sample), sample.y, atol=1e-6)


def test_dwr_leaves_one_features_columns_alone():
    sample = replace(correlated(200, 0.9), feature_groups=np.array([4, 4]))
    assert fit("dwr", sample).diagnostics["ess"] == pytest.approx(200, rel=0.01)


def test_srdo_finds_the_gaussian_density_ratio():
    population, rho = population_of(correlated(4000, 0.3)), 0.3
    a, b = population.samples[0].x.T
    ideal = np.exp((rho**2 * (a**2 + b**2) - 2 * rho * a * b) / (2 * (1 - rho**2)))
    found = srdo.density_ratio(population, (20, 5))[0, 0].numpy()
    assert np.corrcoef(np.log(found), np.log(ideal))[0, 1] > 0.85


def test_srdos_discriminator_learns_from_every_start():
    sample = correlated(300, 0.9)
    population = Population([sample] * 20, range(1000, 1020), 1, loss_for(0))
    assert srdo.density_ratio(population, (100, 5), steps=60).log().std(-1).min() > 0.1


def test_linear_dro_is_ridge_at_its_own_optimal_value():
    cost, x, y = 1.5, TOY.inputs.astype(float), TOY.targets[0]
    beta = fit("dro", cost=cost).predict.weights[0][0] * TOY.x_scale / TOY.y_scale
    value = cost * np.mean((x @ beta - y) ** 2) / (cost - beta @ beta)
    np.testing.assert_allclose(
        (x.T @ x / 120 + value / cost * np.eye(5)) @ beta, x.T @ y / 120, atol=1e-5
    )
    np.testing.assert_allclose(predictions("dro", cost=1e9), OLS, atol=1e-5)


@pytest.mark.parametrize("through_a_hidden_layer", [False, True])
def test_dros_ascent_reaches_the_closed_form(through_a_hidden_layer):
    step = step_on()
    (beta, bias), cost = step.network.layers[0], 3.0
    residuals = forward(step.network.layers, step.batch.x) - step.batch.y
    if through_a_hidden_layer:  # one unit that is always active: the same linear function
        step.network.layers = [(beta, bias + 50), (torch.ones_like(bias), -50 + 0 * bias)]
    model = MLP() if through_a_hidden_layer else Linear()
    delta = hooks("dro", cost=cost).on(model).transform(step, step.batch).x - step.batch.x
    expected = beta.mT * residuals / (cost - beta.square().sum())
    torch.testing.assert_close(delta, expected, rtol=2e-3, atol=1e-4)


def test_jtt_with_unit_weight_or_no_errors_is_erm():
    np.testing.assert_allclose(predictions("jtt", upweight=1), OLS, atol=1e-7)
    separable = Sample(TOY.x + np.sign(TOY.x), (TOY.x[:, 0] > 0) * 1, 2)
    np.testing.assert_allclose(predictions("jtt", separable), predictions("erm", separable))
    assert not fit("eiil", separable, steps=50).diverged  # its second group is empty


def test_jtt_duplicates_the_largest_residuals():
    worst = np.argsort(-np.abs(OLS - TOY.y))[:12]
    rows = np.concatenate([np.arange(120), worst, worst])
    expected = least_squares(TOY.x[rows], TOY.y[rows], at=TOY.x)
    np.testing.assert_allclose(predictions("jtt", upweight=3, flagged=0.1), expected, atol=1e-6)


def test_eiil_splits_off_the_misclassified_rows():
    sample = toy_sample(2)
    wrong = predictions("erm", sample).argmax(1) != sample.y
    envs = hooks("eiil").environments(population_of(sample))
    assert envs[0, 0, 1].bool().tolist() == wrong.tolist()


def test_the_true_partition_is_a_fixed_point_of_hrms_clustering():
    x, labels = np.random.default_rng(0).normal(size=(200, 1)), 2 * (np.arange(200) % 2)
    population = population_of(Sample(x, 2 * x[:, 0] * (labels - 1)))
    start = torch.tensor(labels)[None, None]  # group 1 is empty, and stays so
    assert hrm.cluster(population, start, torch.zeros(1, 1, 1)).equal(start)


@pytest.mark.parametrize("strength", [0.1, 1e4])
def test_hrm_is_least_squares_on_the_features_that_it_keeps(strength):
    fitted = fit("hrm", strength=strength, steps=100, rounds=2)
    expected = least_squares(TOY.x[:, fitted.selected], TOY.y)
    np.testing.assert_allclose(fitted.predict(TOY.x), expected, atol=1e-6)


def test_identical_environments_have_no_gradient_variance():
    step = step_on(envs=torch.ones(1, 1, 3, 120))
    step.network.gates = Gates.half_open(step.feed.population, 0.1)
    weak, strong = (
        gated_gradients(step, "mip", torch.tensor(s), torch.tensor(0.0)) for s in (0.0, 10.0)
    )
    torch.testing.assert_close(strong, weak)


@pytest.mark.parametrize("n_classes", [0, 2, 3])
def test_the_scale_derivative_matches_autograd(n_classes):
    step, loss = step_on(toy_sample(n_classes)), loss_for(n_classes)
    scale = torch.ones(120, requires_grad=True)
    loss(step.outputs * scale, step.batch.y).sum().backward()
    torch.testing.assert_close(scale_derivative(loss, step.outputs, step.batch.y)[0, 0], scale.grad)


def test_irm_keeps_least_squares_where_environments_agree():
    np.testing.assert_allclose(predictions("kmeans-irm", n_clusters=1), OLS, atol=1e-2)
    twice = Sample(np.tile(TOY.x, (2, 1)), np.tile(TOY.y, 2), envs=np.repeat([0, 1], 120))
    np.testing.assert_allclose(predictions("irm", twice)[:120], OLS, atol=1e-2)


def test_vrex_on_two_environments_is_a_quarter_of_the_squared_gap():
    step = step_on(envs=from_labels(torch.arange(120)[None, None] % 2))
    first, second = step.risks[0, 0]
    assert hooks("vrex").penalty(step).item() == pytest.approx(
        (first - second).item() ** 2 / 4, rel=1e-3
    )


def test_groupdros_log_odds_accumulate_the_risk_difference():
    step, method = step_on(), hooks("groupdro", eagerness=0.5)
    assert hooks("groupdro", eagerness=0).objective(step).item() == pytest.approx(
        step.risks.mean().item()
    )
    values = [method.objective(step) for _ in range(4)]
    risks = step.risks[0, 0]
    assert values[-1].item() == pytest.approx(((4 * 0.5 * risks).softmax(0) @ risks).item())


@pytest.mark.parametrize("gamma", [0, 1, 9])
def test_anchor_regression_is_least_squares_on_transformed_rows(gamma):
    table = np.column_stack([TOY.x, TOY.y])
    centred = table - table.mean(0)
    means = np.array([centred[TOY.envs == env].mean(0) for env in range(3)])[TOY.envs]
    moved = centred - (1 - gamma**0.5) * means
    expected = least_squares(moved[:, :-1], moved[:, -1], at=centred[:, :-1]) + TOY.y.mean()
    np.testing.assert_allclose(predictions("anchor", strength=gamma), expected, atol=1e-4)
    if gamma:
        (descended,) = (
            hooks("anchor", strength=gamma, steps=400).minimise(p := population_of(TOY)).fits(p)
        )
        np.testing.assert_allclose(descended.predict(TOY.x), expected, atol=1e-2)


def test_cvar_runs_from_the_mean_to_the_maximum():
    step = step_on()
    losses = step.losses.flatten().sort(descending=True).values
    partial = (losses[:2].sum() + losses[2] / 2) / 2.5
    for tail, expected in [(1, losses.mean()), (1 / 120, losses[0]), (2.5 / 120, partial)]:
        assert hooks("cvar-dro", tail=tail).objective(step).item() == pytest.approx(
            expected.item(), rel=1e-4
        )


@pytest.mark.parametrize("radius", [0.01, 1, 10])
def test_chi2_dro_equals_its_dual(radius):
    step = step_on()
    losses = step.losses.flatten().double().numpy()

    def dual(eta):
        return eta + np.sqrt((1 + 2 * radius) * np.mean(np.maximum(losses - eta, 0) ** 2))

    expected = minimize_scalar(dual, bounds=(-100, losses.max())).fun
    assert hooks("chi2-dro", radius=radius).objective(step).item() == pytest.approx(
        expected, rel=1e-3
    )
    step.losses = torch.full((1, 1, 120), 40.0)
    assert hooks("chi2-dro", radius=radius).objective(step).item() == pytest.approx(40)


def test_svi_starts_as_dwr_and_spares_selected_features():
    population, method = population_of(TOY), hooks("svi")
    first = method.reweight(population, torch.zeros(1, 1, 5))
    torch.testing.assert_close(first, hooks("dwr").weights(population))
    torch.testing.assert_close(
        method.reweight(population, torch.ones(1, 1, 5)), torch.ones(1, 1, 120), atol=0.02, rtol=0
    )


@pytest.mark.parametrize("weighting", WEIGHTINGS)
def test_rsw_redraws_positive_weights_for_each_environment_and_step(weighting):
    population = population_of(TOY)
    envs = hooks("rsw-mip", weighting=weighting, n_envs=4).environments(population)
    network, feed = (
        Network.random(population, (population.n_columns, population.n_outputs)),
        Feed(population, None, envs, 120),
    )
    weights = torch.cat([Step(network, feed).envs[0, 0] for _ in range(2)])
    assert len(weights.unique(dim=0)) == 8
    assert (weights > 0).all()
    torch.testing.assert_close(weights.sum(1), torch.ones(8))


@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize(
    ("name", "params"),
    [("erm", {}), ("rsw-mip", {"strength": 0, "steps": 2000}), ("cvar-dro", {"tail": 1})],
)
def test_a_category_seen_once_cannot_decide_a_class(name, params, n_classes):
    sample = toy_sample(n_classes)
    x = np.column_stack([sample.x, np.eye(120)[:, :20]])
    coefficients = fit(name, Sample(x, sample.y, n_classes), **params).predict.weights[0]
    assert np.abs(coefficients[:, 5:]).max() < 1

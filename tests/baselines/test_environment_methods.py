"""An exact property of each method that compares the given environments."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from scipy import stats
from sklearn.linear_model import Lasso, LinearRegression, LogisticRegression
from torch.nn.functional import cross_entropy

from covshift.baselines import and_mask, dfr, fishr, icp, matching, maximin
from covshift.methods import MLP, Member, Method, Sample, fit_population, get_method
from covshift.methods.check import shifted_sample, toy_sample


@pytest.mark.parametrize("n_classes", [0, 2, 3])
def test_balance_equals_erm_on_duplicated_rows(fitted, n_classes):
    sample = replace(toy_sample(n_classes, 90), envs=np.repeat([0, 1, 2], [60, 20, 10]))
    copies = sample.take(np.arange(90).repeat(np.array([1, 3, 6])[sample.envs]))
    # Each copy counts half, so that both fits weigh a classifier's prior against 90 rows.
    expected = fitted("erm", replace(copies, weight=np.full(180, 0.5))).predict(sample.x)
    found = fitted("balance", sample).predict(sample.x)
    np.testing.assert_allclose(found, expected, atol=0.02 if n_classes else 1e-6)


def test_dfr_leaves_the_body_where_erm_put_it(fitted):
    class FirstStage(Method):
        weights = dfr.DFR.weights

    sample, model = shifted_sample(2), MLP(steps=50)
    first = fit_population([Member(FirstStage(), sample, 1000)], model)[0].predict
    refit = fitted("dfr", sample, model).predict
    np.testing.assert_allclose(refit.weights[0], first.weights[0], atol=1e-5)
    np.testing.assert_allclose(refit.biases[0], first.biases[0], atol=1e-5)
    assert not np.allclose(refit.weights[1], first.weights[1], atol=0.01)


@pytest.mark.parametrize("n_classes", [0, 2])
def test_dfrs_head_is_the_l1_fit_to_balanced_held_out_rows(in_hooks, n_classes):
    sample = replace(toy_sample(n_classes, 600), envs=np.repeat([0, 1], [450, 150]))
    method, step = in_hooks("dfr", sample, freedom=0.5)
    held = step.population.hold_out(dfr.HELD_OUT).flatten().numpy()
    features = step.features[0, 0].detach().numpy().T
    x, y = stats.zscore(features, ddof=1)[held], sample.targets[0, held]
    share = 0.5 / np.bincount(sample.envs[held])[sample.envs[held]]
    rows = 1 / np.square(share).sum()
    if n_classes:
        lasso = {"l1_ratio": 1, "solver": "saga", "tol": 1e-7, "max_iter": 5000}
        expected = LogisticRegression(C=0.5, **lasso).fit(x, y, share * rows).decision_function(x)
    else:
        expected = Lasso(alpha=1 / (2 * 0.5 * rows), tol=1e-9).fit(x, y, share).predict(x)
    with torch.no_grad():
        method.finish(step)
    found = step.network.outputs(step.population.x).flatten()[held]
    np.testing.assert_allclose(found, expected, atol=2e-3)


@pytest.mark.parametrize("name", ["coral", "mmd"])
def test_equal_features_are_at_no_distance(name):
    features = torch.rand(1, 2, 4, 9, generator=torch.Generator().manual_seed(0))
    distance = get_method(name).distance(features, features.flip(-1))
    torch.testing.assert_close(distance, torch.zeros(1, 2), atol=2e-3, rtol=0)


def test_coral_has_its_closed_form():
    first, second = torch.tensor([[[[0.0, 2], [0, 0]]]]), torch.tensor([[[[0.0, 0], [1, 5]]]])
    # The means differ by (1, 3), and the covariances are diag(2, 0) and diag(0, 8).
    assert get_method("coral").distance(first, second).item() == (1 + 9) / 2 + (4 + 64) / 4


def test_mmd_and_its_gradient_equal_the_sum_over_pairs():
    generator = torch.Generator().manual_seed(0)
    a, b = (torch.rand(rows, 3, generator=generator).double().requires_grad_() for rows in (4, 6))

    def kernel(left, right):
        squares = (left[:, None] - right).square().sum(-1)
        return sum((-(10.0**power) * squares).exp() for power in range(-3, 4)).mean()

    expected = kernel(a, a) + kernel(b, b) - 2 * kernel(a, b)
    found = get_method("mmd").distance(a.T[None, None], b.T[None, None]).squeeze()
    torch.testing.assert_close(found, expected)
    torch.testing.assert_close(*(torch.autograd.grad(v, [a, b]) for v in (found, expected)))


def test_pairs_treat_environments_alike_and_draw_rows_by_weight(in_hooks):
    envs, weight = np.array([0, 2, 1, 2, 2, 2, 3]), np.array([1, 1, 9, 3, 0, 4, 0])
    sample = Sample(np.arange(7.0)[:, None], np.arange(7.0), weight=weight, envs=envs)
    draws = matching.pairs(in_hooks("coral", sample)[1].population)
    x = np.stack([next(draws).flatten() for _ in range(1000)])
    rows = (x * sample.x_scale + sample.x_mean).round().astype(int)
    first, second = np.split(envs[rows], 2, 1)
    assert not np.ptp(first, axis=1).any() and not np.ptp(second, axis=1).any()
    assert (first != second).all()
    expected = np.array([1, 1 / 8, 1, 3 / 8, 0, 4 / 8, 0]) / 3
    np.testing.assert_allclose(np.bincount(rows.ravel(), minlength=7) / x.size, expected, atol=0.02)


def test_danns_body_gets_the_adversarys_gradient_reversed(in_hooks):
    sample = toy_sample(2)
    method, step = in_hooks("dann", sample, strength=3)
    step.index = 1  # the end of the ramp
    total = method.objective(step) - step.mean(step.risks)
    logits = step.own_network("adversary", step.features, ())[0, 0].T
    plain = cross_entropy(logits, torch.tensor(sample.envs))
    body, adversary = step.network.layers[0][0], step.parameters[-2]
    found = torch.autograd.grad(total, [body, adversary], retain_graph=True)
    expected = torch.autograd.grad(plain, [body, adversary])
    torch.testing.assert_close(found, (-3 * np.tanh(5) * expected[0], expected[1]))


@pytest.mark.parametrize("n_classes", [0, 2, 3])
def test_fishr_equals_a_per_row_autograd_loop(in_hooks, n_classes):
    sample = shifted_sample(n_classes)
    method, step = in_hooks("fishr", sample)
    last = step.network.layers[-1]
    rows = [torch.autograd.grad(loss, last, create_graph=True) for loss in step.losses.flatten()]
    rows = torch.stack([torch.cat(parts, -1).flatten() for parts in rows])
    variances = torch.stack([rows[sample.envs == env].var(0, correction=0) for env in range(3)])
    expected = (variances / (1 - fishr.MEMORY)).var(0, correction=0).mean()
    found = method.penalty(step).squeeze()
    torch.testing.assert_close(found, expected, rtol=1e-3, atol=0)
    slopes = (torch.autograd.grad(v, step.parameters, retain_graph=True) for v in (found, expected))
    torch.testing.assert_close(*slopes, rtol=1e-2, atol=1e-4)


@pytest.mark.parametrize("n_envs", [3, 12])
def test_and_mask_at_threshold_0_is_erm(in_hooks, n_envs):
    sample = replace(toy_sample(3), envs=np.arange(120) % n_envs)
    method, step = in_hooks("and-mask", sample, agreement=0)
    expected = torch.autograd.grad(step.risk.sum(), step.parameters, retain_graph=True)
    torch.testing.assert_close(method.gradients(step), list(expected))


def test_and_mask_keeps_and_rescales_what_all_agree_on(in_hooks):
    method, step = in_hooks("and-mask", shifted_sample(0))
    assert step.risks.numel() <= and_mask.VOTERS
    first = step.parameters[0]
    each = torch.stack(
        [torch.autograd.grad(r, first, retain_graph=True)[0] for r in step.risks[0, 0]]
    )
    agreed = (each > 0).all(0) | (each < 0).all(0)
    assert 0 < agreed.sum() < agreed.numel()
    expected = each.mean(0) * agreed / agreed.float().mean()
    torch.testing.assert_close(method.gradients(step)[0], expected)


@pytest.mark.parametrize("quantile", [0.5, 0.75, 0.99])
def test_eqrm_is_a_quantile_of_the_risks_normal_distribution(in_hooks, quantile):
    method, step = in_hooks("eqrm", shifted_sample(0), quantile=quantile)
    risks = step.risks.detach().flatten().numpy()
    expected = stats.norm(risks.mean(), risks.std(ddof=1)).ppf(quantile)
    assert method.objective(step).item() == pytest.approx(expected, rel=1e-5)


@pytest.mark.parametrize(
    ("effects", "common"),
    [(([1, 1], [1, -1]), [1, 0]), (([1, 0], [3, 0]), [1, 0]), (([1, 2], [-2, -4]), [0, 0])],
)
def test_maximin_is_the_point_between_two_effects_that_is_nearest_to_none(fitted, effects, common):
    x = np.tile([[1.0, 1], [1, -1], [-1, 1], [-1, -1]], (30, 1))
    envs = np.repeat([0, 1], [40, 80])
    sample = Sample(x, (x * np.array(effects)[envs]).sum(1) + 5, envs=envs)
    np.testing.assert_allclose(fitted("maximin", sample).predict(x), x @ common + 5, atol=1e-6)


def test_maximin_predicts_the_class_frequencies_on_average(fitted):
    sample = shifted_sample(3)
    found = fitted("maximin", sample).predict(sample.x).mean(0)
    np.testing.assert_allclose(found, np.bincount(sample.y) / len(sample.y), atol=1e-4)


@pytest.mark.parametrize(("most", "expected"), [(32, [100, 45, 60]), (2, [100, 105])])
def test_maximin_merges_small_environments_into_a_neighbour(most, expected):
    sample = replace(toy_sample(0, 205), envs=np.repeat(range(4), [100, 5, 40, 60]))
    assert [len(part.y) for part in maximin.groups(sample, most)] == expected


def causal_sample(n_classes, useless, hidden_shift=0.0):
    """Columns 0 and 1 cause y, 2 is its child and 3 its grandparent. Environments move 0 to 2."""
    rng, envs = np.random.default_rng(1000), np.arange(3000) % 3
    x = rng.normal(size=(3000, 4 + useless))
    x[:, 0] += x[:, 3] + 2 * (envs == 1)
    x[:, 1] += 2 * (envs == 2)
    y = x[:, 0] - x[:, 1] + hidden_shift * (envs == 0) + rng.logistic(size=3000)
    y = (y > 0) * 1 if n_classes else y
    x[:, 2] += y + 2 * envs
    return Sample(x, y, n_classes, envs=envs)


@pytest.mark.parametrize("useless", [0, 30])
@pytest.mark.parametrize("n_classes", [0, 2])
def test_icp_finds_the_parents_in_a_linear_scm(fitted, n_classes, useless):
    assert np.flatnonzero(fitted("icp", causal_sample(n_classes, useless)).selected).tolist() == [
        0,
        1,
    ]


def test_icp_reports_that_no_subset_is_invariant(fitted):
    sample = causal_sample(0, 0, hidden_shift=3)
    sample = replace(sample, y=sample.y * (1 + sample.envs))
    assert fitted("icp", sample).diagnostics["largest_p_value"] < 1e-6


def test_icps_p_value_is_that_of_the_t_and_f_tests():
    sample = shifted_sample(0)
    errors = sample.y - LinearRegression().fit(sample.x, sample.y).predict(sample.x)
    p_values = []
    for env in range(3):
        own, rest = errors[sample.envs == env], errors[sample.envs != env]
        below = stats.f(len(own) - 1, len(rest) - 1).cdf(own.var(ddof=1) / rest.var(ddof=1))
        p_values += [stats.ttest_ind(own, rest, equal_var=False).pvalue, 2 * min(below, 1 - below)]
    assert icp.invariance(torch.tensor(errors)[None], sample) == pytest.approx(4 * min(p_values))

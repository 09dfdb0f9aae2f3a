"""Every registered method keeps the contract, and its results change only with its fingerprint."""

import json
import os
from dataclasses import astuple, replace
from pathlib import Path

import numpy as np
import pytest

from covshift.methods import (
    Member,
    Method,
    Population,
    Sample,
    fingerprint,
    fit_population,
    get_method,
    get_model,
    method_names,
    model_names,
)
from covshift.methods.check import check_method, shifted_sample
from covshift.methods.engine.losses import loss_for

GOLDEN = Path(__file__).with_name("golden.json")
CASES = [("linear", 0), ("linear", 3), ("mlp", 2), ("trees", 0), ("image", 2)]
# These tune themselves or call another library, so rounding steers their fits too much to pin.
UNPINNED = {"blanket", "stack", "catboost"}


def method_of(name):
    if name == "catboost":
        pytest.importorskip("catboost")
    return get_method(name)


@pytest.mark.parametrize("name", method_names())
def test_method_passes_the_check(name):
    assert [finding for finding in check_method(method_of(name)) if not finding.passed] == []


def outputs(name):
    values = []
    for model, n_classes in CASES:
        sample, image = shifted_sample(n_classes), model == "image"
        if image:
            sample = replace(sample, x=sample.x.clip(1) - 1, image=True)
        method = get_method(name).on(get_model("mlp" if image else model))
        if not method.why_skipped(n_classes, 3, image, has_target=True):
            method.set_params(steps=5 if image else 30, batch_size=64)
            method.set_params(**({"rounds": 1} if hasattr(method, "rounds") else {}))
            (fit,) = fit_population([Member(method, sample, 1000)])
            values += fit.predict(sample.x[:3]).reshape(3, -1)[:, 0].round(4).tolist()
    return values


def defaults(name):
    """A model's default settings and schedules, which the short fits above override."""
    model, values = get_model(name), []
    for rows, image in [(100, False), (10_000, False), (100_000, False), (100, True)]:
        sample = Sample(np.zeros((rows, 1)), np.zeros(rows), image=image)
        values += astuple(model.schedule(Population([sample], [0], 1, loss_for(0))))
    return [np.log10(1e-9 + value).round(4) for value in values]


SUBJECTS = [name for name in method_names() if name not in UNPINNED] + model_names()


@pytest.mark.parametrize("name", SUBJECTS)
def test_results_change_only_with_the_fingerprint(name, monkeypatch):
    """After raising ENGINE_VERSION or editing a method, run this with COVSHIFT_GOLDEN=update."""
    monkeypatch.setattr("covshift.methods.engine.shortcuts.has_bfloat16", lambda: False)
    golden, is_model = json.loads(GOLDEN.read_text()), name in model_names()
    method, model = ("erm", name) if is_model else (name, "trees")
    stamp = fingerprint(get_method(method).on(get_model(model)))
    values = defaults(name) if is_model else outputs(name)
    if os.environ.get("COVSHIFT_GOLDEN") == "update" and golden.get(name, [""])[0] != stamp:
        golden[name] = [stamp, *values]
        lines = (f" {json.dumps(key)}: {json.dumps(value)}" for key, value in golden.items())
        GOLDEN.write_text("{\n" + ",\n".join(lines) + "\n}\n")
    if name not in golden:
        pytest.skip("a new method; COVSHIFT_GOLDEN=update pins it")
    assert golden[name][0] == stamp, "run this test with COVSHIFT_GOLDEN=update"
    np.testing.assert_allclose(values, golden[name][1:], atol=5e-3, err_msg="raise ENGINE_VERSION")


@pytest.mark.parametrize("name", method_names())
def test_no_hyperparameter_hides_a_hook(name):
    method = get_method(name).on(get_model("linear"))
    hooks = {key for key, value in vars(Method).items() if callable(value)}
    assert not hooks & method.get_params().keys()
    assert method.estimate_time(1000, 10, 0, False).per_fit > 0

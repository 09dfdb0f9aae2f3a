"""Every registered method keeps the contract, and its results change only with the version."""

import json
import os
from pathlib import Path

import numpy as np
import pytest

from covshift.methods import (
    Member,
    fingerprint,
    fit_population,
    get_method,
    get_model,
    method_names,
)
from covshift.methods.check import check_method, toy_sample

GOLDEN = Path(__file__).with_name("golden.json")


@pytest.mark.parametrize("name", method_names())
def test_method_passes_the_check(name):
    assert [finding for finding in check_method(get_method(name)) if not finding.passed] == []


def outputs(name):
    values = []
    for model, n_classes in [("linear", 0), ("linear", 3), ("mlp", 2)]:
        method, sample = get_method(name), toy_sample(n_classes)
        if not method.on(get_model(model)).why_skipped(n_classes, 3):
            method.set_params(steps=30, **({"rounds": 1} if hasattr(method, "rounds") else {}))
            (fit,) = fit_population([Member(method, sample, 1000)], model)
            values += fit.predict(sample.x[:3]).reshape(3, -1)[:, 0].round(4).tolist()
    return values


@pytest.mark.parametrize("name", json.loads(GOLDEN.read_text()))
def test_results_change_only_with_the_fingerprint(name):
    """After raising ENGINE_VERSION or editing a method, run this with COVSHIFT_GOLDEN=update."""
    golden = json.loads(GOLDEN.read_text())
    stamp, values = fingerprint(get_method(name)), outputs(name)
    if os.environ.get("COVSHIFT_GOLDEN") == "update" and golden[name][0] != stamp:
        golden[name] = [stamp, *values]
        lines = (f" {json.dumps(key)}: {json.dumps(value)}" for key, value in golden.items())
        GOLDEN.write_text("{\n" + ",\n".join(lines) + "\n}\n")
    assert golden[name][0] == stamp, "run this test with COVSHIFT_GOLDEN=update"
    np.testing.assert_allclose(values, golden[name][1:], atol=5e-3, err_msg="raise ENGINE_VERSION")

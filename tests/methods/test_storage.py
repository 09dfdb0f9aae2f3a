import json

import numpy as np
import pytest
from sklearn.linear_model import Ridge

from covshift.methods import Member, fit_population, get_method
from covshift.methods.check import shifted_sample
from covshift.methods.storage import NotBuiltIn, from_data, to_data

PAIRS = [
    *(("erm", model) for model in ("linear", "mlp", "trees")),
    *((method, "trees") for method in ("constant", "icp", "maximin", "stack")),
]


@pytest.mark.parametrize(
    ("method", "model", "n_classes"),
    [
        *((*pair, n) for pair in PAIRS for n in (0, 3)),
        ("prior-em", "linear", 2),
        ("blanket", "mlp", 0),
    ],
)
def test_a_built_in_predictor_survives_as_plain_data(method, model, n_classes):
    sample = shifted_sample(n_classes)
    (fit,) = fit_population([Member(get_method(method).set_params(steps=5), sample)], model)
    description, arrays = to_data(fit.predict)
    again = from_data(json.loads(json.dumps(description)), arrays)
    np.testing.assert_array_equal(again(sample.x), fit.predict(sample.x))


def test_other_code_is_neither_stored_nor_loaded():
    (fit,) = fit_population([Member(get_method(Ridge()), shifted_sample(0))])
    with pytest.raises(NotBuiltIn):
        to_data(fit.predict)
    with pytest.raises(KeyError):
        from_data({"class": "Sample", "fields": {}}, {})

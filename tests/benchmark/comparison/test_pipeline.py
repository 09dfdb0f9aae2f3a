import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import Pipeline


def test_the_pipeline_reads_new_rows_as_the_table_was_read(quick, houses):
    pipeline = pickle.loads(pickle.dumps(quick(houses()).pipeline))
    assert isinstance(pipeline, Pipeline)
    new = pd.DataFrame({"KIND": ["Villa ", "flat"], "size": [0.0, 1.0]})
    assert pipeline.predict(new) == pytest.approx([1, 2], abs=0.15)
    for steps in (pipeline, pipeline[:-1]):
        assert steps.get_feature_names_out().tolist() == ["size", "kind=flat", "kind=villa"]


@pytest.mark.parametrize("labels", [(-1, 1), (False, True), (0.5, 1.5), ("0", "1"), (1.0, 2.0)])
def test_the_pipeline_answers_in_the_targets_own_labels_also_when_refitted(quick, houses, labels):
    frame = houses(n=150)
    frame["price"] = np.array(labels)[1 * (frame["price"] > 2)]
    pipeline = quick(frame, task="classification", train="A,B").pipeline
    new = pd.DataFrame({"size": [-4, 6], "kind": "flat"})
    for fitted in (pipeline, clone(pipeline).fit(frame, frame["price"])):
        predicted = fitted.predict(new).tolist()
        assert [(label, type(label)) for label in predicted] == [(a, type(a)) for a in labels]


@pytest.mark.parametrize("method", ["erm", "anchor"])
def test_cross_validation_refits_it_where_a_fold_lacks_a_category(quick, houses, method):
    frame = houses(n=300)
    frame.loc[:4, "kind"] = "hut"
    pipeline = quick(frame, use=method).pipeline
    scores = cross_val_score(pipeline, frame, frame["price"], cv=3, error_score="raise")
    assert scores.min() > 0.7


def test_refitting_warns_where_a_method_needs_environments_and_gets_none(quick, houses):
    frame = houses(n=300)
    pipeline, features = clone(quick(frame, use="anchor").pipeline), frame[["size", "kind"]]
    with pytest.warns(UserWarning, match="no column 'city'"):
        assert pipeline.fit(features, frame["price"]).score(features, frame["price"]) > 0.7
    given = pipeline.fit(features, frame["price"], model__envs=frame["city"]).predict(features)
    np.testing.assert_allclose(pipeline.fit(frame, frame["price"]).predict(features), given)

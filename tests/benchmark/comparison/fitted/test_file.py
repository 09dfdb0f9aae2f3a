import gzip
import json
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from covshift.benchmark import load_model
from covshift.benchmark.comparison.fitted.file import save_model
from covshift.methods import Stack

CLOSURE = """
import numpy as np
from covshift.methods import Fit, Method, OwnModel

def shrink(x):
    return 0.5 * x

class Halved(Method):
    model = OwnModel("halved")

    def fit(self, population):
        slopes = np.linalg.lstsq(population.samples[0].x, population.samples[0].y)[0]
        return [Fit(lambda x: shrink(np.dot(x, slopes)))]
"""


def graded(frame, classes):
    return frame.assign(price=pd.qcut(frame["price"], classes, list("abc")[:classes]))


def test_built_in_models_load_without_torch_scikit_learn_or_a_pickle(quick, houses, tmp_path):
    frame, expected = houses(n=150), []
    cases = [
        (frame, {"use": "erm:mlp"}),
        (frame, {"use": "erm:trees"}),
        (frame, {"use": "stack", "methods": [Stack(steps=20)]}),
        *((table, {"use": "boosting"}) for table in (frame, graded(frame, 2), graded(frame, 3))),
    ]
    for number, (table, options) in enumerate(cases):
        result = quick(table, train="A,B", **options)
        save_model(result.model, tmp_path / str(number))
        expected.append(getattr(result.pipeline, "predict_proba", result.pipeline.predict)(frame))
    frame.to_csv(tmp_path / "new.csv", index=False)
    code = f"""
import json, pickle, sys
from covshift.benchmark import load_model
pickle.load = pickle.loads = pickle.Unpickler = None
models = [load_model(str(number)) for number in range({len(cases)})]
found = [(m.predict_proba if m.classes else m.predict)("new.csv").tolist() for m in models]
print(json.dumps([found, list(sys.modules)]))
"""
    done = subprocess.run([sys.executable, "-c", code], cwd=tmp_path, capture_output=True)
    found, modules = json.loads(done.stdout)
    assert not {"torch", "sklearn"} & set(modules)
    for loaded, fitted in zip(found, expected, strict=True):
        np.testing.assert_allclose(loaded, fitted, rtol=1e-9, atol=1e-12)


def test_the_folder_holds_no_cell_and_no_readable_prediction(quick, tmp_path):
    rng = np.random.default_rng(1000)
    frame = pd.DataFrame({"size": rng.uniform(1000, 9000, 300), "city": list("ABC") * 100})
    frame["price"] = 2 * frame["size"] + rng.normal(0, 1e-3, 300)  # so predictions give it away
    frame["patient_id"] = [f"secret{k // 3}" for k in range(300)]
    frame.loc[4, "size"] = 987654321
    quick(frame.drop(index=4), out=tmp_path / "tame")
    quick(frame, out=tmp_path / "wild")
    assert not list(tmp_path.rglob("choice.parquet"))
    prices, arrays = np.sort(frame["price"]), 0
    for path in (path for path in tmp_path.rglob("*") if path.is_file()):
        content = gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes()
        if path.suffix == ".npz":
            with np.load(path) as stored:
                parts = list(stored.values())
            content = b"".join(part.tobytes() for part in parts)
            for values in (part.view(float).ravel() for part in parts if part.itemsize == 8):
                nearest = prices[prices.searchsorted(values).clip(max=299)]
                with np.errstate(all="ignore"):
                    assert (np.abs(nearest - values) < 0.01).sum() < 5, path
                arrays += 1
        assert b"secret" not in content and b"987654321 in" not in content, path
        quoted = [cell for cell in frame["size"] if f"{cell:.6f}"[:-1].encode() in content]
        assert len(quoted) <= 2, path  # the median, and the largest magnitude
    assert arrays > 20


@pytest.mark.usefixtures("no_workers")
def test_a_plugins_closure_is_stored_and_needs_its_file_named(quick, houses, tmp_path):
    (plugin := tmp_path / "halved.py").write_text(CLOSURE)
    frame = houses(n=90)
    result = quick(frame, train="A,B", use=str(plugin), out=tmp_path / "run")
    for named in ((), "numpy"):
        with pytest.raises(ValueError, match=r"--plugin halved\.py"):
            load_model(tmp_path / "run", named)
    loaded = load_model(tmp_path / "run", plugin)
    assert loaded.predict(frame).tolist() == result.pipeline.predict(frame).tolist()


def test_naming_one_module_does_not_import_another(quick, houses, tmp_path, monkeypatch):
    (tmp_path / "unnamed.py").write_text("def zero(x):\n    return 0 * x[:, 0]\n")
    monkeypatch.syspath_prepend(tmp_path)
    model = replace(quick(houses(n=90)).model, predictor=__import__("unnamed").zero)
    save_model(model, tmp_path, ["sklearn.linear_model:Ridge"])
    del sys.modules["unnamed"]
    with pytest.raises(ValueError, match="--plugin sklearn --plugin unnamed"):
        load_model(tmp_path, "sklearn")
    assert "unnamed" not in sys.modules
    assert not load_model(tmp_path, ["sklearn", "unnamed"]).predict(houses(n=3)).any()


def test_a_predictor_that_cannot_be_stored_and_a_later_format_say_so(
    quick, houses, tmp_path, monkeypatch
):
    model, generator = quick(houses(n=90)).model, (k for k in range(3))
    save_model(replace(model, predictor=lambda x: next(generator)), tmp_path)
    with pytest.raises(ValueError, match="could not be stored"):
        load_model(tmp_path)
    with monkeypatch.context() as later:
        later.setattr("covshift.benchmark.comparison.fitted.file.FORMAT", 99)
        save_model(model, tmp_path)
    with pytest.raises(ValueError, match="later covshift"):
        load_model(tmp_path)

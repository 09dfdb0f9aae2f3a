import pytest

from covshift.benchmark.cli import main
from covshift.benchmark.sweep import backends, dispatch, runner

SHRUNK = """
import os
import numpy as np
from covshift.methods import Fit, Method, Uniform, tune

class Shrunk(Method):
    factor: float = tune(1.0, Uniform(0.1, 0.9))

    def fit(self, population):
        return [
            self.one(population.samples[s], population.seeds[s], float(self.factor[s, t]))
            for s, t in np.ndindex(population.shape)
        ]

    def one(self, sample, seed, factor):
        {fault}
        slopes = factor * np.linalg.lstsq(sample.x, sample.y)[0]
        return Fit(lambda x: x @ slopes)
"""


@pytest.fixture
def plugin(tmp_path):
    """Write a small method to a file, with a line of one's own in it, and return its name."""

    def write(fault="pass", name="Shrunk"):
        path = tmp_path / "mes méthodes" / f"{name}.py"
        path.parent.mkdir(exist_ok=True)
        source = SHRUNK.format(fault=fault).replace("Shrunk", name)
        path.write_text(source, "utf-8")
        return f"{path}:{name}"

    return write


@pytest.fixture
def trained(monkeypatch):
    """Train in this process, and list every job that is trained."""
    jobs, train = [], dispatch.train_checked

    def spy(unit, *rest):
        jobs.extend(unit)
        return train(unit, *rest)

    monkeypatch.setattr(runner, "_backend", lambda *_: backends.in_process())
    monkeypatch.setattr(dispatch, "train_checked", spy)
    return jobs


@pytest.fixture
def covshift(capsys, tmp_path, monkeypatch):
    """Run the command in an empty folder; return its status, standard output and standard error."""
    monkeypatch.chdir(tmp_path)

    def call(*arguments):
        with pytest.raises(SystemExit) as stop:
            main([str(argument) for argument in arguments])
        return stop.value.code, *capsys.readouterr()

    return call

import numpy as np
import pandas as pd
import pytest

from covshift.benchmark import compare
from covshift.benchmark.cli import main
from covshift.benchmark.sweep import backends

QUICK = {"models": "linear", "seeds": 1, "first_seed": 1000, "trials": 1, "jobs": 1}


@pytest.fixture
def no_workers(monkeypatch):
    """Train a plug-in in this process too. Its worker would spend seconds importing torch."""
    monkeypatch.setattr(backends, "local_workers", lambda *_: backends.in_process())


@pytest.fixture(scope="session")
def houses():
    def make(curve=0.0, offset=0.0, n=900):
        """Size differs by city. With `offset`, so does the price of the same house."""
        rng, city = np.random.default_rng(1000), np.arange(n) % 3
        size, kind = rng.normal(0.7 * city, 1), rng.choice(["flat", "villa"], n)
        price = 2 * size + curve * size**2 + (kind == "villa") + offset * (city == 2)
        columns = {"size": size, "kind": kind, "price": price + rng.normal(size=n)}
        return pd.DataFrame(columns).assign(city=np.array(list("ABC"))[city]).round(3)

    return make


@pytest.fixture(scope="session")
def quick():
    """`compare` on the smallest budget."""

    def run(data, target="price", env="city", **given):
        return compare(data, target, env, **QUICK | {"methods": "erm"} | given)

    return run


@pytest.fixture
def command(capfd):
    """Run a command, and return its status, standard output and standard error."""

    def run(name, *arguments):
        budget = [f"--{key.replace('_', '-')}={value}" for key, value in QUICK.items()]
        with pytest.raises(SystemExit) as stop:
            main([name, *(budget if name in ("compare", "run") else []), *map(str, arguments)])
        return stop.value.code or 0, *capfd.readouterr()

    return run

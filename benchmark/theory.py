"""Measure the paper's Proposition 3.1 and Theorem 3.2: `python -m covshift.benchmark.theory`.

For each world, fit least squares once unweighted and then under many of RSW's random weightings,
and compare the coefficients of the stable features S with those of the biased ones, V_b.
"""

import numpy as np
from tabulate import tabulate

from covshift.datasets import get_task
from covshift.datasets.simulation.generator import Simulation
from covshift.methods import Population, Sample
from covshift.methods.engine.exact import solve
from covshift.methods.engine.losses import Squared
from covshift.methods.rsw.weightings import sigmoid

TASKS = ("sim1-r1.5", "sim1-r2", "sim1-r3", "sim3-p10", "sim3-p30", "independent-r2")
WORLDS = 20
WEIGHTINGS = 100


def measure(task: Simulation, seed: int) -> tuple[float, float, float, float]:
    """Mean |coefficient| of V_b and of the other V; their variances relative to that of S."""
    rows = task.load(seed).train
    population = Population([Sample(rows.x, rows.y)], [seed], 1, Squared())
    weights = sigmoid(population.x[0], population.rngs("weightings")[0], WEIGHTINGS)
    magnitude = solve(population).layers[0][0].flatten().abs().numpy()
    variance = solve(population, weights).layers[0][0][0, :, 0].var(0).numpy()
    half, biased = task.n_features // 2, task.n_features - task.n_biased
    stable = variance[:half].mean()
    return (
        magnitude[biased:].mean(),
        magnitude[half:biased].mean(),
        variance[biased:].mean() / stable,
        variance[half:biased].mean() / stable,
    )


def table() -> str:
    rows = []
    for name in TASKS:
        task = get_task(name, {"n_test": 4})  # no test row is used, and they are slow to draw
        assert isinstance(task, Simulation)
        worlds = np.array([measure(task, seed) for seed in range(WORLDS)])
        errors = worlds.std(0, ddof=1) / np.sqrt(WORLDS)
        cells = [f"{m:.2f} ± {e:.2f}" for m, e in zip(worlds.mean(0), errors, strict=True)]
        rows.append([task.name, *cells, f"{(worlds[:, 2] > 1).sum()} of {WORLDS}"])
    headers = ["Task", "Size on V_b", "Size on other V", "Variance, V_b / S", "Other V / S"]
    return tabulate(rows, [*headers, "Worlds where V_b varies more"], tablefmt="github")


if __name__ == "__main__":
    print(table())

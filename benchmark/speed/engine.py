"""RSW through the engine, beside the plain loop."""

from collections.abc import Iterator
from pathlib import Path

import torch
from torch import Tensor

from covshift.benchmark.speed import plain
from covshift.benchmark.speed.measure import SEED, Row, command, search, seconds, versus
from covshift.datasets import get_task
from covshift.methods import RSW, Fit, Member, Sample, ShiftRegressor, fit_population

PLAIN = "plain loop"


def _tensors(sample: Sample) -> tuple[Tensor, Tensor]:
    return torch.from_numpy(sample.inputs), torch.from_numpy(sample.targets[0]).float()


def plain_linear_seconds() -> float:
    """The time of one fit by the plain loop, on sim1-r2 at the published setting."""
    rows = get_task("sim1-r2").load(SEED).train
    x, y = _tensors(Sample(rows.x, rows.y))

    def fit(steps: int) -> None:
        plain.fit_linear(plain.GatedLinear(10, 0, 1e5, 1e-3, 0.01), x, y, 3, steps)

    fit(5)  # pay for imports now
    return seconds(lambda: fit(6000))


def linear(folder: Path) -> Iterator[Row]:
    """Linear RSW on sim1-r2 at the published setting: 6,000 steps, 3 environments."""
    rows, one = get_task("sim1-r2").load(SEED).train, plain_linear_seconds()
    estimator = ShiftRegressor("rsw-mip")
    yield versus(
        "ShiftRegressor.fit", seconds(lambda: estimator.fit(rows.x, rows.y), 3), PLAIN, one
    )

    splits = [get_task("sim1-r2").load(SEED + seed).train for seed in range(10)]
    members = [m for s in splits for m in search("rsw-mip", Sample(s.x, s.y), "linear", 20)]
    ours = seconds(lambda: fit_population(members))
    yield versus("200 fits, Python", ours, f"{PLAIN} x 200", 200 * one)
    sweep = ("run", "table1", "--tasks", "sim1-r2", "--methods", "rsw-mip", "--first-seed", SEED)
    ours = command(*sweep, "--jobs", 1, "--out", folder).seconds
    yield versus("200 fits, command line", ours, f"{PLAIN} x 200", 200 * one)


def adult(folder: Path) -> Iterator[Row]:
    """Logistic RSW on Adult at the published setting: 3,000 steps, 8 environments."""
    rows = get_task("adult").load(SEED).train
    sample = Sample(rows.x, rows.y, 2)
    model = plain.GatedLinear(rows.x.shape[1], 2, 5.8, 1e-3, 0.1)
    one = seconds(lambda: plain.fit_linear(model, *_tensors(sample), 8, 3000))
    sweep = ("run", "figure1", "--tasks", "adult", "--methods", "rsw-mip", "--first-seed", SEED)
    ours = command(*sweep, "--seeds", 5, "--jobs", 1, "--out", folder)
    memory = f"{ours.gigabytes:.1f} GB"
    yield versus("100 fits, command line", ours.seconds, f"{PLAIN} x 100", 100 * one, memory)


def images(folder: Path) -> Iterator[Row]:
    """rsw-irm on coloured MNIST, with the same 1,500 steps on batches of 2,048 on both sides."""
    split = get_task("cmnist-r0.1-c0.25").load(SEED)
    sample, held_out = Sample(split.train.x, split.train.y, 2, image=True), split.validation
    method = RSW(penalty="irm", strength=43, n_envs=5, steps=1500)
    fits: list[Fit] = []
    ours = seconds(lambda: fits.extend(fit_population([Member(method, sample, SEED)], "mlp")))
    model = plain.mlp([sample.x.shape[1], 256, 256, 1])
    theirs = seconds(lambda: plain.fit_images(model, *_tensors(sample), 43, 5, 1500))
    logits = model(torch.from_numpy(held_out.x - sample.x_mean).float())[:, 0]
    accuracies = [
        (predicted == held_out.y).mean()
        for predicted in (fits[0].predict(held_out.x).argmax(1), (logits > 0).numpy())
    ]
    note = "{}; validation accuracy {:.3f} and {:.3f}".format(fits[0].precision, *accuracies)
    yield versus("one fit", ours, PLAIN, theirs, note)

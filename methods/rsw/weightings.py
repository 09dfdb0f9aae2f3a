"""RSW's random weighting functions.

Each maps one seed's standardised covariates [trial, column, row] to `count` positive weightings
[trial, count, row], which the engine then normalises to mean 1.
"""

import math
from functools import partial

import numpy as np
import torch
from torch import Tensor

from covshift.methods.engine.environments import Weighting

FLOOR = 0.01
GAIN = 10.0
WIDTH = 8


def _glorot(x: Tensor, rng: np.random.Generator, *shape: int, gain: float = 1.0) -> Tensor:
    """Coefficients uniform on +-gain * sqrt(6 / (inputs + 1)), with the inputs last."""
    bound = gain * math.sqrt(6 / (shape[-1] + 1))
    return torch.from_numpy(rng.uniform(-bound, bound, shape).astype(np.float32)).to(x.device)


def _project(x: Tensor, rng: np.random.Generator, count: int, gain: float) -> Tensor:
    return _glorot(x, rng, 1, count, x.shape[1], gain=gain) @ x


def sigmoid(x: Tensor, rng: np.random.Generator, count: int, floor: float = FLOOR) -> Tensor:
    """sigmoid(b . x): a soft half-space. This is the authors' function."""
    return _project(x, rng, count, GAIN).sigmoid_().clamp_min_(floor)


def tanh(x: Tensor, rng: np.random.Generator, count: int) -> Tensor:
    """1 + tanh(b . x), which the authors use on Adult. It equals 2 sigmoid(2 b . x)."""
    return _project(x, rng, count, 2 * GAIN).sigmoid_().mul_(2).clamp_min_(FLOOR)


def linear(x: Tensor, rng: np.random.Generator, count: int) -> Tensor:
    """1 + b . x, cut off at the floor."""
    return _project(x, rng, count, 1.0).add_(1).clamp_min_(FLOOR)


def cosine(x: Tensor, rng: np.random.Generator, count: int) -> Tensor:
    """1 + cos(b . x + phase): smooth bands."""
    phase = torch.from_numpy(rng.uniform(0, 2 * math.pi, (count, 1))).to(x)
    return _project(x, rng, count, 1.0).add_(phase).cos_().add_(1).clamp_min_(FLOOR)


def mlp(x: Tensor, rng: np.random.Generator, count: int, depth: int) -> Tensor:
    """The sigmoid function on `depth` random ReLU layers, centred so that it splits the rows."""
    units = _project(x, rng, count * WIDTH, 1.0).unflatten(1, (count, WIDTH)).relu_()
    for _ in range(depth - 1):
        units = (_glorot(x, rng, count, WIDTH, WIDTH) @ units).relu_()
    scores = (_glorot(x, rng, count, 1, WIDTH, gain=GAIN) @ units).squeeze(2)
    return scores.sub_(scores.mean(-1, keepdim=True)).sigmoid_().clamp_min_(FLOOR)


def random(x: Tensor, rng: np.random.Generator, count: int) -> Tensor:
    """Independent uniform weights, which ignore the covariates."""
    weights = torch.from_numpy(rng.random((1, count, x.shape[2]), np.float32))
    return weights.to(x.device).clamp_min_(FLOOR)


WEIGHTINGS: dict[str, Weighting] = {
    "linear": linear,
    "cosine": cosine,
    "sigmoid": sigmoid,
    "mlp3": partial(mlp, depth=1),
    "mlp4": partial(mlp, depth=2),
    "random": random,
    "tanh": tanh,
}

"""The parameters of a population's models: linear or ReLU networks, with optional gates."""

import math
from dataclasses import dataclass, field
from itertools import pairwise

import numpy as np
import torch
from torch import Tensor

from covshift.methods.fit import Fit, Layers
from covshift.methods.population import Population, product

NARROW = 20  # columns up to which `_piecewise` is the faster way

Layer = tuple[Tensor, Tensor]  # weight [seed, trial, out, in] and bias [seed, trial, out, 1]


@dataclass
class Gates:
    """Stochastic gates on the inputs, clip(mean + noise * N(0, 1), 0, 1) (Yamada et al. 2020)."""

    mean: Tensor  # mu [seed, trial, 1, column]
    noise: Tensor  # sigma [seed, trial, 1, 1]

    @classmethod
    def half_open(cls, population: Population, noise: Tensor | float) -> "Gates":
        mean = population.tensor(np.full((*population.shape, 1, population.n_columns), 0.5))
        return cls(mean, population.tensor(noise).expand(population.shape)[..., None, None])

    @property
    def value(self) -> Tensor:
        """The gates without noise, as used for prediction."""
        return self.mean.clamp(0, 1)

    @property
    def open(self) -> Tensor:
        """The probability that each gate is open [seed, trial, column]."""
        return torch.special.ndtr(self.mean / self.noise).squeeze(2)


@dataclass
class Network:
    """Layers, and what training found out about each member."""

    layers: list[Layer]
    gates: Gates | None = None
    selected: Tensor | None = None  # [seed, trial, column], bool: the other columns are unused
    diverged: Tensor | None = None  # [seed, trial], bool
    diagnostics: dict[str, Tensor] = field(default_factory=dict)  # each [seed, trial]
    precision: str = "float32"

    @classmethod
    def random(cls, population: Population) -> "Network":
        """PyTorch's usual uniform start, shared by a seed's trials."""
        rngs = population.rngs("start")

        def draw(height: int, width: int, fan_in: int) -> Tensor:
            values = [rng.uniform(-1, 1, (height, width)) / math.sqrt(fan_in) for rng in rngs]
            return population.stack(values)

        sizes = (population.n_columns, *population.hidden, population.y.shape[2])
        return cls([(draw(b, a, a), draw(b, 1, a)) for a, b in pairwise(sizes)])

    @property
    def parameters(self) -> list[Tensor]:
        weights = [tensor for layer in self.layers for tensor in layer]
        return [*weights, self.gates.mean] if self.gates else weights

    def gated(self, gates: Tensor | None = None) -> list[Layer]:
        """The layers with gates and selection folded into the first, which spares scaling rows."""
        weight, bias = self.layers[0]
        if self.gates:
            weight = weight * (self.gates.value if gates is None else gates)
        if self.selected is not None:
            weight = weight * self.selected.unsqueeze(2)
        return [(weight, bias), *self.layers[1:]]

    @torch.no_grad()
    def outputs(self, x: Tensor) -> Tensor:
        """Predictions or logits [seed, trial, output, row] for any number of rows."""
        layers = [(weight.to(x), bias.to(x)) for weight, bias in self.gated()]
        return torch.cat([forward(layers, rows) for rows in x.split(4096, -1)], -1)

    def fits(self, population: Population) -> list[Fit]:
        """Each member on its own, seed by seed."""

        def members(tensor: Tensor) -> np.ndarray:
            array = tensor.detach().cpu().numpy()
            return np.broadcast_to(array, (*population.shape, *array.shape[2:]))

        layers = [(members(weight), members(bias)[..., 0]) for weight, bias in self.gated()]
        gates = members(self.gates.value)[:, :, 0] if self.gates else None
        selected = members(self.selected) if self.selected is not None else None
        if selected is None and gates is not None:
            selected = gates > 0
        diverged = members(self.diverged) if self.diverged is not None else None
        diagnostics = {name: members(value) for name, value in self.diagnostics.items()}
        return [
            Fit(
                Layers([(w[at], b[at]) for w, b in layers], population.samples[at[0]]),
                diverged=(diverged is not None and bool(diverged[at]))
                or not all(np.isfinite(w[at]).all() for w, _ in layers),
                gates=None if gates is None else gates[at].copy(),
                selected=None if selected is None else selected[at].copy(),
                diagnostics={name: float(value[at]) for name, value in diagnostics.items()},
                precision=self.precision,
            )
            for at in np.ndindex(population.shape)
        ]


def features(layers: list[Layer], x: Tensor) -> Tensor:
    """What the last layer sees [seed, trial, unit, row]: for a linear model, the inputs."""
    for layer in layers[:-1]:
        x = affine(layer, x).relu_()
    return x


def affine(layer: Layer, x: Tensor) -> Tensor:
    return product(layer[0], x) + layer[1]


def forward(layers: list[Layer], x: Tensor) -> Tensor:
    if skips_features(layers):
        return _piecewise(layers, x)
    return affine(layers[-1], features(layers, x))


def skips_features(layers: list[Layer]) -> bool:
    """Whether `forward` reaches the outputs without computing `features`."""
    return len(layers) == 2 and layers[1][0].shape[2] == 1 and layers[0][0].shape[3] <= NARROW


def _piecewise(layers: list[Layer], x: Tensor) -> Tensor:
    """One hidden layer and one output, as the linear function that each row's active units make.

    On few columns this is cheaper, since no gradient passes through a [unit, row] tensor.
    """
    hidden, (last, bias) = torch.cat(layers[0], -1), layers[1]
    x = torch.constant_pad_nd(x, (0, 0, 0, 1), 1)
    active = product(hidden.detach(), x.detach()).gt_(0)
    return ((hidden.mT * last) @ active * x).sum(2, keepdim=True) + bias

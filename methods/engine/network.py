"""The parameters of a population's models: linear or ReLU networks, with optional gates."""

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import pairwise
from typing import Self

import numpy as np
import torch
from torch import Tensor

from covshift.methods.engine.population import Population, product
from covshift.methods.fit import Fit, Layers, Predictor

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

    def add_open_gradient(self, gradient: Tensor, factor: Tensor) -> None:
        """Add to `gradient` that of `factor` times the expected number of open gates, in `mean`."""
        score = self.mean / self.noise
        # Beyond the bound the density is nil, and exp takes a slow path.
        density = score.mul_(score).clamp_max_(150).mul_(-0.5).exp_()
        gradient.addcmul_(density, factor / self.noise, value=1 / math.sqrt(2 * math.pi))


def unclipped(gates: Tensor) -> Tensor:
    """1 where a noisy gate lies strictly between 0 and 1, so that its mean moves it, and else 0."""
    return gates.frac().ceil_()


@dataclass(kw_only=True)
class Trained(ABC):
    """The trained models of a whole population, and what training found out about each."""

    diverged: Tensor | None = None  # [seed, trial], bool
    diagnostics: dict[str, Tensor] = field(default_factory=dict)  # each [seed, trial]

    @abstractmethod
    def outputs(self, x: Tensor) -> Tensor:
        """Predictions or logits [seed, trial, output, row] for standardised rows."""

    @abstractmethod
    def member_fit(self, population: Population, at: tuple[int, ...]) -> Fit:
        """The member at [seed, trial], without what `fits` adds."""

    def fits(self, population: Population) -> list[Fit]:
        """Each member on its own, seed by seed."""
        diverged = None if self.diverged is None else population.members(self.diverged)
        diagnostics = {name: population.members(value) for name, value in self.diagnostics.items()}
        fits = []
        for at in np.ndindex(population.shape):
            fit = self.member_fit(population, at)
            fit.diagnostics.update({name: float(each[at]) for name, each in diagnostics.items()})
            fit.diverged |= diverged is not None and bool(diverged[at])
            fits.append(fit)
        return fits


@dataclass
class Network(Trained):
    """Dense layers with ReLU units between them, in float32."""

    layers: list[Layer]
    gates: Gates | None = None
    selected: Tensor | None = None  # [seed, trial, column], bool: the other columns are unused
    precision: str = "float32"
    history: list[tuple[int, list[Fit]]] = field(default_factory=list)  # after so many steps
    # A closed form's layer before it was rounded to float32. Predictions keep those digits.
    unrounded: Layer | None = None

    def __post_init__(self) -> None:
        if len(self.layers) == 1 and self.layers[0][0].dtype == torch.float64:
            self.unrounded, self.precision = self.layers[0], "float64"
        self.layers = [(weight.float(), bias.float()) for weight, bias in self.layers]

    @classmethod
    def random(cls, population: Population, sizes: Sequence[int], purpose: str = "start") -> Self:
        """PyTorch's usual start, which a seed's trials share. `sizes` includes the inputs."""
        rngs = population.rngs(purpose)

        def draw(height: int, width: int, fan_in: int) -> Tensor:
            values = [rng.uniform(-1, 1, (height, width)) / math.sqrt(fan_in) for rng in rngs]
            return population.stack(values)

        return cls([(draw(b, a, a), draw(b, 1, a)) for a, b in pairwise(sizes)])

    @property
    def trunk(self) -> list[Tensor]:
        """All parameters but the gates."""
        return [tensor for layer in self.layers for tensor in layer]

    @property
    def parameters(self) -> list[Tensor]:
        return [*self.trunk, self.gates.mean] if self.gates else self.trunk

    @property
    def weights(self) -> list[Tensor]:
        """The parameters that an L2 penalty shrinks."""
        return [weight for weight, _ in self.layers]

    def trainable(self, population: Population) -> Self:
        """A copy in which each member has parameters of its own."""

        def own(tensor: Tensor) -> Tensor:
            copy = torch.empty(*population.shape, *tensor.shape[2:], device=tensor.device)
            return copy.copy_(tensor.detach()).requires_grad_()

        layers = [(own(weight), own(bias)) for weight, bias in self.layers]
        gates = self.gates and replace(self.gates, mean=own(self.gates.mean))
        return replace(self, layers=layers, gates=gates, unrounded=None, diagnostics={}, history=[])

    def freeze(self) -> None:
        for parameter in self.parameters:
            parameter.requires_grad_(False)

    def mask(self, gates: Tensor | None = None) -> Tensor | None:
        """What gates and selection multiply each input by [seed, trial, 1, column]."""
        mask = self.gates.value if self.gates and gates is None else gates
        if self.selected is None:
            return mask
        return self.selected.unsqueeze(2) * (1.0 if mask is None else mask)

    def gated(self, gates: Tensor | None = None) -> list[Layer]:
        """The layers with the mask folded into the first, which spares scaling the rows."""
        (weight, bias), mask = self.layers[0], self.mask(gates)
        return [(weight if mask is None else weight * mask, bias), *self.layers[1:]]

    def hidden(self, x: Tensor, gates: Tensor | None = None) -> Tensor:
        """What the last layer sees [seed, trial, unit, row]."""
        return features(self.gated(gates), x)

    def forward(self, x: Tensor) -> Tensor:
        return forward(self.gated(), x)

    @torch.no_grad()
    def outputs(self, x: Tensor) -> Tensor:
        return torch.cat([self.forward(rows) for rows in x.split(4096, -1)], -1)

    def predictor(self, population: Population, at: tuple[int, ...]) -> Predictor:
        layers = [[_member(tensor, at) for tensor in layer] for layer in self.layers]
        for index, tensor in enumerate(self.unrounded or ()):
            exact, rounded = _member(tensor, at), layers[0][index]
            if exact.shape == rounded.shape:  # a method may have changed the layer since
                layers[0][index] = np.where(exact.astype(np.float32) == rounded, exact, rounded)
        if self.gates:
            layers[0][0] = layers[0][0] * _member(self.gates.mean, at).clip(0, 1)
        if self.selected is not None:
            layers[0][0] = layers[0][0] * _member(self.selected, at)
        return Layers.of([(w, b[:, 0]) for w, b in layers], population.samples[at[0]])

    def member_fit(self, population: Population, at: tuple[int, ...]) -> Fit:
        gates = _member(self.gates.mean, at)[0].clip(0, 1) if self.gates else None
        selected = None if gates is None else gates > 0
        index = at[0] * population.trials + at[1]
        return Fit(
            self.predictor(population, at),
            diverged=not all(np.isfinite(_member(w, at)).all() for w, _ in self.layers),
            gates=gates,
            selected=selected if self.selected is None else _member(self.selected, at).copy(),
            diagnostics={} if gates is None else {"gates_open": float((gates == 1).mean())},
            precision=self.precision,
            history=[(step, fits[index].predict) for step, fits in self.history],
        )


def _member(tensor: Tensor, at: tuple[int, ...]) -> np.ndarray:
    """One member's part of a tensor, which its seed or its trials may share."""
    array = tensor.numpy(force=True)
    return array[at[0] % array.shape[0], at[1] % array.shape[1]]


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

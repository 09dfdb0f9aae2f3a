"""Multilayer perceptrons with ReLU units."""

from collections.abc import Sequence
from dataclasses import replace
from numbers import Integral
from typing import ClassVar

import numpy as np
import torch
from torch import Tensor

from covshift.methods.engine import loop
from covshift.methods.engine.batches import Feed
from covshift.methods.engine.loop import Schedule, Training
from covshift.methods.engine.network import Network
from covshift.methods.engine.population import Population
from covshift.methods.engine.shallow import risk_gradients
from covshift.methods.engine.shortcuts import mlp_step
from covshift.methods.engine.step import Step
from covshift.methods.models.contract import NEEDS, Cost, Model
from covshift.methods.sample import Sample
from covshift.methods.space import LogUniform, Tuned, tune

# The share of `decay` that the wider image network takes, so that one default suits both.
IMAGE_DECAY = 0.3


class NeuralModel(Model):
    """A network trained by Adam, under an L2 penalty `decay` on its weights."""

    offers: ClassVar[frozenset[str]] = frozenset(NEEDS)

    decay: Tuned = tune(1e-3, LogUniform(1e-5, 3e-2))
    steps: int = 1000
    rate: float | None = None
    batch_size: int | None = None

    def step_class(self, feed: Feed) -> type[Step]:
        raise NotImplementedError

    def schedule(self, population: Population) -> Schedule:
        if population.image:
            return Schedule(self.steps, self.rate or 2e-3, self.batch_size or 512)
        # Batches grow with the table, so that a large one is still seen several times over.
        rows = min(max(population.n_rows // 32, 128), 1024)
        return Schedule(self.steps, self.rate or 1e-2, self.batch_size or rows)

    def train(self, population: Population, training: Training) -> Network:
        decays = [self.member(at).decay for at in np.ndindex(population.shape)]
        decay = population.tensor(decays).view(*population.shape, 1, 1)
        decay = decay * (2 * IMAGE_DECAY if population.image else 2)

        @torch.inference_mode()
        def with_decay(network: Network, slopes: Sequence[Tensor]) -> Sequence[Tensor]:
            weights = set(map(id, network.weights))
            for slope, parameter in zip(slopes, network.parameters, strict=False):
                if id(parameter) in weights:
                    factor = decay if decay.numel() > 1 else decay.view(())
                    slope.addcmul_(factor, parameter.detach())
            return slopes

        return loop.train(population, training, self.step_class, with_decay)

    def cost(self, rows: int, columns: int, n_classes: int, image: bool, plain: bool) -> Cost:
        per_fit = 8 if image else 0.3 + columns / 300 + rows * columns / 1e7
        return Cost(0 if image else 0.5, per_fit * self.steps / 1000)


class MLP(NeuralModel):
    """A ReLU network: by default one layer of 64 units for tables, and two of 256 for images.

    `width` is the units in each of `depth` hidden layers, or a list with each layer's units.
    """

    width: int | Sequence[int] | None = None
    depth: int | None = None

    def hidden(self, image: bool) -> tuple[int, ...]:
        if isinstance(self.width, Sequence):
            return tuple(self.width)
        width, depth = (256, 2) if image else (64, 1)
        return (self.width or width,) * (self.depth or depth)

    def start(self, population: Population) -> Network:
        sizes = (population.n_columns, *self.hidden(population.image), population.n_outputs)
        return Network.random(population, sizes)

    def step_class(self, feed: Feed) -> type[Step]:
        return mlp_step(feed)

    def train(self, population: Population, training: Training) -> Network:
        shallow = not population.image and len(self.hidden(False)) == population.n_outputs == 1
        if training.plain and shallow:
            training = replace(training, gradients=risk_gradients)
        return super().train(population, training)

    def cells(self, sample: Sample) -> int:
        return super().cells(sample) + 2 * max(self.hidden(sample.image)) ** 2

    def validate(self) -> None:
        super().validate()
        widths = self.width if isinstance(self.width, Sequence) else [self.width]
        whole = widths and all(isinstance(w, Integral) and int(w) > 0 for w in widths)
        if self.width is not None and not whole:
            raise ValueError(f"{self.name}: width = {self.width!r} must be whole numbers from 1 up")
        if isinstance(self.width, Sequence) and self.depth not in (None, len(widths)):
            raise ValueError(f"{self.name}: width lists {len(widths)} layers, but depth differs")

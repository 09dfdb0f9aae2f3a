"""The user's own PyTorch network, under any method."""

import copy
import inspect
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor, nn

from covshift.methods.engine.batches import Feed
from covshift.methods.engine.loop import seeded
from covshift.methods.engine.network import Layer, Network, affine
from covshift.methods.engine.population import Population
from covshift.methods.engine.step import Step
from covshift.methods.fit import Predictor, probabilities
from covshift.methods.models.contract import Cost
from covshift.methods.models.mlp import NeuralModel
from covshift.methods.sample import Sample

ALONE = 1 << 40  # cells that leave room for no second member


class TorchModel(NeuralModel):
    """Any `nn.Module` from rows [row, input] to outputs [row, output] that ends in `nn.Linear`.

    `build(n_inputs, n_outputs, **options)` makes it. Inputs are standardised, and the outputs are a
    standardised target, one logit for two classes, or else a logit for each class.
    """

    build: Callable[..., nn.Module] = field(kw_only=False)
    options: dict[str, Any] | None = None

    def __post_init__(self) -> None:
        name = getattr(self.build, "__name__", "torch").strip("<>")
        vars(self).update(name=name, label=name)

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        return super().get_params() | (self.options or {} if deep else {})

    def set_params(self, **params: Any) -> Self:
        """A name that `build` takes, beyond its first two, goes into `options`."""
        takes = list(inspect.signature(params.get("build", self.build)).parameters)[2:]
        options = {name: params.pop(name) for name in takes if name in params}
        super().set_params(**params)
        self.options = {**(self.options or {}), **options} or None
        return self

    def start(self, population: Population) -> Network:
        with seeded(population):
            module = self.build(population.n_columns, population.n_outputs, **(self.options or {}))
        if not isinstance(module, nn.Module):
            raise ValueError(
                f"{self.name} must give a torch.nn.Module, not {type(module).__name__}"
            )
        module = copy.deepcopy(module).to(population.device, torch.float32)
        head = _cut_head(module, population.x[0, 0, :, :8].T, population.n_outputs)
        bias = torch.zeros_like(head.weight[:, 0]) if head.bias is None else head.bias
        return ModuleNetwork([(head.weight[None, None], bias[None, None, :, None])], body=module)

    def step_class(self, feed: Feed) -> type[Step]:
        return ModuleStep

    def cells(self, sample: Sample) -> int:
        return ALONE

    def cost(self, rows: int, columns: int, n_classes: int, image: bool, plain: bool) -> Cost:
        return Cost(0, self.steps / 400 + super().cost(rows, columns, n_classes, image, plain)[1])


@torch.no_grad()
def _cut_head(module: nn.Module, x: Tensor, n_outputs: int) -> nn.Linear:
    """Take the last linear layer out of `module`, which then gives its hidden features."""
    called: list[tuple[str, nn.Linear]] = []
    hooks = [
        layer.register_forward_hook(lambda layer, *_, name=name: called.append((name, layer)))
        for name, layer in nn.ModuleDict({"body": module}).named_modules()
        if isinstance(layer, nn.Linear)
    ]
    outputs = module.eval()(x).reshape(len(x), -1)
    for hook in hooks:
        hook.remove()
    if outputs.shape[1] != n_outputs:
        raise ValueError(f"the network gives {outputs.shape[1]} outputs a row, not {n_outputs}")
    if called and called[-1][0] == "body":
        raise ValueError("the network is one linear layer; use the model 'linear' for that")
    try:
        name, head = called[-1]
        parent, _, attribute = name.removeprefix("body.").rpartition(".")
        setattr(module.get_submodule(parent), attribute, nn.Identity())
        if torch.allclose(head(module(x).reshape(len(x), -1)), outputs, atol=1e-5):
            return head
    except (IndexError, RuntimeError):
        pass
    raise ValueError("the network must end in nn.Linear, with no softmax or other layer after it")


@dataclass
class ModuleNetwork(Network):
    """A population of one: the user's module gives the features, and `layers` is its last layer."""

    body: nn.Module = field(default_factory=nn.Identity)

    @cached_property
    def _body_parameters(self) -> list[Tensor]:
        return [parameter for parameter in self.body.parameters() if parameter.requires_grad]

    @property
    def trunk(self) -> list[Tensor]:
        return [*super().trunk, *self._body_parameters]

    @property
    def weights(self) -> list[Tensor]:
        return [*super().weights, *(p for p in self._body_parameters if p.ndim > 1)]

    def trainable(self, population: Population) -> Self:
        return replace(super().trainable(population), body=copy.deepcopy(self.body).train())

    def freeze(self) -> None:
        super().freeze()
        self.body.eval()

    def hidden(self, x: Tensor, gates: Tensor | None = None) -> Tensor:
        if (mask := self.mask(gates)) is not None:
            x = x * mask.mT
        return self.body(x[0, 0].T).reshape(x.shape[-1], -1).T[None, None]

    def forward(self, x: Tensor) -> Tensor:
        return affine(self.layers[-1], self.hidden(x))

    def predictor(self, population: Population, at: tuple[int, ...]) -> Predictor:
        sample, mask = population.samples[0], self.mask()
        weight, bias = (tensor.detach()[0, 0].cpu().numpy().copy() for tensor in self.layers[-1])
        scale = (1 if mask is None else mask.detach().flatten().cpu().numpy()) / sample.x_scale
        return ModulePredictor(
            copy.deepcopy(self.body).cpu().eval(),
            sample.x_mean,
            scale,
            weight.astype(float) * sample.y_scale,
            bias[:, 0].astype(float) * sample.y_scale + sample.y_mean,
            sample.n_classes > 0,
        )


class ModuleStep(Step):
    @cached_property
    def layers(self) -> list[Layer]:
        return self.network.layers

    def features_of(self, x: Tensor) -> Tensor:
        return self.network.hidden(x, self.gates)

    def outputs_of(self, x: Tensor) -> Tensor:
        return affine(self.layers[-1], self.features_of(x))


@dataclass(frozen=True)
class ModulePredictor:
    """`body` is the user's trained module without its last layer."""

    body: nn.Module
    centre: np.ndarray
    factor: np.ndarray
    weight: np.ndarray
    bias: np.ndarray
    classifies: bool

    @torch.no_grad()
    def __call__(self, x: np.ndarray) -> np.ndarray:
        inputs = torch.as_tensor((x - self.centre) * self.factor, dtype=torch.float32)
        features = self.body(inputs).reshape(len(x), self.weight.shape[1]).numpy()
        outputs = features @ self.weight.T + self.bias
        return probabilities(outputs) if self.classifies else outputs[:, 0]

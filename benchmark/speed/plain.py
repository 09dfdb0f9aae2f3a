"""RSW as one would write it in plain PyTorch: one model, a loop over environments, `torch.optim`.

The benchmark times the engine against this, and the tests hold the engine's gradients to it.
"""

import math
from collections.abc import Sequence
from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional


def row_losses(outputs: Tensor, y: Tensor, n_classes: int) -> Tensor:
    if n_classes > 2:
        return functional.cross_entropy(outputs, y.long(), reduction="none")
    loss = functional.binary_cross_entropy_with_logits if n_classes else functional.mse_loss
    return loss(outputs[:, 0], y, reduction="none")


def random_weights(x: Tensor, floor: float = 0.01) -> Tensor:
    bound = 10 * math.sqrt(6 / (x.shape[1] + 1))
    weights = torch.sigmoid(x @ torch.empty(x.shape[1]).uniform_(-bound, bound)).clamp(min=floor)
    return weights / weights.sum()


class GatedLinear(nn.Module):
    """Linear RSW's model and objective."""

    def __init__(
        self, columns: int, n_classes: int, strength: float, sparsity: float, gate_noise: float
    ) -> None:
        super().__init__()
        self.linear = nn.Linear(columns, n_classes if n_classes > 2 else 1)
        self.mu = nn.Parameter(torch.full((columns,), 0.5))
        self.n_classes, self.strength = n_classes, strength
        self.sparsity, self.gate_noise = sparsity, gate_noise

    def forward(self, x: Tensor, gates: Tensor) -> Tensor:
        return functional.linear(x, self.linear.weight * gates, self.linear.bias)

    def objective(
        self, x: Tensor, y: Tensor, envs: Sequence[Tensor], noise: Tensor, penalty: str
    ) -> Tensor:
        gates = (self.mu + self.gate_noise * noise).clamp(0, 1)
        losses = row_losses(self(x, gates), y, self.n_classes)
        inner = row_losses(self(x, gates.detach()), y, self.n_classes)
        risks: list[Tensor] = []
        gradients: list[Tensor] = []
        for weights in envs:
            risks.append(weights @ losses)
            gradients += torch.autograd.grad(weights @ inner, self.linear.weight, create_graph=True)
        stacked = torch.stack(gradients)
        if penalty == "mip":
            invariance = ((stacked - stacked.mean(0)).square() * self.mu).sum()
        else:
            invariance = (stacked * gates).square().sum() / len(envs)
        open_gates = torch.special.ndtr(self.mu / self.gate_noise).sum()
        return torch.stack(risks).mean() + self.strength * invariance + self.sparsity * open_gates


def fit_linear(model: GatedLinear, x: Tensor, y: Tensor, n_envs: int, steps: int) -> None:
    """The gated stage of rsw-mip. The ERM stage before it is left out, in this loop's favour."""
    optimiser = torch.optim.Adam(model.linear.parameters(), lr=1e-3)
    optimiser.add_param_group({"params": [model.mu], "lr": 3e-4})
    for _ in range(steps):
        envs = [random_weights(x) for _ in range(n_envs)]
        optimiser.zero_grad()
        model.objective(x, y, envs, torch.randn(x.shape[1]), "mip").backward()
        optimiser.step()


def mlp(sizes: Sequence[int]) -> nn.Sequential:
    layers = [module for pair in pairwise(sizes) for module in (nn.Linear(*pair), nn.ReLU())]
    return nn.Sequential(*layers[:-1])


def irm_objective(
    outputs: Tensor, y: Tensor, n_classes: int, envs: Sequence[Tensor], strength: float
) -> Tensor:
    """The mean over environments of risk + strength * IRMv1's scalar penalty."""
    scale = torch.ones((), requires_grad=True)
    losses = row_losses(outputs * scale, y, n_classes)
    terms = []
    for weights in envs:
        risk = weights @ losses
        (derivative,) = torch.autograd.grad(risk, scale, create_graph=True)
        terms.append(risk + strength * derivative**2)
    return torch.stack(terms).mean()


def fit_images(
    model: nn.Sequential, x: Tensor, y: Tensor, strength: float, n_envs: int, steps: int
) -> None:
    """rsw-irm on two classes in float32, with the engine's batches, rates and warm-up."""
    optimiser = torch.optim.Adam(model.parameters(), lr=2e-3, weight_decay=6e-4)
    rates = torch.optim.lr_scheduler.CosineAnnealingLR(optimiser, steps)
    for index in range(steps):
        rows = torch.randint(len(x), (2048,))
        hidden = model[:-1](x[rows])
        envs = [random_weights(hidden.detach(), floor=0.1) for _ in range(n_envs)]
        optimiser.zero_grad()
        irm_objective(model[-1](hidden), y[rows], 2, envs, strength * (index >= 100)).backward()
        optimiser.step()
        rates.step()

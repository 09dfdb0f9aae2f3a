"""Per-row losses and their derivatives in the model's outputs [..., output, row]."""

from typing import Protocol

import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits


class Loss(Protocol):
    def __call__(self, outputs: Tensor, y: Tensor) -> Tensor:
        """Each row's loss [..., row]."""

    def slope(self, outputs: Tensor, y: Tensor) -> Tensor:
        """The loss's gradient in the outputs."""

    def bend(self, outputs: Tensor, direction: Tensor) -> Tensor:
        """The loss's Hessian in the outputs, times a direction."""


class Squared:
    def __call__(self, outputs: Tensor, y: Tensor) -> Tensor:
        return (outputs - y).square().sum(-2)

    def slope(self, outputs: Tensor, y: Tensor) -> Tensor:
        return 2 * (outputs - y)

    def bend(self, outputs: Tensor, direction: Tensor) -> Tensor:
        return 2 * direction


class Logistic:
    def __call__(self, outputs: Tensor, y: Tensor) -> Tensor:
        y = y.expand_as(outputs)
        return binary_cross_entropy_with_logits(outputs, y, reduction="none").squeeze(-2)

    def slope(self, outputs: Tensor, y: Tensor) -> Tensor:
        return torch.sigmoid(outputs) - y

    def bend(self, outputs: Tensor, direction: Tensor) -> Tensor:
        p = torch.sigmoid(outputs)
        return p * (1 - p) * direction


class Softmax:
    def __call__(self, outputs: Tensor, y: Tensor) -> Tensor:
        return -(outputs.log_softmax(-2) * y).sum(-2)

    def slope(self, outputs: Tensor, y: Tensor) -> Tensor:
        return outputs.softmax(-2) - y

    def bend(self, outputs: Tensor, direction: Tensor) -> Tensor:
        p = outputs.softmax(-2)
        return p * (direction - (p * direction).sum(-2, keepdim=True))


def loss_for(n_classes: int) -> Loss:
    return Squared() if n_classes == 0 else Logistic() if n_classes <= 2 else Softmax()


def scale_derivative(loss: Loss, outputs: Tensor, y: Tensor) -> Tensor:
    """Each row's derivative of loss(s * outputs) in s at 1: IRMv1's and EIIL's g."""
    return (loss.slope(outputs, y) * outputs).sum(-2)

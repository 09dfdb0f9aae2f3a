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

    def hessian_times(self, outputs: Tensor, direction: Tensor) -> Tensor:
        """The loss's Hessian in the outputs, times a direction."""

    def hessian_diagonal(self, outputs: Tensor) -> Tensor:
        """The curvature in each output on its own, as boosting uses it."""


class Squared:
    def __call__(self, outputs: Tensor, y: Tensor) -> Tensor:
        return (outputs - y).square().sum(-2)

    def slope(self, outputs: Tensor, y: Tensor) -> Tensor:
        return 2 * (outputs - y)

    def hessian_times(self, outputs: Tensor, direction: Tensor) -> Tensor:
        return 2 * direction

    def hessian_diagonal(self, outputs: Tensor) -> Tensor:
        return torch.full_like(outputs, 2)


class Logistic:
    def __call__(self, outputs: Tensor, y: Tensor) -> Tensor:
        y = y.expand_as(outputs)
        return binary_cross_entropy_with_logits(outputs, y, reduction="none").squeeze(-2)

    def slope(self, outputs: Tensor, y: Tensor) -> Tensor:
        return torch.sigmoid(outputs) - y

    def hessian_times(self, outputs: Tensor, direction: Tensor) -> Tensor:
        return self.hessian_diagonal(outputs) * direction

    def hessian_diagonal(self, outputs: Tensor) -> Tensor:
        p = torch.sigmoid(outputs)
        return p * (1 - p)


class Softmax:
    def __call__(self, outputs: Tensor, y: Tensor) -> Tensor:
        return -(outputs.log_softmax(-2) * y).sum(-2)

    def slope(self, outputs: Tensor, y: Tensor) -> Tensor:
        return outputs.softmax(-2) - y

    def hessian_times(self, outputs: Tensor, direction: Tensor) -> Tensor:
        p = outputs.softmax(-2)
        return p * (direction - (p * direction).sum(-2, keepdim=True))

    def hessian_diagonal(self, outputs: Tensor) -> Tensor:
        """With Friedman's factor K / (K - 1), since K logits have only K - 1 degrees of freedom."""
        p, classes = outputs.softmax(-2), outputs.shape[-2]
        return p * (1 - p) * (classes / (classes - 1))


def loss_for(n_classes: int) -> Loss:
    return Squared() if n_classes == 0 else Logistic() if n_classes <= 2 else Softmax()


def scale_derivative(loss: Loss, outputs: Tensor, y: Tensor) -> Tensor:
    """Each row's derivative of loss(s * outputs) in s at 1: IRMv1's and EIIL's g."""
    return (loss.slope(outputs, y) * outputs).sum(-2)

"""Maximum mean discrepancy between training environments (Li et al. 2018), in DomainBed's form.

Minimise mean_e risk_e + strength * MMD^2 between two environments' hidden features, under a sum of
seven Gaussian kernels exp(-gamma * |a - b|^2). As in DomainBed, the paper's autoencoder is left
out. Each step draws one pair of environments; see `matching`. Regression is an adaptation.
"""

import torch
from torch import Tensor

from covshift.baselines.matching import _Matching

GAMMAS = (1e-3, 1e-2, 0.1, 1.0, 10.0, 100.0, 1e3)


class MMD(_Matching):
    """Match the distributions of hidden features across environments."""

    label = "MMD"

    def distance(self, first: Tensor, second: Tensor) -> Tensor:
        both = torch.cat([first, second], -1)
        sizes = first.shape[-1], second.shape[-1]
        signs = torch.cat([both.new_ones(sizes[0]) / sizes[0], -both.new_ones(sizes[1]) / sizes[1]])
        # Autograd through seven tables of all pairs would cost several times the whole step.
        with torch.no_grad():
            kernel, slope = _kernel_and_slope(both)
            pull = slope.mul_(4 * signs.outer(signs))
            gradient = both * pull.sum(-1).unsqueeze(2) - both @ pull
        return kernel @ signs @ signs + (gradient * (both - both.detach())).sum((2, 3))

    def effort(self, n_classes: int, image: bool) -> float:
        return 2.7


def _kernel_and_slope(features: Tensor) -> tuple[Tensor, Tensor]:
    """The kernel [seed, trial, row, row], and its derivative in the squared distance."""
    products = features.mT @ features
    lengths = products.diagonal(dim1=2, dim2=3)
    squares = (lengths.unsqueeze(2) + lengths.unsqueeze(3)).sub_(products, alpha=2).clamp_min_(0)
    kernel, slope = torch.zeros_like(squares), torch.zeros_like(squares)
    for gamma in GAMMAS:
        term = (squares * -gamma).clamp_min_(-50).exp_()  # exp is slow where it underflows
        kernel.add_(term)
        slope.sub_(term, alpha=gamma)
    return kernel, slope

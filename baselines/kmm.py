"""Kernel mean matching (Huang et al. 2007).

Find weights from 0 to 1,000 that bring the training rows' mean in a Gaussian kernel's feature space
closest to that of the unlabelled target rows, and fit with them. The kernel is
exp(-|a - b|^2 / (bandwidth^2 * total variance)), so `bandwidth` 1 is skada's default.

The kernel matrix would grow with the square of the rows, so it is taken through `LANDMARKS` rows
(Nyström's method), and the problem is solved by projected gradients from equal weights. The
authors let the weights' mean stray from 1 by almost 1; we leave it free, and rescale.
"""

import numpy as np
import torch
from torch import Tensor

from covshift.baselines.proximal import accelerate
from covshift.methods import LogUniform, Method, Population, Tuned, tune

CAP = 1000.0
LANDMARKS = 200
STEPS = 200


class KMM(Method):
    """Weights that match the kernel mean of the unlabelled target rows."""

    label = "KMM"
    needs_target = True

    bandwidth: Tuned = tune(1.0, LogUniform(0.3, 3), within=(1e-3, 1e3))

    def weights(self, population: Population) -> Tensor:
        both = torch.cat([population.x, population.x_target], -1).mT
        drawn = [rng.permutation(both.shape[2])[:LANDMARKS] for rng in population.rngs("landmarks")]
        chosen = torch.as_tensor(np.stack(drawn), device=both.device)[:, None, :, None]
        share = population.weight.unsqueeze(2)
        variance = (population.x.square() * share).sum((2, 3), keepdim=True).clamp_min(1e-12)
        squares = torch.cdist(both.take_along_dim(chosen, 2), both).square() / variance

        def at(bandwidth: float) -> Tensor:
            kernel = (squares / -(bandwidth**2)).clamp_min_(-50).exp_()
            among_landmarks = kernel.take_along_dim(chosen.mT, 3).double()
            values, vectors = torch.linalg.eigh(among_landmarks)
            features = (vectors / values.clamp_min(1e-4).sqrt().unsqueeze(2)).mT.float() @ kernel
            source, target = features.tensor_split([population.n_rows], -1)
            return match_means(source.contiguous(), share, target.mean(-1).unsqueeze(2))

        weights = population.each(self.bandwidth, at) + 1e-9  # all are 0 if nothing overlaps
        return weights / (weights * population.weight).sum(-1, keepdim=True)

    def effort(self, n_classes: int, image: bool) -> float:
        return 4 if self.model.linear else 1.5


def match_means(features: Tensor, share: Tensor, goal: Tensor) -> Tensor:
    """Weights [seed, 1, row] that bring the mean of `features` closest to `goal`."""
    rate = 1 / torch.linalg.eigvalsh((features * share) @ features.mT)[..., -1:, None]

    def update(weights: Tensor) -> Tensor:
        gap = (weights * share) @ features.mT - goal
        return (weights - (rate * gap) @ features).clamp_(0, CAP)

    return accelerate(torch.ones_like(share), update, STEPS).squeeze(2)

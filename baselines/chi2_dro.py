"""Chi-squared DRO (Levy et al. 2020).

Minimise the largest mean loss under row weights w of mean 1 with mean((w - 1)^2) / 2 <= `radius`
(rho). The worst weights are proportional to max(loss - eta, 0), with eta found by bisection.
Regression is an adaptation.
"""

import torch
from torch import Tensor

from covshift.methods import LogUniform, Method, Step, Tuned, tune


class Chi2Dro(Method):
    """Minimise the worst reweighted loss within a chi-squared ball."""

    label = "Chi2 DRO"

    radius: Tuned = tune(1.0, LogUniform(0.01, 10), within=(1e-9, 1e9))

    def objective(self, step: Step) -> Tensor:
        losses, share, radius = step.losses.detach(), step.batch.weight, self.radius[..., None]

        def mean(values: Tensor) -> Tensor:
            return (share * values).sum(-1, keepdim=True)

        # At `low` the weights are within the ball; the offset keeps equal losses uniform.
        spread = mean((losses - mean(losses)).square())
        low = losses.amin(-1, keepdim=True).minimum(mean(losses) - (spread / (2 * radius)).sqrt())
        low, high = low - 1e-6, losses.amax(-1, keepdim=True)
        for _ in range(16):
            middle = (low + high) / 2
            excess = (losses - middle).relu_()
            within = mean(excess * excess) < (1 + 2 * radius) * mean(excess).square()
            low, high = torch.where(within, middle, low), torch.where(within, high, middle)
        excess = (losses - low).relu_() + 1e-12
        return (mean(excess * step.losses) / mean(excess)).squeeze(-1)

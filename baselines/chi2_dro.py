"""Chi-squared DRO (Levy et al. 2020).

Minimise the largest mean loss under row weights w of mean 1 with mean((w - 1)^2) / 2 <= `radius`
(rho). The worst weights are proportional to max(loss - eta, 0). The authors find eta
by bisection; sorting the losses gives it exactly. Regression is an adaptation.
"""

from torch import Tensor

from covshift.methods import LogUniform, Method, Step, Tuned, tune
from covshift.methods.engine.population import normalised


class Chi2Dro(Method):
    """Minimise the worst reweighted loss within a chi-squared ball."""

    label = "Chi2 DRO"
    convex = True

    radius: Tuned = tune(1.0, LogUniform(0.01, 10), within=(1e-9, 1e9))

    def objective(self, step: Step) -> Tensor:
        losses, share = step.losses.detach().double(), step.batch.weight
        eta = threshold(losses, share.expand_as(losses).double(), self.radius[..., None])
        # The offset keeps the weights uniform where all losses are equal.
        worst = normalised(share * ((losses - eta).relu_() + 1e-12)).float()
        return (worst * step.losses).sum(-1)


def threshold(losses: Tensor, share: Tensor, radius: Tensor) -> Tensor:
    """Try the k largest losses as the rows above eta, for every k, and take the first that fits."""
    losses, order = losses.sort(descending=True)
    share = share.gather(-1, order)
    mass = share.cumsum(-1).clamp_min(1e-300)
    mean = (share * losses).cumsum(-1) / mass
    variance = ((share * losses.square()).cumsum(-1) / mass - mean.square()).relu_()
    room = (1 + 2 * radius.double()) * mass - 1  # with too little mass, no weights are in the ball
    eta = mean - (variance / room.clamp_min(1e-12)).sqrt()
    fits = (room > 0) & (eta >= losses.roll(-1, -1))
    fits[..., -1] = True
    return eta.gather(-1, fits.byte().argmax(-1, keepdim=True))

"""CVaR DRO (Levy et al. 2020): the mean of the worst `tail` share (alpha) of a batch's losses.

Regression is an adaptation.
"""

from torch import Tensor

from covshift.methods import LogUniform, Method, Step, Tuned, tune


class CvarDro(Method):
    """Minimise the mean of the largest losses."""

    label = "CVaR DRO"
    convex = True

    tail: Tuned = tune(0.2, LogUniform(0.05, 0.8), within=(1e-9, 1))

    def objective(self, step: Step) -> Tensor:
        losses, order = step.losses.sort(descending=True)
        limits = step.batch.weight.expand_as(order).gather(-1, order) / self.tail[..., None]
        room = (1 - limits.cumsum(-1) + limits).clamp_min(0)
        return (limits.minimum(room) * losses).sum(-1)

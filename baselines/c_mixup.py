"""C-Mixup (Yao et al. 2022): mixup whose partners have nearby targets.

Row i takes partner j, from its batch, with probability proportional to
exp(-(y_i - y_j)^2 / (2 h^2)), where h is `bandwidth`. Linear use is an adaptation.
"""

import torch
from torch import Tensor

from covshift.baselines.mixup import _Mixing
from covshift.methods import LogUniform, Model, Step, Tuned, tune
from covshift.methods.engine.batches import Batch


class CMixup(_Mixing):
    """Mixup between rows with similar targets, for regression."""

    name = "c-mixup"
    label = "C-Mixup"

    alpha: Tuned = tune(2.0, LogUniform(0.1, 10), within=(1e-3, 1e3))
    bandwidth: Tuned = tune(1.0, LogUniform(0.05, 2), within=(1e-9, 1e9))

    def partners(self, step: Step, batch: Batch) -> Tensor:
        closeness = (batch.y - batch.y.mT).square() / (-2 * self.bandwidth[..., None, None] ** 2)
        odds = closeness.clamp_min_(-60).exp_().mul_(batch.weight.unsqueeze(2)).cumsum_(-1)
        return torch.searchsorted(odds, self.uniforms(step, batch)[..., None] * odds[..., -1:])[
            ..., 0
        ]

    def skip_reason(
        self, model: Model, n_classes: int, n_envs: int, image: bool = False
    ) -> str | None:
        return "pairs rows by a numeric target, and this one is a class" if n_classes else None

"""Domain-adversarial training (Ganin et al. 2016) between training rows and unlabelled target rows.

An adversary learns to tell the two apart from their hidden features, and the network learns to stop
it; see `dann`. As in skada, the adversary's loss is the sum of its mean log losses on the two.
Regression is an adaptation.
"""

import torch
from torch import Tensor
from torch.nn.functional import softplus

from covshift.baselines.dann import _Adversarial
from covshift.methods import Step


class TargetDANN(_Adversarial):
    """Hidden features that do not tell training rows from target rows."""

    name = "target-dann"
    label = "Target DANN"
    needs_target = True

    def objective(self, step: Step) -> Tensor:
        both = torch.cat([step.features, step.features_of(step.x_target)], -1)
        source, target = self.guesses(step, both, 1).squeeze(2).chunk(2, -1)
        surprise = (softplus(source) * step.batch.weight).sum(-1) + softplus(-target).mean(-1)
        return step.risk + surprise

    def effort(self, n_classes: int, image: bool) -> float:
        return 3

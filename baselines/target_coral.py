"""Deep CORAL (Sun and Saenko 2016) between the training rows and unlabelled target rows.

Minimise risk + strength * |C_train - C_target|^2 / (4 * units^2), where each C is the covariance of
a batch's hidden features. The default is skada's. Regression is an adaptation.
"""

from typing import ClassVar

from torch import Tensor

from covshift.baselines.coral import covariance
from covshift.methods import LogUniform, Method, Step, Tuned, tune
from covshift.methods.models.contract import Need


class TargetCORAL(Method):
    """Match the covariance of hidden features to that of the target rows."""

    name = "target-coral"
    label = "Target CORAL"
    needs: ClassVar[tuple[Need, ...]] = ("features",)
    needs_target = True

    strength: Tuned = tune(1.0, LogUniform(0.1, 1000))

    def objective(self, step: Step) -> Tensor:
        source = covariance(step.features, step.batch.weight)
        gap = source - covariance(step.features_of(step.x_target))
        return step.risk + self.strength * gap.square().mean((2, 3)) / 4

    def effort(self, n_classes: int, image: bool) -> float:
        return 3

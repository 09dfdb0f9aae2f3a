"""Domain-adversarial training (Ganin et al. 2016) between training environments.

An adversary learns to tell each row's environment from its hidden features. Its gradient reaches
the network reversed and multiplied by `strength`, the paper's lambda, which rises from 0 along the
paper's ramp. The range is DomainBed's, and as there every environment counts equally. The adversary
has one hidden layer, as skada's does. Regression is an adaptation.
"""

import math
from typing import ClassVar

from torch import Tensor

from covshift.methods import LogUniform, Method, Step, Tuned, reverse_gradient, tune
from covshift.methods.models.contract import Need

ADVERSARY_WIDTH = 64


class _Adversarial(Method):
    """A network whose hidden features work against an adversary."""

    needs: ClassVar[tuple[Need, ...]] = ("features",)

    strength: Tuned = tune(1.0, LogUniform(0.01, 100))

    def guesses(self, step: Step, features: Tensor, n_outputs: int) -> Tensor:
        """The adversary's logits [seed, trial, output, row]."""
        ramp = math.tanh(5 * step.index / step.schedule.steps)
        fixed, factor = features.detach(), ramp * self.strength[..., None, None]
        inputs = fixed.lerp(reverse_gradient(features), factor)  # it scales the gradient alone
        return step.own_network("adversary", inputs, (ADVERSARY_WIDTH, n_outputs))

    def effort(self, n_classes: int, image: bool) -> float:
        return 2


class DANN(_Adversarial):
    """Hidden features that do not give the environment away."""

    label = "DANN"
    needs_envs = True

    def objective(self, step: Step) -> Tensor:
        guesses = self.guesses(step, step.features, step.envs.shape[2])
        surprise = -(guesses.log_softmax(2) * step.envs).sum(-1)
        return step.mean(step.risks + surprise)

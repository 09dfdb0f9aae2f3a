"""V-REx (Krueger et al. 2021): mean_e risk_e + strength * Var_e(risk_e), warmed up like IRM.

Regression is an adaptation.
"""

from torch import Tensor

from covshift.baselines.irm import _Invariance
from covshift.methods import LogUniform, Step, Tuned, tune


class VREx(_Invariance):
    """Equalise the risks of the given environments."""

    name = "vrex"
    label = "V-REx"
    needs_envs = True

    strength: Tuned = tune(10.0, LogUniform(0.1, 1e5))

    def penalty(self, step: Step) -> Tensor:
        return step.variance(step.risks)

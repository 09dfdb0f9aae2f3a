"""GroupDRO (Sagawa et al. 2020).

Each step multiplies q_e by exp(eagerness * risk_e), renormalises, and descends on
sum_e q_e risk_e. `eagerness` is the paper's eta. Regression is an adaptation.
"""

from torch import Tensor

from covshift.methods import LogUniform, Method, Step, Tuned, tune


class GroupDRO(Method):
    """Minimise the worst given environment's risk."""

    name = "groupdro"
    label = "GroupDRO"
    needs_envs = True

    eagerness: Tuned = tune(0.01, LogUniform(1e-3, 0.1))

    def objective(self, step: Step) -> Tensor:
        gain = self.eagerness[..., None] * step.risks.detach()
        log_q = step.state["log_q"] = step.state.get("log_q", 0) + gain
        return ((log_q + step.env_share.log()).softmax(-1) * step.risks).sum(-1)

"""Group reweighting (RWG; Idrissi et al. 2022): every environment gets the same total weight.

The authors' groups also split by class, to raise the worst class's accuracy. Here they are the
environments alone, which keeps the predicted probabilities and suits regression too.
"""

from torch import Tensor

from covshift.methods import Method, Population
from covshift.methods.engine.environments import given


class Balance(Method):
    """Minimise the mean of the given environments' risks."""

    label = "Balance"
    needs_envs = True

    def weights(self, population: Population) -> Tensor:
        return balancing(population, population.weight)


def balancing(population: Population, share: Tensor) -> Tensor:
    """Factors [seed, 1, row] that give each environment an equal part of the rows' `share`."""
    envs = given(population)
    assert envs is not None
    totals = (envs * share.unsqueeze(2)).sum(-1, keepdim=True)
    present = totals > 0
    return (envs * present / totals.clamp_min(1e-30)).sum(2) / present.sum(2)

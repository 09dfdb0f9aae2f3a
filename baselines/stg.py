"""Stochastic gates (Yamada et al. 2020).

Minimise risk + sparsity * mean_j P(gate j is open), jointly over the model and the gates.
`sparsity` is the paper's lambda and `gate_noise` its sigma. We use Adam where it uses SGD.
"""

from dataclasses import replace

from torch import Tensor

from covshift.methods import LogUniform, Method, Population, Step, Tuned, tune
from covshift.methods.engine.network import Gates, Network


class STG(Method):
    """Feature selection by noisy gates on the inputs."""

    label = "STG"

    sparsity: Tuned = tune(0.1, LogUniform(1e-3, 10))
    gate_noise: float = 0.5

    def start(self, population: Population) -> Network:
        gates = Gates.half_open(population, self.gate_noise)
        return replace(super().start(population), gates=gates)

    def objective(self, step: Step) -> Tensor:
        assert step.network.gates
        return step.risk + self.sparsity * step.network.gates.open.mean(-1)

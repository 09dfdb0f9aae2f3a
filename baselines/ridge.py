"""The shrinkage control: mean loss + strength * |coefficients|^2, for a linear model."""

from covshift.methods import LogUniform, Method, Population, Tuned, tune
from covshift.methods.exact import solve
from covshift.methods.network import Network


class Ridge(Method):
    """Ridge regression, or L2-penalised logistic regression."""

    label = "Ridge"
    role = "control"
    fixed_model = "linear"

    strength: Tuned = tune(0.1, LogUniform(1e-4, 100))

    def train(self, population: Population) -> Network:
        return solve(population, ridge=self.strength)

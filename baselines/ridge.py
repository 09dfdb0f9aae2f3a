"""The shrinkage control: mean loss + strength * |coefficients|^2, for a linear model."""

from covshift.methods import Linear, LogUniform, Method, Population, Tuned, tune
from covshift.methods.engine.exact import solve
from covshift.methods.engine.network import Network


class Ridge(Method):
    """Ridge regression, or L2-penalised logistic regression."""

    label = "Ridge"
    role = "control"
    model = Linear()

    strength: Tuned = tune(0.1, LogUniform(1e-4, 100))

    def train(self, population: Population) -> Network:
        return solve(population, ridge=self.strength)

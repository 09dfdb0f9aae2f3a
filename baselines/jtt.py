"""Just train twice (Liu et al. 2021): upweight the rows that a first model gets wrong.

The first model is ERM stopped after `first_stage` of the schedule. Two adaptations: a linear first
model is solved outright, and regression counts the `flagged` share of largest residuals as wrong.

The values of `upweight` are the authors': 20, 50 and 100 for images, and 4 and 6 for text. They
assume that a first model's errors are a rare group and not noise. Where a share C of the labels is
noise, any weight above (1 - C) / C inverts the classifier, and its probabilities are lost well
before that. On noisy tables, set `upweight` to about 2.
"""

import torch
from torch import Tensor

from covshift.methods import Choice, Method, Model, Population, Tuned, Uniform, tune
from covshift.methods.space import Distribution


class JTT(Method):
    """Retrain with a first model's errors upweighted."""

    label = "JTT"

    upweight: Tuned = tune(20.0, Choice(4.0, 6.0, 20.0, 50.0, 100.0))
    first_stage: Tuned = tune(0.2, Choice(0.05, 0.2, 0.5), within=(0, 1))
    flagged: Tuned = tune(0.1, Uniform(0.05, 0.3), within=(0, 1))

    def weights(self, population: Population) -> Tensor:
        def outputs(share: float) -> Tensor:
            steps = max(round(share * self.schedule(population).steps), 1)
            first = self.erm().set_params(steps=steps).train(population)
            return first.outputs(population.x)

        wrong = self.errors(population, population.each(self.first_stage, outputs))
        return torch.where(wrong, self.upweight[..., None], 1.0)

    def errors(self, population: Population, outputs: Tensor) -> Tensor:
        if population.squared:
            ranks = population.loss(outputs, population.y).argsort(descending=True).argsort()
            return ranks + 0.5 < self.flagged[..., None] * population.n_rows
        if outputs.shape[2] == 1:
            return ((outputs > 0) != (population.y > 0.5)).squeeze(2)
        return outputs.argmax(2) != population.y.argmax(2)

    def effort(self, n_classes: int, image: bool) -> float:
        return 2

    def space(self, model: Model, n_classes: int) -> dict[str, Distribution]:
        inert = {
            "first_stage": model.linear or "objective" not in model.offers,
            "flagged": n_classes > 0,
        }
        return {k: v for k, v in super().space(model, n_classes).items() if not inert.get(k)}

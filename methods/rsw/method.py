"""Random Sample Weighting (He et al., AAAI 2023).

Each step draws `n_envs` (E) new weightings of the rows, treats them as environments, and
penalises what differs between them with weight `strength` (lambda). A linear model has gates of
noise `gate_noise` (sigma), and pays `sparsity` (alpha) for each open one; `gated` states that
objective. Other models have no gates: `irm` is then IRMv1's scalar penalty, as in the paper, and
`mip` the variance of the last layer's gradients, which is our adaptation.
"""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any, ClassVar, Literal

from torch import Tensor

from covshift.methods.contract import Method
from covshift.methods.engine.environments import Redrawn
from covshift.methods.engine.network import Network
from covshift.methods.engine.population import Population
from covshift.methods.engine.schedule import Schedule
from covshift.methods.engine.step import Step
from covshift.methods.models.contract import Model, Need
from covshift.methods.rsw.gated import gated_gradients, gated_objective, gated_schedule, gated_start
from covshift.methods.rsw.weightings import WEIGHTINGS, sigmoid
from covshift.methods.space import Distribution, LogUniform, Tuned, tune

IMAGE_FLOOR = 0.1
WARM_UP = 100


class RSW(Method):
    """Invariance across environments made by weighting the rows at random."""

    needs: ClassVar[tuple[Need, ...]] = ("objective", "gradients")

    penalty: Literal["mip", "irm"] = "mip"
    strength: Tuned = tune(None, LogUniform(1, 1e8))
    sparsity: Tuned = tune(1e-3, LogUniform(1e-4, 1))
    gate_noise: Tuned = tune(None, LogUniform(0.01, 0.3), within=(1e-6, 10))
    n_envs: int = 3
    weighting: Literal["sigmoid", "linear", "cosine", "mlp3", "mlp4", "random", "tanh"] = "sigmoid"

    def defaults(self, model: Model) -> dict[str, Any]:
        strength, noise = (1e5, 0.01) if self.penalty == "mip" else (1e4, 0.1)
        return {"strength": strength if model.linear else 1.0, "gate_noise": noise}

    def space(self, model: Model, n_classes: int) -> dict[str, Distribution]:
        space = super().space(model, n_classes)
        if model.linear:
            # Classes collapse to the majority at far lower strengths than a number does.
            return space | {"strength": LogUniform(1e-3, 1e4)} if n_classes else space
        return {"strength": LogUniform(0.1, 100)}

    def effort(self, n_classes: int, image: bool) -> float:
        if self.model.linear:  # a long schedule, with new weights at each step
            return 7 if n_classes else 3
        return 6 if image else 1

    def environments(self, population: Population) -> Redrawn:
        if population.image and not self.model.linear and self.weighting == "sigmoid":
            return Redrawn(partial(sigmoid, floor=IMAGE_FLOOR), self.n_envs, of_features=True)
        return Redrawn(WEIGHTINGS[self.weighting], self.n_envs)

    def start(self, population: Population) -> Network:
        if self.model.linear:
            return gated_start(population, self.gate_noise)
        return super().start(population)

    def default_schedule(self, population: Population) -> Schedule:
        if self.model.linear:
            return gated_schedule(population)
        schedule = replace(super().default_schedule(population), warm_up=WARM_UP)
        # The penalty slows learning on images: validation accuracy settles only after this long.
        return replace(schedule, steps=3000, batch_size=2048) if population.image else schedule

    def gradients(self, step: Step) -> Sequence[Tensor]:
        if step.network.gates is None or type(self).objective is not RSW.objective:
            return super().gradients(step)
        if "strengths" not in step.state:  # even indexing shows in so short a step
            step.state["strengths"] = self.strength[..., None, None], self.sparsity[..., None, None]
        return gated_gradients(step, self.penalty, *step.state["strengths"])

    def objective(self, step: Step) -> Tensor:
        if step.network.gates is not None:
            return gated_objective(step, self.penalty, self.strength, self.sparsity)
        if step.warming_up:
            return step.mean(step.risks)
        if self.penalty == "irm":
            penalty = step.irm_penalty
        else:
            penalty = self.n_envs * step.variance(step.gradients).sum(-1)
        return step.mean(step.risks) + self.strength * penalty

"""Environment inference for invariant learning (Creager, Jacobsen and Zemel 2021).

Split the rows so as to maximise a reference ERM model's IRMv1 penalty, then train IRMv1 on the two
groups. That objective is convex, and peaks at the split by the sign of each row's scale
derivative. A scalar multiplier for regression, and more than two classes, are adaptations.
"""

from torch import Tensor

from covshift.baselines.irm import _Invariance
from covshift.methods import Population
from covshift.methods.engine.environments import from_labels
from covshift.methods.engine.losses import scale_derivative


class EIIL(_Invariance):
    """IRM on the two groups that most violate ERM's invariance."""

    label = "EIIL"

    def environments(self, population: Population) -> Tensor:
        outputs = self.erm().train(population).outputs(population.x)
        return from_labels(scale_derivative(population.loss, outputs, population.y) > 0, 2)

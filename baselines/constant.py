"""The control that ignores the covariates. A method that only matches it has learned nothing."""

from covshift.baselines.erm import ERM
from covshift.methods.models.constant import Mean


class Constant(ERM):
    """Predict the training mean, or the training class frequencies."""

    label = "Constant"
    role = "control"
    model = Mean()

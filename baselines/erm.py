"""Empirical risk minimisation: the model as it comes."""

from covshift.methods import Method, Model


class ERM(Method):
    """Minimise the mean training loss."""

    label = "ERM"

    def equals_erm(self, model: Model, n_classes: int) -> bool:
        return not self.overrides("weights", "train", "fit") and not self.descends

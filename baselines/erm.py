"""Empirical risk minimisation: least squares, logistic regression, or an MLP with weight decay."""

from covshift.methods import Method


class ERM(Method):
    """Minimise the mean training loss."""

    label = "ERM"

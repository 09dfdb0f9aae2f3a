"""ERM with knowledge that no method has. Oracles are shown, but never ranked."""

from covshift.methods import Method


class OracleStable(Method):
    """ERM on the true stable features; on coloured MNIST, on the greyscale image."""

    label = "Oracle (stable)"
    sees = "stable"


class OracleTarget(Method):
    """ERM on rows of the test environments other than those that it is scored on."""

    label = "Oracle (target)"
    sees = "target"

"""The paper's two variants of Random Sample Weighting; see `covshift.methods.rsw`."""

from typing import Literal

from covshift.methods.rsw import RSW


class RswIrm(RSW):
    """Random weightings as environments, with IRM's gradient-norm penalty."""

    label = "RSW-IRM"
    penalty: Literal["mip", "irm"] = "irm"


class RswMip(RSW):
    """Random weightings as environments, with MIP's gradient-variance penalty."""

    label = "RSW-MIP"

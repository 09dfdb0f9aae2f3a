"""Deep CORAL (Sun and Saenko 2016) between training environments, in DomainBed's form.

Minimise mean_e risk_e + strength * distance. The distance between two environments is the mean
squared difference of their hidden features' means, plus that of their covariances. Each step draws
one pair of environments; see `matching`. Regression is an adaptation.
"""

from torch import Tensor

from covshift.baselines.matching import _Matching


class CORAL(_Matching):
    """Match the means and covariances of hidden features across environments."""

    label = "CORAL"

    def distance(self, first: Tensor, second: Tensor) -> Tensor:
        means = (first.mean(-1) - second.mean(-1)).square().mean(-1)
        return means + (covariance(first) - covariance(second)).square().mean((2, 3))

    def effort(self, n_classes: int, image: bool) -> float:
        return 2.5


def covariance(features: Tensor, share: Tensor | None = None) -> Tensor:
    """The unbiased covariance [seed, trial, unit, unit], under row weights that sum to 1."""
    rows = features.shape[-1]
    share = features.new_full((1, 1, 1, rows), 1 / rows) if share is None else share.unsqueeze(2)
    centred = features - (features * share).sum(-1, keepdim=True)
    unbiased = share / (1 - share.square().sum(-1, keepdim=True)).clamp_min(0.5)
    return (centred * unbiased) @ centred.mT

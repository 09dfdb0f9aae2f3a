"""IRMv1 on K-means clusters of the covariates, a baseline of the RSW paper."""

from torch import Tensor

from covshift.baselines.irm import _Invariance
from covshift.methods import Choice, Population, Tuned, kmeans, tune


class KmeansIrm(_Invariance):
    """IRM with clusters for environments."""

    label = "K-means IRM"

    n_clusters: Tuned = tune(3, Choice(2, 3, 5, 8), within=(1, 1000))

    def environments(self, population: Population) -> Tensor:
        return kmeans(population, self.n_clusters)

"""The control that practitioners reach for: scikit-learn's histogram gradient boosting."""

import numpy as np

from covshift.methods import Choice, Fit, LogUniform, Method, OwnModel, Population, Tuned, tune
from covshift.methods.models.estimator import EstimatorModel


class Boosting(Method):
    """Gradient-boosted trees; trial 0 has scikit-learn's defaults."""

    label = "Boosting"
    role = "control"
    tables_only = True
    model = OwnModel("boosting")

    shrinkage: Tuned = tune(0.1, LogUniform(0.03, 0.3), within=(1e-6, 10))
    leaves: Tuned = tune(31, Choice(4, 8, 16, 31), within=(2, 1e6))

    def fit(self, population: Population) -> list[Fit]:
        from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor

        fits = []
        for at in np.ndindex(population.shape):
            sample, seed = population.samples[at[0]], population.seeds[at[0]]
            if sample.n_classes:
                # Its early stopping splits by class, which a class of one row would break.
                lone = (np.bincount(sample.y) == 1).any()
                trees = HistGradientBoostingClassifier(early_stopping=False if lone else "auto")
            else:
                trees = HistGradientBoostingRegressor()
            trees.set_params(
                learning_rate=float(self.shrinkage[at]), max_leaf_nodes=int(self.leaves[at])
            )
            fits.append(Fit(EstimatorModel(trees).fit(sample, seed), precision="float64"))
        return fits

"""An outside reference: CatBoost (Prokhorenkova et al. 2018) with its default settings.

It gets each one-hot block back as one categorical feature, so that its own encodings apply.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from covshift.baselines.erm import ERM
from covshift.methods import Cost, Model, Predictor, Sample
from covshift.methods.boosted import Categories
from covshift.methods.models.constant import Mean


class _DefaultCatBoost(Model):
    name = "catboost"
    package = "catboost"

    def cost(self, rows: int, columns: int, n_classes: int, image: bool, plain: bool) -> Cost:
        return Cost(0, (2 + 2e-5 * rows * columns) * max(n_classes - 1, 1))

    def fit(self, sample: Sample, seed: int) -> Predictor:
        from catboost import CatBoostClassifier, CatBoostRegressor

        if not np.ptp(sample.y) or not np.ptp(sample.x, axis=0).any():
            return Mean().fit(sample, seed)
        booster = (CatBoostClassifier if sample.n_classes else CatBoostRegressor)(
            random_seed=seed,
            thread_count=1,
            verbose=False,
            allow_writing_files=False,
        )
        predictor = _CatBoostPredictor(booster, Categories.of(sample), sample.n_classes)
        booster.fit(predictor.pool(sample.x, label=sample.y, weight=sample.weight))
        return predictor


@dataclass(frozen=True)
class _CatBoostPredictor:
    booster: Any
    categories: Categories
    n_classes: int

    def pool(self, x: np.ndarray, **columns: np.ndarray | None) -> Any:
        import pandas as pd
        from catboost import Pool

        positions = self.categories.positions
        frame = pd.DataFrame(self.categories.inputs(x)).astype(dict.fromkeys(positions, int))
        return Pool(frame, cat_features=positions, thread_count=1, **columns)

    def __call__(self, x: np.ndarray) -> np.ndarray:
        if not self.n_classes:
            return self.booster.predict(self.pool(x), thread_count=1)
        probabilities = np.zeros((len(x), self.n_classes))
        seen = self.booster.classes_.astype(int)
        probabilities[:, seen] = self.booster.predict_proba(self.pool(x), thread_count=1)
        return probabilities


class CatBoost(ERM):
    """CatBoost as it comes, the usual choice for a table."""

    name = "catboost"
    label = "CatBoost"
    role = "control"
    tables_only = True
    model = _DefaultCatBoost()

"""A scikit-learn estimator in a list of methods: ERM, with that estimator as its own model."""

import copy
from typing import Any, Self

from covshift.methods.contract import Method
from covshift.methods.models.contract import Model
from covshift.methods.models.estimator import EstimatorModel


class External(Method):
    """Its hyperparameters are the estimator's; a suite can give them a search space."""

    estimator: Any = None

    def __post_init__(self) -> None:
        model = EstimatorModel(self.estimator)
        vars(self).update(name=model.name, label=model.label, model=model)

    @property
    def own_model(self) -> Model:
        return self.model

    def __sklearn_clone__(self) -> Self:
        return copy.deepcopy(self)

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        return self.estimator.get_params(deep=deep)

    def all_params(self) -> dict[str, Any]:
        return self.get_params()

    def set_params(self, **params: Any) -> Self:
        self.estimator = EstimatorModel(self.estimator).set_params(**params).estimator
        self.__post_init__()
        return self

    def equals_erm(self, model: Model, n_classes: int) -> bool:
        return True

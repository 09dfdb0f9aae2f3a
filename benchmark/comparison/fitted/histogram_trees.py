"""scikit-learn's histogram gradient boosting, which `boosting` trains, as a built-in predictor."""

import numpy as np

from covshift.methods.boosted import BoostedTrees, Categories
from covshift.methods.fit import Predictor


def as_boosted_trees(predictor: Predictor) -> BoostedTrees | None:
    """The same trees in LightGBM's format, or None if the predictor is anything else."""
    from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor

    fitted = getattr(predictor, "estimator", None)
    if fitted is None or not (
        type(fitted) in (HistGradientBoostingClassifier, HistGradientBoostingRegressor)
        and fitted.loss in ("squared_error", "log_loss")
        and fitted.is_categorical_ is None
    ):
        return None
    columns, start = fitted.n_features_in_, fitted._baseline_prediction.ravel()
    header = {
        "num_class": [len(start)],
        "num_tree_per_iteration": [len(start)],
        "label_index": [0],
        "max_feature_idx": [columns - 1],
        "feature_names": range(columns),
        "feature_infos": ["none"] * columns,
    }
    trees = (tree.nodes for trees in fitted._predictors for tree in trees)
    blocks = [_lines({"Tree": [number]} | _tree(nodes)) for number, nodes in enumerate(trees)]
    text = "\n\n".join([f"tree\n{_lines(header)}", *blocks, "end of trees\n"])
    classifies = fitted.loss == "log_loss"
    return BoostedTrees(text, Categories(np.arange(columns), []), start, 0.0, 1.0, classifies)


def _tree(nodes: np.ndarray) -> dict:
    leaf = nodes["is_leaf"].astype(bool)
    # LightGBM numbers the splits from 0 up, and the leaves from -1 down.
    number, splits = np.where(leaf, -leaf.cumsum(), (~leaf).cumsum() - 1), nodes[~leaf]
    return {
        "num_leaves": [leaf.sum()],
        "num_cat": [0],
        "split_feature": splits["feature_idx"],
        "threshold": splits["num_threshold"],
        "left_child": number[splits["left"]],
        "right_child": number[splits["right"]],
        "leaf_value": nodes["value"][leaf],
    }


def _lines(fields: dict) -> str:
    return "\n".join(f"{name}={' '.join(map(str, values))}" for name, values in fields.items())

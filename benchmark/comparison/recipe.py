"""The chosen method at its best setting, and its final fit on every labelled row."""

from dataclasses import dataclass
from typing import Any

import pandas as pd

from covshift.benchmark.analysis.selection import signs
from covshift.benchmark.comparison.fitted.intervals import Calibration
from covshift.benchmark.comparison.fitted.model import FittedModel
from covshift.benchmark.comparison.fitted.profile import ColumnProfile
from covshift.benchmark.comparison.pipeline import LabelClassifier, SchemaReader, TablePipeline
from covshift.benchmark.suites.own_table.rows import category_limit
from covshift.common.seeds import stream
from covshift.datasets.encoder import Encoder
from covshift.datasets.table import Schema
from covshift.datasets.tabular import Labelled, TabularTask
from covshift.methods import ShiftRegressor, get_method, get_model


@dataclass(frozen=True, kw_only=True)
class Recipe:
    method: Any  # a spec, as `methods=` takes it
    model: Any  # likewise
    params: dict[str, Any]
    seed: int
    schema: Schema
    data: Labelled  # every labelled row
    unlabelled: pd.DataFrame | None = None  # features from where the model will be used
    clip: bool = False
    ordered: bool = False  # whether the environments are periods
    env: str | None = None  # as in `SchemaReader`
    periods: int | None = None
    sources: tuple[str, ...] = ()  # the files that the rows came from, which must not be replaced

    def fit(self, device: str = "cpu") -> TablePipeline:
        """A pipeline from a DataFrame, spelled as the original was, to the target's own values."""
        data, bound = self.data, get_method(self.method).on(get_model(self.model))
        method = bound.configured(self.params)
        encoder = Encoder(category_limit(data.features, len(data.y)), self.clip).fit(data.features)
        classes = self.schema.classes
        estimator = (LabelClassifier if classes else ShiftRegressor)(
            method=method,
            model=method.model,
            feature_groups=encoder.feature_groups_,
            random_state=self.seed,
            device=device,
        )
        target = None
        if self.unlabelled is not None and method.needs_target:
            rows = stream(self.seed, "target").permutation(len(self.unlabelled))
            target = encoder.transform(
                self.unlabelled.iloc[rows[: TabularTask.max_unlabelled_rows]]
            )
        estimator.fit(
            encoder.transform(data.features),
            pd.Series(classes).to_numpy()[data.y] if classes else data.y,
            sample_weight=data.weight,
            envs=pd.Categorical(data.env.codes, ordered=self.ordered),
            groups=data.blocks,
            X_target=target,
        )
        reader = SchemaReader(self.schema, self.env, self.periods)
        return TablePipeline([("read", reader), ("encode", encoder), ("model", estimator)])

    def fitted_model(
        self, pipeline: TablePipeline, name: str, calibration: Calibration | None = None
    ) -> FittedModel:
        """What `fit` gave, without scikit-learn around it."""
        data, estimator = self.data, pipeline["model"]
        return FittedModel(
            name,
            len(data.y),
            self.schema,
            estimator.classes_.tolist() if self.schema.classes else [],
            pipeline["encode"].coding_,
            estimator.fit_.predict,
            ColumnProfile.fit(data.features, data.blocks),
            calibration,
            self.sources,
        )


def best_setting(fits: pd.DataFrame, rule: str) -> pd.Series:
    """Of a candidate's fits, one whose setting leads its seed's others most, over all folds.

    Seeds hold out different rows, so their raw validation scores cannot be compared.
    """
    setting = [fits["seed"], fits["trial"]]
    loss = signs(fits) * fits[rule]
    lead = loss.groupby([fits["seed"], fits["fold"]]).transform("median") - loss
    standing = pd.DataFrame({"done": fits["outcome"] == "done", "lead": lead})
    means = standing.groupby(setting).transform("mean")
    return fits.loc[means.sort_values(["done", "lead"], ascending=False).index[0]]

"""Train one recorded fit again, to get at its model, its predictions and its curves."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from covshift.benchmark.sweep.plan import Job
from covshift.benchmark.sweep.scorers import score
from covshift.benchmark.sweep.training import load, member_of, sample_of
from covshift.datasets import Split
from covshift.methods.contract import Method
from covshift.methods.fit import Fit, predict_all
from covshift.methods.packing import fit_population


@dataclass(frozen=True, repr=False)
class Refit:
    """A selected fit. `split` holds its training, validation and test rows, as it saw them."""

    method: Method  # with its model and the selected hyperparameters
    fit: Fit
    split: Split
    metric: str

    @classmethod
    def of(cls, job: Job, params: dict[str, Any], device: str) -> "Refit":
        split = load(job.task, job.seed, job.method.sees)
        member = member_of(replace(job, setting={**job.setting, **params}), sample_of(split, job))
        (fit,) = fit_population([member], device=device, history=True)
        return cls(member.method, fit, split, job.task.metric)

    @property
    def params(self) -> dict[str, Any]:
        return self.method.all_params()

    def predict(self, x: np.ndarray) -> np.ndarray:
        """The target, or each class's probability, for rows encoded as `split`'s are."""
        return predict_all([self.fit], np.asarray(x))[0]

    @property
    def predictions(self) -> pd.DataFrame:
        """A line for each row of `split`: its `part`, `env`, `y`, `prediction` and any `p_K`."""
        split, frames = self.split, []
        parts = [("train", "train", split.train), ("validation", "validation", split.validation)]
        for part, env, rows in [*parts, *(("test", *item) for item in split.tests.items())]:
            predicted = self.predict(rows.x)
            columns = {"prediction": predicted}
            if split.n_classes:
                columns = {"prediction": predicted.argmax(1)}
                columns |= {f"p_{k}": column for k, column in enumerate(predicted.T)}
            frames.append(pd.DataFrame({"part": part, "env": env, "y": rows.y, **columns}))
        return pd.concat(frames, ignore_index=True)

    @property
    def curve(self) -> pd.DataFrame:
        """The `train` and `validation` score by `step`. A fit without steps has one line."""
        steps, states = zip(*self.fit.history or [(0, self.fit.predict)], strict=True)
        curve = {"step": np.array(steps)}
        for name, rows in (("train", self.split.train), ("validation", self.split.validation)):
            predicted = predict_all([Fit(state) for state in states], rows.x)
            curve[name] = score(self.metric, predicted, rows.y, rows.weight)[0]
        return pd.DataFrame(curve)

    def __repr__(self) -> str:
        return f"Refit({self.method.name}, {self.method.model.name})"

"""The outcome of `compare`. What costs time is worked out when it is first asked for."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import compress

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from covshift.benchmark.analysis.run import Run
from covshift.benchmark.comparison import advice, sections
from covshift.benchmark.comparison.diagnosis import diagnose
from covshift.benchmark.comparison.early_fit import EarlyFit
from covshift.benchmark.comparison.experiment import Experiment
from covshift.benchmark.comparison.feature_sections import (
    changing_effects,
    reliance_table,
    unlabelled_findings,
)
from covshift.benchmark.comparison.features import measure_effects, measure_reliance
from covshift.benchmark.comparison.fitted.intervals import Answers, Calibration
from covshift.benchmark.comparison.fitted.model import FittedModel
from covshift.benchmark.comparison.lineup import Candidate
from covshift.benchmark.comparison.out_of_fold import OutOfFold
from covshift.benchmark.comparison.pipeline import TablePipeline
from covshift.benchmark.comparison.recipe import Recipe
from covshift.benchmark.comparison.summary import by_environment
from covshift.benchmark.comparison.unlabelled import UnlabelledCheck, check_unlabelled
from covshift.benchmark.comparison.verdict import Verdict
from covshift.benchmark.report.document import Block, Section
from covshift.benchmark.report.formats import format_sections
from covshift.benchmark.sweep.progress import duration

log = logging.getLogger(__name__)


@dataclass(repr=False)
class Comparison:
    """The outcome of `compare`."""

    experiment: Experiment
    run: Run
    verdict: Verdict
    summary: pd.DataFrame  # one row per method and model, the best first
    out_of_fold: dict[Candidate, OutOfFold]  # of the chosen candidate, and of ERM
    recipe: Recipe
    device: str
    early_fit: EarlyFit | None = None  # of `recipe`, if it is already being trained

    @property
    def environments(self) -> pd.DataFrame:
        """One row per method, model, seed and test environment."""
        return by_environment(self.experiment, self.verdict)

    @cached_property
    def diagnosis(self) -> pd.DataFrame:
        """One row per test environment: where ERM's loss comes from, and which features moved."""
        with threadpool_limits(1):
            return diagnose(self.experiment.folds, self.out_of_fold[self.verdict.erm.candidate])

    @cached_property
    def pipeline(self) -> TablePipeline:
        """The verdict's method, trained on all labelled rows."""
        early_fit, self.early_fit = self.early_fit, None
        name, rows = self.verdict.chosen.name, f"{len(self.recipe.data.y):,}"
        if early_fit:
            log.info("Finishing the fit of %s on all %s labelled rows.", name, rows)
        else:
            log.info("Training %s on all %s labelled rows: about %s.", name, rows, self._fit_time())
        return (early_fit and early_fit()) or self.recipe.fit(self.device)

    def _fit_time(self) -> str:
        """From the times of the same method in the folds, and the growth in its rows."""
        experiment, chosen = self.experiment, self.verdict.chosen.candidate
        trained = np.mean(
            [len(task.data.rows_of(task.train_envs)) for task in experiment.folds.tasks]
        )
        seconds = chosen.fits_in(self.run.frame)["seconds"].mean()
        return duration(seconds * len(self.recipe.data.y) / trained)

    @cached_property
    def model(self) -> FittedModel:
        """The same fit as `load_model` gives it, with intervals and the check of new rows."""
        chosen, data = self.verdict.chosen, self.experiment.folds.compared
        weight = data.row_weights
        tests = self.out_of_fold[chosen.candidate].tests.values()
        answers = [
            Answers(held.predictions[0], data.y[held.rows], weight[held.rows])
            for held in compress(tests, chosen.counted)
        ]
        return self.recipe.fitted_model(self.pipeline, chosen.name, Calibration.fit(answers))

    @cached_property
    def reliance(self) -> pd.DataFrame:
        """One row per feature: how much the model's predictions depend on it."""
        model = self.model
        with threadpool_limits(1):
            return measure_reliance(model, self.experiment.folds.compared)

    @cached_property
    def effects(self) -> pd.DataFrame:
        """The leading features' effects in each environment, and whether they change."""
        data, classes = self.experiment.folds.compared, self.recipe.schema.classes
        predicted, coding = self.out_of_fold[self.verdict.chosen.candidate], self.model.coding
        with threadpool_limits(1):
            return measure_effects(data, predicted, coding, classes)

    @cached_property
    def unlabelled(self) -> UnlabelledCheck | None:
        """How the unlabelled rows differ from the table, if any were given."""
        rows = self.experiment.unlabelled
        return rows and check_unlabelled(rows.features, self.experiment.folds.rows)

    def next_steps(self) -> list[str]:
        return advice.next_steps(
            self.experiment, self.verdict, self.diagnosis, self.reliance, self.effects
        )

    def findings(self) -> str:
        """The scores, the shift, the features, the verdict and what to do, as text."""
        experiment, verdict, check = self.experiment, self.verdict, self.unlabelled
        parts: dict[str, Sequence[Block]] = {
            "All methods": sections.methods(experiment, verdict, self.summary),
            "The shift": [
                *sections.shift_tables(experiment, verdict, self.diagnosis),
                *advice.shift_findings(experiment, self.diagnosis),
            ],
            "The features": [
                reliance_table(experiment, verdict, self.reliance),
                changing_effects(experiment, self.reliance, self.effects),
            ],
            "The unlabelled rows": unlabelled_findings(experiment, verdict, check) if check else [],
            "Verdict": verdict.paragraphs(),
            "What to do": self.next_steps(),
        }
        return format_sections([Section(*part) for part in parts.items() if part[1]], "text")

    def __repr__(self) -> str:
        return f"{self.experiment.describe()}\n{self.findings()}"

"""The outcome of `compare`. What costs time is worked out when it is first asked for."""

import logging
from dataclasses import dataclass
from functools import cached_property
from itertools import compress

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from covshift.benchmark.analysis.run import Run
from covshift.benchmark.comparison.diagnosis import diagnose
from covshift.benchmark.comparison.experiment import Experiment
from covshift.benchmark.comparison.feature_sections import features_section, unlabelled_section
from covshift.benchmark.comparison.features import measure_effects, measure_reliance
from covshift.benchmark.comparison.fitted.intervals import Answers, Calibration
from covshift.benchmark.comparison.fitted.model import FittedModel
from covshift.benchmark.comparison.lineup import Candidate
from covshift.benchmark.comparison.out_of_fold import OutOfFold
from covshift.benchmark.comparison.pipeline import TablePipeline
from covshift.benchmark.comparison.recipe import Recipe
from covshift.benchmark.comparison.sections import methods_section, shift_section
from covshift.benchmark.comparison.summary import by_environment
from covshift.benchmark.comparison.unlabelled import UnlabelledCheck, check_unlabelled
from covshift.benchmark.comparison.verdict import Verdict
from covshift.benchmark.report.document import Section
from covshift.benchmark.report.formats import format_sections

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
        log.info("Training %s on all labelled rows.", self.verdict.chosen.name)
        return self.recipe.fit(self.device)

    @cached_property
    def model(self) -> FittedModel:
        """The same fit as `load_model` gives it, with intervals and the check of new rows."""
        chosen, data = self.verdict.chosen, self.experiment.folds.compared
        weight = np.ones(len(data.y)) if data.weight is None else data.weight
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

    def findings(self) -> str:
        """The scores, the shift, the features and the verdict, as text."""
        sections = [
            methods_section(self.experiment, self.verdict, self.summary),
            shift_section(self.experiment, self.verdict, self.diagnosis),
            features_section(self.experiment, self.verdict, self.reliance, self.effects),
            *unlabelled_section(self.experiment, self.verdict, self.unlabelled),
            Section("Verdict", self.verdict.paragraphs()),
        ]
        return format_sections(sections, "text")

    def __repr__(self) -> str:
        return f"{self.experiment.describe()}\n{self.findings()}"

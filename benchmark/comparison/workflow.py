"""`compare`: from a table to scores, a verdict, a diagnosis and a fitted pipeline."""

import os
import tempfile
from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import Any

import pandas as pd

from covshift.benchmark.comparison.destinations import check_run_folder
from covshift.benchmark.comparison.early_fit import EarlyFit, fitting_early
from covshift.benchmark.comparison.experiment import (
    SUITE,
    CompareOptions,
    Experiment,
    make_experiment,
)
from covshift.benchmark.comparison.fitted.file import save_model
from covshift.benchmark.comparison.lineup import BASELINE, FAVOURITE, Candidate, Specs
from covshift.benchmark.comparison.out_of_fold import OutOfFoldReader
from covshift.benchmark.comparison.page import write_report
from covshift.benchmark.comparison.performance import deal_batches, measure_performance
from covshift.benchmark.comparison.recipe import Recipe, best_setting
from covshift.benchmark.comparison.result import Comparison
from covshift.benchmark.comparison.summary import summarise, why_unfinished
from covshift.benchmark.comparison.verdict import Verdict, rank
from covshift.benchmark.records.predictions import Predictions
from covshift.benchmark.records.store import Store
from covshift.benchmark.sweep.forking import can_fork
from covshift.benchmark.sweep.plan import make_plan
from covshift.benchmark.sweep.runner import Resources, run_plan
from covshift.datasets.table import Source


def compare(
    data: Source | Sequence[Source],
    target: str,
    env: str | None = None,
    *,
    methods: Specs = None,
    models: Specs = None,
    seeds: int | None = None,
    first_seed: int | None = None,
    trials: int | None = None,
    select: str = "validation",
    aim: str = "mean",
    use: str | None = None,
    unlabelled: Source | None = None,
    out: str | os.PathLike[str] | None = None,
    jobs: int | None = None,
    device: str = "cpu",
    cluster: str | None = None,
    time_limit: float | None = None,
    **options: Any,
) -> Comparison:
    """Compare methods on a DataFrame, a file, or several of either, as `covshift compare` does.

    `methods` and `models` take names or objects. `options` are the command's other options, such as
    `train`, `group`, `weight`, `holdout` and `metric`. `unlabelled` gives rows from where the
    model will be used. With `out`, the run is kept there: it resumes, and `covshift predict` and
    `load_model` can use its model.
    """
    resources = Resources(jobs, device, cluster, time_limit)
    request = CompareOptions(
        methods=methods,
        models=models,
        seeds=seeds,
        first_seed=first_seed,
        trials=trials,
        select=select,
        aim=aim,
        use=use,
        unlabelled=unlabelled,
    )
    experiment = make_experiment(data, request, {"target": target, "env": env, **options})
    if out is not None:
        return run_experiment(experiment, Path(out), resources)
    with tempfile.TemporaryDirectory() as folder:
        return _train(experiment, Store(Path(folder)), resources)


def run_experiment(experiment: Experiment, folder: Path, resources: Resources) -> Comparison:
    """Train what `folder` lacks, then replace its model and its report.

    The lock is held throughout, so that the records, the model and the report are of one run.
    """
    check_run_folder(folder, SUITE)
    store = Store(folder)
    # The early fit starts first, so that its process never holds the lock.
    with _early_fit(experiment, resources) as early_fit, store.locked():
        result = _train(experiment, store, resources)
        if result.verdict.chosen.method == FAVOURITE:
            result.early_fit = early_fit
        save_model(result.model, folder, (result.recipe.method, result.recipe.model))
        write_report(folder, result)
    return result


def _early_fit(
    experiment: Experiment, resources: Resources
) -> AbstractContextManager[EarlyFit | None]:
    """Start the favourite's final fit, which tunes itself and so needs nothing from the folds.

    That takes a process beyond the workers, so it is done only where `jobs` sets no limit.
    """
    choices = experiment.forced or experiment.candidates
    favourite = next((one for one in choices if one.method_spec == FAVOURITE), None)
    spare = resources.jobs is None and not resources.on_gpu and resources.cores() > 1
    if favourite and len(experiment.seeds_of(favourite)) == 1 and spare and can_fork():
        return fitting_early(_recipe(experiment, favourite, {}, experiment.seeds[0]))
    return nullcontext()


def _train(experiment: Experiment, store: Store, resources: Resources) -> Comparison:
    predictions = Predictions(store.folder, experiment.folds.secret)
    run = run_plan(make_plan(experiment.suite), store, resources, predictions)
    reader = OutOfFoldReader(experiment, run.frame, predictions)
    verdict = _judge(experiment, reader, run.frame)
    chosen = verdict.chosen.candidate
    best = best_setting(chosen.fits_in(run.frame), experiment.request.select)
    kept = {one: reader.read(one) for one in {chosen, verdict.erm.candidate}}
    return Comparison(
        experiment,
        run,
        verdict,
        summarise(experiment, verdict, run.frame),
        {candidate: own for candidate, own in kept.items() if own},
        _recipe(experiment, chosen, best["params"], int(best["seed"])),
        "cpu" if resources.cluster else resources.device,
    )


def _judge(experiment: Experiment, reader: OutOfFoldReader, frame: pd.DataFrame) -> Verdict:
    data, scored = experiment.folds.compared, {}
    batches = deal_batches(data)
    for candidate in experiment.candidates:
        predicted = reader.read(candidate)
        if predicted and (
            own := measure_performance(candidate, predicted, data, experiment.metric, batches)
        ):
            scored[candidate] = own
    erm = [candidate for candidate in experiment.candidates if candidate.method == BASELINE]
    for needed in filter(None, (erm, experiment.forced)):
        if not any(candidate in scored for candidate in needed):
            why = why_unfinished(needed[0], needed[0].fits_in(frame))
            raise ValueError(
                f"there is no verdict, since {needed[0].name} has no complete result: "
                f"{why or 'its score is undefined in every test environment'}"
            )
    aim = experiment.request.aim
    return Verdict(rank(list(scored.values()), aim), aim, experiment.forced, experiment.place)


def _recipe(experiment: Experiment, chosen: Candidate, params: dict[str, Any], seed: int) -> Recipe:
    table = experiment.table
    return Recipe(
        method=chosen.method_spec,
        model=chosen.model_spec,
        params=params,
        seed=seed,
        schema=table.schema,
        data=experiment.folds.rows,
        unlabelled=experiment.unlabelled and experiment.unlabelled.features,
        clip=experiment.folds.tasks[0].clip,
        ordered=experiment.folds.tasks[0].ordered,
        env=table.account.divided_by,
        periods=len(table.env_names) if table.consecutive else None,
        sources=experiment.files,
    )

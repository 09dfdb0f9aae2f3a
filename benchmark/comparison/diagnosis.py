"""What shifted in each test environment, and what that means for the methods."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from covshift.benchmark.comparison.decomposition import UNKNOWN, Decomposition, decompose
from covshift.benchmark.comparison.moved import moved_features
from covshift.benchmark.comparison.refit import HeldOut, Predicted
from covshift.benchmark.metrics import MIN_ROWS
from covshift.benchmark.report.document import Cell, Section, Table, decimals_for

MIN_VALIDATION_ROWS = 10
SHOWN = 3
MEANINGS = {
    "P(x)": "the inputs moved while their relation to the target held. Covariate-shift methods "
    "are made for this, and a more flexible model may help as well",
    "P(y|x)": "the same inputs go with other targets. No covariate-shift method can repair that: "
    "it takes labelled rows from there, or a feature that explains the change",
    "both": "the inputs moved, and so did their relation to the target. Covariate-shift methods "
    "can address the first part at most",
    "new inputs": "the inputs lie outside the training rows, so the model extrapolates and the "
    "rise cannot be split. If a moved feature only restates the environment, --drop it",
    "new classes": "most of the rise is from classes that no training environment holds, which no "
    "method can predict",
    "unclear": "the loss rose, but its split is within the noise",
}


def diagnose(held_out: Mapping[str, HeldOut]) -> pd.DataFrame:
    """One row per test environment. The loss is squared error, or the error rate."""
    return pd.DataFrame([{"env": env, **_diagnose(env, held)} for env, held in held_out.items()])


def _diagnose(env: str, held: HeldOut) -> dict[str, object]:
    (x_p, loss_p), (x_q, loss_q) = _inputs_and_loss(held.validation), _inputs_and_loss(held.test)
    enough = len(loss_q) >= MIN_ROWS and len(loss_p) >= MIN_VALIDATION_ROWS
    parts = decompose(x_p, loss_p, x_q, loss_q) if enough else Decomposition(UNKNOWN, np.nan)
    data = held.task.data
    train, test = data.rows_of(held.task.train_envs), data.rows_of((env,))
    shift = parts.reading if enough else "too few rows"
    if held.task.n_classes and parts.rise.clear:
        unseen = np.isin(data.y[test], data.y[train], invert=True).mean()
        shift = "new classes" if unseen > parts.rise.value / 2 else shift
    return {
        "rows": len(loss_q),
        "validation_loss": loss_p.mean(),
        "loss": loss_q.mean(),
        "from_x": parts.covariate.value,
        "from_x_se": parts.covariate.error,
        "from_y_given_x": parts.conditional.value,
        "from_y_given_x_se": parts.conditional.error,
        "overlap": parts.overlap,
        "shift": shift,
        "moved": moved_features(data.features.iloc[train], data.features.iloc[test]),
    }


def _inputs_and_loss(predicted: Predicted) -> tuple[np.ndarray, np.ndarray]:
    """The prediction joins the inputs: it is a function of them, and says most about the loss."""
    guess, y = predicted.predictions, predicted.rows.y
    if guess.ndim == 1:
        return np.column_stack([predicted.rows.x, guess]), (guess - y) ** 2
    return np.column_stack([predicted.rows.x, guess.max(axis=1)]), 1.0 * (guess.argmax(axis=1) != y)


def diagnosis_section(diagnosis: pd.DataFrame, model: str, classes: bool) -> Section:
    # Squared prices would fill the table with digits.
    power = 3 * int(np.log10(diagnosis["loss"].median() or 1) / 3)
    unit = 10.0**power
    decimals = decimals_for(diagnosis["loss"] / unit)

    def cell(value: float, error: float = np.nan) -> Cell:
        return Cell.number(value / unit, decimals, error=error / unit)

    losses = Table.of(
        f"Where the {'error rate' if classes else 'squared error'} of erm ({model}) comes from"
        + f", in units of 1e{power}" * bool(power),
        [
            "Environment",
            "Rows",
            "Validation",
            "Here",
            "From P(x)",
            "From P(y|x)",
            "Overlap",
            "Shift",
        ],
        [
            [
                row.env,
                Cell.number(row.rows, 0),
                cell(row.validation_loss),
                cell(row.loss),
                cell(row.from_x, error=row.from_x_se),
                cell(row.from_y_given_x, error=row.from_y_given_x_se),
                Cell.number(row.overlap, 2),
                row.shift,
            ]
            for row in diagnosis.itertuples()
        ],
        "The DISDE decomposition of the rise from the validation rows to each environment, with "
        "standard errors. Overlap is 1 where the inputs are alike, and 0 where none are shared; "
        "with almost none, the rise is not split.",
    )
    moved = Table.of(
        "Features that moved",
        ["Environment", "Furthest first"],
        [[row.env, _listed(row.moved)] for row in diagnosis.itertuples()],
        "In brackets, the share of rows that would have to change for the histograms to agree.",
    )
    return Section("The shift", [losses, moved, *_meanings(diagnosis)])


def _listed(moved: Mapping[str, float]) -> str:
    return _first([f"{name} ({distance:.0%})" for name, distance in moved.items()]) or "none"


def _first(names: list[str]) -> str:
    more = f" and {len(names) - SHOWN} more" if len(names) > SHOWN else ""
    return ", ".join(names[:SHOWN]) + more


def _meanings(diagnosis: pd.DataFrame) -> list[str]:
    by_shift = diagnosis.sort_values("loss", ascending=False).groupby("shift", sort=False)["env"]
    found = [
        f"In {_first([repr(env) for env in envs])}, {MEANINGS[shift]}."
        for shift, envs in by_shift
        if shift in MEANINGS
    ]
    if found or (diagnosis["shift"] == "too few rows").all():
        return found
    return ["The loss is not clearly higher in any environment than on the validation rows."]

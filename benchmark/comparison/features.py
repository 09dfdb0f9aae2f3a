"""Which features the recommended model relies on, and whose effect changes between environments."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from scipy import special, stats

from covshift.benchmark.comparison.fitted.model import FittedModel
from covshift.benchmark.comparison.out_of_fold import OutOfFold
from covshift.benchmark.metrics import MIN_ROWS
from covshift.benchmark.suites.own_table.rows import TableRows
from covshift.common.seeds import stream
from covshift.datasets.coding import CategoryCoding, TableCoding
from covshift.methods.sample import is_indicator

SHUFFLED_ROWS = 10_000  # over all features
ALPHA = 0.01  # the chance that a table of steady effects names any
MIN_CHANGE = 0.1  # of the target's standard deviation, or twice that in log odds
MAX_COLUMNS, ROWS_PER_COLUMN = 20, 8
MAX_CLASSES = 6  # the commonest
MIN_VARIANCE = 0.1  # of a column's variance over the table, for an environment to show its effect
EFFECT_COLUMNS = ["feature", "column", "outcome", "env", "effect", "error", "spread", "changes"]


def measure_reliance(model: FittedModel, data: TableRows) -> pd.DataFrame:
    """One row per feature, the most relied on first.

    `change` is how far a prediction moves on average when the feature is taken from another row: in
    the target's units, or as the share of probability that goes to other classes.
    """
    rng, groups = stream(0, "reliance"), model.coding.feature_groups
    size = np.clip(SHUFFLED_ROWS // len(model.coding.columns), 100, 1000)
    rows = rng.permutation(len(data.y))[:size]
    x, weight = model.coding.apply(data.features.iloc[rows]), data.row_weights[rows]
    usual, changes = model.predictor(x), {}
    for group, name in enumerate(model.coding.columns):
        moved = np.abs(model.predictor(np.where(groups == group, np.roll(x, 1, axis=0), x)) - usual)
        changes[name] = np.average(moved.sum(axis=1) / 2 if model.classes else moved, 0, weight)
    frame = pd.DataFrame({"feature": list(changes), "change": list(changes.values())})
    frame["share"] = frame["change"] / (frame["change"].sum() or 1)
    return frame.sort_values("change", ascending=False, kind="stable", ignore_index=True)


def measure_effects(
    data: TableRows, predicted: OutOfFold, coding: TableCoding, classes: tuple
) -> pd.DataFrame:
    """One row per encoded column, class and environment, those that change most first.

    An effect is a slope of a linear or logistic regression within one environment. It `changes` if
    the slopes differ, and the recommended model's held-out predictions miss that difference. A
    curve that the model has learned gives other slopes in other places too, and is thus no change.
    """
    x, names = coding.apply(data.features), coding.names
    features = np.array(list(coding.columns))[coding.feature_groups]
    usable = _without_references(x, coding)
    outcomes = list(_outcomes(data, predicted, classes))
    level, found = ALPHA / (len(usable) * len(outcomes)), []
    for outcome, y, guess in outcomes:
        columns = usable[_telling_columns(x[:, usable], y, guess, data)]
        slopes = _Slopes(x[:, columns].astype(float), y, data, logistic=bool(classes))
        own = {env: slopes.within(data.rows_of((env,))) for env in data.env.categories}
        missed = [slopes.within(held.rows, guess) for held in predicted.tests.values()]
        effect, variance = np.stack(list(own.values()), axis=1)  # each [env, column]
        precision = 1 / variance
        centre = (precision * effect).sum(axis=0) / precision.sum(axis=0).clip(1e-300)
        differ = _beyond_chance(effect - centre, variance, level, fitted=1)
        residual, residual_variance = np.stack(missed, axis=1)
        unlearned = _beyond_chance(residual, residual_variance, level, fitted=0)
        for at, column in enumerate(columns):
            shown = np.isfinite(variance[:, at])
            if shown.sum() < 2:
                continue
            # The range of the effects, less what their errors explain, for a typical step in x.
            errors, effects = np.sqrt(variance[shown, at]), effect[shown, at]
            apart = max(0, (effects - errors).max() - (effects + errors).min())
            spread = apart * x[:, column].std() / (2 if classes else y.std())
            changes = bool(differ[at] and unlearned[at] and spread >= MIN_CHANGE)
            found += [
                (features[column], names[column], outcome, *estimate, spread, changes)
                for estimate in zip(data.env.categories[shown], effects, errors, strict=True)
            ]
    frame = pd.DataFrame(found, columns=EFFECT_COLUMNS).astype({"changes": bool})
    return frame.sort_values(["changes", "spread"], ascending=False, ignore_index=True)


class _Slopes:
    """Regressions of `y` on `x` within some of the rows."""

    def __init__(self, x: np.ndarray, y: np.ndarray, data: TableRows, logistic: bool) -> None:
        # With the squares beside them, every environment's slopes are those at the table's mean.
        centred, numbers = x - x.mean(axis=0), ~is_indicator(x)
        self._columns, x = x.shape[1], np.hstack([centred, centred[:, numbers] ** 2])
        self._x, self._y, self._logistic = x, y, logistic
        self._weight, self._blocks, self._variance = (
            data.row_weights,
            data.row_blocks,
            x.var(axis=0),
        )

    def within(self, rows: np.ndarray, guess: np.ndarray | None = None) -> np.ndarray:
        """The slopes beyond `guess`, and their variances: infinite where the rows cannot tell."""
        result = np.repeat([[0.0], [np.inf]], self._columns, axis=1)
        y, blocks = self._y[rows], pd.factorize(self._blocks[rows])[0]
        units = len(np.unique(blocks))
        evidence = 2 * min(y.sum(), (1 - y).sum()) if self._logistic else len(y)
        if evidence < MIN_ROWS or units < MIN_ROWS // 3:
            return result
        varies = self._x[rows].var(axis=0) > MIN_VARIANCE * self._variance
        varies[self._columns :] = True
        x = self._x[np.ix_(rows, varies)]
        x = np.column_stack([np.ones(len(y)), x - x.mean(axis=0)])
        offset = 0 if guess is None else guess[rows]
        if self._logistic and guess is not None:
            offset = special.logit(guess[rows].clip(1e-4, 1 - 1e-4))
        weight = self._weight[rows] / self._weight[rows].mean()
        # A little ridge keeps collinear columns and separable classes finite.
        ridge = np.diag([1e-9, *(0.1 * self._variance[varies] + 1e-9)])
        slopes = np.zeros(x.shape[1])
        for _ in range(12 if self._logistic else 2):
            mean = offset + x @ slopes
            mean = special.expit(mean) if self._logistic else mean
            curvature = weight * mean * (1 - mean) if self._logistic else weight
            inverse = np.linalg.inv((x.T * curvature) @ x + ridge)
            step = inverse @ (x.T @ (weight * (y - mean)) - ridge @ slopes)
            slopes += step / max(1, np.abs(step).max() / 2) if self._logistic else step
        # The sandwich allows for blocks and uneven noise, but runs low on few rows.
        scores = pd.DataFrame(x * (weight * (y - mean))[:, None]).groupby(blocks).sum().to_numpy()
        noise = 1 if self._logistic else np.average((y - mean) ** 2, weights=weight)
        variance = np.maximum(np.square(scores @ inverse).sum(axis=0), noise * inverse.diagonal())
        variance *= len(y) / max(len(y) - x.shape[1], 1) * units / (units - 3)
        shown = np.flatnonzero(varies[: self._columns])
        result[:, shown] = np.array([slopes, variance.clip(1e-300)])[:, 1 : 1 + len(shown)]
        return result


def _beyond_chance(
    slopes: np.ndarray, variance: np.ndarray, level: float, fitted: int
) -> np.ndarray:
    """Mark the columns whose slopes [env, column] are not all 0, by a chi-squared test."""
    freedom = np.isfinite(variance).sum(axis=0) - fitted
    return stats.chi2.sf((slopes**2 / variance).sum(axis=0), freedom) < level


def _outcomes(
    data: TableRows, predicted: OutOfFold, classes: tuple
) -> Iterator[tuple[str, np.ndarray, np.ndarray]]:
    """The target, or each class against the rest, with its held-out prediction or else NaN."""
    guess = np.full((len(data.y), max(len(classes), 1)), np.nan)
    for held in predicted.tests.values():
        guess[held.rows] = held.predictions.mean(axis=0).reshape(len(held.rows), -1)
    if not classes:
        yield "", data.y, guess[:, 0]
        return
    commonest = np.argsort(-np.bincount(data.y), kind="stable")[:MAX_CLASSES]
    for label in [1] if len(classes) == 2 else commonest:
        yield str(classes[label]), (data.y == label).astype(float), guess[:, label]


def _without_references(x: np.ndarray, coding: TableCoding) -> np.ndarray:
    """All columns but each category's commonest label, against which the others are measured."""
    usable = np.ones(x.shape[1], bool)
    for group, own in enumerate(coding.columns.values()):
        block = np.flatnonzero(coding.feature_groups == group)
        if isinstance(own, CategoryCoding) and len(block) > 1:
            usable[block[x[:, block].sum(axis=0).argmax()]] = False
    return np.flatnonzero(usable)


def _telling_columns(
    x: np.ndarray, y: np.ndarray, guess: np.ndarray, data: TableRows
) -> np.ndarray:
    """As many columns as the rows can bear: those that go most with `y` or with the errors."""
    strength, sizes = np.zeros((2, x.shape[1])), np.bincount(data.env.codes)
    for env in np.flatnonzero(sizes):
        rows = data.env.codes == env
        centred = x[rows] - x[rows].mean(axis=0)
        for total, values in zip(strength, (y[rows], y[rows] - guess[rows]), strict=True):
            values = np.nan_to_num(values - values.mean())
            scale = centred.var(axis=0) * (values @ values)
            total += np.divide(
                (values @ centred) ** 2, scale, np.zeros(len(scale)), where=scale > 0
            )
    ranks = (-strength).argsort(axis=1).argsort(axis=1).min(axis=0)
    count = int(np.clip(np.median(sizes) // ROWS_PER_COLUMN, 1, MAX_COLUMNS))
    return np.sort(np.argsort(ranks, kind="stable")[:count])

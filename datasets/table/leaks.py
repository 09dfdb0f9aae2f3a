"""Finding columns that give the target away."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd

from covshift.datasets.table.numerals import Floats

_EXACT = 0.9999  # share of the target explained, with room for rounding
_NEAR = 0.98
_MOST_TERMS = 4
_MIN_ROWS = 20
_SAMPLE_ROWS = 5_000
_MOST_CANDIDATES = 200


@dataclass(frozen=True)
class Leak:
    """Columns that together determine the target, exactly or nearly."""

    columns: tuple[str, ...]
    how: str
    exact: bool


@np.errstate(over="ignore", invalid="ignore")  # absurdly large values just fail to fit
def find_leaks(features: pd.DataFrame, y: np.ndarray, target: str) -> list[Leak]:
    """Single columns that determine the target, then sums and products of a few others."""
    if len(y) < _MIN_ROWS:
        return []
    classes = y.dtype.kind == "i"
    rows = _sample(y, classes)
    features, y = features.iloc[rows].copy(), y[rows]
    leaks = []
    for name, values in features.items():
        share = _explained_alone(values, y, classes)
        if share >= _NEAR:
            exact = share >= _EXACT
            how = f"{name} {'determines' if exact else 'almost determines'} {target}"
            leaks.append(Leak((str(name),), how, exact))
    if not classes:
        found = [leak.columns[0] for leak in leaks if leak.exact]
        numbers = features.drop(columns=found).select_dtypes("number")
        leaks += _formulas(numbers.loc[:, numbers.notna().mean() > 0.5], y, target)
    return leaks


def _sample(y: np.ndarray, classes: bool) -> np.ndarray:
    """A fixed sample of rows, in which a rare class still has its share."""
    rng = np.random.default_rng(0)
    groups = [np.flatnonzero(y == k) for k in np.unique(y)] if classes else [np.arange(len(y))]
    size = _SAMPLE_ROWS // len(groups)
    return np.concatenate(
        [rng.choice(rows, min(size, len(rows)), replace=False) for rows in groups]
    )


def _explained_alone(values: pd.Series, y: np.ndarray, classes: bool) -> float:
    """The share of the variance, or of the majority guess's errors, that one column removes."""
    is_number = values.dtype.kind == "f"
    if is_number and not classes:
        present = values.notna().to_numpy()
        x, t = values.to_numpy()[present], y[present]
        if present.mean() < 0.5 or x.min() == x.max() or t.min() == t.max():
            return 0.0
        # Ranks reveal any rising or falling function, such as a logarithm.
        ranks = [np.unique(v, return_inverse=True, return_counts=True) for v in (x, t)]
        return float(np.corrcoef([(n.cumsum() - n / 2)[i] for _, i, n in ranks])[0, 1] ** 2)

    groups = pd.factorize(values, sort=True, use_na_sentinel=False)[0]
    if not classes:
        spare = len(y) - groups.max() - 1
        within = ((y - pd.Series(y).groupby(groups).transform("mean")) ** 2).sum()
        return float(1 - within / spare / y.var(ddof=1)) if 2 * spare > len(y) and y.var() else 0.0

    counts = np.zeros((groups.max() + 1, y.max() + 1))
    np.add.at(counts, (groups, y), 1)
    errors = len(y) - counts.sum(axis=0).max()
    # Each rule costs a row, or a column with a value for every row would explain any target.
    rules = 1 + np.count_nonzero(np.diff(counts.argmax(axis=1))) if is_number else len(counts)
    if errors < 5 or rules > (counts.shape[1] + 1 if is_number else errors / 2):
        return 0.0
    return float(1 - (len(y) - counts.max(axis=1).sum()) / errors)


def _formulas(numbers: pd.DataFrame, y: Floats, target: str) -> Iterator[Leak]:
    """The target as a weighted sum of a few columns, or as a product of their powers."""
    if terms := _few_terms(numbers, y):
        plain = all(abs(abs(weight) - 1) < 0.01 for weight in terms.values())
        text = " ".join(f"{'+' if w > 0 else '-'} {name}" for name, w in terms.items())
        how = f"{target} = {text.removeprefix('+ ')}"
        # Any other weights are as likely a law, or a simulation without noise, as bookkeeping.
        yield Leak(
            tuple(terms), how if plain else f"{target} is linear in {', '.join(terms)}", plain
        )
        return
    positive = numbers.loc[:, (numbers > 0).mean() > 0.5]
    if (y > 0).mean() > 0.5:
        logs = np.log(positive.where(positive > 0))[y > 0]
        if terms := _few_terms(logs, np.log(y[y > 0])):
            plain = all(abs(abs(power) - 1) < 0.01 for power in terms.values())
            ordered = sorted(terms, key=lambda name: terms[name] < 0)
            text = " ".join(f"{'*' if terms[name] > 0 else '/'} {name}" for name in ordered)
            how = f"{target} follows {text.removeprefix('* ')}"
            powers = f"{target} is a product of powers of {', '.join(terms)}"
            yield Leak(tuple(terms), how if plain else powers, plain)


def _few_terms(numbers: pd.DataFrame, y: Floats) -> dict[str, float]:
    """Weights of a few columns that fit y exactly, by forward selection and pruning; or nothing."""
    numbers = numbers.loc[:, numbers.std().between(0, np.inf, inclusive="neither")]
    if len(y) < _MIN_ROWS or numbers.shape[1] < 2 or not y.std():
        return {}
    centred = (numbers - numbers.mean()).fillna(0.0)
    strength = (centred.T @ (y - y.mean())).abs() / numbers.std()
    numbers = numbers[
        numbers.columns[numbers.columns.isin(strength.nlargest(_MOST_CANDIDATES).index)]
    ]
    x = centred[numbers.columns].to_numpy(copy=True)
    x /= np.linalg.norm(x, axis=0)
    residual, chosen = y - y.mean(), []

    def fit(columns: list[int]) -> tuple[float, Floats]:
        cells = numbers.iloc[:, sorted(columns)].to_numpy()
        whole = ~np.isnan(cells).any(axis=1)
        if whole.sum() < _MIN_ROWS or not y[whole].std():
            return 0.0, np.zeros(0)
        a, b = cells[whole] - cells[whole].mean(axis=0), y[whole] - y[whole].mean()
        weights = np.linalg.lstsq(a, b)[0]
        return float(1 - ((b - a @ weights) ** 2).sum() / (b @ b)), weights

    # A wrong early pick is common among correlated columns, so take more than needed and prune.
    for _ in range(min(2 * _MOST_TERMS, x.shape[1])):
        lengths = np.linalg.norm(x, axis=0)
        gains = np.where(lengths > 1e-7, np.abs(residual @ x) / np.maximum(lengths, 1e-7), -1)
        if gains.max() < 0:
            break
        chosen.append(best := int(gains.argmax()))
        direction = x[:, best] / lengths[best]
        residual = residual - direction * (direction @ residual)
        x -= np.outer(direction, direction @ x)
        if fit(chosen)[0] >= _EXACT:
            for column in list(chosen):
                if len(chosen) > 1 and fit([c for c in chosen if c != column])[0] >= _EXACT:
                    chosen.remove(column)
            names = numbers.columns[sorted(chosen)]
            return (
                dict(zip(names, fit(chosen)[1], strict=True)) if len(chosen) <= _MOST_TERMS else {}
            )
    return {}

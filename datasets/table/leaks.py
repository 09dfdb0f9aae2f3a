"""Finding columns that give the target away."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from covshift.datasets.table.numerals import Floats

_EXACT = 0.9999  # share of the target explained, with room for rounding
_NEAR = 0.98
_MOST_TERMS = 4
_MIN_ROWS = 20
_SAMPLE_ROWS = 5_000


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
        leaks += _formula(features.drop(columns=found).select_dtypes("number"), y, target)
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


def _formula(numbers: pd.DataFrame, y: Floats, target: str) -> list[Leak]:
    """The target as a weighted sum of a few columns, or else as a product of their powers."""
    terms, signs, verb, otherwise = _few_terms(numbers, y), "+-", "=", "is linear in"
    if not terms and (y > 0).mean() > 0.5:
        terms = _few_terms(np.log(numbers.where(numbers > 0))[y > 0], np.log(y[y > 0]))
        signs, verb, otherwise = "*/", "follows", "is a product of powers of"
    if not 0 < len(terms) <= _MOST_TERMS:
        return []
    # Weights other than 1 are as likely a law, or a simulation without noise, as bookkeeping.
    if any(abs(abs(weight) - 1) > 0.01 for weight in terms.values()):
        return [Leak(tuple(terms), f"{target} {otherwise} {', '.join(terms)}", exact=False)]
    parts = [f"{signs[0]} {name}" for name, weight in terms.items() if weight > 0]
    parts += [f"{signs[1]} {name}" for name, weight in terms.items() if weight < 0]
    formula = " ".join(parts).removeprefix(f"{signs[0]} ")
    return [Leak(tuple(terms), f"{target} {verb} {formula}", exact=True)]


def _few_terms(numbers: pd.DataFrame, y: Floats) -> dict[str, float]:
    """Weights of a few columns that fit y exactly, by forward selection and pruning; or nothing."""
    varies = numbers.std().between(0, np.inf, inclusive="neither")
    numbers = numbers.loc[:, varies & (numbers.notna().mean() > 0.5)]
    if numbers.shape[1] < 2:
        return {}
    x = ((numbers - numbers.mean()) / numbers.std()).fillna(0.0).to_numpy(copy=True)
    chosen: list[str] = []
    # A wrong early pick is common among correlated columns, so take more than needed and prune.
    for _ in range(min(2 * _MOST_TERMS, x.shape[1])):
        lengths = np.maximum(np.linalg.norm(x, axis=0), 1e-5)
        best = (np.abs((y - y.mean()) @ x) / lengths).argmax()
        chosen.append(numbers.columns[best])
        direction = x[:, best] / lengths[best]
        x -= np.outer(direction, direction @ x)  # what is left of each column beside those chosen
        if terms := _exact_weights(numbers.loc[:, numbers.columns.isin(chosen)], y):
            for name in chosen:
                terms = _exact_weights(numbers[[n for n in terms if n != name]], y) or terms
            return terms
    return {}


def _exact_weights(numbers: pd.DataFrame, y: Floats) -> dict[str, float]:
    """The least-squares weights of the columns, or nothing unless they fit y exactly."""
    whole = numbers.notna().all(axis=1).to_numpy()
    x, y = numbers.to_numpy()[whole], y[whole]
    if len(y) < _MIN_ROWS or not y.std():
        return {}
    x, y = x - x.mean(axis=0), y - y.mean()
    weights = np.linalg.lstsq(x, y)[0]
    exact = 1 - (y - x @ weights).var() / y.var() >= _EXACT
    return dict(zip(numbers.columns, weights, strict=True)) if exact else {}

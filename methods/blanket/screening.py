"""Cheap linear algebra that says which features to try first."""

from __future__ import annotations

import numpy as np

from covshift.methods.blanket.network import Floats, Indices, SmallNetwork
from covshift.methods.blanket.problem import Problem


def shortlist(problem: Problem) -> Indices:
    """All features or, where they could interpolate the rows, a linear forward selection."""
    if len(problem.x) <= problem.rows / 2:
        return problem.features
    x, residual = _unit(problem.x, problem), _unit(problem.y, problem)
    chosen = np.zeros(0, np.intp)
    while len(problem.columns_of(chosen)) < problem.rows / 5 + 1:
        gains = np.bincount(problem.feature, (x @ residual) ** 2 / ((x * x).sum(axis=1) + 1e-6))
        gains[chosen] = 0
        if gains.max() < 1e-12:
            break
        chosen = np.union1d(chosen, gains.argmax())
        basis = _basis(x[problem.feature == gains.argmax()])
        x -= x @ basis.T @ basis
    return chosen


def association(problem: Problem) -> Floats:
    """The share of the target's variance that each feature explains alone, linearly."""
    correlation = _unit(problem.x, problem) @ _unit(problem.y, problem)
    return np.minimum(np.bincount(problem.feature, correlation**2), 1)


def nonlinearity(problem: Problem, network: SmallNetwork) -> Floats:
    """Signs that a feature has a non-linear effect that the network lacks.

    The largest correlation of the residual with the feature's cube or its product with any column,
    or of the residual's size with the feature's square, which higher interactions leave.
    """
    residual = problem.y - problem.mean(network(problem.x))
    soft = np.tanh(problem.x / 2)  # so that a few far rows cannot decide
    centred = _unit(residual, problem) * np.sqrt(problem.weight)
    products = (soft * centred) @ soft.T / np.sqrt((soft**2 * problem.weight) @ soft.T**2 + 1e-12)
    cubes = _unit(soft**3, problem) @ _unit(residual, problem)
    spread = _unit(soft**2, problem) @ _unit(np.abs(residual), problem)
    return per_feature(problem, np.abs(np.column_stack([products, cubes, spread])).max(axis=1))


def concurvity(problem: Problem, columns: Indices, count: int) -> Floats:
    """Picks `count` columns, best first, whose curves the other columns predict linearly.

    Where they do, they can stand in for a non-linear effect on the training rows, so the effect
    leaves no trace in a linear model's residual and `nonlinearity` misses it.
    """
    x, soft = _unit(problem.x, problem), np.tanh(problem.x / 2)
    everything = _basis(x[columns])
    left = [column for column in columns if len(np.unique(x[column])) > 3]
    picked: list[int] = []
    curves = x[:0]
    score = np.zeros(len(x))

    def curves_with(column: int) -> Floats:
        new, old = soft[column], soft[picked]
        terms = np.vstack([new * new, new * new * new, new * old, new * new * old, new * old * old])
        return np.vstack([curves, _unit(terms, problem)])

    def predictability(column: int) -> float:
        """The canonical correlation with all columns, of what the curves' own inputs leave."""
        own, terms = _basis(x[[*picked, column]]), curves_with(column)
        overlap = _basis(terms - terms @ own.T @ own) @ everything.T
        return float(np.linalg.eigvalsh(overlap @ overlap.T).max(initial=0))

    for rank in range(min(count, len(left))):
        best = max(left, key=predictability)
        curves, score[best] = curves_with(best), count - rank
        picked.append(best)
        left.remove(best)
    return per_feature(problem, score)


def per_feature(problem: Problem, scores: Floats) -> Floats:
    """The largest of each feature's columns' scores."""
    out = np.zeros(problem.feature.max() + 1)
    np.maximum.at(out, problem.feature, scores)
    return out


def _unit(values: Floats, problem: Problem) -> Floats:
    """Centred and scaled along rows, so that a dot product is a weighted correlation."""
    centred = values - np.average(values, axis=-1, weights=problem.weight, keepdims=True)
    centred *= np.sqrt(problem.weight)
    return centred / (np.linalg.norm(centred, axis=-1, keepdims=True) + 1e-9)


def _basis(vectors: Floats) -> Floats:
    """Orthonormal rows that span the same space as these rows of at most unit length."""
    values, directions = np.linalg.eigh(vectors @ vectors.T)
    real = values > 1e-8
    return (directions[:, real] / np.sqrt(values[real])).T @ vectors

"""Weighted logistic regression by L-BFGS, in coordinates that undo the columns' correlation.

Plain L-BFGS crawls on rare indicators and on correlated columns, and Newton's method pays for a
Hessian at every step. A row's curvature is at most 1/4, so one fixed matrix bounds every Hessian.
"""

import numpy as np
from scipy.linalg import solve_triangular
from scipy.optimize import minimize, root

FEW_CELLS = 10_000  # up to here, double precision costs nothing
FEW_ROWS = 100  # up to here, so that a weight of 2 equals a repeated row to 9 digits
WHITENED_COLUMNS = 1000


def logistic_regression(
    x: np.ndarray, targets: np.ndarray, share: np.ndarray, precision: float
) -> np.ndarray:
    """Minimise the weighted mean log loss + precision / 2 * |coefficients|^2.

    `targets` [output, row] is one row of 0/1 labels, or one-hot classes. The result is
    [output, column + 1], with the intercept last.
    """
    x = x.astype(float) if x.size <= FEW_CELLS or len(x) <= FEW_ROWS else x
    targets, share = targets.astype(x.dtype), share.astype(x.dtype)
    prior = np.append(np.full(x.shape[1], precision), 0)
    basis = whitening(x, share, prior)

    def unfold(point: np.ndarray) -> np.ndarray:
        point = point.reshape(len(targets), -1)
        return point if basis is None else point @ basis

    def objective(point: np.ndarray) -> tuple[float, np.ndarray]:
        solution = unfold(point)
        rounded = solution.astype(x.dtype)
        losses, slopes = _losses(rounded[:, :-1] @ x.T + rounded[:, -1:], targets)
        slopes *= share
        pull = prior * solution
        gradient = np.column_stack([slopes @ x, slopes.sum(1)]) + pull
        value = (losses * share).sum(dtype=float) + np.vdot(pull, solution) / 2
        return value, (gradient if basis is None else gradient @ basis.T).ravel()

    start = np.zeros(len(targets) * len(prior))
    options = {"gtol": 3e-5, "ftol": 1e-12, "maxiter": 300, "maxls": 10}
    point = minimize(objective, start, jac=True, method="L-BFGS-B", options=options).x
    if len(x) <= FEW_ROWS:  # the last digits, which show in the gradient but not in the value
        point = root(lambda at: objective(at)[1], point, method="df-sane", tol=1e-7).x
    return unfold(point)


def whitening(x: np.ndarray, share: np.ndarray, prior: np.ndarray) -> np.ndarray | None:
    """The inverse Cholesky factor of the bound on the Hessian, unless the table is too wide."""
    if x.shape[1] > WHITENED_COLUMNS:
        return None
    bound = np.ones((len(prior), len(prior)))
    weighted = x * np.sqrt(share)[:, None]
    bound[:-1, :-1] = weighted.T @ weighted
    bound[-1, :-1] = bound[:-1, -1] = share @ x
    # The margin on the diagonal outweighs rounding, so collinear columns still have a factor.
    bound = bound / 4 + np.diag(prior + 1e-4 * bound.diagonal())
    return solve_triangular(np.linalg.cholesky(bound), np.eye(len(prior)), lower=True)


def _losses(logits: np.ndarray, targets: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each row's log loss [row], and its gradient in the logits. A lone logit competes with 0."""
    lone = len(logits) == 1
    top = np.maximum(logits[0], 0) if lone else logits.max(0)
    odds = np.exp(logits - top)
    total = odds[0] + np.exp(-top) if lone else odds.sum(0)
    return np.log(total) + (top - (logits * targets).sum(0)), odds / total - targets

"""Invariant causal prediction (Peters, Bühlmann and Meinshausen 2016).

Regress the target on every subset of the columns. Accept a subset if the residuals of each
environment have the mean and variance of all the others' (Welch's t-test and an F-test, with
Bonferroni's correction, at `level`). The causes are the columns that every accepted subset holds,
and the model is fitted on those. As in the authors' package, a wider table is first screened to 8
columns by boosting, and classes use logistic residuals and the t-test alone.

The authors give no answer where every subset is rejected, as is usual on real tables. A benchmark
needs one, so we then take the subset with the largest p-value. The tests are linear whatever the
model, and with more than two classes each is tested against the rest.
"""

from itertools import product

import numpy as np
import torch
from torch import Tensor

from covshift.methods import Method, Population, Sample, Trained

SCREENED = 8
BOOSTING_STEPS = 100
BOOSTING_RATE = 0.1
NEWTON_STEPS = 6
CELLS = 1 << 18  # of residuals at one time


class ICP(Method):
    """Predict from the columns that every invariant regression needs."""

    label = "ICP"
    needs_envs = True
    tables_only = True

    level: float = 0.01

    def train(self, population: Population) -> Trained:
        chosen, p_values = zip(*(causes(s, self.level) for s in population.samples), strict=True)
        trained = self.erm().minimise(population, population.stack(chosen).bool())
        trained.diagnostics |= {"largest_p_value": population.tensor(p_values)[:, None]}
        return trained

    def validate(self) -> None:
        super().validate()
        if not (isinstance(self.level, float) and 0 < self.level < 1):
            raise ValueError(f"{self.name}: level = {self.level!r} must be between 0 and 1")

    def effort(self, n_classes: int, image: bool) -> float:
        return 1.5 if self.model.linear else 0.6


def causes(sample: Sample, level: float) -> tuple[np.ndarray, float]:
    """The chosen columns [column], and the largest p-value of any subset."""
    columns = screen(sample)
    # The fullest come first, and so win ties between p-values too small to tell apart.
    subsets = np.array(list(product([True, False], repeat=len(columns))), bool)
    p_values = np.ones(len(subsets))
    size = max(CELLS // len(sample.y), 1)
    for y, start in product(sample.targets, range(0, len(subsets), size)):
        part = slice(start, start + size)
        found = invariance(_residuals(sample, y, columns, subsets[part]), sample)
        p_values[part] = np.minimum(p_values[part], found * len(sample.targets))
    accepted = subsets[p_values > level]
    chosen = np.zeros(sample.x.shape[1], bool)
    chosen[columns] = accepted.all(0) if len(accepted) else subsets[p_values.argmax()]
    return chosen, p_values.max()


def screen(sample: Sample) -> np.ndarray:
    """The columns that componentwise least-squares boosting picks most often."""
    if sample.x.shape[1] <= SCREENED:
        return np.arange(sample.x.shape[1])
    x, picks = sample.inputs, np.zeros(sample.x.shape[1])
    weighted = x.T * sample.share.astype(np.float32)
    variances, cross = np.einsum("cr,rc->c", weighted, x) + 1e-12, weighted @ sample.targets.T
    for _ in range(BOOSTING_STEPS):
        best = (np.square(cross).sum(1) / variances).argmax()
        cross -= BOOSTING_RATE * np.outer(weighted @ x[:, best], cross[best] / variances[best])
        picks[best] += 1
    return np.argsort(-picks, kind="stable")[: min(SCREENED, np.count_nonzero(picks))]


def _residuals(sample: Sample, y: np.ndarray, columns: np.ndarray, subsets: np.ndarray) -> Tensor:
    """[subset, row], by Newton's method on all subsets at once. Least squares needs one step."""
    x = torch.constant_pad_nd(torch.tensor(sample.inputs[:, columns]), (0, 1), 1)
    used = torch.constant_pad_nd(torch.tensor(subsets).float(), (0, 1), 1)
    target, share = torch.tensor(y).float(), torch.tensor(sample.share).float()
    squares = (x.unsqueeze(1) * x.unsqueeze(2)).flatten(1) * share[:, None]
    link = torch.sigmoid if sample.n_classes else torch.clone
    beta, ridge = torch.zeros_like(used), 1e-6 * torch.eye(x.shape[1])
    for _ in range(NEWTON_STEPS if sample.n_classes else 1):
        fitted = link(beta @ x.T)
        moments = (fitted * (1 - fitted)) @ squares if sample.n_classes else squares.sum(0)
        hessian = moments.view(-1, *ridge.shape) * used.unsqueeze(1) * used.unsqueeze(2)
        gradient = ((target - fitted) * share) @ x * used
        beta += torch.linalg.solve(hessian.double() + ridge, gradient.double()).float()
    return target - link(beta @ x.T)


def invariance(residuals: Tensor, sample: Sample) -> np.ndarray:
    """The p-value [subset] that residuals [subset, row] are alike in every environment."""
    from scipy.special import fdtr, fdtrc, stdtr  # SciPy is slow to import

    inside = sample.envs == np.arange(sample.n_envs)[:, None]
    weights = np.stack([inside, ~inside]) * sample.share  # [environment or the rest, env, row]
    weights /= weights.sum(-1, keepdims=True).clip(1e-300)
    rows = 1 / np.square(weights).sum(-1, keepdims=True).clip(1e-300)  # their effective number
    testable = ((rows > 2.5) & (rows < 2 * len(sample.y))).all((0, 2))
    weights, rows, errors = weights[:, testable], rows[:, testable], residuals.double().numpy().T
    means = weights @ errors
    variances = (weights @ np.square(errors) - means**2).clip(1e-10) * rows / (rows - 1)
    spreads = variances / rows
    freedom = spreads.sum(0) ** 2 / (spreads**2 / (rows - 1)).sum(0)
    p_values = 2 * stdtr(freedom, -np.abs(means[0] - means[1]) / np.sqrt(spreads.sum(0)))
    if not sample.n_classes:
        test = *(rows - 1), variances[0] / variances[1]
        p_values = 2 * np.minimum(p_values, 2 * np.minimum(fdtr(*test), fdtrc(*test)))
    return (p_values.min(0, initial=1) * max(testable.sum() - 1, 1)).clip(max=1)

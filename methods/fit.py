"""A trained model, detached from the population that it was trained in."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

import numpy as np

from covshift.methods.sample import Sample


@dataclass
class Fit:
    """`predict` maps raw rows to the target's units [row], or to probabilities [row, class]."""

    predict: Callable[[np.ndarray], np.ndarray]
    diverged: bool = False
    gates: np.ndarray | None = None  # [column], 0 to 1
    selected: np.ndarray | None = None  # [column], bool
    diagnostics: dict[str, float] = field(default_factory=dict)
    precision: str = "float32"


class Layers:
    """A linear model or ReLU network, with the sample's scaling folded into its weights."""

    def __init__(self, layers: Sequence[tuple[np.ndarray, np.ndarray]], sample: Sample) -> None:
        self.classifies = sample.n_classes > 0
        self.weights = [weight.astype(float) for weight, _ in layers]  # each [out, in]
        self.biases = [bias.astype(float) for _, bias in layers]
        with np.errstate(all="ignore"):  # a diverged member holds infinities
            self.weights[0] /= sample.x_scale
            self.biases[0] -= self.weights[0] @ sample.x_mean
            self.weights[-1] *= sample.y_scale
            self.biases[-1] = self.biases[-1] * sample.y_scale + sample.y_mean

    def __call__(self, x: np.ndarray) -> np.ndarray:
        with np.errstate(all="ignore"):
            for weight, bias in zip(self.weights[:-1], self.biases[:-1], strict=True):
                x = np.maximum(x @ weight.T + bias, 0)
            outputs = x @ self.weights[-1].T + self.biases[-1]
            return probabilities(outputs) if self.classifies else outputs[:, 0]


def probabilities(logits: np.ndarray) -> np.ndarray:
    """Class probabilities [row, class] from logits; one logit stands for two classes."""
    if logits.shape[1] == 1:
        return 1 / (1 + np.exp(logits * [1, -1]))
    odds = np.exp(logits - logits.max(axis=1, keepdims=True))
    return odds / odds.sum(axis=1, keepdims=True)


def predict_all(fits: Sequence[Fit], x: np.ndarray) -> np.ndarray:
    """Every fit's predictions [fit, row] or [fit, row, class]."""
    starts = range(0, max(len(x), 1), 4096)
    chunks = (np.asarray(x[start : start + 4096], float) for start in starts)
    return np.concatenate([[fit.predict(chunk) for fit in fits] for chunk in chunks], axis=1)

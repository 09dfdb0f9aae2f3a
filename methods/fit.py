"""A trained model, detached from the population that it was trained in."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

import numpy as np

from covshift.methods.sample import Sample

# Maps rows in their own units to the target's units [row], or to probabilities [row, class].
Predictor = Callable[[np.ndarray], np.ndarray]


@dataclass
class Fit:
    """A predictor, and what training found out about it."""

    predict: Predictor
    diverged: bool = False
    gates: np.ndarray | None = None  # [column], 0 to 1
    selected: np.ndarray | None = None  # [column], bool
    diagnostics: dict[str, float] = field(default_factory=dict)
    precision: str = "float32"
    history: Sequence[tuple[int, Predictor]] = ()  # after so many steps


@dataclass(frozen=True)
class Always:
    """Predicts one value, or one set of probabilities."""

    value: np.ndarray

    def __call__(self, x: np.ndarray) -> np.ndarray:
        return np.repeat(self.value[None], len(x), axis=0)


@dataclass(frozen=True)
class OnColumns:
    """A predictor that reads only some of the columns."""

    predict: Predictor
    columns: np.ndarray  # [column], bool

    def __call__(self, x: np.ndarray) -> np.ndarray:
        return self.predict(x[:, self.columns])


@dataclass(frozen=True)
class Layers:
    """A linear model or ReLU network, with the sample's scaling folded into its weights."""

    weights: list[np.ndarray]  # each [out, in]
    biases: list[np.ndarray]
    classifies: bool

    @classmethod
    def of(cls, layers: Sequence[tuple[np.ndarray, np.ndarray]], sample: Sample) -> "Layers":
        """From layers that map standardised inputs to standardised outputs."""
        weights = [weight.astype(float) for weight, _ in layers]
        biases = [bias.astype(float) for _, bias in layers]
        with np.errstate(all="ignore"):  # a diverged member holds infinities
            weights[0] /= sample.x_scale
            biases[0] -= weights[0] @ sample.x_mean
            weights[-1] *= sample.y_scale
            biases[-1] = biases[-1] * sample.y_scale + sample.y_mean
        return cls(weights, biases, sample.n_classes > 0)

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

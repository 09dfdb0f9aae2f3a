"""How long and how fast to train."""

import math
from dataclasses import dataclass


@dataclass(frozen=True)
class Schedule:
    steps: int
    rate: float
    batch_size: int
    gate_rate: float = 1e-2
    own_rate: float = 1e-2  # of the method's own parameters
    anneal: bool = True  # lower the rates to zero along a cosine
    warm_up: int = 0  # steps with `Step.warming_up` set; Adam starts afresh after them

    def factor(self, index: int) -> float:
        """The share of each rate that the step `index` takes."""
        return (1 + math.cos(math.pi * index / self.steps)) / 2 if self.anneal else 1

"""Simulated tasks: stable features S cause y, and selection ties some variant features V to it."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal

import numpy as np

from covshift.common.seeds import stream
from covshift.datasets.rows import Rows, Split
from covshift.datasets.simulation.selection import Selection
from covshift.datasets.task import Task

NOISE = 0.3  # standard deviation of y given S, and of a confounded V given S
BETA = np.array([1, -2, 3, -1, 2, -3]) / 3
TEST_BIASES = {"g1": (1.5, 2, 2.5, 3, 3.5), "g2": (0.1, 0.2, 0.4, 0.8, 1)}

BATCH = 4096  # proposals at a time; small enough to stay in the processor's cache
MIN_ACCEPTANCE = 1e-3  # a world in which any environment keeps less is redrawn
MAX_WORLDS = 100
MAX_PROPOSALS_PER_ROW = 100 / MIN_ACCEPTANCE


@dataclass(frozen=True)
class World:
    """One draw of the mechanism, shared by all environments of a seed.

    Arrays hold a feature per row and a sample per column, which is the faster way round here.
    """

    task: Simulation
    network: tuple[np.ndarray, np.ndarray] | None  # weights [3, 3] and [3]; None: S1 S2 S3

    def outcome(self, s: np.ndarray) -> np.ndarray:
        """The noiseless outcome f(S), [n], from S [p/2, n]."""
        linear = np.resize(BETA, len(s)) @ s
        if self.network is None:
            return linear + s[0] * s[1] * s[2]
        inner, outer = self.network
        return linear + outer @ (1 / (1 + np.exp(-inner @ s[:3])))

    def propose(self, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        """A batch of S and f(S), before selection."""
        z = rng.standard_normal((self.task.n_features // 2 + 1, BATCH))
        s = 0.8 * z[:-1] + 0.2 * z[1:]
        return s, self.outcome(s)

    def variant_means(self, s: np.ndarray, last: int) -> np.ndarray:
        """E[V | S] for the `last` columns of V."""
        if not self.task.confounded:
            return np.zeros_like(s[-last:])
        columns = np.arange(len(s) - last, len(s))
        return 0.8 * s[columns] + 0.2 * s[(columns + 1) % len(s)]

    def selection(self, r: float) -> Selection:
        return Selection(self.task.kernel, r, NOISE**2 if self.task.confounded else 1.0)

    def lowest_acceptance(self, rng: np.random.Generator) -> float:
        """The share of proposals that the strictest selection keeps, estimated on one batch."""
        s, f = self.propose(rng)
        means = self.variant_means(s, self.task.n_biased)
        selections = map(self.selection, [*self.task.test_envs.values(), *self.task.training])
        return min(g.acceptance(f, means, g.widths(means.shape, rng)).mean() for g in selections)

    def sample(self, r: float, n: int, rng: np.random.Generator) -> Rows:
        """Draw `n` rows of the environment with bias `r`."""
        selection, biased = self.selection(r), self.task.n_biased
        s, widths = self._accept(selection, n, rng)
        f, means = self.outcome(s), self.variant_means(s, len(s))
        v = rng.normal(means, np.sqrt(selection.variance))
        v[-biased:] = selection.posterior(f, means[-biased:], widths, rng)
        y = rng.normal(f, NOISE)
        x = np.ascontiguousarray(np.concatenate([s, v]).T, dtype=np.float32)
        return Rows(x, (y > 0).astype(np.int64) if self.task.n_classes else y)

    def _accept(
        self, selection: Selection, n: int, rng: np.random.Generator
    ) -> tuple[np.ndarray, np.ndarray]:
        """S and the kernel widths of the first `n` proposals that are kept."""
        kept_s, kept_widths, count = [], [], 0
        for _ in range(int(n * MAX_PROPOSALS_PER_ROW / BATCH) + 1):
            s, f = self.propose(rng)
            means = self.variant_means(s, self.task.n_biased)
            widths = selection.widths(means.shape, rng)
            keep = rng.random(BATCH) < selection.acceptance(f, means, widths)
            kept_s.append(s[:, keep])
            kept_widths.append(widths[:, keep])
            count += keep.sum()
            if count >= n:
                return np.hstack(kept_s)[:, :n], np.hstack(kept_widths)[:, :n]
        raise ValueError(f"{self.task.name}: selection at r = {selection.r:g} keeps almost no rows")


@dataclass(frozen=True, kw_only=True)
class Simulation(Task):
    """The generator of the paper's section 4.3, and its variant with V independent of S."""

    train_bias: float | tuple[float, ...] = 2  # r, or the r of each training environment
    n_train: int | tuple[int, ...] = 1000  # rows in all, or in each training environment
    test_biases: tuple[float, ...] = ()  # each test environment's r; by default the paper's ten
    n_test: int = 200  # rows in each test environment
    n_features: int = 10  # p: half are S, half are V
    n_biased: int = 2  # |V_b|, the last columns of V
    kernel: Literal["g1", "g2"] = "g1"
    scale: float | None = 6  # of the non-linear network's weights; None for S1 S2 S3
    confounded: bool = True  # whether S causes V
    family: str = "simulation"
    metric: str = "mse"
    has_stable: bool = True

    def __post_init__(self) -> None:
        super().__post_init__()
        self._derive(n_train_envs=len(self.training), test_bias=self.test_envs)
        if self.n_features < 6 or self.n_features % 2:
            raise ValueError(f"n_features must be even and at least 6, not {self.n_features}")
        if not 1 <= self.n_biased <= self.n_features // 2:
            raise ValueError(f"n_biased must be from 1 to half of n_features, not {self.n_biased}")
        if self.n_classes not in (0, 2):
            raise ValueError(f"n_classes must be 0 or 2, not {self.n_classes}")
        if min(self.n_test, *self.training.values()) < 4:
            raise ValueError("n_train and n_test must give each environment at least 4 rows")
        least = 1 if self.kernel == "g1" else 0
        for r in (*self.training, *self.test_biases):
            if not least < abs(r) < np.inf:
                raise ValueError(f"kernel {self.kernel} needs biases with |r| > {least}, not {r:g}")

    @property
    def training(self) -> dict[float, int]:
        """The number of rows for each training environment's r."""
        biases = np.atleast_1d(self.train_bias).tolist()
        if not biases or len(set(biases)) < len(biases):
            raise ValueError("train_bias needs a different value for each training environment")
        if isinstance(self.n_train, int):
            return dict.fromkeys(biases, self.n_train // len(biases))
        if len(self.n_train) != len(biases):
            raise ValueError("n_train must be one number, or one for each value of train_bias")
        return dict(zip(biases, self.n_train, strict=True))

    @property
    def test_envs(self) -> dict[str, float]:
        papers = (sign * r for r in TEST_BIASES[self.kernel] for sign in (-1, 1))
        return {f"r={r:g}": float(r) for r in sorted(self.test_biases or papers)}

    def world(self, seed: int) -> World:
        """The seed's first world in which every environment keeps enough rows."""
        for attempt in range(MAX_WORLDS):
            rng = stream(seed, f"world {attempt}")
            network = None
            if self.scale is not None:
                weights = rng.uniform(-self.scale, self.scale, (4, 3))
                network = weights[:3], weights[3]
            world = World(self, network)
            if world.lowest_acceptance(rng) >= MIN_ACCEPTANCE:
                return world
        raise ValueError(f"{self.name}: selection keeps almost no rows in {MAX_WORLDS} worlds")

    def load(self, seed: int) -> Split:
        return self._split(seed, self.training, "train")

    def load_target(self, seed: int) -> Split:
        rows = sum(self.training.values()) // len(self.test_envs)
        return self._split(seed, dict.fromkeys(self.test_envs.values(), rows), "target")

    def _split(self, seed: int, training: dict[float, int], purpose: str) -> Split:
        world, rng, half = self.world(seed), stream(seed, purpose), self.n_features // 2
        return Split(
            train=Rows.pool([world.sample(r, n, rng) for r, n in training.items()], rng),
            validation=Rows.pool([world.sample(r, n // 4, rng) for r, n in training.items()], rng),
            tests={
                env: world.sample(r, self.n_test, stream(seed, env))
                for env, r in self.test_envs.items()
            },
            n_classes=self.n_classes,
            feature_names=tuple(f"{kind}{i + 1}" for kind in "SV" for i in range(half)),
            stable=np.arange(self.n_features) < half,
            unlabelled=self._unlabelled(world, seed) if self.unlabelled else None,
        )

    def _unlabelled(self, world: World, seed: int) -> np.ndarray:
        """Fresh rows of the test environments, as many as are scored."""
        rng = stream(seed, "unlabelled")
        parts = [world.sample(r, self.n_test, rng) for r in self.test_envs.values()]
        return Rows.pool(parts, rng).x

"""MNIST (LeCun, Cortes and Burges; CC BY-SA 3.0), coloured so that colour misleads at test time."""

import gzip
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np

from covshift.common.seeds import stream
from covshift.datasets.published import PublishedFile
from covshift.datasets.rows import Rows, Split
from covshift.datasets.task import Task

MIRRORS = (
    "https://ossci-datasets.s3.amazonaws.com/mnist/",
    "https://storage.googleapis.com/cvdf-datasets/mnist/",
)
CHECKSUMS = {
    "train-images-idx3": "440fcabf73cc546fa21475e81ea370265605f56be210a4024d2ca8f203523609",
    "train-labels-idx1": "3552534a0a558bbed6aed32b30c495cca23d567ec52cac8be1a0730e8010255c",
    "t10k-images-idx3": "8d422c7b0a1c1c79245a5bcf07fe86e33eeafee792b84584aec276f5a2dbc4e6",
    "t10k-labels-idx1": "f7ae60f92e00ec6debd23a6088c31dbd2371eca3ffa0defaefb259924204aec6",
}
FILES = tuple(
    PublishedFile(f"mnist/{name}-ubyte.gz", sha256, tuple(f"{m}{name}-ubyte.gz" for m in MIRRORS))
    for name, sha256 in CHECKSUMS.items()
)
PIXELS = tuple(f"{row}_{column}" for row in range(14) for column in range(14))


@dataclass(frozen=True)
class Digits:
    images: np.ndarray  # uint8 [n, 196]: every second row and column
    low: np.ndarray  # bool [n]: whether the digit is below 5

    def __getitem__(self, rows: slice) -> "Digits":
        return Digits(self.images[rows], self.low[rows])

    @staticmethod
    def read(images: PublishedFile, labels: PublishedFile) -> "Digits":
        def body(file: PublishedFile, header: int) -> np.ndarray:
            content = gzip.decompress(file.fetch().read_bytes())
            return np.frombuffer(content, dtype=np.uint8, offset=header)

        halved = body(images, 16).reshape(-1, 28, 28)[:, ::2, ::2]
        return Digits(halved.reshape(-1, len(PIXELS)), body(labels, 8) < 5)


@dataclass(frozen=True, kw_only=True)
class ColouredMnist(Task):
    """Is the digit below 5? The label is noisy, and the image is drawn in one of two channels.

    Of MNIST's training images the first five sixths train and the rest test, as in the IRM paper.
    Its test images, which that split leaves unused, are the validation rows.
    """

    disagreement: tuple[float, ...]  # R: how often colour disagrees, in each training environment
    label_noise: float  # C
    test_disagreement: tuple[float, ...] = (0.9,)  # R in each test environment
    # Following the digit is RSW's order, a covariate shift; following the noisy label is IRM's.
    colour_follows: Literal["digit", "label"] = "digit"
    files: tuple[PublishedFile, ...]
    family: str = "cmnist"
    metric: str = "accuracy"
    n_classes: int = 2
    image: bool = True
    has_stable: bool = True
    shared_test_rows: bool = True

    def __post_init__(self) -> None:
        super().__post_init__()
        self._derive(n_train_envs=len(self.disagreement), ceiling=1 - self.label_noise)
        if self.unlabelled:
            raise ValueError("coloured MNIST has no unlabelled target rows")
        if not (self.disagreement and self.test_disagreement):
            raise ValueError("disagreement and test_disagreement each need at least one value")
        shares = (*self.disagreement, *self.test_disagreement, self.label_noise)
        if not all(0 <= share <= 1 for share in shares):
            raise ValueError("disagreement, test_disagreement and label_noise must be from 0 to 1")

    @cached_property
    def digits(self) -> tuple[Digits, Digits, Digits]:
        """Training, validation and test digits."""
        both, validation = Digits.read(*self.files[:2]), Digits.read(*self.files[2:])
        cut = len(both.low) * 5 // 6
        return both[:cut], validation, both[cut:]

    def prepare(self) -> None:
        _ = self.digits

    def load(self, seed: int) -> Split:
        return self._split(seed, self.disagreement)

    def load_target(self, seed: int) -> Split:
        return self._split(seed, self.test_disagreement)

    def load_stable(self, seed: int) -> Split:
        """The greyscale images: the sum of both channels."""
        add_channels = np.tile(np.eye(len(PIXELS)), (2, 1))
        return self.load(seed).project(add_channels, (f"grey_{pixel}" for pixel in PIXELS))

    def _split(self, seed: int, disagreement: tuple[float, ...]) -> Split:
        train, validation, test = self.digits
        # Each test environment colours the same digits, with the same noisy labels.
        tests = {
            f"R={r}": self._colour(test, (r,), stream(seed, "test")) for r in self.test_disagreement
        }
        return Split(
            train=self._colour(train, disagreement, stream(seed, "train")),
            validation=self._colour(validation, disagreement, stream(seed, "validation")),
            tests=tests,
            n_classes=2,
            feature_names=tuple(f"{hue}_{pixel}" for hue in ("red", "green") for pixel in PIXELS),
        )

    def _colour(
        self, digits: Digits, disagreement: tuple[float, ...], rng: np.random.Generator
    ) -> Rows:
        n = len(digits.low)
        order = rng.permutation(n)
        low, envs = digits.low[order], np.arange(n) % len(disagreement)
        y = low ^ (rng.random(n) < self.label_noise)
        cue = low if self.colour_follows == "digit" else y
        colour = cue ^ (rng.random(n) < np.array(disagreement)[envs])
        x = np.zeros((n, 2, len(PIXELS)), dtype=np.float32)
        x[np.arange(n), colour.astype(int)] = digits.images[order] / np.float32(255)
        return Rows(x.reshape(n, -1), y.astype(np.int64), envs if len(disagreement) > 1 else None)

"""Open the model of a run folder, whichever release wrote it."""

import os
from collections.abc import Sequence
from pathlib import Path

from covshift.benchmark.comparison.fitted.file import FILE, RELEASED_FILE, read_model
from covshift.benchmark.comparison.fitted.model import FittedModel

Named = str | os.PathLike[str]


def load_model(
    folder: Named, plugins: Named | Sequence[Named] = (), device: str = "cpu"
) -> FittedModel:
    """The model that `compare` fitted and stored in `folder`.

    A model that holds objects of a plug-in or of another library loads only if `plugins` names that
    file or package. `device` trains the model of a folder of covshift 0.1.0, which holds none.
    """
    folder = Path(folder)
    given = [plugins] if isinstance(plugins, str | os.PathLike) else plugins
    named = [os.fspath(one) for one in given]
    if (folder / FILE).is_file():
        return read_model(folder / FILE, named)
    if not (folder / RELEASED_FILE).is_file():
        raise ValueError(f"{folder} holds no finished comparison; `covshift compare` makes one")
    from covshift.benchmark.comparison.released import train_released  # which imports torch

    return train_released(folder / RELEASED_FILE, named, device)

"""Options that several commands share."""

from pathlib import Path
from typing import Annotated

from typer import Option

Methods = Annotated[
    str | None,
    Option(metavar="A,B", help="Registered names, FILE.py:CLASS or MODULE:CLASS."),
]
Models = Annotated[
    str | None, Option(metavar="A,B", help="linear, mlp, trees, FILE.py:CLASS or MODULE:CLASS.")
]
Seeds = Annotated[int | None, Option(metavar="N", help="How many seeds.")]
FirstSeed = Annotated[int | None, Option(metavar="K", help="The seed to count from.")]
Trials = Annotated[int | None, Option(metavar="N", help="Hyperparameter trials for each seed.")]
Out = Annotated[Path | None, Option(metavar="DIR", help="The run folder; by default in runs/.")]
Jobs = Annotated[
    int | None, Option(metavar="N", help="Workers; by default, one per core, or one for a GPU.")
]
Device = Annotated[str, Option(metavar="D", help="cpu, cuda or cuda:K.")]
Cluster = Annotated[str | None, Option(metavar="ADDRESS", help="Train on this Dask scheduler.")]
TimeLimit = Annotated[
    float | None,
    Option(metavar="SECONDS", help="For one batch of fits, or a cluster without workers."),
]
DryRun = Annotated[
    bool, Option("--dry-run", help="Only count the fits to train, and time a sample of them.")
]


def names(text: str | None) -> list[str] | None:
    """Split a comma-separated option."""
    return None if text is None else [name.strip() for name in text.split(",") if name.strip()]

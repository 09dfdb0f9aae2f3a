"""The real tables, each of which is declared by a TOML file in this folder."""

from __future__ import annotations

import pickle
import tomllib
import zipfile
import zlib
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from covshift.datasets.published import PublishedFile
from covshift.datasets.tabular import Labelled, TabularTask

if TYPE_CHECKING:
    import pandas as pd

FOLDER = Path(__file__).parent
REAL_TABLES = tuple(sorted(path.stem for path in FOLDER.glob("*.toml")))


@dataclass(frozen=True, kw_only=True)
class RealTable(TabularTask):
    """A public table with natural environments, sampled to a size that suits a large sweep."""

    credit: str = field(compare=False)
    licence: str = field(compare=False)

    files: tuple[PublishedFile, ...]  # stacked, with each one's stem in the column `file`
    join_on: str | None = None  # a column on which the files are joined instead
    member: str | None = None  # the table's path inside a zip file
    csv: dict[str, Any] | None = None  # arguments of `pandas.read_csv`
    derive: str | None = None  # a function in `derived.py`, which adds columns or drops rows

    target: str
    classes: tuple[Any, ...] = ()  # the target's values; rows with any other are left out
    env: str
    blocks: str | None = None  # the column that is equal for rows which depend on each other
    features: tuple[str, ...] = ()  # by default, every column that has no other role
    drop: tuple[str, ...] = ()  # left out of that default
    categorical: tuple[str, ...] = ()  # columns of numbers that are codes
    required: tuple[str, ...] = ()  # rows that lack one of these, or the target, are left out

    clip: bool = True
    max_train_rows: int | None = 6000
    max_test_rows: int | None = 1000

    def __post_init__(self) -> None:
        self._derive(
            family=self.family or self.name,
            n_classes=len(self.classes),
            metric=self.metric or ("log_loss" if self.classes else "rmse"),
        )
        super().__post_init__()

    def read(self) -> Labelled:
        if "_packed" in vars(self):
            return pickle.loads(zlib.decompress(self._packed))
        import pandas as pd

        from covshift.datasets.real import derived

        frame = self._read_files()
        if self.derive:
            frame = getattr(derived, self.derive)(frame)
        envs = pd.Index([*self.train_envs, *self.test_envs])
        frame = frame[frame[self.env].isin(envs)].dropna(subset=[self.target, *self.required])
        if self.classes:
            frame = frame[frame[self.target].isin(self.classes)]
        y = frame[self.target].to_numpy()
        roles = {self.target, self.env, self.blocks, "file", *self.drop}
        names = self.features or [name for name in frame if name not in roles]
        features = {name: _compact(frame[name], name in self.categorical) for name in names}
        return Labelled(
            features=pd.DataFrame(features).reset_index(drop=True),
            y=pd.Index(self.classes).get_indexer(y) if self.classes else y,
            env=pd.Categorical(frame[self.env], envs).remove_unused_categories(),
            blocks=pd.factorize(frame[self.blocks])[0].astype(np.int64) if self.blocks else None,
        )

    def _read_files(self) -> pd.DataFrame:
        import pandas as pd

        options = {"low_memory": False, **(self.csv or {})}
        if options.get("header") is False:  # TOML cannot say None
            options["header"] = None

        def read(path: Path) -> pd.DataFrame:
            if self.member is None:
                return pd.read_csv(path, **options)
            with zipfile.ZipFile(path) as archive, archive.open(self.member) as member:
                return pd.read_csv(member, **options)

        frames = {path.stem: read(path) for path in (file.fetch() for file in self.files)}
        if self.join_on:
            return pd.merge(*frames.values(), on=self.join_on)
        stacked = pd.concat(frames.values(), ignore_index=True).copy()  # one block for each type
        return stacked.assign(file=np.repeat(list(frames), [len(each) for each in frames.values()]))

    @cached_property
    def _packed(self) -> bytes:
        return zlib.compress(pickle.dumps(self.table, pickle.HIGHEST_PROTOCOL), level=1)

    def __getstate__(self) -> dict[str, Any]:
        """The table travels compressed, and a worker unpacks it only if it loads a seed."""
        state = super().__getstate__()
        if state.pop("table", None) is not None:
            state["_packed"] = self._packed
        return state


def _compact(column: pd.Series, is_code: bool) -> pd.Series:
    if is_code or column.dtype.kind not in "biuf":
        return column.astype("category")
    return column.astype(np.float32)


def real_table(name: str) -> RealTable:
    """The task that `NAME.toml` declares. No data is read."""
    declared = tomllib.loads((FOLDER / f"{name}.toml").read_text("utf-8"))
    folder, addresses = declared.pop("folder", name), declared.pop("addresses")
    declared["files"] = [
        PublishedFile(f"{folder}/{file}", sha256, tuple(url.format(file=file) for url in addresses))
        for file, sha256 in declared["files"].items()
    ]
    fields: dict[str, Any] = {
        key: tuple(value) if isinstance(value, list) else value for key, value in declared.items()
    }
    return RealTable(name=name, **fields)

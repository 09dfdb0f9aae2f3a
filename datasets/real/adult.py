"""Adult (Becker and Kohavi, 1996; CC BY 4.0): income above $50,000, by race and sex."""

from dataclasses import dataclass

import numpy as np

from covshift.datasets.published import PublishedFile
from covshift.datasets.tabular import Labelled, TabularTask

CENSUS = PublishedFile(
    "adult/adult.data",
    "5b00264637dbfec36bdeaab5676b0b309ff9eb788d63554ca0a249491c86603d",
    (
        "https://archive.ics.uci.edu/ml/machine-learning-databases/adult/adult.data",
        "https://archive.ics.uci.edu/static/public/2/adult.zip",
    ),
)
COLUMNS = (
    *("age", "workclass", "fnlwgt", "education", "education-num", "marital-status", "occupation"),
    *("relationship", "race", "sex", "capital-gain", "capital-loss", "hours-per-week"),
    *("native-country", "income"),
)
RACES = ("White", "Black", "Asian-Pac-Islander", "Amer-Indian-Eskimo", "Other")
GROUPS = tuple(f"{race} {sex}" for race in RACES for sex in ("Female", "Male"))


@dataclass(frozen=True, kw_only=True)
class Adult(TabularTask):
    name: str = "adult"
    family: str = "adult"
    description: str = "Adult income, by race and sex"
    metric: str = "accuracy"
    n_classes: int = 2
    train_envs: tuple[str, ...] = GROUPS[:1]
    test_envs: tuple[str, ...] = GROUPS[1:]
    file: PublishedFile

    def read(self) -> Labelled:
        import pandas as pd

        people = pd.read_csv(self.file.fetch(), names=COLUMNS, skipinitialspace=True, na_values="?")
        group = pd.Categorical(people["race"] + " " + people["sex"], GROUPS)
        y = (people["income"] == ">50K").to_numpy(dtype=np.int64)
        return Labelled(people.drop(columns=["race", "sex", "income"]), y, group)

"""House Sales in King County, USA (harlfoxem, 2016; CC0), by the period a house was built in."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from covshift.datasets.published import PublishedFile
from covshift.datasets.tabular import Labelled, TabularTask

SALES = PublishedFile(
    "king_county/kc_house_data.csv",
    "d0875baa0251b21d4bdc9d2ae940a4fe0bb6009824f23dd0e2a5b2bf04557b7e",
    (
        "https://raw.githubusercontent.com/Shreyas3108/house-price-prediction/"
        "2077b2b50fd6f91a2dc306cfc82c31b21fda8b08/kc_house_data.csv",
        "https://www.kaggle.com/api/v1/datasets/download/harlfoxem/housesalesprediction"
        "?datasetVersionNumber=1",
    ),
)
PERIODS = ("1900-1919", "1920-1939", "1940-1959", "1960-1979", "1980-1999", "2000-2015")


def period_of(year_built: ArrayLike) -> np.ndarray:
    return np.take(PERIODS, (np.asarray(year_built) - 1900) // 20)


@dataclass(frozen=True, kw_only=True)
class KingCounty(TabularTask):
    name: str = "king-county"
    family: str = "king-county"
    description: str = "King County house prices, by period built"
    metric: str = "rmse"
    unit: str = "dollars"
    train_envs: tuple[str, ...] = PERIODS[:1]
    test_envs: tuple[str, ...] = PERIODS[1:]
    file: PublishedFile

    def read(self) -> Labelled:
        import pandas as pd

        sales = pd.read_csv(self.file.fetch())
        period = pd.Categorical(period_of(sales["yr_built"]), PERIODS)
        features = sales.drop(columns=["id", "date", "price", "yr_built"])
        return Labelled(features, sales["price"].to_numpy(dtype=float), period)

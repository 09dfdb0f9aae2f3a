"""The figures printed in Tables 1 and 2 of He et al., "Covariate-Shift Generalization via Random
Sample Weighting", AAAI 2023, and the way that the paper lays Table 1 out."""

from functools import cache
from importlib.resources import files

import pandas as pd

from covshift.common.messages import choose

TABLES = ("table1", "table2")
PUBLISHED_MODEL = "linear"  # the model that both tables are for
CREDIT = (
    "paper: as printed by He et al. (AAAI 2023), for linear models on their own unpublished data "
    "and under a selection rule that they do not state; compare patterns, not digits."
)
TABLE1_PANELS = (
    ("sim1-r1.5", "sim1-r2", "sim1-r3"),
    ("sim1-r2", "sim2-scale7", "sim2-scale8"),  # sim1-r2 is also Simulation 2 at Scale 6
    ("sim3-p10", "sim3-p20", "sim3-p30"),
)


@cache
def published(table: str) -> dict[tuple[str, str], dict[str, float]]:
    """Mean, std and worst MSE by task and method."""
    choose("published table", table, TABLES)
    with (files(__package__) / "assets" / f"{table}.csv").open() as file:
        return pd.read_csv(file, index_col=["task", "method"]).to_dict("index")

"""The methods' names as papers print them.

A report reads a run folder alone, and importing the methods for their `label` would import torch.
A test holds these equal to the labels.
"""

from covshift.benchmark.records.manifest import Cell

LABELS = {
    label.lower().replace(" ", "-"): label
    for label in (
        *("ERM", "Mixup", "STG", "DWR", "SRDO", "DRO", "JTT", "EIIL", "HRM", "RSW-IRM", "RSW-MIP"),
        *("IRM", "GroupDRO", "Anchor", "CVaR DRO", "Chi2 DRO", "C-Mixup", "SVI", "Balance", "DFR"),
        *("CORAL", "MMD", "DANN", "Fishr", "AND-mask", "EQRM", "Maximin", "ICP", "SD", "SWAD"),
        *("ARL", "StableNet", "Importance", "KMM", "Target CORAL", "Target DANN", "Prior EM"),
        *("Constant", "Ridge", "Boosting", "CatBoost"),
    )
} | {
    "kmeans-irm": "K-means IRM",
    "vrex": "V-REx",
    "oracle-stable": "Oracle (stable)",
    "oracle-target": "Oracle (target)",
}

RSW_METHODS = ("rsw-irm", "rsw-mip")
"""The paper's two methods, whose standing a report always states."""


def label_of(cell: Cell) -> str:
    """A variant keeps the name that its suite gave it. Older manifests hold no labels."""
    return cell.label or LABELS.get(cell.method, cell.method)

"""The tasks of the paper, and the extended ones."""

from dataclasses import replace

from covshift.datasets.real.adult import CENSUS, Adult
from covshift.datasets.real.coloured_mnist import FILES, ColouredMnist
from covshift.datasets.real.king_county import SALES, KingCounty
from covshift.datasets.simulation.generator import Simulation
from covshift.datasets.task import Task

_INDEPENDENT = Simulation(
    name="independent-r2",
    description="V independent of S, r = 2",
    family="independent",
    n_train=2000,
    n_biased=1,
    scale=None,
    confounded=False,
)

TASKS: list[Task] = [
    *(
        Simulation(name=f"sim1-r{r}", description=f"Simulation 1, r = {r}", train_bias=r)
        for r in (1.5, 2, 3)
    ),
    *(
        Simulation(
            name=f"sim2-scale{scale}",
            description=f"Simulation 2, Scale = {scale}",
            scale=scale,
        )
        for scale in (7, 8)
    ),
    *(
        Simulation(
            name=f"sim3-p{p}",
            description=f"Simulation 3, p = {p}",
            train_bias=0.2,
            n_features=p,
            n_biased=p // 10,
            kernel="g2",
        )
        for p in (10, 20, 30)
    ),
    KingCounty(file=SALES),
    Adult(file=CENSUS),
    *(
        ColouredMnist(
            name=f"cmnist-r{r}-c{c}",
            description=f"Coloured MNIST, R = {r}, C = {c}",
            disagreement=(r,),
            label_noise=c,
            files=FILES,
        )
        for r in (0.1, 0.2)
        for c in (0.2, 0.25)
    ),
    _INDEPENDENT,
    replace(
        _INDEPENDENT,
        name="mixture",
        description="V independent of S, two training environments",
        train_bias=(1.5, -1.1),
        n_train=(1900, 100),
    ),
    replace(
        _INDEPENDENT,
        name="independent-class",
        description="V independent of S, r = 2, binary outcome",
        metric="accuracy",
        n_classes=2,
    ),
    ColouredMnist(
        name="cmnist-irm",
        description="Coloured MNIST in IRM's order, two training environments",
        disagreement=(0.2, 0.1),
        label_noise=0.25,
        files=FILES,
        test_disagreement=(0.1, 0.5, 0.9),
        colour_follows="label",
    ),
]

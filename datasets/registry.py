"""The built-in tasks, by name."""

from dataclasses import replace
from difflib import get_close_matches

from covshift.datasets.real.adult import Adult
from covshift.datasets.real.coloured_mnist import ColouredMnist
from covshift.datasets.real.king_county import KingCounty
from covshift.datasets.simulation.generator import Simulation
from covshift.datasets.task import Task

_INDEPENDENT = Simulation(
    name="independent-r2",
    description="V independent of S, r = 2",
    family="independent",
    training={2: 2000},
    n_biased=1,
    scale=None,
    confounded=False,
)

_TASKS: list[Task] = [
    *(
        Simulation(name=f"sim1-r{r}", description=f"Simulation 1, r = {r}", training={r: 1000})
        for r in (1.5, 2, 3)
    ),
    *(
        Simulation(
            name=f"sim2-scale{scale}",
            description=f"Simulation 2, Scale = {scale}",
            training={2: 1000},
            scale=scale,
        )
        for scale in (7, 8)
    ),
    *(
        Simulation(
            name=f"sim3-p{p}",
            description=f"Simulation 3, p = {p}",
            training={0.2: 1000},
            n_features=p,
            n_biased=p // 10,
            kernel="g2",
        )
        for p in (10, 20, 30)
    ),
    KingCounty(),
    Adult(),
    *(
        ColouredMnist(
            name=f"cmnist-r{r}-c{c}",
            description=f"Coloured MNIST, R = {r}, C = {c}",
            disagreement=(r,),
            label_noise=c,
        )
        for r in (0.1, 0.2)
        for c in (0.2, 0.25)
    ),
    _INDEPENDENT,
    replace(
        _INDEPENDENT,
        name="mixture",
        description="V independent of S, two training environments",
        training={1.5: 1900, -1.1: 100},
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
        colour_follows="label",
    ),
]
_BY_NAME = {task.name: task for task in _TASKS}


def task_names() -> list[str]:
    return list(_BY_NAME)


def get_task(name: str) -> Task:
    if name not in _BY_NAME:
        nearest = get_close_matches(name, _BY_NAME, n=1, cutoff=0)[0]
        raise ValueError(f"unknown task {name!r}; did you mean {nearest!r}?")
    # A copy, so that the files which it reads are released with it.
    return replace(_BY_NAME[name])

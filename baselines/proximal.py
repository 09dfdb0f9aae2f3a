"""Accelerated proximal gradient descent (FISTA; Beck and Teboulle 2009), for convex problems."""

from collections.abc import Callable

from torch import Tensor


def accelerate(start: Tensor, update: Callable[[Tensor], Tensor], steps: int) -> Tensor:
    """Repeat `update`, a gradient step followed by a projection or shrinkage, with momentum."""
    point = ahead = start
    for index in range(steps):
        previous, point = point, update(ahead)
        ahead = previous.lerp(point, 1 + index / (index + 3))
    return point

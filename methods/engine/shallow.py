"""ERM's gradient for one hidden layer and one output, written out.

Most fits of a table's MLP are of this kind, and autograd would double their time: it makes three
more passes over the [unit, row] tensor. The tests hold this gradient equal to autograd's.
"""

import torch
from torch import Tensor

from covshift.methods.engine.population import product
from covshift.methods.engine.step import Step


@torch.inference_mode()
def risk_gradients(step: Step) -> list[Tensor]:
    """The gradient of `step.risk` in each layer's weight and bias."""
    (weight, bias), (last, last_bias) = step.layers
    batch, mask = step.batch, step.network.mask()
    first = torch.cat([weight, bias], -1)
    x = torch.constant_pad_nd(batch.x, (0, 0, 0, 1), 1)
    hidden = product(first, x).relu_()
    slopes = step.population.loss.slope((last @ hidden).add_(last_bias), batch.y)
    slopes *= batch.weight.unsqueeze(2)
    # Each unit's sum of slope * x over the rows on which it is active [seed, trial, unit, column].
    # A unit is linear on those rows, so the sums give the gradients of both layers.
    sums = ((slopes * x) @ hidden.gt_(0).mT).mT.contiguous()
    via_weight, via_bias = (part * last.mT for part in sums.split(weight.shape[-1], -1))
    via_last = first.mul_(sums).sum(-1).unsqueeze(2)
    via_weight = via_weight if mask is None else via_weight.mul_(mask)
    return [via_weight, via_bias, via_last, slopes.sum(-1, keepdim=True)]

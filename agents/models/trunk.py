"""DeepSets over the ranks, in torch: what the policy and the critic of cards are both made of."""

from collections.abc import Callable

import torch
from torch import Tensor, nn
from torch.nn import functional

from ..kernels.network import POOLING
from ..kernels.tenths import ONE
from .compiled_trunk import CompiledTrunk

_GPU_ALIGNMENT = 8


class Trunk(nn.Module):
    """One small network runs on each rank, and the ranks hear of each other through their sum."""

    compiled = False
    """Whether `_heads` runs our kernels, which needs float32 on a CPU."""

    def _add_trunk(self, inputs: int, width: int, depth: int) -> None:
        self.first = nn.Linear(inputs, width)
        self.own = nn.ModuleList(nn.Linear(width, width, bias=False) for _ in range(depth))
        self.pooled = nn.ModuleList(nn.Linear(width, width) for _ in range(depth))

    def _make_orthogonal(self) -> None:
        for weight in (self.first.weight, *self.own.parameters()):
            nn.init.orthogonal_(weight, gain=1.2)

    def _trunk(self, tenths: Tensor, summed: Callable[[Tensor], Tensor]) -> Tensor:
        units = from_tenths(self.first, tenths).relu()
        for own, pooled in zip(self.own, self.pooled, strict=True):
            units = own(units).add_(pooled(summed(units) * POOLING).unsqueeze(1)).relu_()
        return units

    def _heads(self, tenths: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
        """[row, rank, head]: a linear layer on the trunk."""
        if not self.compiled:
            return linear(self._trunk(tenths, lambda units: units.sum(1)), weight, bias).float()
        blocks = zip(self.own, self.pooled, strict=True)
        stacks = map(
            torch.stack, zip(*((o.weight, p.weight, p.bias) for o, p in blocks), strict=True)
        )
        parameters = self.first.weight, self.first.bias, *stacks, weight, bias
        return CompiledTrunk.apply(tenths, torch.is_grad_enabled(), *parameters)


def from_tenths(layer: nn.Linear, tenths: Tensor) -> Tensor:
    """Scaling the weights is far cheaper than scaling the batch."""
    device = tenths.device.type
    reduced = device in ("cpu", "cuda") and torch.is_autocast_enabled(device)
    numbers = tenths.to(torch.bfloat16 if reduced else torch.float32)
    return linear(numbers, layer.weight / ONE, layer.bias)


def linear(inputs: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
    """On a GPU both sides are padded: its matrix units take only multiples of 8."""
    if not inputs.is_cuda:
        return functional.linear(inputs, weight, bias)
    more_out, more_in = (-side % _GPU_ALIGNMENT for side in weight.shape)
    inputs = functional.pad(inputs, (0, more_in)) if more_in else inputs
    padded = functional.pad(weight, (0, more_in, 0, more_out)), functional.pad(bias, (0, more_out))
    outputs = functional.linear(inputs, *padded)
    return outputs[..., : len(weight)] if more_out else outputs

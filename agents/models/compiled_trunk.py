"""A trunk and its heads by our own kernels, as one step of torch's autograd."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from chinese_ten_env.engine.matching import RANKS
from chinese_ten_env.engine.state import Array

from ..kernels.dense import LANES, aligned, aligned_empty
from ..kernels.network import POOLING
from ..kernels.trunk_backprop import (
    CHUNK,
    TrunkActivations,
    TrunkParameters,
    TrunkScratch,
    backward_from_heads,
    forward_to_heads,
)

_POOLING = np.full((1, RANKS), POOLING, np.float32)


class CompiledTrunk(torch.autograd.Function):
    """From tenths[row, rank, feature] and `TrunkParameters` as torch has them, to the heads."""

    @staticmethod
    def forward(context: Any, *arguments: Any) -> Tensor:
        tenths, keeps, *tensors = arguments
        given, features = TrunkParameters(*(t.numpy(force=True) for t in tensors)), tenths.numpy()
        net = TrunkParameters(*map(aligned, _swapped(given)))
        used, rows = len(given.heads), len(features)
        net = net._replace(heads=_padded(net.heads), heads_bias=_padded(net.heads_bias))
        work = TrunkScratch(
            np.empty((CHUNK * RANKS, len(net.first)), np.float32),
            aligned_empty(2, CHUNK, len(net.first_bias)),
            np.zeros_like(net.first_bias),
            np.ones((1, CHUNK * RANKS), np.float32),
        )
        kept, heads = _room(net, rows * keeps), aligned_empty(rows * RANKS, len(net.heads_bias))
        context.given, context.net = given, net
        context.shared = shared = _POOLING, work, kept, np.ascontiguousarray(features)
        forward_to_heads(net, *shared, heads)
        return torch.from_numpy(heads[:, :used].reshape(rows, RANKS, used))

    @staticmethod
    def backward(context: Any, *by_heads: Any) -> tuple[Tensor | None, ...]:
        net, used = context.net, len(context.given.heads)
        sums = TrunkParameters(*(aligned(np.zeros_like(part)) for part in net))
        transposed = TrunkParameters(*map(aligned, context.given))
        given = _padded(by_heads[0].numpy().reshape(-1, used))
        pooling, work, kept, features = context.shared
        backward_from_heads(
            net, transposed, pooling, work, kept, features, given, _room(net, 0), sums
        )
        sums = sums._replace(heads=sums.heads[:, :used], heads_bias=sums.heads_bias[:used])
        return None, None, *(torch.from_numpy(part.copy()) for part in _swapped(sums))


def _swapped(parameters: TrunkParameters) -> list[Array]:
    return [
        part if name.endswith("bias") else part.swapaxes(-1, -2)
        for name, part in parameters._asdict().items()
    ]


def _padded(array: Array) -> Array:
    wider = aligned_empty(*array.shape[:-1], -(-array.shape[-1] // LANES) * LANES)
    wider[..., array.shape[-1] :], wider[..., : array.shape[-1]] = 0, array
    return wider


def _room(net: TrunkParameters, rows: int) -> TrunkActivations:
    rows, (depth, width) = max(rows, CHUNK), net.pooled_bias.shape
    return TrunkActivations(
        aligned_empty(depth + 1, rows * RANKS, width), aligned_empty(depth, rows, width)
    )

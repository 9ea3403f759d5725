"""DeepSets over the 13 ranks. The policy and the critic of cards each have such a trunk."""

from functools import partial
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from chinese_ten_env.core.rules import CompleteRules
from chinese_ten_env.engine.matching import RANKS, partner

from ..kernels.backprop import CompiledTrunk, Inputs
from ..kernels.hidden import FLIP_MARK, flip_column
from ..kernels.network import POOLING
from ..kernels.tenths import ONE

_GPU_ALIGNMENT = 8
_NO_CRITIC = (torch.empty(0, 0), *(torch.empty(0, 0), torch.empty(0)) * 3)
_PARTNERS = [partner(rank) for rank in range(RANKS)]
_NO_FLIPS = torch.empty(0, 0, 0, dtype=torch.int8)
_NO_CARD_VALUES = torch.empty(0, 4 * RANKS, dtype=torch.uint8)
# Kept outside the modules, because a deep copy would cut these objects' views from their arrays.
_compiled_trunks: WeakKeyDictionary[nn.Module, dict[bool, Any]] = WeakKeyDictionary()


class CriticHead(NamedTuple):
    """A value from the trunk: a layer on each rank, their sum, and two more layers."""

    inputs: Tensor
    """Tenths[row, rank, feature] that the policy does not see. There may be no features."""
    other_flips: Tensor | None
    """Cards[row, sample, turns ahead] to value in place of the flips in `inputs`."""
    own: Tensor
    hidden: Tensor
    bias: Tensor
    second: Tensor
    second_bias: Tensor
    last: Tensor
    last_bias: Tensor


class Trunk(nn.Module):
    """The same layers run on each rank. Each block adds the sum over the ranks to every rank."""

    compiled = False
    """Whether kernels/backprop.py runs it, which needs float32 on a CPU."""
    distinct: Tensor
    stand_ins: Tensor
    copies: Tensor

    def _add_trunk(self, inputs: int, width: int, depth: int, rules: CompleteRules) -> None:
        self.first = nn.Linear(inputs, width)
        self.own = nn.ModuleList(nn.Linear(width, width, bias=False) for _ in range(depth))
        self.pooled = nn.ModuleList(nn.Linear(width, width) for _ in range(depth))
        for weight in (self.first.weight, *self.own.parameters()):
            nn.init.orthogonal_(weight, gain=1.2)
        # The ranks that a short deck lacks are of two kinds, so only one of each is computed.
        present = {card.rank for card in rules.deck}
        kinds = [r if r in present else RANKS + (partner(r) == r) for r in range(RANKS)]
        _, distinct, stand_ins, copies = map(torch.tensor, np.unique(kinds, True, True, True))
        self._is_short = rules.is_short
        self.register_buffer("distinct", distinct, persistent=False)
        self.register_buffer("stand_ins", stand_ins, persistent=False)
        self.register_buffer("copies", copies.float(), persistent=False)

    def _run_trunk(
        self,
        tenths: Tensor,
        heads: tuple[Tensor, Tensor],
        used: int,
        card_values: Tensor | None = None,
        critic: CriticHead | None = None,
    ) -> tuple[Tensor, Tensor | None, Tensor | None]:
        """The first `used` outputs[row, head, rank] of the linear layer `heads`; the critic's
        values; and their means under its other flips.

        Given card_values[row or 1, card], each pair of heads is a base and a slope, and the outputs
        are base + slope x value, as [row, pair, card].
        """
        if self.compiled:
            return self._run_kernels(tenths, heads, used, card_values, critic)

        units = _linear_of_tenths(self._distinct(tenths), self.first.weight, self.first.bias).relu()
        for own, pooled in zip(self.own, self.pooled, strict=True):
            units = own(units).add_(pooled(self._sum_ranks(units) * POOLING).unsqueeze(1)).relu_()
        outputs = _linear(units, heads[0][:used], heads[1][:used]).float().transpose(1, 2)
        if self._is_short:
            outputs = outputs[:, :, self.stand_ins]
        if card_values is not None:
            bases, slopes = outputs[:, 0::2, :, None], outputs[:, 1::2, :, None]
            outputs = (bases + slopes * (card_values.view(-1, 1, RANKS, 4) / ONE)).flatten(2)
        if critic is None:
            return outputs, None, None
        seen = functional.linear(units, critic.own)
        values, means = self._values(seen, critic.inputs, critic), None
        if critic.other_flips is not None and card_values is not None:
            shown = (
                _showing(flips, critic.inputs, card_values)
                for flips in critic.other_flips.unbind(1)
            )
            means = torch.stack([self._values(seen, each, critic) for each in shown]).mean(dim=0)
        return outputs, values, means

    def _values(self, seen: Tensor, hidden: Tensor, critic: CriticHead) -> Tensor:
        rest = critic.bias
        if hidden.shape[2]:
            rest = _linear_of_tenths(self._distinct(hidden), critic.hidden, critic.bias)
        summed = self._sum_ranks((seen + rest).relu_())
        second = functional.linear(summed, critic.second, critic.second_bias).relu_()
        return functional.linear(second, critic.last, critic.last_bias).float()[:, 0]

    def _distinct(self, by_rank: Tensor) -> Tensor:
        return by_rank[:, self.distinct] if self._is_short else by_rank

    def _sum_ranks(self, units: Tensor) -> Tensor:
        return (units * self.copies[:, None] if self._is_short else units).sum(1)

    def _run_kernels(
        self,
        tenths: Tensor,
        heads: tuple[Tensor, Tensor],
        used: int,
        card_values: Tensor | None,
        critic: CriticHead | None,
    ) -> tuple[Tensor, Tensor | None, Tensor | None]:
        hidden, flips, *of_critic = critic or (tenths[:, :, :0], None, *_NO_CRITIC)
        first, pooled = self.first, list(self.pooled)
        blocks = [each.weight for each in (*self.own, *pooled)] + [each.bias for each in pooled]
        tensors: Any = first.weight, first.bias, *blocks, *heads, *of_critic
        known, addresses = _compiled_trunks.setdefault(self, {}), [t.data_ptr() for t in tensors]
        trunk, weights, last_addresses = known.get(bool(critic), (None, [], []))
        if addresses != last_addresses:  # Otherwise the last arrays still view the weights.
            weights = [each.detach().numpy() for each in tensors]
        trunk = trunk or CompiledTrunk(weights, len(pooled), self.stand_ins.numpy())
        known[bool(critic)] = trunk, weights, addresses

        card_values = _NO_CARD_VALUES if card_values is None else card_values
        flips = _NO_FLIPS if flips is None else flips
        given = self._distinct(tenths), self._distinct(hidden), card_values, flips
        inputs = Inputs(*(each.contiguous().numpy() for each in given))
        *arrays, means, kept = trunk.forward(weights, inputs, used, torch.is_grad_enabled())
        if torch.is_grad_enabled():
            backward = partial(trunk.backward, weights, inputs, kept)
            outputs, values = _Recorded.apply(arrays, backward, *tensors)
        else:
            outputs, values = map(torch.from_numpy, arrays)
        return (
            outputs,
            values if critic else None,
            torch.from_numpy(means) if flips is not _NO_FLIPS else None,
        )


class _Recorded(torch.autograd.Function):
    """Puts arrays into autograd's graph, given the function that differentiates them."""

    @staticmethod
    def forward(context: Any, *arguments: Any) -> tuple[Tensor, ...]:
        outputs, context.differentiate = arguments[:2]
        return tuple(map(torch.from_numpy, outputs))

    @staticmethod
    def backward(context: Any, *d_outputs: Any) -> tuple[Tensor | None, ...]:
        gradients = context.differentiate(*(each.contiguous().numpy() for each in d_outputs))
        return None, None, *map(torch.from_numpy, gradients)


def _showing(flips: Tensor, hidden: Tensor, card_values: Tensor) -> Tensor:
    """The hidden features, had flips[row, turns ahead] come in place of the real ones."""
    own, (rows, players) = hidden.chunk(2, dim=2)[0].clone(), flips.shape
    own[:, :, flip_column(players, 0) :] = 0
    values = (2 * card_values.expand(rows, -1).gather(1, flips.long()).long()).clamp(max=127)
    for ahead in range(players):
        at, column = (torch.arange(rows), flips[:, ahead].long() // 4), flip_column(players, ahead)
        own[*at, column], own[*at, column + 1] = FLIP_MARK, values[:, ahead].to(own.dtype)
    return torch.cat([own, own[:, _PARTNERS]], dim=2)


def _linear_of_tenths(tenths: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
    """Scaling the weights is far cheaper than scaling the batch."""
    device = tenths.device.type
    reduced = device in ("cpu", "cuda") and torch.is_autocast_enabled(device)
    return _linear(tenths.to(torch.bfloat16 if reduced else torch.float32), weight / ONE, bias)


def _linear(inputs: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
    """On a GPU both sides are padded: its matrix units take only multiples of 8."""
    if not inputs.is_cuda:
        return functional.linear(inputs, weight, bias)
    more_out, more_in = (-side % _GPU_ALIGNMENT for side in weight.shape)
    inputs = functional.pad(inputs, (0, more_in)) if more_in else inputs
    padded = functional.pad(weight, (0, more_in, 0, more_out)), functional.pad(bias, (0, more_out))
    outputs = functional.linear(inputs, *padded)
    return outputs[..., : len(weight)] if more_out else outputs

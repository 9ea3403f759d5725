"""The forward and backward passes of models/trunk.py over a batch, for learning on a CPU.

A few rows at a time go through all the layers, so that their activations stay in the cache. An
axis called "row x rank" lists each row's ranks in turn.
"""

from collections.abc import Container
from typing import NamedTuple

import numpy as np

from chinese_ten_env.engine.jit import kernel
from chinese_ten_env.engine.matching import RANKS
from chinese_ten_env.engine.state import Array

from .critic import MOST_FLIP_SAMPLES, sum_ranks_with_flips
from .dense import LANES, LINEAR, RELU, aligned, aligned_empty, dot, product
from .hidden import flip_column
from .network import POOLING
from .tenths import ONE

_CHUNK = 12
_ROW_BY_ROW = ("heads", "last")
"""These have too few outputs for `product`, and so are not transposed."""


class Parameters(NamedTuple):
    """Outputs are padded to a multiple of LANES. Without a critic head, its seven are empty."""

    first: Array
    first_bias: Array
    own: Array  # [block, ...], as are the next two
    pooled: Array
    pooled_bias: Array
    heads: Array
    heads_bias: Array
    critic_own: Array
    critic_hidden: Array
    critic_bias: Array
    second: Array
    second_bias: Array
    last: Array
    last_bias: Array


class Activations(NamedTuple):
    units: Array  # [block + 1, row x rank, width]
    pooled: Array  # [block, row, width]
    critic: Array  # [row x rank, critic's width]
    summed: Array  # [row, critic's width]
    second: Array  # [row, 2 x critic's width]


class Inputs(NamedTuple):
    features: Array  # int8 tenths[row, distinct rank, feature]
    hidden: Array  # the same for the critic head
    card_values: Array  # tenths[row, card], or one row for all, or no rows for plain heads
    other_flips: Array  # [row, sample, turns ahead], or empty


class Scratch(NamedTuple):
    """For one chunk."""

    stand_ins: Array  # [rank]: the distinct rank that is computed in its place
    copies: Array  # [1, distinct rank]: how many ranks it stands for
    pooling: Array  # `copies` times POOLING
    features: Array  # [row x rank, feature]
    hidden: Array
    heads: Array  # [row x rank, head]
    bare: Array  # [row x rank, critic's width]: its first layer without the hidden features
    summed: Array  # [sample, critic's width]
    second: Array  # [sample, 2 x critic's width]
    context: Array  # [2, row, width]
    zeros: Array
    ones: Array  # [1, row x rank]


class CompiledTrunk:
    """Runs both passes for one thread. Each takes the weights anew, as a list in the order of
    `Parameters`, with an array for each block and with matrices as [output, input].
    """

    def __init__(self, weights: list[Array], depth: int, stand_ins: Array) -> None:
        self._net, self._net_views = _room_for(weights, depth, _ROW_BY_ROW)
        self._gradients, self._gradient_views = _room_for(weights, depth, _ROW_BY_ROW)
        self._as_given, self._as_given_views = _room_for(weights, depth, Parameters._fields)
        copies = np.bincount(stand_ins)[None].astype(np.float32)
        net, size, width = self._net, _CHUNK * copies.size, len(self._net.first_bias)
        self._scratch = Scratch(
            stand_ins,
            copies,
            copies * np.float32(POOLING),
            np.empty((size, len(net.first)), np.float32),
            np.empty((size, len(net.critic_hidden)), np.float32),
            aligned_empty(size, len(net.heads_bias)),
            aligned_empty(size, len(net.critic_bias)),
            aligned_empty(MOST_FLIP_SAMPLES, len(net.critic_bias)),
            aligned_empty(MOST_FLIP_SAMPLES, len(net.second_bias)),
            aligned_empty(2, _CHUNK, width),
            aligned(np.zeros(max(width, len(net.second_bias)))),
            np.ones((1, size), np.float32),
        )
        self._chunk = self._activations(_CHUNK)

    def forward(
        self, weights: list[Array], inputs: Inputs, used: int, keep: bool
    ) -> tuple[Array, Array, Array, Activations]:
        """As `Trunk._run_trunk`. With `keep`, the activations are those that `backward` needs."""
        net, rows, ranks = self._net, len(inputs.features), self._scratch.copies.size
        expected = (rows, ranks, len(net.first)), (rows, ranks, len(net.critic_hidden))
        if (inputs.features.shape, inputs.hidden.shape) != expected:  # Kernels check no bounds.
            raise ValueError(f"Inputs of shape {inputs.features.shape} are not this network's.")
        for view, weight in zip(self._net_views, weights, strict=True):
            view[...] = weight
        shape = (used // 2, 4 * RANKS) if len(inputs.card_values) else (used, RANKS)
        outputs = np.empty((rows, *shape), np.float32)
        values, mean_values = np.zeros((2, rows), np.float32)
        kept = self._activations(rows) if keep else self._chunk
        _forward(net, self._scratch, inputs, kept, outputs, values, mean_values)
        return outputs, values, mean_values, kept

    def backward(
        self, weights: list[Array], inputs: Inputs, kept: Activations, *d_outputs: Array
    ) -> list[Array]:
        """The loss's gradients for the weights, from its gradients for the two outputs."""
        for view, weight in zip(self._as_given_views, weights, strict=True):
            view[...] = weight
        for part in self._gradients:
            part.fill(0)
        d_heads, d_values = d_outputs
        shared = self._as_given, self._scratch, inputs, kept
        _backward(*shared, d_heads, d_values[:, None], self._chunk, self._gradients)
        return [view.copy() for view in self._gradient_views]

    def _activations(self, rows: int) -> Activations:
        net, ranks = self._net, self._scratch.copies.size
        depth, width = net.pooled_bias.shape
        return Activations(
            aligned_empty(depth + 1, rows * ranks, width),
            aligned_empty(depth, rows, width),
            aligned_empty(rows * ranks, len(net.critic_bias)),
            aligned_empty(rows, len(net.critic_bias)),
            aligned_empty(rows, len(net.second_bias)),
        )


def _room_for(
    weights: list[Array], depth: int, as_given: Container[str]
) -> tuple[Parameters, list[Array]]:
    """Zeros, transposed unless named in `as_given`, and a view of them like each of `weights`."""
    arrays, views = [], list[Array]()
    for name in Parameters._fields:
        per_block, transposed = name in ("own", "pooled", "pooled_bias"), name not in as_given
        outputs, *inputs = weights[len(views)].shape
        shape = outputs + -outputs % LANES, *inputs
        stack = aligned(
            np.zeros((depth if per_block else 1, *(shape[::-1] if transposed else shape)))
        )
        arrays.append(stack if per_block else stack[0])
        views += [(each.T if transposed else each)[:outputs] for each in stack]
    return Parameters(*arrays), views


@kernel
def _forward(
    net: Parameters,
    scratch: Scratch,
    inputs: Inputs,
    kept: Activations,
    outputs: Array,
    values: Array,
    mean_values: Array,
) -> None:
    """`net` is transposed. `kept` has room for all the rows, or else for one chunk."""
    ranks = inputs.features.shape[1]
    for first in range(0, len(outputs), _CHUNK):
        rows = min(_CHUNK, len(outputs) - first)
        chunk, at = slice(first, first + rows), first if kept.pooled.shape[1] > _CHUNK else 0
        by_row, by_rank = slice(at, at + rows), slice(at * ranks, (at + rows) * ranks)

        units = kept.units[0][by_rank]
        _from_tenths(inputs.features[chunk], scratch.features)
        product(net.first_bias, scratch.features[: len(units)], net.first, units, RELU)
        for block in range(len(net.own)):
            pooled, context = kept.pooled[block][by_row], scratch.context[0]
            _sum_ranks(scratch.pooling, units, pooled, scratch.zeros)
            product(net.pooled_bias[block], pooled, net.pooled[block], context, LINEAR)
            after = kept.units[block + 1][by_rank]
            for rank in range(ranks):
                product(context, units[rank::ranks], net.own[block], after[rank::ranks], RELU)
            units = after

        _write_outputs(net, units, scratch, inputs.card_values, first, outputs[chunk])

        if len(net.critic_bias):
            critic = kept.critic[by_rank]
            _from_tenths(inputs.hidden[chunk], scratch.hidden)
            product(net.critic_bias, units, net.critic_own, scratch.bare, LINEAR)
            product(scratch.bare, scratch.hidden[: len(units)], net.critic_hidden, critic, RELU)
            summed, second = kept.summed[by_row], kept.second[by_row]
            _sum_ranks(scratch.copies, critic, summed, scratch.zeros)
            product(net.second_bias, summed, net.second, second, RELU)
            for row in range(rows):
                values[first + row] = net.last_bias[0] + dot(second[row], net.last[0])
            if inputs.other_flips.size:
                _mean_over_flips(net, scratch, inputs, first, mean_values[chunk])


@kernel
def _mean_over_flips(
    net: Parameters, scratch: Scratch, inputs: Inputs, first: int, out: Array
) -> None:
    samples, players = inputs.other_flips.shape[1:]
    ranks, half = scratch.copies.size, len(net.critic_hidden) // 2
    bare, hidden = scratch.bare[: len(out) * ranks], scratch.hidden[: len(out) * ranks]
    for start in range(0, 2 * half, half):  # Add the hands: a rank's own, then its partner's.
        stop = start + flip_column(players, 0)
        product(bare, hidden[:, start:stop], net.critic_hidden[start:stop], bare, LINEAR)
    for row in range(len(out)):
        values = inputs.card_values[min(first + row, len(inputs.card_values) - 1)]
        own, flips = bare[row * ranks : (row + 1) * ranks], inputs.other_flips[first + row]
        summed, spare = scratch.summed[:samples], scratch.second[0]
        sum_ranks_with_flips(net.critic_hidden, scratch, values, own, flips, summed, spare)
        product(net.second_bias, summed, net.second, scratch.second, RELU)
        total = np.float32(0)
        for sample in range(samples):
            total += dot(scratch.second[sample], net.last[0])
        out[row] = net.last_bias[0] + total / samples


@kernel
def _backward(
    net: Parameters,
    scratch: Scratch,
    inputs: Inputs,
    kept: Activations,
    d_outputs: Array,
    d_values: Array,
    d_kept: Activations,
    gradients: Parameters,
) -> None:
    """Add to `gradients`, which are transposed. d_x is the loss's gradient for x."""
    ranks, depth = inputs.features.shape[1], len(net.own)
    for first in range(0, len(d_outputs), _CHUNK):
        rows = min(_CHUNK, len(d_outputs) - first)
        by_row, by_rank = slice(first, first + rows), slice(first * ranks, (first + rows) * ranks)
        units, d_units = kept.units[depth][by_rank], d_kept.units[depth][: rows * ranks]

        d_heads = scratch.heads[: len(units)]
        used = _back_from_outputs(scratch, inputs.card_values, first, d_outputs[by_row])
        _add_gradient(d_heads[:, :used], units, gradients.heads)
        _add_bias_gradient(d_heads, gradients.heads_bias, scratch.ones)
        product(scratch.zeros, d_heads[:, :used], net.heads, d_units, LINEAR)

        if len(net.critic_bias):
            d_last, d_second = d_values[by_row], d_kept.second[:rows]
            d_summed, d_critic = d_kept.summed[:rows], d_kept.critic[: len(units)]
            for row in range(rows):
                gradients.last_bias[0] += d_last[row, 0]
            _add_gradient(d_last, kept.second[by_row], gradients.last)
            product(scratch.zeros, d_last, net.last, d_second, LINEAR)
            _back_through_relu(d_second, kept.second[by_row])
            _add_gradient(kept.summed[by_row], d_second, gradients.second)
            _add_bias_gradient(d_second, gradients.second_bias, scratch.ones)
            product(scratch.zeros, d_second, net.second, d_summed, LINEAR)
            _spread_over_ranks(scratch.copies, d_summed, d_critic, scratch.zeros)
            _back_through_relu(d_critic, kept.critic[by_rank])
            _from_tenths(inputs.hidden[by_row], scratch.hidden)
            _add_gradient(scratch.hidden[: len(units)], d_critic, gradients.critic_hidden)
            _add_gradient(units, d_critic, gradients.critic_own)
            _add_bias_gradient(d_critic, gradients.critic_bias, scratch.ones)
            product(d_units, d_critic, net.critic_own, d_units, LINEAR)

        d_context, d_pooled = scratch.context[0][:rows], scratch.context[1][:rows]
        for block in range(depth - 1, -1, -1):
            _back_through_relu(d_units, units)
            units, d_earlier = kept.units[block][by_rank], d_kept.units[block][: len(units)]
            _add_gradient(units, d_units, gradients.own[block])
            _sum_ranks(scratch.ones[:, :ranks], d_units, d_context, scratch.zeros)
            _add_gradient(kept.pooled[block][by_row], d_context, gradients.pooled[block])
            _add_bias_gradient(d_context, gradients.pooled_bias[block], scratch.ones)
            product(scratch.zeros, d_context, net.pooled[block], d_pooled, LINEAR)
            _spread_over_ranks(scratch.pooling, d_pooled, d_earlier, scratch.zeros)
            product(d_earlier, d_units, net.own[block], d_earlier, LINEAR)
            d_units = d_earlier

        _back_through_relu(d_units, units)
        _from_tenths(inputs.features[by_row], scratch.features)
        _add_gradient(scratch.features[: len(units)], d_units, gradients.first)
        _add_bias_gradient(d_units, gradients.first_bias, scratch.ones)


@kernel
def _write_outputs(
    net: Parameters, units: Array, scratch: Scratch, card_values: Array, first: int, out: Array
) -> None:
    """The heads as they are, or base + slope x value for each pair of them."""
    ranks, step = scratch.copies.size, 2 if len(card_values) else 1
    for index in range(out.shape[1]):
        head = step * index
        bases, slopes = net.heads[head], net.heads[head + step - 1]
        for row in range(len(out)):
            for rank in range(RANKS):
                own = units[np.uint64(row * ranks + scratch.stand_ins[rank])]
                base = net.heads_bias[head] + dot(own, bases)
                if step == 1:
                    out[row, index, rank] = base
                    continue
                slope = (net.heads_bias[head + 1] + dot(own, slopes)) * np.float32(1 / ONE)
                values = card_values[np.uint64(min(first + row, len(card_values) - 1))]
                for card in range(4 * rank, 4 * rank + 4):
                    out[row, index, card] = base + slope * np.float32(values[card])


@kernel
def _back_from_outputs(scratch: Scratch, card_values: Array, first: int, d_out: Array) -> int:
    """From the outputs' gradients to the heads', in `scratch.heads`. Returns the heads used."""
    flat = scratch.heads.flat
    for index in range(scratch.heads.size):
        flat[index] = 0
    for row in range(len(d_out)):
        d_heads = scratch.heads[row * scratch.copies.size :]
        for index in range(d_out.shape[1]):
            own = d_out[row, index]
            if not len(card_values):
                for rank in range(RANKS):
                    d_heads[np.uint64(scratch.stand_ins[rank]), index] += own[rank]
                continue
            values = card_values[min(first + row, len(card_values) - 1)]
            for rank in range(RANKS):
                d_base = d_slope = np.float32(0)
                for suit in range(4):
                    d_base += own[4 * rank + suit]
                    d_slope += own[4 * rank + suit] * np.float32(values[4 * rank + suit])
                d_pair = d_heads[np.uint64(scratch.stand_ins[rank]), 2 * index :]
                d_pair[0] += d_base
                d_pair[1] += d_slope * np.float32(1 / ONE)
    return d_out.shape[1] * (2 if len(card_values) else 1)


@kernel
def _from_tenths(tenths: Array, out: Array) -> None:
    source, target = tenths.flat, out.flat
    for index in range(tenths.size):
        target[index] = source[index] * np.float32(1 / ONE)


@kernel
def _back_through_relu(gradients: Array, units: Array) -> None:
    target, source = gradients.flat, units.flat
    for index in range(units.size):
        target[index] = target[index] if source[index] > 0 else np.float32(0)


@kernel
def _sum_ranks(weights: Array, units: Array, out: Array, zeros: Array) -> None:
    ranks = weights.shape[1]
    for row in range(len(out)):
        product(zeros, weights, units[row * ranks : (row + 1) * ranks], out[row : row + 1], LINEAR)


@kernel
def _spread_over_ranks(weights: Array, sums: Array, out: Array, zeros: Array) -> None:
    """The backward pass of `_sum_ranks`."""
    ranks = weights.shape[1]
    for row in range(len(sums)):
        product(zeros, weights.T, sums[row : row + 1], out[row * ranks : (row + 1) * ranks], LINEAR)


@kernel
def _add_gradient(inputs: Array, d_outputs: Array, gradient: Array) -> None:
    product(gradient, inputs.T, d_outputs, gradient, LINEAR)


@kernel
def _add_bias_gradient(d_outputs: Array, gradient: Array, ones: Array) -> None:
    product(gradient, ones[:, : len(d_outputs)], d_outputs, gradient, LINEAR)

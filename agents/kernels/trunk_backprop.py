"""A trunk's forward and backward passes over a batch. They match models/trunk.py.

Rows go through all layers a few at a time, so that what they work on stays in the cache. In
[row x rank] arrays a row's ranks follow each other.
"""

from typing import Any, NamedTuple

import numpy as np

from chinese_ten_env.engine.jit import kernel
from chinese_ten_env.engine.matching import RANKS
from chinese_ten_env.engine.state import Array

from .products import product
from .tenths import ONE

CHUNK = 12
RELU, LINEAR = np.float32(0), np.float32(-np.inf)


class TrunkParameters(NamedTuple):
    """Matrices are [input, output], and `heads` a multiple of 16 wide. So are their gradients."""

    first: Array
    first_bias: Array
    own: Array  # [block, ...], as are the next two
    pooled: Array
    pooled_bias: Array
    heads: Array
    heads_bias: Array


class TrunkActivations(NamedTuple):
    units: Array  # [block + 1, row x rank, width]
    pooled: Array  # [block, row, width]


class TrunkScratch(NamedTuple):
    """For one chunk."""

    features: Array  # [row x rank, feature]
    context: Array  # [2, row, width]
    zeros: Array
    ones: Array  # [1, row x rank]


@kernel
def from_tenths(tenths: Array, out: Array) -> None:
    source, target = tenths.flat, out.flat
    for index in range(tenths.size):
        target[index] = source[index] * np.float32(1 / ONE)


@kernel
def gate(gradients: Array, units: Array) -> None:
    """Back through a ReLU."""
    target, source = gradients.flat, units.flat
    for index in range(units.size):
        target[index] = target[index] if source[index] > 0 else np.float32(0)


@kernel
def sum_ranks(weights: Array, units: Array, out: Array, zeros: Array) -> None:
    ranks = weights.shape[1]
    for row in range(len(out)):
        product(zeros, weights, units[row * ranks : (row + 1) * ranks], out[row : row + 1], LINEAR)


@kernel
def spread_over_ranks(weights: Array, sums: Array, out: Array, zeros: Array) -> None:
    """Back through `sum_ranks`."""
    ranks = weights.shape[1]
    for row in range(len(sums)):
        product(zeros, weights.T, sums[row : row + 1], out[row * ranks : (row + 1) * ranks], LINEAR)


@kernel
def add_gradient(inputs: Array, outputs: Array, gradient: Array) -> None:
    product(gradient, inputs.T, outputs, gradient, LINEAR)


@kernel
def add_bias_gradient(outputs: Array, gradient: Array, ones: Array) -> None:
    product(gradient, ones[:, : len(outputs)], outputs, gradient, LINEAR)


@kernel
def forward_chunk(net: Any, pooling: Array, work: Any, kept: Any, features: Array, at: int) -> None:
    """Leave the units in `kept`, from row `at` on."""
    rows, ranks = features.shape[:2]
    by_row, by_rank = slice(at, at + rows), slice(at * ranks, (at + rows) * ranks)
    from_tenths(features, work.features)
    units = kept.units[0][by_rank]
    product(net.first_bias, work.features[: len(units)], net.first, units, RELU)
    for block in range(len(net.own)):
        pooled, context = kept.pooled[block][by_row], work.context[0]
        sum_ranks(pooling, units, pooled, work.zeros)
        product(net.pooled_bias[block], pooled, net.pooled[block], context, LINEAR)
        after = kept.units[block + 1][by_rank]
        for rank in range(ranks):
            product(context, units[rank::ranks], net.own[block], after[rank::ranks], RELU)
        units = after


@kernel
def backward_chunk(
    net: Any,
    transposed: Any,
    pooling: Array,
    work: Any,
    kept: Any,
    features: Array,
    at: int,
    by: Any,
    gradients: Any,
) -> None:
    """Add to `gradients`, from those by the last units in `by`."""
    (rows, ranks), depth = features.shape[:2], len(net.own)
    by_row, by_rank = slice(at, at + rows), slice(at * ranks, (at + rows) * ranks)
    units, by_units = kept.units[depth][by_rank], by.units[depth][: rows * ranks]
    by_context, by_pooled = work.context[0][:rows], work.context[1][:rows]
    for block in range(depth - 1, -1, -1):
        gate(by_units, units)
        units, by_earlier = kept.units[block][by_rank], by.units[block][: len(units)]
        add_gradient(units, by_units, gradients.own[block])
        sum_ranks(work.ones[:, :ranks], by_units, by_context, work.zeros)
        add_gradient(kept.pooled[block][by_row], by_context, gradients.pooled[block])
        add_bias_gradient(by_context, gradients.pooled_bias[block], work.ones)
        product(work.zeros, by_context, transposed.pooled[block], by_pooled, LINEAR)
        spread_over_ranks(pooling, by_pooled, by_earlier, work.zeros)
        product(by_earlier, by_units, transposed.own[block], by_earlier, LINEAR)
        by_units = by_earlier
    gate(by_units, units)
    from_tenths(features, work.features)
    add_gradient(work.features[: len(units)], by_units, gradients.first)
    add_bias_gradient(by_units, gradients.first_bias, work.ones)


@kernel
def forward_to_heads(
    net: TrunkParameters,
    pooling: Array,
    work: TrunkScratch,
    kept: TrunkActivations,
    features: Array,
    heads: Array,
) -> None:
    """Fill heads[row x rank]. `kept` has room for one chunk or, to go backward, for all rows."""
    for first in range(0, len(features), CHUNK):
        at = first if kept.pooled.shape[1] > CHUNK else 0
        chunk = features[first : first + CHUNK]
        forward_chunk(net, pooling, work, kept, chunk, at)
        units = kept.units[len(net.own)][at * RANKS : (at + len(chunk)) * RANKS]
        product(net.heads_bias, units, net.heads, heads[first * RANKS :], LINEAR)


@kernel
def backward_from_heads(
    net: TrunkParameters,
    transposed: TrunkParameters,
    pooling: Array,
    work: TrunkScratch,
    kept: TrunkActivations,
    features: Array,
    by_heads: Array,
    by: TrunkActivations,
    gradients: TrunkParameters,
) -> None:
    depth, used = len(net.own), len(transposed.heads)
    for first in range(0, len(features), CHUNK):
        by_rank = slice(first * RANKS, min(first + CHUNK, len(features)) * RANKS)
        given = by_heads[by_rank]
        add_gradient(kept.units[depth][by_rank], given, gradients.heads)
        add_bias_gradient(given, gradients.heads_bias, work.ones)
        product(work.zeros, given[:, :used], transposed.heads, by.units[depth], LINEAR)
        chunk = features[first : first + CHUNK]
        backward_chunk(net, transposed, pooling, work, kept, chunk, first, by, gradients)

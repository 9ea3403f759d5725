"""The rank network's forward and backward passes over a batch. They match models/rank_network.py.

Rows go through all layers a few at a time, so that what they work on stays in the cache.
"""

from typing import NamedTuple

import numpy as np

from chinese_ten_env.engine.jit import inline_kernel, kernel
from chinese_ten_env.engine.matching import RANKS
from chinese_ten_env.engine.state import Array

from .hidden import flip_column
from .other_flips import sum_samples
from .products import dot, product
from .tenths import ONE

CHUNK = 12
MOST_FLIP_SAMPLES = 32
_RELU, _LINEAR = np.float32(0), np.float32(-np.inf)


class Parameters(NamedTuple):
    """Matrices are [input, output], but for `heads` and `last`. Gradients have the same shapes."""

    first: Array
    first_bias: Array
    own: Array  # [block, ...], as are the next two
    pooled: Array
    pooled_bias: Array
    heads: Array
    heads_bias: Array
    critic_own: Array
    critic_hidden: Array  # It has no rows where the critic sees no hidden cards.
    critic_bias: Array
    second: Array
    second_bias: Array
    last: Array
    last_bias: Array


class Deck(NamedTuple):
    """A short deck's absent ranks are alike, and are worked out once."""

    values: Array  # [card]
    alike: Array  # [rank]: the distinct rank that stands for it
    copies: Array  # [1, distinct rank]
    pooling: Array  # `copies` times POOLING


class Activations(NamedTuple):
    """In [row x rank] arrays a row's ranks follow each other."""

    units: Array  # [block + 1, row x rank, width]
    pooled: Array  # [block, row, width]
    known: Array  # [row x rank, critic width]
    summed: Array  # [row, critic width]
    second: Array  # [row, 2 x critic width]


class Scratch(NamedTuple):
    """For one chunk."""

    features: Array  # [row x rank, feature]
    hidden: Array
    heads: Array  # [row x rank, head]
    context: Array  # [2, row, width]
    known: Array  # [row x rank, critic width]
    summed: Array  # [sample, critic width]
    second: Array  # [sample, 2 x critic width]
    zeros: Array
    ones: Array  # [1, row x rank]


@kernel
def _from_tenths(tenths: Array, out: Array) -> None:
    source, target = tenths.flat, out.flat
    for index in range(tenths.size):
        target[index] = source[index] * np.float32(1 / ONE)


@kernel
def _gate(gradients: Array, units: Array) -> None:
    """Back through a ReLU."""
    target, source = gradients.flat, units.flat
    for index in range(units.size):
        target[index] = target[index] if source[index] > 0 else np.float32(0)


@kernel
def _sum_ranks(weights: Array, units: Array, out: Array, zeros: Array) -> None:
    ranks = weights.shape[1]
    for row in range(len(out)):
        product(zeros, weights, units[row * ranks : (row + 1) * ranks], out[row : row + 1], _LINEAR)


@kernel
def _spread_over_ranks(weights: Array, sums: Array, out: Array, zeros: Array) -> None:
    """Back through `_sum_ranks`."""
    ranks = weights.shape[1]
    for row in range(len(sums)):
        product(
            zeros, weights.T, sums[row : row + 1], out[row * ranks : (row + 1) * ranks], _LINEAR
        )


@kernel
def _add_gradient(inputs: Array, outputs: Array, gradient: Array) -> None:
    product(gradient, inputs.T, outputs, gradient, _LINEAR)


@kernel
def _add_bias_gradient(outputs: Array, gradient: Array, ones: Array) -> None:
    product(gradient, ones[:, : len(outputs)], outputs, gradient, _LINEAR)


@kernel
def forward(
    net: Parameters,
    deck: Deck,
    work: Scratch,
    kept: Activations,
    features: Array,
    hidden: Array,
    flips: Array,
    logits: Array,
    values: Array,
    usual: Array,
) -> None:
    """Fill logits[row, place, card], and `values` unless it is empty.

    Given other flips[row, sample, turns ahead], `usual` gets each row's mean value under them.
    `kept` has room for one chunk or, if `backward` is to follow, for all rows.
    """
    ranks = features.shape[1]
    for first in range(0, len(features), CHUNK):
        rows = min(CHUNK, len(features) - first)
        at = first if len(kept.summed) > CHUNK else 0
        by_row, by_rank = slice(at, at + rows), slice(at * ranks, (at + rows) * ranks)

        _from_tenths(features[first : first + rows], work.features)
        units = kept.units[0][by_rank]
        product(net.first_bias, work.features[: len(units)], net.first, units, _RELU)
        for block in range(len(net.own)):
            pooled, context = kept.pooled[block][by_row], work.context[0]
            _sum_ranks(deck.pooling, units, pooled, work.zeros)
            product(net.pooled_bias[block], pooled, net.pooled[block], context, _LINEAR)
            after = kept.units[block + 1][by_rank]
            for rank in range(ranks):
                product(context, units[rank::ranks], net.own[block], after[rank::ranks], _RELU)
            units = after
        _write_logits(net, deck, units, logits[first : first + rows])

        if len(values):
            known, summed, second = kept.known[by_rank], kept.summed[by_row], kept.second[by_row]
            _from_tenths(hidden[first : first + rows], work.hidden)
            product(net.critic_bias, units, net.critic_own, work.known[: len(units)], _LINEAR)
            product(work.known, work.hidden[: len(units)], net.critic_hidden, known, _RELU)
            _sum_ranks(deck.copies, known, summed, work.zeros)
            product(net.second_bias, summed, net.second, second, _RELU)
            for row in range(rows):
                values[first + row] = net.last_bias[0] + dot(second[row], net.last[0])
            if flips.size:
                _mean_over_flips(net, deck, work, flips[first : first + rows], usual[first:])


@kernel
def _mean_over_flips(net: Parameters, deck: Deck, work: Scratch, flips: Array, out: Array) -> None:
    """A flip changes only its own rank and the matching one, so the others' sum is kept."""
    (rows, samples, players), ranks = flips.shape, deck.copies.shape[1]
    bare, hidden = work.known[: rows * ranks], work.hidden[: rows * ranks]
    hands, half = flip_column(players, 0), hidden.shape[1] // 2
    for start in range(0, 2 * half, half):
        stop = start + hands
        product(bare, hidden[:, start:stop], net.critic_hidden[start:stop], bare, _LINEAR)
    for row in range(rows):
        own = bare[row * ranks : (row + 1) * ranks]
        sum_samples(net.critic_hidden, deck, own, flips[row], work.summed, work.second[0])
        product(net.second_bias, work.summed[:samples], net.second, work.second, _RELU)
        total = np.float32(0)
        for sample in range(samples):
            total += dot(work.second[sample], net.last[0])
        out[row] = net.last_bias[0] + total / samples


@inline_kernel
def _write_logits(net: Parameters, deck: Deck, units: Array, logits: Array) -> None:
    ranks = deck.copies.shape[1]
    for place in range(logits.shape[1]):
        bases, slopes = net.heads[2 * place], net.heads[2 * place + 1]
        for row in range(len(logits)):
            for rank in range(RANKS):
                own = units[np.uint64(row * ranks + deck.alike[rank])]
                base = net.heads_bias[2 * place] + dot(own, bases)
                slope = net.heads_bias[2 * place + 1] + dot(own, slopes)
                for card in range(4 * rank, 4 * rank + 4):
                    logits[row, place, card] = base + slope * deck.values[card]


@kernel
def backward(
    net: Parameters,
    transposed: Parameters,
    deck: Deck,
    work: Scratch,
    kept: Activations,
    features: Array,
    hidden: Array,
    by_logits: Array,
    by_values: Array,
    by: Activations,
    gradients: Parameters,
) -> None:
    """Add to `gradients`, from those by the logits and, unless it is empty, by the values.

    `by` has room for one chunk's gradients by the activations.
    """
    ranks, depth = features.shape[1], len(net.own)
    for first in range(0, len(features), CHUNK):
        rows = min(CHUNK, len(features) - first)
        by_row, by_rank = slice(first, first + rows), slice(first * ranks, (first + rows) * ranks)
        units, by_units = kept.units[depth][by_rank], by.units[depth][: rows * ranks]

        by_heads = work.heads[: len(units)]
        _back_from_logits(deck, by_logits[by_row], by_heads, gradients.heads_bias)
        _add_gradient(by_heads, units, gradients.heads)
        product(work.zeros, by_heads, net.heads, by_units, _LINEAR)

        if len(by_values):
            known, second = kept.known[by_rank], kept.second[by_row]
            by_known, by_second = by.known[: len(units)], by.second[:rows]
            by_value = by_values[by_row]
            for row in range(rows):
                gradients.last_bias[0] += by_value[row, 0]
            _add_gradient(by_value, second, gradients.last)
            product(work.zeros, by_value, net.last, by_second, _LINEAR)
            _gate(by_second, second)
            _add_gradient(kept.summed[by_row], by_second, gradients.second)
            _add_bias_gradient(by_second, gradients.second_bias, work.ones)
            product(work.zeros, by_second, transposed.second, by.summed, _LINEAR)
            _spread_over_ranks(deck.copies, by.summed[:rows], by_known, work.zeros)
            _gate(by_known, known)
            _from_tenths(hidden[by_row], work.hidden)
            _add_gradient(work.hidden[: len(units)], by_known, gradients.critic_hidden)
            _add_gradient(units, by_known, gradients.critic_own)
            _add_bias_gradient(by_known, gradients.critic_bias, work.ones)
            product(by_units, by_known, transposed.critic_own, by_units, _LINEAR)

        by_context, by_pooled = work.context[0][:rows], work.context[1][:rows]
        for block in range(depth - 1, -1, -1):
            _gate(by_units, units)
            units, by_earlier = kept.units[block][by_rank], by.units[block][: len(units)]
            _add_gradient(units, by_units, gradients.own[block])
            _sum_ranks(work.ones[:, :ranks], by_units, by_context, work.zeros)
            _add_gradient(kept.pooled[block][by_row], by_context, gradients.pooled[block])
            _add_bias_gradient(by_context, gradients.pooled_bias[block], work.ones)
            product(work.zeros, by_context, transposed.pooled[block], by_pooled, _LINEAR)
            _spread_over_ranks(deck.pooling, by_pooled, by_earlier, work.zeros)
            product(by_earlier, by_units, transposed.own[block], by_earlier, _LINEAR)
            by_units = by_earlier

        _gate(by_units, units)
        _from_tenths(features[by_row], work.features)
        _add_gradient(work.features[: len(units)], by_units, gradients.first)
        _add_bias_gradient(by_units, gradients.first_bias, work.ones)


@inline_kernel
def _back_from_logits(deck: Deck, by_logits: Array, by_heads: Array, by_bias: Array) -> None:
    ranks, flat = deck.copies.shape[1], by_heads.flat
    for index in range(by_heads.size):
        flat[index] = 0
    for place in range(by_logits.shape[1]):
        for row in range(len(by_logits)):
            bases = slopes = np.float32(0)
            for rank in range(RANKS):
                base = slope = np.float32(0)
                for card in range(4 * rank, 4 * rank + 4):
                    base += by_logits[row, place, card]
                    slope += by_logits[row, place, card] * deck.values[card]
                own = np.uint64(row * ranks + deck.alike[rank])
                by_heads[own, 2 * place] += base
                by_heads[own, 2 * place + 1] += slope
                bases, slopes = bases + base, slopes + slope
            by_bias[2 * place] += bases
            by_bias[2 * place + 1] += slopes

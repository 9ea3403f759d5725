"""The rank network's forward and backward passes over a batch, as in models/rank_network.py."""

from typing import NamedTuple

import numpy as np

from chinese_ten_env.engine.jit import inline_kernel, kernel
from chinese_ten_env.engine.matching import RANKS
from chinese_ten_env.engine.state import Array

from .hidden import flip_column
from .other_flips import sum_samples
from .products import dot, product
from .trunk_backprop import (
    CHUNK,
    LINEAR,
    RELU,
    add_bias_gradient,
    add_gradient,
    backward_chunk,
    forward_chunk,
    from_tenths,
    gate,
    spread_over_ranks,
    sum_ranks,
)

MOST_FLIP_SAMPLES = 32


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

        forward_chunk(net, deck.pooling, work, kept, features[first : first + rows], at)
        units = kept.units[len(net.own)][by_rank]
        _write_logits(net, deck, units, logits[first : first + rows])

        if len(values):
            known, summed, second = kept.known[by_rank], kept.summed[by_row], kept.second[by_row]
            from_tenths(hidden[first : first + rows], work.hidden)
            product(net.critic_bias, units, net.critic_own, work.known[: len(units)], LINEAR)
            product(work.known, work.hidden[: len(units)], net.critic_hidden, known, RELU)
            sum_ranks(deck.copies, known, summed, work.zeros)
            product(net.second_bias, summed, net.second, second, RELU)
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
        product(bare, hidden[:, start:stop], net.critic_hidden[start:stop], bare, LINEAR)
    for row in range(rows):
        own = bare[row * ranks : (row + 1) * ranks]
        sum_samples(net.critic_hidden, deck, own, flips[row], work.summed, work.second[0])
        product(net.second_bias, work.summed[:samples], net.second, work.second, RELU)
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
        add_gradient(by_heads, units, gradients.heads)
        product(work.zeros, by_heads, net.heads, by_units, LINEAR)

        if len(by_values):
            known, second = kept.known[by_rank], kept.second[by_row]
            by_known, by_second = by.known[: len(units)], by.second[:rows]
            by_value = by_values[by_row]
            for row in range(rows):
                gradients.last_bias[0] += by_value[row, 0]
            add_gradient(by_value, second, gradients.last)
            product(work.zeros, by_value, net.last, by_second, LINEAR)
            gate(by_second, second)
            add_gradient(kept.summed[by_row], by_second, gradients.second)
            add_bias_gradient(by_second, gradients.second_bias, work.ones)
            product(work.zeros, by_second, transposed.second, by.summed, LINEAR)
            spread_over_ranks(deck.copies, by.summed[:rows], by_known, work.zeros)
            gate(by_known, known)
            from_tenths(hidden[by_row], work.hidden)
            add_gradient(work.hidden[: len(units)], by_known, gradients.critic_hidden)
            add_gradient(units, by_known, gradients.critic_own)
            add_bias_gradient(by_known, gradients.critic_bias, work.ones)
            product(by_units, by_known, transposed.critic_own, by_units, LINEAR)

        chunk = features[by_row]
        backward_chunk(net, transposed, deck.pooling, work, kept, chunk, first, by, gradients)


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

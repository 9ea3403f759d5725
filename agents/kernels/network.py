"""The rank network without torch. models/rank_network.py has the same network, for learning."""

from typing import Any, NamedTuple

import numpy as np

from chinese_ten_env.engine.intrinsics import lowest, read_cards
from chinese_ten_env.engine.jit import float_kernel, inline_kernel, kernel
from chinese_ten_env.engine.matching import RANKS
from chinese_ten_env.engine.reading import read_observation
from chinese_ten_env.engine.rng import draw_fraction
from chinese_ten_env.engine.state import NO_CARD, NOBODY, Array, Setup, State
from chinese_ten_env.engine.turns import legal_cards

from .dense import aligned_empty, layer, linear_row, sum_of_ranks
from .features import VALUES, distinct_choices, make_scratch, write_features
from .tenths import ONE

POOLING = 0.2
"""Scales the sum over the ranks."""
POOLED: Any = np.bool_(True)
"""For a plain True, Numba would compile `run_layers` once more."""


class Layers(NamedTuple):
    """Float32 weights; all but `heads` as [input, output]. The width is a multiple of 16."""

    first: Array
    first_bias: Array
    own: Array  # [block, ...]: from a rank's own units
    pooled: Array  # [block, ...]: from the sum over the ranks, scaled by POOLING
    pooled_bias: Array
    heads: Array  # [head, width]: a base and a slope by value, for the policy and each other hand
    heads_bias: Array


class Workspace(NamedTuple):
    features: Array
    scratch: Array
    inputs: Array
    units: Array  # [block, rank, width]
    pooled: Array
    contexts: Array  # [block, width]: the pooled term that each rank gets


def make_workspace(layers: Layers, skipped: int = 0) -> Workspace:
    """`features` has room for the layers' inputs, less the first `skipped` of them."""
    inputs, width = layers.first.shape
    return Workspace(
        np.empty((RANKS, inputs - skipped), np.int8),
        make_scratch(),
        np.empty((RANKS, inputs), np.float32),
        aligned_empty(len(layers.own) + 1, RANKS, width),
        aligned_empty(width),
        aligned_empty(len(layers.own), width),
    )


@inline_kernel
def write_inputs(tenths: Array, inputs: Array, start: int) -> None:
    for rank in range(RANKS):
        row = inputs[rank, start:]
        for column in range(tenths.shape[1]):
            row[column] = tenths[rank, column] * np.float32(1 / ONE)


@float_kernel
def run_layers(layers: Layers, work: Workspace, pools: bool) -> None:
    """From `work.inputs` to `work.units[-1]`. If not `pools`, it reuses `work.contexts`."""
    layer(work.inputs, layers.first, layers.first_bias, work.units[0])
    for block in range(len(layers.own)):
        units, context = work.units[block], work.contexts[block]
        if pools:
            sum_of_ranks(units, work.pooled)
            linear_row(work.pooled, layers.pooled[block], layers.pooled_bias[block], context)
        layer(units, layers.own[block], context, work.units[block + 1])


@kernel
def run_trunk(game: State, setup: Setup, layers: Layers, work: Workspace) -> None:
    """Leave each rank's units, as the mover sees the game, in `work.units[-1]`."""
    write_features(game, setup, work.features, work.scratch)
    write_inputs(work.features, work.inputs, 0)
    run_layers(layers, work, POOLED)


@float_kernel
def card_logit(layers: Layers, work: Workspace, place: int, card: int) -> float:
    """After `run_trunk`: the logit of playing `card` (place 0), or of `place` holding it."""
    units = work.units[len(layers.own), card >> 2]
    base, slope = layers.heads_bias[2 * place], layers.heads_bias[2 * place + 1]
    bases, slopes = layers.heads[2 * place], layers.heads[2 * place + 1]
    for unit in range(len(units)):
        base += bases[unit] * units[unit]
        slope += slopes[unit] * units[unit]
    return base + slope * work.scratch[VALUES, card] / ONE


@inline_kernel
def likeliest_card(layers: Layers, work: Workspace, choices: int) -> int:
    """After `run_trunk`."""
    best, highest = lowest(choices), -np.inf
    while choices:
        card = lowest(choices)
        choices &= choices - 1
        logit = card_logit(layers, work, 0, card)
        if logit > highest:
            best, highest = card, logit
    return best


@inline_kernel
def network_choice(game: State, setup: Setup, layers: Layers, work: Workspace) -> int:
    choices = distinct_choices(game, setup)
    if not choices & (choices - 1):
        return lowest(choices)
    run_trunk(game, setup, layers, work)
    return likeliest_card(layers, work, choices)


@inline_kernel
def sampled_choice(
    game: State, setup: Setup, layers: Layers, work: Workspace, temperature: float, key: Any
) -> int:
    """A draw from the softmax over the legal cards, by the Gumbel-max trick."""
    legal = legal_cards(game, setup)
    best, highest = lowest(legal), -np.inf
    if legal & (legal - 1):
        run_trunk(game, setup, layers, work)
        while legal:
            card = lowest(legal)
            legal &= legal - 1
            noise = -np.log(-np.log(draw_fraction(key, card) + 1e-300))
            score = card_logit(layers, work, 0, card) + temperature * noise
            if score > highest:
                best, highest = card, score
    return best


@inline_kernel
def write_softmax(
    game: State, setup: Setup, layers: Layers, work: Workspace, temperature: float, policy: Array
) -> None:
    """Write policy[card] for the legal cards. The others must be 0 already."""
    legal, choices = legal_cards(game, setup), distinct_choices(game, setup)
    has_choice = choices & (choices - 1) != 0
    if has_choice:
        run_trunk(game, setup, layers, work)
    highest, total, cards = -np.inf, 0.0, legal
    while cards:
        card = lowest(cards)
        cards &= cards - 1
        policy[card] = card_logit(layers, work, 0, card) if has_choice else 0.0
        highest = max(highest, policy[card])
    while legal:
        card = lowest(legal)
        legal &= legal - 1
        policy[card] = np.exp((policy[card] - highest) / temperature)
        total += policy[card]
    for card in range(len(policy)):
        policy[card] *= 1 / total


@kernel
def logits_of_rows(
    games: Array,
    setups: Array,
    layers: Layers,
    work: Workspace,
    observations: Array,
    masks: Array,
    logits: Array,
) -> int:
    """The logits of each row's legal cards, 0 for picks. Returns the first malformed row, or -1."""
    game, setup = games[0], setups[0]
    for row in range(len(observations)):
        seat = read_observation(observations[row], game, setup)
        if seat == NOBODY or seat != game.mover or 2 * setup.players != len(layers.heads):
            return row
        legal = read_cards(masks[row], 0)
        open_choice = game.pending == NO_CARD and legal & (legal - 1)
        if open_choice:
            run_trunk(game, setup, layers, work)
        while legal:
            card = lowest(legal)
            legal &= legal - 1
            logits[row, card] = card_logit(layers, work, 0, card) if open_choice else 0.0
    return -1


@kernel
def write_beliefs(
    games: Array, setup: Setup, seat: int, layers: Layers, work: Workspace, weights: Array
) -> None:
    """Multiply weights[seat, card] by the odds that the seat holds the card, against the stock.

    `seat` is the observer, and becomes the game's mover.
    """
    game = games[0]
    game.mover = seat
    run_trunk(game, setup, layers, work)
    for place in range(1, setup.players):
        for card in range(52):
            logit = max(-8.0, min(card_logit(layers, work, place, card), 8.0))
            weights[(game.mover + place) % setup.players, card] *= np.exp(logit)

"""What the rank network sees: a row of small whole numbers for each of the 13 ranks.

A row describes its rank, then the matching rank, then the game; then, for networks that have them,
the history and the match. Suits appear only through their values. Stored weights depend on every
number here: a change needs further columns, or a new kind of network.
"""

import numpy as np

from chinese_ten_env.engine.intrinsics import count, lowest, write_cards
from chinese_ten_env.engine.jit import inline_kernel, kernel
from chinese_ten_env.engine.matching import RANKS, RED_FIVES, capturing_cards, cards_of, partner
from chinese_ten_env.engine.observing import seen_bottom, unseen_cards
from chinese_ten_env.engine.reading import read_observation
from chinese_ten_env.engine.sampling import rewind
from chinese_ten_env.engine.state import NOBODY, Array, Setup, State
from chinese_ten_env.engine.turns import legal_cards, places_from, seat_after, stock_size, taken_by

from .history import history_size, write_history
from .scripts import chance_of_any
from .tenths import ONE, clipped, rescaled, write_holding, write_values

# Columns for one rank. A holding is: count, any, points, the dearest card, the cheapest.
HAND, TABLE, UNSEEN = 0, 5, 9
DANGER, BOTTOM, CLUES = 13, 14, 15
# Columns for what one opponent's plays say about the rank.
DECLINED, FORGONE, DISCARDS, DEAREST_DISCARD, TOOK_CHEAPLY = range(5)
CLUE_SIZE = 5
GAME_SIZE = 8

VALUES = 2
"""The row of the scratch in which `write_features` leaves the cards' values as it saw them."""


def make_scratch() -> Array:
    return np.empty((3, 64), np.int64)


@inline_kernel
def rank_size(players: int) -> int:
    return CLUES + CLUE_SIZE * (players - 1)


@inline_kernel
def feature_size(players: int) -> int:
    return 2 * rank_size(players) + GAME_SIZE + 2 * (players - 1)


@inline_kernel
def standing_size(players: int) -> int:
    """The further columns of a network that was trained on matches."""
    return 3 + 3 * (players - 1)


@inline_kernel
def distinct_choices(game: State, setup: Setup) -> int:
    """The legal cards, keeping only the lowest of any twins: cards of equal rank and value."""
    legal = distinct = legal_cards(game, setup)
    special = RED_FIVES if setup.red_five_bonus else 0
    while legal:
        card = lowest(legal)
        legal &= legal - 1
        twins = legal & cards_of(card >> 2)
        while twins:
            twin = lowest(twins)
            twins &= twins - 1
            alike = special >> card & 1 == special >> twin & 1
            if alike and setup.values[twin] == setup.values[card]:
                distinct &= ~(1 << twin)
    return distinct


@kernel
def write_features(game: State, setup: Setup, out: Array, scratch: Array) -> None:
    """Fill out[rank, column] from what the mover knows. The number of columns says which kinds."""
    size, plain = rank_size(setup.players), feature_size(setup.players)
    history = out.shape[1] >= plain + history_size(setup.players)
    standing = plain + history * history_size(setup.players)
    for rank in range(RANKS):
        for column in range(out.shape[1]):
            out[rank, column] = 0
    write_values(setup, history, scratch[VALUES])
    first_lay = rewind(game, scratch[0], scratch[1])
    _write_cards_known(game, setup, scratch[VALUES], out)
    _write_clues(game, setup, scratch, first_lay, out)
    _write_game(game, setup, history, out[0], 2 * size)
    if history:
        write_history(game, setup, scratch, first_lay, out, plain)
    if out.shape[1] > standing:
        _write_standing(game, setup, out[0], standing)
    for rank in range(RANKS):
        _copy(out[partner(rank), :size], out[rank, size:])
        _copy(out[0, 2 * size : plain], out[rank, 2 * size :])
        _copy(out[0, standing:], out[rank, standing:])
        out[rank, 2 * size] = ONE * (partner(rank) == rank)


@inline_kernel
def _copy(source: Array, target: Array) -> None:
    for column in range(len(source)):
        target[column] = source[column]


@inline_kernel
def _write_cards_known(game: State, setup: Setup, values: Array, out: Array) -> None:
    hand, unseen = game.hands[game.mover], unseen_cards(game, setup, game.mover)
    write_holding(values, hand, out, HAND)
    write_holding(values, game.table, out, TABLE)
    write_holding(values, unseen, out, UNSEEN)
    bottom = seen_bottom(game, setup, game.mover)
    if bottom:
        out[lowest(bottom) >> 2, BOTTOM] = clipped(ONE + values[lowest(bottom)])
    their_hands = count(unseen | bottom) - (stock_size(setup) - (game.lays >> 1))
    for rank in range(RANKS):
        out[rank, HAND + 4] = out[rank, HAND + 3]
        wanted = count(unseen & cards_of(rank))
        danger = chance_of_any(wanted, their_hands + setup.players - 1, count(unseen))
        out[rank, DANGER] = int(2 * ONE * danger + 0.5)
    while hand:
        card = lowest(hand)
        hand &= hand - 1
        out[card >> 2, HAND + 4] = min(out[card >> 2, HAND + 4], values[card])


@inline_kernel
def _write_clues(game: State, setup: Setup, scratch: Array, first_lay: int, out: Array) -> None:
    """Hands only shrink, so whatever an opponent passed over says something about its hand now."""
    cards, tables, values = scratch[0], scratch[1], scratch[VALUES]
    own_turn = places_from(setup, game.leader, game.mover)
    for lay in range(first_lay | 1, game.lays + 1, 2):
        place = ((lay >> 1) - own_turn) % setup.players
        if place == 0:
            continue
        clues = CLUES + CLUE_SIZE * (place - 1)
        card, table = cards[lay], tables[lay]
        rank, value = card >> 2, clipped(values[card])
        taken = taken_by(game, card)
        gain = value + values[lowest(taken)] if taken else 0
        if not taken:
            out[rank, clues + DISCARDS] += ONE
            out[rank, clues + DEAREST_DISCARD] = max(out[rank, clues + DEAREST_DISCARD], value)
            summary = 2 * rank_size(setup.players) + GAME_SIZE + 2 * (place - 1)
            out[0, summary] += 2
            out[0, summary + 1] = max(out[0, summary + 1], value)
        elif value < out[rank, UNSEEN + 3]:
            out[rank, clues + TOOK_CHEAPLY] = ONE
        while table:
            offered = lowest(table)
            table &= table - 1
            taker = partner(offered >> 2)
            if taker != rank and out[taker, UNSEEN]:
                out[taker, clues + DECLINED] |= ONE * (taken == 0)
                forgone = clipped(ONE + values[offered] - gain // 2)
                out[taker, clues + FORGONE] = max(out[taker, clues + FORGONE], forgone)


@inline_kernel
def _write_game(game: State, setup: Setup, history: bool, out: Array, start: int) -> None:
    hand = game.hands[game.mover]
    total, best_other = game.points[game.mover] + 0, -(1 << 20)
    for place in range(1, setup.players):
        points = game.points[seat_after(setup, game.mover, place)]
        total, best_other = total + points, max(best_other, points)
    out[start + 1] = 2 * count(hand) - setup.hand_size
    out[start + 2] = 3 * ONE // max(count(hand), 1)
    out[start + 3] = ONE * places_from(setup, game.leader, game.mover) // (setup.players - 1)
    out[start + 4] = 3 * count(hand & capturing_cards(game.table))
    out[start + 5] = 2 * count(game.table)
    over_mean = game.points[game.mover] - total // setup.players
    over_best = game.points[game.mover] - best_other
    out[start + 6] = clipped((rescaled(setup, over_mean) if history else over_mean) // 4)
    out[start + 7] = clipped((rescaled(setup, over_best) if history else over_best) // 8)


@inline_kernel
def _write_standing(game: State, setup: Setup, out: Array, start: int) -> None:
    """Each lead is divided by sqrt(deals left), the scale of the luck that could undo it."""
    own, left = game.mover, max(setup.deals - game.deals_done, 1)
    per_point, per_deal = 5 * ONE / max(setup.total, 1) / left**0.5, ONE / left**0.5
    out[start] = 2 * ONE // left
    out[start + 1] = ONE * (left == 1)
    out[start + 2] = clipped(5 * ONE * setup.players * game.points[own] // max(setup.total, 1) // 2)
    for place in range(1, setup.players):
        other, column = seat_after(setup, own, place), start + 3 * place
        earlier = game.earlier_points[own] - game.earlier_points[other]
        out[column] = clipped(int(per_point * earlier))
        out[column + 1] = clipped(
            int(per_point * (earlier + game.points[own] - game.points[other]))
        )
        out[column + 2] = clipped(int(per_deal * (game.deals_won[own] - game.deals_won[other])))


@kernel
def features_of_observations(
    games: Array,
    setups: Array,
    scratch: Array,
    players: int,
    observations: Array,
    out: Array,
    values: Array,
    masks: Array,
) -> int:
    """Each observer's features, on its turn or not. Returns the first malformed row, or -1."""
    game, setup = games[0], setups[0]
    for row in range(len(observations)):
        seat = read_observation(observations[row], game, setup)
        if seat == NOBODY or setup.players != players:
            return row
        write_cards(masks[row], 0, legal_cards(game, setup) * (game.mover == seat))
        game.mover = seat
        write_features(game, setup, out[row], scratch)
        for card in range(52):
            values[row, card] = scratch[VALUES, card]
    return -1

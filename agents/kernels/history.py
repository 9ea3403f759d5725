"""The features that `network.history` adds: what earlier plays say about the hands.

Hands only shrink, so a player who holds a card now held it at each earlier turn. A card's appeal
at a turn is a rough logit of playing it, from what was public then. The more appeal a card had
than the one played, the less likely it is in the hand.

Stored weights depend on every number here. So nothing is a `float_kernel`: some processors would
then approximate the divisions, and round a feature the other way.
"""

from typing import Any

import numpy as np

from chinese_ten_env.engine.intrinsics import count, lowest, on_stack
from chinese_ten_env.engine.jit import inline_kernel, kernel
from chinese_ten_env.engine.matching import FIVE, RANKS, RED_FIVES, cards_of, partner
from chinese_ten_env.engine.observing import seen_bottom, unseen_cards
from chinese_ten_env.engine.state import Array, Setup, State

from .tenths import ONE, clipped, rescaled

# Columns for what one opponent's plays say about a rank. With gap = a card's appeal less that of
# the card played, a regret is the maximum gap over the plays, and a surprisal the sum of
# softplus(gap): about -log of the likelihood of those plays, had the card been in the hand.
(
    CAPTURE_REGRET,
    DISCARD_REGRET,
    SURPRISAL_OF_DEAREST,
    SURPRISAL_OF_CHEAPEST,
    LATEST_REGRET,
    DELAY,  # The regret for a card that the player did hold, and has played since.
    CAPTURED_WITH,
    RISKED,  # How little its own discard of the rank appealed.
    RECENCY,
) = range(9)
_CLUES = 9
_OWN_SURPRISAL, _CHEAPEST_UNSEEN = range(2)
_OWN_SIZE, _BONUS_SIZE, _GAME_SIZE = 2, 3, 5

# Rows of numbers by rank, on the stack, where the compiler can work on all ranks at once.
_LANES = 16
_BASE, _SLOPE, _DEAREST, _CHEAPEST, _HELD, _LATER = 0, 1, 2, 3, 4, 5
_SUMS = _LATER + 4
_ROWS = _SUMS + 4 * _CLUES
_BYTES = 4 * _LANES * _ROWS
_NONE = -1.0


@inline_kernel
def _rank_size(players: int) -> int:
    return _OWN_SIZE + _CLUES * (players - 1)


@inline_kernel
def history_size(players: int) -> int:
    return 2 * _rank_size(players) + _BONUS_SIZE + _GAME_SIZE


@inline_kernel
def _at(row: int, rank: int) -> Any:
    return np.uint64(row * _LANES + rank)


@inline_kernel
def _dearest(values: Array, cards: int) -> int:
    most = -1
    while cards:
        most = max(most, values[lowest(cards)])
        cards &= cards - 1
    return most


@inline_kernel
def _write_appeal(values: Array, unlaid: int, table: int, rank: int, rows: Array) -> None:
    """A card's appeal is base + slope x its value. Captures have a slope above 0."""
    matching = cards_of(partner(rank))
    if table & matching:
        rivals = max(count(unlaid & cards_of(rank)) - 1, 0)
        base = (0.08 + 0.18 * rivals) * _dearest(values, table & matching) - 0.4 * rivals
        rows[_at(_BASE, rank)], rows[_at(_SLOPE, rank)] = base - 0.2, 0.15
        return
    takers, points = unlaid & matching, 0
    for card in range(4 * partner(rank), 4 * partner(rank) + 4):
        points += values[np.uint64(card)] * (takers >> card & 1)
    others = count(takers) - (partner(rank) == rank)
    rows[_at(_BASE, rank)] = -0.26 * (others + points / max(count(takers), 1))
    rows[_at(_SLOPE, rank)] = -0.29


@inline_kernel
def _softplus(gap: Any) -> Any:
    """Approximately log(1 + exp(gap))."""
    near = min(max(gap + np.float32(2.5), np.float32(0)), np.float32(5))
    return near * near * np.float32(0.1) + max(gap - np.float32(2.5), np.float32(0))


@inline_kernel
def _weigh_play(rows: Array, place: int, chosen: Any, is_latest: bool) -> None:
    sums, zero, floor = _SUMS + _CLUES * place, np.float32(0), np.float32(3)
    for rank in range(_LANES):
        base, slope = rows[_at(_BASE, rank)] - chosen, rows[_at(_SLOPE, rank)]
        dearest, later = rows[_at(_DEAREST, rank)], rows[_at(_LATER + place, rank)]
        dear, cheap = base + slope * dearest, base + slope * rows[_at(_CHEAPEST, rank)]
        possible, regret = np.float32(dearest >= 0), max(max(dear, cheap) + floor, zero)
        regret *= possible
        captures = np.float32(slope > 0)
        for column, number in (
            (CAPTURE_REGRET, regret * captures),
            (DISCARD_REGRET, regret - regret * captures),
            (LATEST_REGRET, regret * np.float32(is_latest)),
            (DELAY, (base + slope * later + floor) * np.float32(later >= 0)),
        ):
            rows[_at(sums + column, rank)] = max(rows[_at(sums + column, rank)], number)
        rows[_at(sums + SURPRISAL_OF_DEAREST, rank)] += _softplus(dear) * possible
        rows[_at(sums + SURPRISAL_OF_CHEAPEST, rank)] += _softplus(cheap) * possible


@inline_kernel
def _weigh_own_play(rows: Array, chosen: Any) -> None:
    """The surprisal of the cards that the mover does hold, as the others would compute it."""
    for rank in range(_LANES):
        held = rows[_at(_HELD, rank)]
        gap = rows[_at(_BASE, rank)] + rows[_at(_SLOPE, rank)] * held - chosen
        rows[_at(_SUMS, rank)] += _softplus(gap) * np.float32(held >= 0)


@inline_kernel
def _note_cards(values: Array, hand: int, unseen: int, rows: Array) -> None:
    for position in range(_LANES * _ROWS):
        rows[position] = _NONE if _DEAREST * _LANES <= position < _SUMS * _LANES else 0.0
    while unseen:
        rank, value = lowest(unseen) >> 2, values[lowest(unseen)]
        unseen &= unseen - 1
        cheapest = rows[_at(_CHEAPEST, rank)]
        rows[_at(_CHEAPEST, rank)] = value if cheapest < 0 else min(cheapest, value)
        rows[_at(_DEAREST, rank)] = max(rows[_at(_DEAREST, rank)], value)
    while hand:
        rank, value = lowest(hand) >> 2, values[lowest(hand)]
        hand &= hand - 1
        rows[_at(_HELD, rank)] = max(rows[_at(_HELD, rank)], value)


@inline_kernel
def _weigh_plays(
    game: State, setup: Setup, scratch: Array, first_lay: int, unlaid: int, rows: Array
) -> None:
    """From the latest play back. `unlaid` is the cards in the hands and the stock."""
    cards, tables, values = scratch[0], scratch[1], scratch[2]
    for rank in range(RANKS):
        _write_appeal(values, unlaid, game.table, rank, rows)
    turns_ago, place = 0, 0
    for lay in range(game.lays, first_lay - 1, -1):
        card, rank = cards[lay], cards[lay] >> 2
        unlaid |= 1 << card
        _write_appeal(values, unlaid, tables[lay], rank, rows)
        _write_appeal(values, unlaid, tables[lay], partner(rank), rows)
        if not lay & 1:
            continue
        if not turns_ago:
            place = (game.leader + (lay >> 1) - game.mover) % setup.players
        slope, sums = rows[_at(_SLOPE, rank)], _SUMS + _CLUES * place
        chosen = np.float32(rows[_at(_BASE, rank)] + slope * values[card])
        if place:
            _weigh_play(rows, place, chosen, turns_ago < setup.players)
            column, number = RISKED, 2 - chosen
            if slope > 0:
                column, number = CAPTURED_WITH, 2 + 0.2 * values[card]
            rows[_at(sums + column, rank)] = max(rows[_at(sums + column, rank)], number)
            recency = 4 * setup.players / (setup.players + turns_ago)
            rows[_at(sums + RECENCY, rank)] = max(rows[_at(sums + RECENCY, rank)], recency)
            rows[_at(_LATER + place, rank)] = values[card]
        else:
            _weigh_own_play(rows, chosen)
        turns_ago, place = turns_ago + 1, (place or setup.players) - 1


@kernel
def write_history(
    game: State, setup: Setup, scratch: Array, first_lay: int, out: Array, start: int
) -> None:
    """Fill `history_size` columns of out[rank], which are 0.

    `scratch` has each lay's card, the table before it, and the cards' values.
    """
    rows, size = on_stack(_BYTES).view(np.float32), _rank_size(setup.players)
    hand, unseen = game.hands[game.mover], unseen_cards(game, setup, game.mover)
    unlaid = hand | unseen | seen_bottom(game, setup, game.mover)
    _note_cards(scratch[2], hand, unseen, rows)
    _weigh_plays(game, setup, scratch, first_lay, unlaid, rows)

    for position in range(_SUMS * _LANES, (_SUMS + _CLUES * setup.players) * _LANES):
        number = rows[position]  # Squashed: beyond some point, more evidence says nothing new.
        rows[position] = np.float32(5 * ONE) * number / (number + np.float32(6)) + np.float32(0.5)
    left = 0
    for card in range(52):
        left += scratch[2, card] * ((unlaid | game.table) >> card & 1)
    whole = start + 2 * size + _BONUS_SIZE
    for rank in range(RANKS):
        own, matching = out[rank, start:], out[partner(rank), start + size :]
        own[_OWN_SURPRISAL] = matching[_OWN_SURPRISAL] = int(rows[_at(_SUMS, rank)])
        cheapest = int(max(rows[_at(_CHEAPEST, rank)], 0))
        own[_CHEAPEST_UNSEEN] = matching[_CHEAPEST_UNSEEN] = cheapest
        for clue in range(size - _OWN_SIZE):
            column = np.uint64(_OWN_SIZE + clue)
            own[column] = matching[column] = int(rows[_at(_SUMS + _CLUES + clue, rank)])
        out[rank, whole] = ONE  # A constant, on which stored weights depend.
        out[rank, whole + 1] = ONE * setup.must_capture
        out[rank, whole + 2] = ONE * setup.bottom_card
        out[rank, whole + 3] = setup.players * count(hand) - ONE
        out[rank, whole + 4] = clipped(left // 16)
    if (unlaid | game.table) & RED_FIVES == RED_FIVES:
        prize = rescaled(setup, setup.red_five_bonus * setup.players) // 4
        for where, cards in enumerate((hand, game.table + 0, unseen)):
            out[FIVE, start + 2 * size + where] = clipped(prize * count(cards & RED_FIVES))

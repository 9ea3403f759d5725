"""Training's games: dealing them, writing a network's inputs, and drawing and playing cards.

`setups` has one record for all the games or, under mixed rules, one for each game.
"""

import numpy as np

from chinese_ten_env.engine.dealing import start_episode
from chinese_ten_env.engine.episodes import step
from chinese_ten_env.engine.intrinsics import count, lowest, read_cards, write_cards
from chinese_ten_env.engine.jit import inline_kernel, kernel
from chinese_ten_env.engine.observing import unseen_cards
from chinese_ten_env.engine.state import NOBODY, STATE, Array, Setup, State
from chinese_ten_env.engine.turns import legal_cards, seat_after, stock_size

from .critic import draw_other_flips
from .features import VALUES, distinct_choices, write_features
from .hidden import last_flips_luck, possible_flips, write_hands, write_hidden

SEEN = -1
"""In `holders`, a card that the mover has seen."""
NEXT_FLIP = 2
"""In `flips`, the card that will be flipped. The others that could have been have 1."""


def dealt_games(keys: Array, setups: Array) -> Array:
    games = np.zeros(len(keys), STATE)
    games["key"] = keys
    _deal(games, setups)
    return games


@inline_kernel
def _setup_of(setups: Array, row: int) -> Setup:
    return setups[min(row, len(setups) - 1)]


@kernel
def _deal(games: Array, setups: Array) -> None:
    for row in range(len(games)):
        start_episode(games[row], _setup_of(setups, row))


@kernel
def write_inputs_of_rows(
    games: Array,
    setups: Array,
    merges_twins: bool,
    rows: Array,
    scratches: Array,
    features: Array,
    masks: Array,
    card_values: Array,
    hidden: Array,
    other_flips: Array,
    hands: Array,
    flips: Array,
    holders: Array,
) -> None:
    """The inputs of a rank network and of its critic. Those that have no columns are skipped."""
    scratch = scratches[0]  # Each thread gets its own slice of `scratches`.
    for index in range(len(rows)):
        game, setup = games[rows[index]], _setup_of(setups, rows[index])
        write_features(game, setup, features[index], scratch)
        cards = distinct_choices(game, setup) if merges_twins else legal_cards(game, setup)
        write_cards(masks[index], 0, cards)
        for card in range(card_values.shape[1]):
            card_values[index, card] = scratch[VALUES, card]
        if hidden.size:
            write_hidden(game, setup, scratch[VALUES], hidden[index])
        if other_flips.size:
            draw_other_flips(game, setup, other_flips[index])
        if hands.size:
            write_hands(game, setup, scratch[VALUES], hands[index])
            write_cards(flips[index], 0, possible_flips(game, setup))
            flips[index, game.deck[game.lays >> 1]] = NEXT_FLIP
        if holders.size:
            _write_holders(game, setup, holders[index])


@inline_kernel
def _write_holders(game: State, setup: Setup, out: Array) -> None:
    """Out[card]: how many seats after the mover its holder sits, 0 for the stock, or SEEN."""
    unseen = unseen_cards(game, setup, game.mover)
    for card in range(52):
        out[card] = 0 if unseen >> card & 1 else SEEN
    for place in range(1, setup.players):
        hand = game.hands[seat_after(setup, game.mover, place)]
        while hand:
            out[lowest(hand)] = place
            hand &= hand - 1


@kernel
def sample_cards(odds: Array, masks: Array, draws: Array, cards: Array, log_probs: Array) -> None:
    """Sample each row's softmax by its draw from [0, 1). `odds` are logits, and are overwritten."""
    for row in range(len(odds)):
        own, legal = odds[row], read_cards(masks[row], 0)
        if not legal:
            cards[row], log_probs[row] = 0, np.nan
            continue
        highest, rest = own[lowest(legal)], legal
        while rest:
            highest = max(highest, own[lowest(rest)])
            rest &= rest - 1
        total, rest = 0.0, legal
        while rest:
            own[lowest(rest)] = np.exp(own[lowest(rest)] - highest)
            total += own[lowest(rest)]
            rest &= rest - 1
        left = draws[row] * total - own[lowest(legal)]
        while left >= 0 and legal & (legal - 1):
            legal &= legal - 1
            left -= own[lowest(legal)]
        cards[row], log_probs[row] = lowest(legal), np.log(own[lowest(legal)] / total)


@kernel
def play_cards(games: Array, setups: Array, cards: Array, remove_luck: bool, rewards: Array) -> int:
    """Play a turn of each running game. Returns the first row with an illegal card, or -1.

    A hand's last card is played whatever `cards` says. With `remove_luck`, a flip pays what the
    mean card of the stock would have taken.
    """
    for row in range(len(games)):
        game, setup = games[row], _setup_of(setups, row)
        if game.mover == NOBODY:
            continue
        mover, legal = game.mover + 0, legal_cards(game, setup)
        card = lowest(legal) if count(game.hands[mover]) == 1 else cards[row]
        if not (0 <= card < 52 and legal >> card & 1):
            return row
        is_last_turn = game.lays >> 1 == stock_size(setup) - 1
        step(game, setup, card, False, rewards[row])
        if remove_luck and not is_last_turn:
            luck = last_flips_luck(game, setup)
            rewards[row, mover] -= luck
            for seat in range(setup.players):
                rewards[row, seat] += luck / setup.players
    return -1

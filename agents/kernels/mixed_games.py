"""Stepping games that each have their own rules, and writing all that is learnt from them."""

import numpy as np

from chinese_ten_env.engine.dealing import start_episode
from chinese_ten_env.engine.intrinsics import write_cards
from chinese_ten_env.engine.jit import kernel
from chinese_ten_env.engine.matching import RANKS
from chinese_ten_env.engine.state import NO_CARD, STATE, Array, Setup, State
from chinese_ten_env.engine.turns import act, deal_is_over, legal_cards

from .features import VALUES, feature_size, write_features
from .hidden import possible_flips, write_hands, write_holders

CARD_VALUES, LEGAL, HOLDERS, STOCK = range(4)
PLANES = 4
FLIP = 2
"""Marks the next flip in the plane STOCK, where the others that were possible have 1."""
DEAL = NO_CARD
"""In place of a card."""


def blank_games(size: int) -> Array:
    return np.zeros(size, STATE)


@kernel
def _describe(
    game: State,
    setup: Setup,
    is_plain: bool,
    scratch: Array,
    features: Array,
    hands: Array,
    planes: Array,
) -> None:
    write_features(game, setup, features, scratch)
    if is_plain:
        for rank in range(RANKS):
            for column in range(feature_size(setup.players), features.shape[1]):
                features[rank, column] = 0
    write_hands(game, setup, scratch[VALUES], hands)
    for card in range(52):
        planes[CARD_VALUES, card] = scratch[VALUES, card]
    write_cards(planes[LEGAL], 0, legal_cards(game, setup))
    write_holders(game, setup, planes[HOLDERS])
    write_cards(planes[STOCK], 0, possible_flips(game, setup))
    planes[STOCK, game.deck[game.lays >> 1]] = FLIP


@kernel
def advance(
    setups: Array,
    games: Array,
    scratches: Array,
    rule_sets: Array,
    plain: Array,
    cards: Array,
    points: Array,
    features: Array,
    hands: Array,
    planes: Array,
) -> None:
    """Play each game's card, or DEAL; write the points by seat and the new position.

    A game that is over keeps its last position. Those that are `plain` show no history.
    """
    for row in range(len(games)):
        game, setup = games[row], setups[rule_sets[row]]
        if cards[row] == DEAL:
            start_episode(game, setup)
        elif not deal_is_over(game, setup):
            act(game, setup, cards[row])
        for seat in range(setup.players):
            points[row, seat] = game.points[seat]
        if not deal_is_over(game, setup):
            _describe(game, setup, plain[row], scratches[0], features[row], hands[row], planes[row])

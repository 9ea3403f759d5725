"""A position without its history, as a person types it."""

from collections.abc import Sequence

import numpy as np

from ..core.cards import Card, to_bits
from ..core.rules import CompleteRules
from ..core.setups import make_setup
from ..core.view import View
from ..engine.calls import deal_one
from ..engine.observing import seen_bottom
from ..engine.state import NO_CARD, NOBODY, STATE
from .array import GameArray
from .game import Game


def view_without_history(
    rules: CompleteRules,
    lays: int,
    place: int,
    *,
    hand: Sequence[Card],
    table: Sequence[Card],
    piles: Sequence[Sequence[Card]],
    gone: Sequence[Card],
    pending: Card | None,
    bottom: Card | None,
    bonus_taker: int | None,
) -> View:
    """The view of the mover at `place`. `piles` and `bonus_taker` count from there."""
    setups, games, players = make_setup(rules), np.zeros(1, STATE), rules.players
    game = games[0]
    game["hands"][place] = to_bits(hand)
    for after, pile in enumerate(piles):
        game["piles"][(place + after) % players] = to_bits(pile)
    game["table"], game["gone"] = to_bits(table), to_bits(gone) | setups["absent"][0]
    game["pending"] = NO_CARD if pending is None else pending
    game["lays"], game["mover"], game["forfeiter"] = lays, place, NOBODY
    game["bonus_taker"] = NOBODY if bonus_taker is None else (place + bonus_taker) % players
    if bottom is not None:
        game["deck"][rules.stock_size - 1] = bottom
    elif sees_bottom(rules, lays, place):
        setups["bottom_card"] = False
    return Game._of(games, setups, rules).view(place)


def sees_bottom(rules: CompleteRules, lays: int, place: int) -> bool:
    game = np.zeros(1, STATE)[0]
    game["lays"] = lays
    return bool(seen_bottom(game, make_setup(rules)[0], place))


def public_openings(rules: CompleteRules, tables: Sequence[Sequence[Card]]) -> GameArray:
    """For each opening table, a game with automatic picks as all see it: with no hands."""
    setups, games = make_setup(rules, auto_capture=True), np.zeros(len(tables), STATE)
    for row, table in enumerate(tables):
        deck = [*sorted(set(rules.deck) - set(table)), *table]
        games["deck"][row, : len(deck)] = deck
        deal_one(games[row:], setups)
    games["hands"], games["forfeiter"] = 0, NOBODY
    return GameArray(games, setups, rules)

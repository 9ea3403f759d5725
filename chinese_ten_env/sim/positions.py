"""Building a game from a position that a person has typed, with or without its history."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from ..core.cards import DECK, Card, card_names, from_bits, to_bits
from ..core.errors import InputError
from ..core.rules import CompleteRules
from ..core.setups import deal_deck, make_setup
from ..core.view import View
from ..engine.dealing import needs_redeal
from ..engine.matching import matches
from ..engine.observing import seen_bottom
from ..engine.state import NO_CARD, NOBODY, STATE
from ..engine.turns import taken_by
from .array import GameArray
from .game import Game


class Standing(NamedTuple):
    deals: int = 1
    earlier: tuple[tuple[int, ...], ...] = ()
    """The points of each finished deal, counted from the mover."""


def typed_view(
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
    standing: Standing,
    past: Game | None,
) -> View:
    """The view of the mover at `place`. `piles` and `bonus_taker` count from there."""
    setups, games, players = make_setup(rules, standing.deals), np.zeros(1, STATE), rules.players
    game = games[0]
    if past is not None:
        game["laid_at"], game["took"] = past._games["laid_at"][0], past._games["took"][0]
    earlier = np.roll(np.array(standing.earlier, np.int64).reshape(-1, players), place, axis=1)
    game["deals_done"], game["earlier_points"][:players] = len(earlier), earlier.sum(axis=0)
    game["deals_won"][:players] = (rules.margin(earlier) > 0).sum(axis=0)
    game["hands"][place] = to_bits(hand)
    for after, pile in enumerate(piles):
        game["piles"][(place + after) % players] = to_bits(pile)
    game["table"], game["gone"] = to_bits(table), to_bits(gone) | setups["absent"][0]
    game["pending"] = NO_CARD if pending is None else pending
    game["lays"], game["mover"], game["forfeiter"] = lays, place, NOBODY
    game["bonus_taker"] = NOBODY if bonus_taker is None else (place + bonus_taker) % players
    if past is not None:
        game["bonus_taker"] = past._games["bonus_taker"][0]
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
    """For each opening table, a game with empty hands and `auto_capture`."""
    setups, games = make_setup(rules, auto_capture=True), np.zeros(len(tables), STATE)
    for row, table in enumerate(tables):
        deal_deck(games[row:], setups, [*sorted(set(rules.deck) - set(table)), *table])
    games["hands"], games["forfeiter"] = 0, NOBODY
    return GameArray(games, setups, rules)


def game_from_history(
    rules: CompleteRules,
    opening: Sequence[Card],
    lays: Sequence[Card],
    picks: Mapping[Card, Card],
    ends_in_a_pick: bool,
    hands: Mapping[int, Sequence[Card]],
) -> tuple[Game, tuple[Card, ...], list[tuple[Card, ...]]]:
    """Replay a typed history of distinct cards. Returns the game, its table and its piles.

    The game's hands are empty. `hands` has the cards that seats are known to hold at the end.
    """
    if needs_redeal(make_setup(rules)[0], to_bits(opening)):
        raise InputError(f"A table of {card_names(opening)} is dealt again. Check --opening.")
    array = public_openings(rules, [opening])
    array.setups["auto_capture"] = False
    game = array.games[0]
    for turn in range((len(lays) + 1) // 2):
        played, *flip = lays[2 * turn : 2 * turn + 2]
        held = *lays[2 * turn :: 2 * rules.players], *hands.get(turn % rules.players, ())
        capturing = [card for card in held if matches(int(card), int(game["table"]))]
        if rules.must_capture and capturing and played not in capturing:
            raise InputError(
                f"In the history {played} was discarded, but its player held {capturing[0]} and "
                "had to capture. Check the cards, or --rules."
            )
        game["deck"][turn] = flip[0] if flip else min(set(DECK) - {*opening, *lays})
        game["hands"][game["mover"]] = to_bits([played])
        array.apply(array.all_rows, np.array([played]))
        while game["pending"] != NO_CARD:
            card = Card(int(game["pending"]))
            if (ends_in_a_pick and card == lays[-1]) or card not in lays:
                break
            choices = from_bits(matches(int(card), int(game["table"])))
            if picks.get(card) not in choices:
                raise InputError(
                    f"In the history {card} had to take one of {card_names(choices)}. "
                    f"Write which, as in {card}:{choices[0]}."
                )
            array.apply(array.all_rows, np.array([picks[card]]))
    for card, pick in picks.items():
        if pick not in from_bits(taken_by(game, int(card))):
            raise InputError(f"In the history {card} can't have taken {pick}. Check the cards.")
    if ends_in_a_pick and game["pending"] != lays[-1]:
        raise InputError(f"After this history {lays[-1]} has nothing to pick. Drop --pending.")
    piles = [from_bits(int(pile)) for pile in game["piles"][: rules.players]]
    return array.game(0), from_bits(int(game["table"])), piles

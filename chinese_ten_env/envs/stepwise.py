"""A deal in which chance, too, takes one step at a time: for each card that is dealt or flipped.

The table is dealt first, then each hand, then any bottom card that the last seat is shown. Within
each the cards come in rising order, so that one deal is one history.
"""

from functools import cached_property
from itertools import accumulate, pairwise
from math import comb
from typing import Any, Self

import numpy as np

from ..core.cards import DECK, from_bits
from ..core.decks import tables_kept
from ..core.errors import InputError
from ..core.rules import CompleteRules
from ..engine.calls import deal_one, lay_one, legal_one
from ..engine.state import NO_CARD, NOBODY, STATE, Array
from ..sim.game import Game

CHANCE, OVER = -1, -4
"""OpenSpiel's numbers for them."""


class StepwiseDeal:
    """It never changes, so copies of a state can share it."""

    def __init__(
        self, rules: CompleteRules, setups: Array, dealt: tuple[int, ...] = (), games: Any = None
    ) -> None:
        self.rules, self.setups, self.dealt, self.games = rules, setups, dealt, games
        self.player, self.awaits_pick = CHANCE, False
        if games is not None:
            mover, self.awaits_pick = games["mover"].item(), games["pending"].item() != NO_CARD
            if self.awaits_pick or games["lays"].item() % 2 == 0:
                self.player = OVER if mover == NOBODY else mover

    def __deepcopy__(self, _: object) -> Self:
        return self

    @property
    def game(self) -> Game:
        """Once the cards are dealt."""
        return Game._of(self.games, self.setups, self.rules)

    @property
    def has_choices_left(self) -> bool:
        """False once each hand is down to one card, unless there may be picks."""
        if self.games is None or not self.setups["auto_capture"].item():
            return self.player != OVER
        return any(len(hand) > 1 for hand in self.game.hands)

    @property
    def parts(self) -> list[tuple[int, int]]:
        """Where the table, each hand and the bottom card start and end in `dealt`."""
        rules = self.rules
        sizes = [rules.table_size, *[rules.hand_size] * rules.players, int(rules.bottom_card)]
        return list(pairwise(accumulate(sizes, initial=0)))

    @cached_property
    def options(self) -> dict[int, int]:
        """The cards that may come next, lowest first. For chance, each with its weight."""
        if self.games is None:
            return {card: ways for card, ways in self._ways_to_deal().items() if ways}
        if self.player != CHANCE:
            return dict.fromkeys(map(int, from_bits(legal_one(self.games, self.setups))), 1)
        stock = self.games["deck"][
            0, self.games["lays"].item() // 2 : self.rules.stock_size
        ].tolist()
        return dict.fromkeys(
            sorted(stock[:-1] if self.rules.bottom_card and stock[1:] else stock), 1
        )

    def after(self, card: int) -> "StepwiseDeal":
        if card not in self.options:
            raise InputError(f"{card} is not a legal action here. Choose from legal_actions().")
        rules, dealt, games = self.rules, self.dealt, None
        if self.games is not None:
            games = np.frombuffer(bytearray(self.games.tobytes()), STATE)
            lay_one(games, self.setups, card)
        elif len(dealt := (*dealt, card)) == self.parts[-1][1]:
            table, held = rules.table_size, rules.table_size + rules.stock_size
            stock = [*sorted(set(rules.deck) - set(dealt)), *dealt[held:]]
            games = np.zeros(1, STATE)
            games["deck"][0, : len(rules.deck)] = [*stock, *dealt[table:held], *dealt[:table]]
            games["forfeiter"] = NOBODY
            deal_one(games, self.setups)
        return StepwiseDeal(rules, self.setups, dealt, games)

    def _ways_to_deal(self) -> dict[int, int]:
        """For each card, the ways to complete its part with higher cards."""
        start, end = next(part for part in self.parts if part[1] > len(self.dealt))
        part, more = [DECK[card] for card in self.dealt[start:]], end - len(self.dealt) - 1
        free = [c for c in self.rules.deck if c not in self.dealt and c > max(part, default=-1)]
        if self.rules.redeal and end <= self.rules.table_size:
            return {
                int(c): tables_kept([*part, c], free[n + 1 :], more) for n, c in enumerate(free)
            }
        return {int(card): comb(len(free) - n - 1, more) for n, card in enumerate(free)}

"""`Game`: one game, for people who write search, and under the AEC environment."""

import operator
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..core.cards import DECK, DECK_SIZE, Card, card_names, from_bits
from ..core.errors import InputError, brief, whole_number
from ..core.rules import CompleteRules, RulesLike, resolve_rules
from ..core.seeding import checked_seed, deal_keys
from ..core.setups import deal_deck, deck_of, make_setup
from ..core.view import View
from ..engine import calls
from ..engine.layout import OBSERVATION_SIZE, STATE_SIZE
from ..engine.observing import write_states
from ..engine.state import NO_CARD, NOBODY, STATE, Array

_ONLY_ROW = np.zeros(1, np.int64)


class Game:
    """A deal, or a match of `deals` deals, with every card known. Seat 0 leads the first deal."""

    __slots__ = ("_games", "_players", "_rules", "_setups")

    def __init__(
        self,
        players: int = 2,
        rules: RulesLike = "standard",
        *,
        deals: int = 1,
        reward: str = "points",
        auto_capture: bool = False,
        seed: int | None = None,
        deal: Mapping[str, Any] | None = None,
    ) -> None:
        self._rules = resolve_rules(rules, players)
        self._players = int(players)
        self._setups = make_setup(self._rules, deals, reward, auto_capture)
        self._games = np.zeros(1, STATE)
        self.reset(checked_seed(seed), deal)

    @classmethod
    def _of(cls, games: Array, setups: Array, rules: CompleteRules) -> "Game":
        """Wrap `games`, an array of one record, without copying it."""
        game = cls.__new__(cls)
        game._games, game._setups, game._rules = games, setups, rules
        game._players = rules.players
        return game

    def reset(self, seed: int | None = None, deal: Mapping[str, Any] | None = None) -> None:
        """Start again: with the next deal of the last seed, a new seed's first, or `deal`."""
        deck = None if deal is None else deck_of(deal, self._setups)
        if seed is not None:
            self._games["key"] = deal_keys(checked_seed(seed), _ONLY_ROW)
        calls.start_rows(self._games, self._setups, _ONLY_ROW)
        if deck is not None:
            deal_deck(self._games, self._setups, deck)

    def clone(self) -> "Game":
        """An independent copy."""
        # Copying a record field by field is ten times slower than copying its bytes.
        games = np.frombuffer(bytearray(self._games.tobytes()), STATE)
        return Game._of(games, self._setups, self._rules)

    __copy__ = clone

    def legal_actions(self) -> tuple[Card, ...]:
        """The cards that the mover may play or, when a pick is due, take."""
        return from_bits(calls.legal_one(self._games, self._setups))

    def apply(self, action: int, *, stop_at_deal_end: bool = False) -> NDArray[np.float64]:
        """Make the mover's move, and return each seat's reward for it.

        With `stop_at_deal_end`, a move that ends a deal also ends the match.
        """
        card = card_number(action)
        rewards = np.empty(self._players)
        mover = calls.step_one(self._games, self._setups, card, bool(stop_at_deal_end), rewards)
        if mover == calls.ILLEGAL:
            raise InputError(why_illegal(self._games, self._setups, card))
        return rewards

    def _forfeit(self) -> NDArray[np.float64]:
        """End the game with a forfeit by the mover. Returns each seat's reward."""
        rewards = np.zeros(self._players)
        calls.forfeit_one(self._games, self._setups, rewards)
        return rewards

    def result(self) -> tuple[float, ...]:
        """Each seat's margin, points less par, over all deals of a finished game."""
        if not self.done:
            raise InputError("The game has no result yet. Play on until game.done.")
        if self._games["forfeiter"][0] != NOBODY:
            raise InputError("This game was forfeited, so it has no margins. Use its rewards.")
        deals = int(self._games["deals_done"][0])
        return tuple(self._rules.margin(points, deals) for points in self.points)

    def observe(self, seat: int | None = None) -> tuple[NDArray[np.uint8], NDArray[np.int8]]:
        """A seat's observation and mask: by default the mover's, or at the end seat 0's."""
        if seat is None:
            return self._observe(self.mover or 0)
        return self._observe(whole_number("seat", seat, 0, self._players - 1))

    def _observe(self, seat: int) -> tuple[NDArray[np.uint8], NDArray[np.int8]]:
        observation, mask = np.empty(OBSERVATION_SIZE, np.uint8), np.empty(DECK_SIZE, np.int8)
        calls.observe_one(self._games, self._setups, seat, observation, mask)
        return observation, mask

    def view(self, seat: int | None = None) -> View:
        """`observe`, decoded."""
        return View(self.observe(seat)[0])

    def state(self) -> NDArray[np.uint8]:
        """Seat 0's observation, followed by every hand and the order of the stock."""
        states = np.zeros((1, STATE_SIZE), np.uint8)
        write_states(self._games, self._setups, _ONLY_ROW, states)
        return states[0]

    @property
    def players(self) -> int:
        return self._players

    @property
    def rules(self) -> CompleteRules:
        return self._rules

    @property
    def mover(self) -> int | None:
        """The seat to act; None when the game is over."""
        mover = self._games["mover"].item()
        return None if mover == NOBODY else int(mover)

    @property
    def done(self) -> bool:
        return bool(self._games["mover"].item() == NOBODY)

    @property
    def points(self) -> tuple[int, ...]:
        """Each seat's points so far, over all deals."""
        points = self._games["earlier_points"] + self._games["points"]
        return tuple(points[0, : self._players].tolist())

    @property
    def hands(self) -> tuple[tuple[Card, ...], ...]:
        return tuple(from_bits(hand) for hand in self._games["hands"][0, : self._players])

    @property
    def table(self) -> tuple[Card, ...]:
        return from_bits(self._games["table"].item())

    @property
    def stock(self) -> tuple[Card, ...]:
        """The cards still to be flipped, top first."""
        flips = self._games["lays"].item() // 2
        return tuple(map(Card, self._games["deck"][0, flips : self._rules.stock_size]))


def card_number(action: Any) -> int:
    """An action as an int from 0 to 51."""
    try:
        number = operator.index(action)
    except TypeError:
        number = -1
    if not 0 <= number < DECK_SIZE or action is True or action is False:
        hint = " For a card's name use Card(name)." if isinstance(action, str) else ""
        raise InputError(f"An action is a whole number from 0 to 51, not {brief(action)}.{hint}")
    return number


def why_illegal(games: Array, setups: Array, action: int) -> str:
    """The reason that `action` is refused in the first of `games`."""
    mover, pending = int(games["mover"][0]), int(games["pending"][0])
    if mover == NOBODY:
        return "The game is over. Start a new one."
    name = f"{DECK[action]} ({action})" if 0 <= action < DECK_SIZE else f"{action}, not a card,"
    verb = "play" if pending == NO_CARD else f"take, with {DECK[pending]},"
    legal = card_names(from_bits(calls.legal_one(games, setups)))
    return f"{name} is not legal. player_{mover} may {verb} one of: {legal}."

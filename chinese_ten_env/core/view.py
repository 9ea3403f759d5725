"""`View`: an observation, decoded for people and for scripted agents."""

from collections.abc import Iterable
from functools import cached_property, lru_cache
from typing import Any, NamedTuple

import numpy as np

from ..engine import layout
from ..engine.calls import legal_one
from ..engine.matching import matches
from ..engine.reading import read_one
from ..engine.state import NO_CARD, NOBODY, SETUP, STATE, Array
from ..engine.turns import taken_by
from .cards import DECK, Card, card_names, from_bits, to_bits
from .describing import position_text
from .errors import InputError
from .observations import MALFORMED, observation_array
from .rules import CompleteRules
from .setups import rules_of


class Move(NamedTuple):
    """One laid card. `seat` is counted from the observer."""

    seat: int
    card: Card
    flipped: bool
    taken: tuple[Card, ...]


def read_game(observation: Any) -> tuple[Array, Array, int]:
    """An observation's game without its hidden cards, its setup, and the observer's seat."""
    games, setups = np.zeros(1, STATE), np.zeros(1, SETUP)
    seat = read_one(observation_array(observation, 1), games, setups)
    if seat == NOBODY:
        raise InputError(MALFORMED)
    return games, setups, seat


def matching_cards(card: Card, table: Iterable[Card]) -> tuple[Card, ...]:
    return from_bits(matches(int(card), to_bits(table)) & ~(1 << card))


def moves_of(game: Any, players: int, place: int) -> tuple[Move, ...]:
    """A game's laid cards in order, with seats counted from `place` in the order of play."""
    return tuple(
        Move(
            ((lay - 1) // 2 - place) % players,
            card,
            lay % 2 == 0,
            from_bits(taken_by(game, int(card))),
        )
        for lay, card in sorted(zip(game["laid_at"].tolist(), DECK, strict=True))
        if lay
    )


@lru_cache(maxsize=32)
def _rules_from(setup: bytes) -> CompleteRules:
    return rules_of(np.frombuffer(setup, SETUP))


class View:
    """All that one player knows. Seats are counted from that player: 0 is you, 1 plays next.

    Sets of cards are tuples, lowest card first.
    """

    def __init__(self, observation: Any) -> None:
        self.observation = observation_array(observation, 1).copy()
        self._games, self._setups, self._seat = read_game(self.observation)
        self._game = self._games[0]
        self._values: list[int] = self._setups["values"][0].tolist()

    def __repr__(self) -> str:
        pending = "" if self.pending is None else f", pending {self.pending}"
        return f"View(hand [{card_names(self.hand)}], table [{card_names(self.table)}]{pending})"

    def _repr_mimebundle_(self, **_: object) -> dict[str, Any]:
        """A notebook draws it."""
        from ..rendering.notebook import view_bundle

        return view_bundle(self)

    def text(self) -> str:
        """All of it in plain words, for an agent that reads: rules, scores, history, choices."""
        return position_text(self)

    def value(self, card: int) -> int:
        """A card's points."""
        return self._values[card if type(card) is Card else Card(card)]

    def matches(self, card: int) -> tuple[Card, ...]:
        """The table cards that `card` matches."""
        return matching_cards(Card(card), self.table)

    @cached_property
    def legal(self) -> tuple[Card, ...]:
        """Your choices: cards to play or, with a card `pending`, to take. Empty off turn."""
        return from_bits(legal_one(self._games, self._setups)) if self.mover == 0 else ()

    @cached_property
    def hand(self) -> tuple[Card, ...]:
        return from_bits(self._game["hands"][self._seat])

    @cached_property
    def table(self) -> tuple[Card, ...]:
        return from_bits(self._game["table"])

    @property
    def pending(self) -> Card | None:
        """The laid card that awaits a pick."""
        card = int(self._game["pending"])
        return None if card == NO_CARD else DECK[card]

    @cached_property
    def piles(self) -> tuple[tuple[Card, ...], ...]:
        return tuple(from_bits(pile) for pile in self._by_seat("piles"))

    @cached_property
    def unseen(self) -> tuple[Card, ...]:
        """The cards in other hands or the stock, less the bottom card if you have seen it."""
        return self._plane(layout.UNSEEN)

    @property
    def bottom(self) -> Card | None:
        """The bottom card of the stock, if you have seen it."""
        return next(iter(self._plane(layout.BOTTOM)), None)

    @property
    def gone(self) -> tuple[Card, ...]:
        """Cards taken by someone unknown. Only a typed position has any."""
        return from_bits(self._game["gone"] & ~self._setups["absent"][0])

    @cached_property
    def history(self) -> tuple[Move, ...]:
        """The cards laid in this deal, in order. A pending card has taken nothing yet."""
        return moves_of(self._game, self.players, self.place)

    @property
    def points(self) -> tuple[int, ...]:
        """Each seat's points in this deal, bonus included."""
        return self._by_seat("points")

    @cached_property
    def players(self) -> int:
        return int(self._setups["players"][0])

    @cached_property
    def place(self) -> int:
        """Your place in this deal's order of play: 0 leads."""
        return (self._seat - int(self._game["leader"])) % self.players

    @property
    def mover(self) -> int | None:
        """The seat to act; None when the episode is over."""
        mover = int(self._game["mover"])
        return None if mover == NOBODY else (mover - self._seat) % self.players

    @property
    def rules(self) -> CompleteRules:
        return _rules_from(self._setups.tobytes())

    @property
    def deals(self) -> int:
        """The deals in the episode."""
        return int(self._setups["deals"][0])

    @property
    def deals_done(self) -> int:
        return int(self._game["deals_done"])

    @property
    def deals_won(self) -> tuple[int, ...]:
        """Each seat's finished deals above par."""
        return self._by_seat("deals_won")

    @property
    def total_points(self) -> tuple[int, ...]:
        """Each seat's points so far in the episode."""
        earlier = self._by_seat("earlier_points")
        return tuple(before + now for before, now in zip(earlier, self.points, strict=True))

    def _by_seat(self, field: str) -> tuple[int, ...]:
        absolute = self._game[field][: self.players].tolist()
        return tuple(absolute[self._seat :] + absolute[: self._seat])

    def _plane(self, start: int) -> tuple[Card, ...]:
        present = self.observation[start : start + len(DECK)].nonzero()[0]
        return tuple(DECK[card] for card in present.tolist())

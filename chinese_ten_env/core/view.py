"""`View`: an observation, decoded into cards and moves, or into plain words."""

from collections.abc import Iterable
from functools import cached_property, lru_cache
from typing import Any, NamedTuple

import numpy as np

from ..engine import layout
from ..engine.calls import legal_one
from ..engine.reading import read_one
from ..engine.sampling import rewind
from ..engine.state import NO_CARD, NOBODY, SETUP, STATE, Array
from ..engine.turns import taken_by
from .cards import DECK, RANKS, Card, card_names, from_bits, matching_cards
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


def moves_of(game: Any, players: int, place: int) -> tuple[Move, ...]:
    """A game's laid cards in order, with seats counted from `place` in the order of play."""
    moves = []
    for lay, card in sorted(zip(game["laid_at"].tolist(), DECK, strict=True)):
        if lay:
            seat = ((lay - 1) // 2 - place) % players
            moves.append(Move(seat, card, lay % 2 == 0, from_bits(taken_by(game, int(card)))))
    return tuple(moves)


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

    def text(self) -> str:
        """The rules, scores, history and choices in words, for a reader new to the game."""
        names = ["you", *(f"opponent {seat}" for seat in range(1, self.players))]
        sections = {
            "Rules": _rules(self),
            "Scores": _scores(self, names),
            "History": _history(self, names),
            "Position": _position(self, names),
            "Your choice": _choice(self, names),
        }
        return "\n\n".join("\n".join([f"{title}:", *lines]) for title, lines in sections.items())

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


def opening_table(view: View) -> tuple[Card, ...]:
    cards, tables = np.empty((2, 64), np.int64)
    rewind(view._game, cards, tables)
    return from_bits(tables[1]) if view.history else view.table


def opening_piles(view: View) -> list[list[Card]]:
    """The piles before the first turn: empty, but for a dealer's four."""
    by_moves = {card for move in view.history for card in (move.card, *move.taken)}
    return [[card for card in pile if card not in by_moves] for pile in view.piles]


def stock_left(view: View) -> int:
    return view.rules.stock_size - int(view._game["lays"]) // 2


_HOW_TO_PLAY = """\
A card is a rank (A, 2-9, T for ten, J, Q, K) and a suit (C, D, H, S).
In a turn you play a card from your hand, and then the top card of the stock is flipped for you.
Each of the two takes one matching card from the table, and both go to your pile. A card with no
match stays on the table.
A to 9 match when they add up to ten (A is 1, and 5 matches 5). T, J, Q and K match their own rank.
Suits don't matter for matching. If three of 5, T, J, Q or K lie on the table, the fourth takes all.
The deal ends when the hands are empty. Each player scores the points of the cards in their pile."""


def _cards(cards: Iterable[Card]) -> str:
    return card_names(cards) or "none"


def _rules(view: View) -> list[str]:
    rules, by_value = view.rules, dict[int, list[Card]]()
    for card in rules.deck:
        by_value.setdefault(view.value(card), []).append(card)
    worth = [f"{n} for {_cards(cards)}" for n, cards in sorted(by_value.items(), reverse=True) if n]
    ranks = " ".join(RANKS[card.rank] for card in rules.deck[::4])
    lines = [
        f"Chinese Ten for {view.players} players. The deck has four suits of {ranks}.",
        f"Each player is dealt {rules.hand_size} cards, and the table {rules.table_size}.",
        _HOW_TO_PLAY,
        f"Points: {'; '.join(worth)}{'; 0 for the rest' * (0 in by_value)}.",
        f"They add up to {rules.total}. Your aim is to finish far above par, {rules.par:g}.",
    ]
    dealer = "first" if rules.dealer_leads else "last"
    optional = {
        "If a card in your hand can take, you must play such a card.": rules.must_capture,
        "The last player in the order sees the bottom card of the stock.": rules.bottom_card,
        f"Whoever takes 5D and 5H with one card gets {rules.red_five_bonus} points from each "
        "other player.": rules.red_five_bonus,
        "An opening table that could not be cleared is dealt again.": rules.redeal,
        f"The dealer plays {dealer}, and takes four of 5, T, J, Q or K that are all on the opening "
        "table.": rules.table_size >= 4 and not rules.redeal,
        "Of several matches, the one worth most is taken."
        if view._setups["auto_capture"][0]
        else "Of several matches, you pick one.": True,
        f"This is a match of {view.deals} deals, won by the most points in all or, at some "
        "tables, by the most deals above par. "
        + ("The worst scorer" if rules.loser_leads else "The next player")
        + " leads the next deal.": view.deals > 1,
    }
    return lines + [line for line, applies in optional.items() if applies]


def _scores(view: View, names: list[str]) -> list[str]:
    lines = [f"Deals finished: {view.deals_done} of {view.deals}."] * (view.deals > 1)
    for seat, name in enumerate(names):
        line = f"{name}: {view.points[seat]} points, from the pile {_cards(view.piles[seat])}"
        if view.deals > 1:
            line += f"; {view.total_points[seat]} in the match; deals won: {view.deals_won[seat]}"
        lines.append(line)
    return lines


def _history(view: View, names: list[str]) -> list[str]:
    lines: list[str] = []
    for move in view.history:
        fate = "awaits a pick" if move.card == view.pending else "stayed on the table"
        lay = f"{move.card}, which {f'took {_cards(move.taken)}' if move.taken else fate}"
        if move.flipped and lines:
            lines[-1] += f", and flipped {lay}"
        else:
            verb = "flipped" if move.flipped else "played"
            lines.append(f"{len(lines) + 1}. {names[move.seat]} {verb} {lay}")
    return lines or ["No card has been played."]


def _position(view: View, names: list[str]) -> list[str]:
    order = [names[(place - view.place) % view.players] for place in range(view.players)]
    lines = [
        f"Order of play: {', '.join(order)}.",
        f"Your hand: {_cards(view.hand)}",
        f"Table: {_cards(view.table)}",
        f"Cards in the stock: {stock_left(view)}",
        f"Unseen, in the stock or other hands: {_cards(view.unseen)}",
    ]
    if view.bottom is not None:
        lines.append(f"Bottom card of the stock: {view.bottom}")
    if view.gone:
        lines.append(f"Taken by someone: {_cards(view.gone)}")
    return lines


def _choice(view: View, names: list[str]) -> list[str]:
    if view.mover is None:
        return ["None: the game is over."]
    if view.mover != 0:
        return [f"None: {names[view.mover]} is to move."]
    reply = f"Reply with exactly one of: {_cards(view.legal)}"
    if view.pending is not None:
        return [f"Pick the table card that {view.pending} takes.", reply]
    takers = [
        f"{card} matches {_cards(view.matches(card))}" for card in view.legal if view.matches(card)
    ]
    return [f"Play a card. {'; '.join(takers) or 'None of them matches a table card'}.", reply]

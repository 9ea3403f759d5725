"""The game as pure functions on NumPy, JAX or torch arrays, through the Array API.

A set of cards is a mask [..., 52], and every rule is a `where` on such masks. Nothing gathers,
scatters or branches on the data, so it runs under `jit`, `vmap` and `scan`, on any device.
"""

from typing import Any, NamedTuple, TypeAlias

import numpy as np
from array_api_compat import array_namespace, device, is_jax_namespace

from .core.cards import DECK, DECK_SIZE, RANKS
from .core.errors import InputError, flag
from .core.rules import MAX_PLAYERS, SWITCHES, RulesLike, resolve_rules
from .engine import layout

__all__ = ["ArrayGame", "State"]

Array: TypeAlias = Any

# A card's place. A hand and a pile add their seat, and the stock the card's position in it.
HAND, PILE, TABLE, PENDING, ABSENT, STOCK = 0, 4, 8, 9, 10, 11
NOBODY = -1
_SWEEP = 5
_PAIRED_RANKS = 9
"""Ace to nine match in reverse order. The other ranks match themselves."""


class State(NamedTuple):
    """Arrays of int8: the first three are [games, 52], and the rest [games]."""

    places: Array
    laid_at: Array
    took: Array
    lays: Array
    mover: Array
    """The seat to act, or -1 once the deal is over."""
    bonus_taker: Array
    forfeiter: Array


class _Cards(NamedTuple):
    """What the rules say of each card."""

    number: Array
    rank: Array
    suit: Array
    partner: Array
    value: Array
    in_deck: Array
    is_red_five: Array
    dealt_to: Array
    """By position in the deck, not by card."""
    blank: Array
    """An observation with only the fields that the rules fix."""


class ArrayGame:
    """Single deals, which seat 0 leads. Every function also takes one game, without its axis."""

    def __init__(
        self, players: int = 2, rules: RulesLike = "standard", auto_capture: bool = False
    ) -> None:
        self.rules = rules = resolve_rules(rules, players)
        self.players, self.auto_capture = rules.players, flag("auto_capture", auto_capture)
        number = np.arange(DECK_SIZE, dtype=np.int8)
        rank, value = number // 4, np.array([rules.values[card.name] for card in DECK], np.int16)
        dealt_to = np.full(DECK_SIZE, ABSENT, np.int8)
        dealt_to[: len(rules.deck)] = [
            *np.repeat(HAND + np.arange(self.players), rules.hand_size),
            *[TABLE] * rules.table_size,
            *STOCK + np.arange(rules.stock_size),
        ]
        self._cards = _Cards(
            number=number,
            rank=rank,
            suit=number % 4,
            partner=np.where(rank < _PAIRED_RANKS, _PAIRED_RANKS - 1 - rank, rank),
            value=value,
            in_deck=np.isin(number, rules.deck),
            is_red_five=np.array([card.name in ("5D", "5H") for card in DECK]),
            dealt_to=dealt_to,
            blank=self._blank_observation(value),
        )
        self._on_devices: dict[Any, _Cards] = {}

    def init(self, decks: Array) -> State:
        """Deal decks[games, 52]: seat 0's hand, seat 1's, ..., the table, the stock from its top.

        Cards that a short deck lacks are skipped. A deck that is not `is_playable` gives a game
        that is over at once, with no points. As a NumPy array, it raises an error.
        """
        xp, cards = self._constants(decks)
        places = self._dealt(decks)
        playable = self._can_start(places)
        if isinstance(decks, np.ndarray) and not playable.all():
            raise InputError(
                f"Deck {playable.argmin()} lacks or repeats a card, or has a table that these "
                "rules deal again. Keep the decks for which game.is_playable(decks) is true."
            )
        # The dealer takes all four of a rank that matches itself.
        fours = (_count_of_rank(xp, places == TABLE) == 4) & (cards.partner == cards.rank)
        dealer = 0 if self.rules.dealer_leads else self.players - 1
        places = xp.where(playable[..., None], xp.where(fours, PILE + dealer, places), ABSENT)
        none, zero = xp.zeros_like(places), xp.zeros_like(places[..., 0])
        mover = xp.where(playable, zero, NOBODY)
        return State(places, none, none, zero, mover, zero + NOBODY, zero + NOBODY)

    def is_playable(self, decks: Array) -> Array:
        """Whether each deck has every card once, and a table that is not to be dealt again."""
        return self._can_start(self._dealt(decks))

    def step(self, state: State, actions: Array) -> State:
        """Play or pick a card in each game, and flip if that is due.

        An illegal action forfeits its game, and a game that is over ignores its action.
        """
        xp, cards = self._constants(state.places)
        actions = xp.asarray(actions)
        if actions.shape != state.mover.shape or not xp.isdtype(actions.dtype, "integral"):
            raise InputError(
                f"Expected one whole number for each game, shape {tuple(state.mover.shape)}, not "
                f"{actions.dtype} of shape {tuple(actions.shape)}."
            )
        chosen = (cards.number == actions[..., None]) & self.legal(state)
        is_legal, is_pick = xp.any(chosen, axis=-1), chosen & (state.places == TABLE)
        after = self._lay(state, chosen & ~is_pick, is_pick)

        flip_is_due = (after.lays % 2 == 1) & ~xp.any(after.places == PENDING, axis=-1)
        top = after.places == (STOCK + after.lays // 2)[..., None]
        after = self._lay(after, top & flip_is_due[..., None], xp.zeros_like(top))

        turn = (after.lays - _count(xp, after.places == PENDING)) // 2
        goes_on = is_legal & (turn < self.rules.stock_size)
        return after._replace(
            mover=xp.where(goes_on, turn % self.players, NOBODY),
            forfeiter=xp.where(is_legal | self.done(state), state.forfeiter, state.mover),
        )

    def legal(self, state: State) -> Array:
        """Bool[games, 52]: the cards that the mover may play or, with a card pending, take."""
        xp, _ = self._constants(state.places)
        hand = state.places == (HAND + state.mover)[..., None]
        if self.rules.must_capture:
            capturing = hand & _can_capture(xp, state.places == TABLE)
            hand = xp.where(_any(xp, capturing), capturing, hand)
        picks = self._matches(state.places)
        return xp.where(_any(xp, picks), picks, hand) & ~self.done(state)[..., None]

    def done(self, state: State) -> Array:
        return state.mover == NOBODY

    def points(self, state: State) -> Array:
        """Int32[games, players]: the points so far, with any bonus."""
        xp, cards = self._constants(state.places)
        seats, bonus = cards.number[: self.players], self.rules.red_five_bonus
        piles = state.places[..., None, :] == PILE + seats[:, None]
        points = xp.sum(xp.where(piles, cards.value, 0), axis=-1, dtype=xp.int32)
        taker = state.bonus_taker[..., None]
        points = xp.where(taker == NOBODY, points, points - bonus)
        return xp.where(taker == seats, points + bonus * self.players, points)

    def rewards(self, state: State) -> Array:
        """Float32[games, players]: 0 until the deal is over, and then the points less par.

        A seat that forfeits gets the worst possible margin, and the others share the opposite.
        """
        xp, cards = self._constants(state.places)
        margins = xp.astype(self.points(state), xp.float32) - self.rules.par
        margins = xp.where(self._is_played_out(state)[..., None], margins, 0.0)
        worst, forfeiter = -self.rules.par - self.rules.red_five_bonus, state.forfeiter[..., None]
        margins = xp.where(forfeiter == NOBODY, margins, -worst / (self.players - 1))
        return xp.where(forfeiter == cards.number[: self.players], worst, margins)

    def observe(self, state: State, seats: Array | None = None) -> tuple[Array, Array]:
        """Uint8 observations and int8 masks, for `seats`: by default the movers, or else seat 0."""
        xp, cards = self._constants(state.places)
        places, rules, zero = state.places, self.rules, xp.zeros_like(state.mover)
        seats = xp.where(self.done(state), zero, state.mover) if seats is None else zero + seats
        seat, positions = xp.astype(seats, xp.int8)[..., None], cards.number[:MAX_PLAYERS]
        # The seats in the order of play from the observer's. Those not in the game match nothing.
        around = xp.where(positions < self.players, (seat + positions) % self.players, 100)

        hand, table = places == HAND + seat, places == TABLE
        sees_bottom = (seat == self.players - 1) & rules.bottom_card
        bottom = (places == STOCK + rules.stock_size - 1) & sees_bottom
        is_over = self._is_played_out(state)[..., None]
        above_par = is_over & (self.points(state) * self.players > rules.total)
        won = xp.any(
            above_par[..., None, :] & (around[..., None] == positions[: self.players]), axis=-1
        )

        def marks(mask: Array, mark: int = 1) -> Array:
            return xp.astype(mask, xp.int8) * mark

        def digits(numbers: Array, count: int) -> list[Array]:
            return [numbers >> 2 * digit & 3 for digit in range(count)]

        no_digits = xp.stack([zero] * (layout.DEAL_DIGITS - 1), axis=-1)
        fields = {
            "hand": [xp.where(hand & _can_capture(xp, table), layout.CAN_CAPTURE, marks(hand))],
            "table": [marks(table, layout.FACE_UP)],
            "pending": [marks(places == PENDING, layout.FACE_UP)],
            "unseen": [((places < PILE) | (places >= STOCK)) & ~hand & ~bottom],
            "bottom": [bottom],
            "piles": [places == PILE + around[..., n, None] for n in range(MAX_PLAYERS)],
            "laid_at": digits(state.laid_at, layout.LAY_DIGITS),
            "took": [state.took],
            "place": [positions == seat],
            "mover": [around == state.mover[..., None]],
            "bonus_taker": [around == state.bonus_taker[..., None]],
            "lays": digits(state.lays[..., None], layout.LAY_DIGITS),
            "deals_done": [is_over, no_digits],
            "deals_won": [p for n in range(MAX_PLAYERS) for p in (won[..., n, None], no_digits)],
        }
        parts = []
        for field in layout.OBSERVATION_FIELDS:
            fixed = cards.blank[field.start : field.start + field.size]
            parts += fields.get(field.name) or [xp.broadcast_to(fixed, (*zero.shape, field.size))]
        masks = self.legal(state) & (seat == state.mover[..., None])
        return xp.concat([xp.astype(part, xp.uint8) for part in parts], axis=-1), marks(masks)

    def _lay(self, state: State, laid: Array, picked: Array) -> State:
        """Lay a card, or settle the pending one by a pick. Either set may be empty."""
        xp, cards = self._constants(state.places)
        lays = state.lays + _count(xp, laid)
        places = xp.where(laid, PENDING, state.places)
        card, matches = places == PENDING, self._matches(places)

        count = _count(xp, matches)[..., None]
        sweeps = (count == 3) & _any(xp, card & (cards.partner == cards.rank))
        if self.auto_capture:
            picked = self._best_match(card, matches)
        taken = xp.where((count == 1) | sweeps, matches, picked)
        captured = taken | (card & _any(xp, taken))
        places = xp.where(card & (count == 0), TABLE, places)
        places = xp.where(captured, (PILE + state.mover)[..., None], places)

        suit_taken = xp.max(xp.where(taken, 1 + cards.suit, 0), axis=-1, keepdims=True)
        wins_bonus = (_count(xp, captured & cards.is_red_five) == 2) & bool(
            self.rules.red_five_bonus
        )
        return state._replace(
            places=places,
            laid_at=xp.where(laid, lays[..., None], state.laid_at),
            took=xp.where(card, xp.where(sweeps, _SWEEP, suit_taken), state.took),
            lays=lays,
            bonus_taker=xp.where(wins_bonus, state.mover, state.bonus_taker),
        )

    def _matches(self, places: Array) -> Array:
        """The table cards that match the pending card."""
        xp, cards = self._constants(places)
        wanted = xp.max(xp.where(places == PENDING, cards.partner, -1), axis=-1, keepdims=True)
        return (places == TABLE) & (cards.rank == wanted)

    def _best_match(self, card: Array, matches: Array) -> Array:
        """The match worth most, with any bonus. Of equals, the lowest."""
        xp, cards = self._constants(card)
        both_red_fives = cards.is_red_five & _any(xp, card & cards.is_red_five)
        bonus = self.rules.red_five_bonus * (self.players - 1)
        worth = xp.where(both_red_fives, cards.value + bonus, cards.value)
        order = xp.where(matches, 4 * worth + 3 - cards.suit, -1)
        return matches & (order == xp.max(order, axis=-1, keepdims=True))

    def _is_played_out(self, state: State) -> Array:
        return self.done(state) & (state.lays > 0) & (state.forfeiter == NOBODY)

    def _dealt(self, decks: Array) -> Array:
        """Each card's place. A card that the deck lacks is ABSENT."""
        xp, cards = self._constants(decks)
        size = len(self.rules.deck)
        if not xp.isdtype(decks.dtype, "integral") or decks.shape[-1:] not in (
            (size,),
            (DECK_SIZE,),
        ):
            raise InputError(
                f"Decks are whole numbers of shape [games, {size}], not {decks.dtype} of shape "
                f"{tuple(decks.shape)}."
            )
        is_card = decks[..., None] == cards.number  # [games, position, card]
        dealt_to = cards.dealt_to[:size, None]
        if decks.shape[-1] > size:
            is_card = is_card & cards.in_deck
            position = xp.cumulative_sum(_count(xp, is_card), axis=-1)[..., None] - 1
            by_position = xp.where(position == cards.number, cards.dealt_to, NOBODY)
            dealt_to = xp.max(by_position, axis=-1, keepdims=True)
        places = xp.max(xp.where(is_card & (dealt_to != ABSENT), dealt_to, NOBODY), axis=-2)
        return xp.where(places == NOBODY, ABSENT, places)

    def _can_start(self, places: Array) -> Array:
        xp, cards = self._constants(places)
        faults = (places == ABSENT) == cards.in_deck
        if self.rules.redeal:
            own = _count_of_rank(xp, places == TABLE)
            group = own + _of_partners(xp, own)  # A rank that matches itself counts twice.
            faults = faults | (group > 4)
        return ~xp.any(faults, axis=-1)

    def _constants(self, like: Array) -> tuple[Any, _Cards]:
        """The array's library, and the facts of the cards on its device, copied there only once."""
        try:
            xp = array_namespace(like)
        except TypeError:
            raise InputError(
                f"Expected an array of NumPy, JAX or torch, not a {type(like).__name__}."
            ) from None
        if is_jax_namespace(xp):  # It builds NumPy's constants into the compiled code.
            return xp, self._cards
        if (key := (xp.__name__, device(like))) not in self._on_devices:
            self._on_devices[key] = _Cards(*(xp.asarray(a, device=key[1]) for a in self._cards))
        return xp, self._on_devices[key]

    def _blank_observation(self, value: Array) -> Array:
        rules, blank = self.rules, np.zeros(layout.OBSERVATION_SIZE, np.uint8)
        for start, count, number in (
            (layout.VALUES, layout.VALUE_DIGITS, value),
            (layout.HAND_SIZE, layout.HAND_DIGITS, rules.hand_size),
            (layout.RED_FIVE_BONUS, layout.VALUE_DIGITS, rules.red_five_bonus),
            (layout.DEALS, layout.DEAL_DIGITS, 1),
        ):
            digits = np.ravel([number >> 2 * digit & 3 for digit in range(count)])
            blank[start : start + len(digits)] = digits
        switches = [*(getattr(rules, name) for name in SWITCHES), self.auto_capture]
        blank[layout.SWITCHES : layout.SWITCHES + len(switches)] = switches
        blank[layout.PLAYERS + self.players - 2] = 1
        return blank


def _any(xp: Any, cards: Array) -> Array:
    return xp.any(cards, axis=-1, keepdims=True)


def _count(xp: Any, cards: Array) -> Array:
    return xp.sum(xp.astype(cards, xp.int8), axis=-1, dtype=xp.int8)


def _count_of_rank(xp: Any, cards: Array) -> Array:
    """For each card, how many of its rank are among `cards`."""
    by_rank = xp.reshape(cards, (*cards.shape[:-1], len(RANKS), 4))
    return xp.reshape(xp.broadcast_to(_count(xp, by_rank)[..., None], by_rank.shape), cards.shape)


def _of_partners(xp: Any, by_card: Array) -> Array:
    """From a number that all cards of a rank share, that of the matching rank."""
    paired, rest = by_card[..., : 4 * _PAIRED_RANKS], by_card[..., 4 * _PAIRED_RANKS :]
    return xp.concat([xp.flip(paired, axis=-1), rest], axis=-1)


def _can_capture(xp: Any, table: Array) -> Array:
    return _of_partners(xp, _count_of_rank(xp, table)) > 0

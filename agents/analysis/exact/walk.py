"""Every seat's best response, by one depth-first walk over the public histories.

The walk carries each possible hand's reach probability down, and its counterfactual value up. The
order in which the cards are laid determines the deal, so all deals are equally likely, and that
probability is applied once, at the root.

An ending starts where nobody has a card to choose, and the agent's picks depend on the table alone.
Each ending is summed once for each table and set of cards left. In it the responder takes the most
valuable match. That is best: leaving a card worth d more can gain it at most d later.
"""

from collections.abc import Callable, Iterator, Sequence
from functools import cache, partial
from itertools import combinations, product
from math import factorial, prod
from typing import NamedTuple

import numpy as np

from chinese_ten_env.core.cards import DECK_SIZE
from chinese_ten_env.core.observations import Array
from chinese_ten_env.core.rules import CompleteRules
from chinese_ten_env.core.setups import make_setup
from chinese_ten_env.sim.array import GameArray
from chinese_ten_env.sim.positions import public_openings

from ...evaluation.workers import Workers
from ...kernels.best_response import (
    add_endings,
    carry_down,
    carry_up,
    write_choices,
    write_ending_keys,
    write_hands,
    write_open,
    write_steps,
)
from ...kernels.playouts import RolloutPolicy
from ...kernels.sequence_form import card_classes
from .size import Opening

Policy = Callable[[GameArray], Array] | RolloutPolicy
"""It gives probabilities[game, card] for each game's mover, or is compiled."""

_REACHES_AT_ONCE = 1 << 16
_ENDINGS_KEPT = 50_000
_ROWS_AT_ONCE = 4096
_ORDERS_IN_A_JOB = 1_000_000
_CHANCE = -1
_SUITS = np.arange(4)


class Nodes(NamedTuple):
    """Public histories with equally many cards laid."""

    games: Array
    left: Array
    """[node, place]: the cards not yet laid, with twins side by side."""
    reach: Array
    """[node, hand, member]: P(the hand's holder is that member, and made these plays)."""

    def at(self, rows: Array) -> "Nodes":
        """`rows` must be distinct and sorted."""
        return self if len(rows) == len(self.games) else Nodes(*(a.take(rows, 0) for a in self))


class Hands(NamedTuple):
    """All seats' possible hands at one point of the deal, seat after seat."""

    holds: Array
    """[hand, place]: whether it has that card of those left."""
    owners: Array
    sources: Array
    """[place, hand after the next lay]: that hand before the lay, if this card is laid."""
    deals: Array
    """[deal, seat]: the hands that can be held together. Empty while a hand has two cards."""


@cache
def hands_after(lays: int, players: int, hand_size: int) -> Hands:
    left, plays = 2 * players * hand_size - lays, (lays + 1) // 2
    sizes = [hand_size - len(range(seat, plays, players)) for seat in range(players)]
    hands = [(seat, hand) for seat, n in enumerate(sizes) for hand in combinations(range(left), n)]
    holds = np.array([[place in hand for place in range(left)] for _, hand in hands], np.bool_)
    owners = np.array([seat for seat, _ in hands])
    # Dropping one place from sorted combinations leaves them sorted, so a filter is the whole map.
    lays_next = (owners == plays % players) & (lays % 2 == 0)
    sources = np.array([np.flatnonzero(column == lays_next) for column in holds.T])
    choices = [np.flatnonzero(owners == seat) for seat in range(players)]
    deals = np.array([*product(*choices)] if max(sizes) <= 1 else [], np.int64).reshape(-1, players)
    return Hands(holds, owners, sources, deals[(holds[deals].sum(axis=1) <= 1).all(axis=1)])


class Walk:
    """`members` are a population's shares and policies. One is drawn for a seat's whole deal.

    `picks` is "greedy" or "uniform" if all members pick that way, and None to ask them.
    """

    def __init__(
        self,
        rules: CompleteRules,
        members: Sequence[tuple[float, Policy]],
        picks: str | None,
        auto_capture: bool,
        merge_suits: bool,
    ) -> None:
        self._rules, self._members, self._picks = rules, members, picks
        self._setups = make_setup(rules, auto_capture=auto_capture)
        self._auto_capture, self._twins = auto_capture, card_classes(rules, merge_suits)
        self._endings: dict[int, Array] = {}
        self._last_choice = 2 * (rules.stock_size - rules.players - 1)

    def margins_and_gains(
        self, tables: Sequence[Opening], workers: Workers, progress: Callable[[float], object]
    ) -> tuple[Array, Array]:
        """[table, seat]: the margin if all keep to the policy, and what a best response adds."""
        rules, hands = self._rules, self._hands(0)
        self._workers, self._progress = workers, progress
        deck = sorted(rules.deck, key=lambda card: self._twins[card])
        left = np.array([[card for card in deck if card not in table] for table in tables])
        shares = [share for share, _ in self._members]
        reach = np.tile(shares, (len(tables), len(hands.owners), 1))
        values = self._values(Nodes(public_openings(rules, tables).games, left, reach))
        values /= factorial(left.shape[1]) / factorial(rules.hand_size) ** rules.players
        by_hand, margins = np.split(values, [len(hands.owners)], axis=1)
        best = by_hand @ (hands.owners[:, None] == np.arange(rules.players))
        return margins, np.maximum(best - margins, 0)  # Rounding may leave it just below.

    def _values(self, nodes: Nodes, is_job: bool = False) -> Array:
        """[node, column]: each hand's value to a responder, then each seat's self-play margin."""
        lays, (size, hands, members) = self._lays(nodes.left), nodes.reach.shape
        # Jobs begin at the opening tables, or if there is only one, after the first turn.
        if not is_job and lays == (0 if self._rules.table_size else 2):
            _, twins = np.unique(self._twins[nodes.left[0]], return_counts=True)
            orders = factorial(twins.sum()) // prod(map(factorial, twins))
            step = max(_ORDERS_IN_A_JOB // orders, 1)
            parts = map(nodes.at, _batches(np.arange(size), step))
            done = []
            for _, part in self._workers.in_order(partial(self._values, p, True) for p in parts):
                done.append(part)
                self._progress(min(len(done) * step / size, 1))
            return np.concatenate(done)

        is_open = np.full(size, lays <= self._last_choice)
        if lays > self._last_choice and not self._auto_capture:
            write_open(nodes.games, self._setups, self._picks is None, is_open)
        if not is_open.any():
            return self._at_an_ending(nodes)
        values, is_pick = np.empty((size, hands + self._rules.players)), nodes.games["pending"] >= 0
        if len(ended := np.flatnonzero(~is_open)):
            values[ended] = self._at_an_ending(nodes.at(ended))
        step = max(_REACHES_AT_ONCE // (hands * members), 1)
        for value_of, chosen in (self._before_a_pick, is_pick), (self._before_a_lay, ~is_pick):
            for rows in _batches(np.flatnonzero(is_open & chosen), step):
                values[rows] = value_of(nodes.at(rows))
        return values

    def _before_a_lay(self, nodes: Nodes) -> Array:
        """The values of nodes before a play or a flip."""
        lays, classes = self._lays(nodes.left), self._twins[nodes.left]
        # Twins lead to the same game, so only the first is walked.
        is_first = np.ones(classes.shape, np.bool_)
        is_first[:, 1:] = classes[:, 1:] != classes[:, :-1]
        children = is_first.cumsum().reshape(is_first.shape) - 1
        mover = _CHANCE if lays % 2 else lays // 2 % self._rules.players
        sources = self._hands(lays).sources
        return self._branch(nodes, nodes.left, is_first, children, sources, mover, lays + 1)

    def _before_a_pick(self, nodes: Nodes) -> Array:
        lays, (cards, offered) = self._lays(nodes.left), self._matches(nodes.games)
        # Twins lead to the same game, and a player that ignores suits picks the first.
        classes = self._twins[cards]
        offered &= ((classes[..., None] == classes[:, None]) & offered[:, None]).argmax(2) == _SUITS
        children = np.where(offered, offered.cumsum().reshape(offered.shape) - 1, -1)
        sources = np.tile(np.arange(nodes.reach.shape[1]), (4, 1))
        mover = (lays - 1) // 2 % self._rules.players
        return self._branch(nodes, cards, offered, children, sources, mover, lays)

    def _branch(
        self,
        nodes: Nodes,
        cards: Array,
        is_walked: Array,
        children: Array,
        sources: Array,
        mover: int,
        lays: int,
    ) -> Array:
        """Try each of cards[node, option], after which `lays` cards are laid, and back values up.

        `children[node, option]` is the option's index among those walked, or -1 if it is absent.
        """
        before, owners = self._hands(self._lays(nodes.left)).owners, self._hands(lays).owners
        players, (parents, options) = self._rules.players, np.argwhere(is_walked).T.copy()
        legal, chances = self._policy(nodes, cards, mover)
        step = sources, owners, mover, int(before.searchsorted(mover))
        reach = np.empty((len(parents), len(owners), len(self._members)))
        is_live = np.empty(len(parents), np.bool_)
        carry_down(nodes.reach, *step, chances, parents, options, reach, is_live)

        below = np.zeros((len(parents), len(owners) + players))
        if len(live := np.flatnonzero(is_live)):
            parents, options = parents[live], options[live]
            games = self._step(nodes.games, parents, cards[parents, options])
            is_pick = lays == self._lays(nodes.left)
            left = nodes.left[parents] if is_pick else _without_each(nodes.left)[parents, options]
            below[live] = self._values(Nodes(games, left, reach.take(live, 0)))
        values = np.zeros((len(cards), len(before) + players))
        values[:, np.flatnonzero(before == mover)] = -np.inf
        carry_up(below, *step, legal, cards, children, values)
        return values

    def _policy(self, nodes: Nodes, cards: Array, mover: int) -> tuple[Array, Array]:
        """The mover's legal[node, hand] as sets, and its chances[node, hand, option, member].

        A member is asked only where it has a choice, and where its own play could have led it.
        """
        hands = self._hands(self._lays(nodes.left))
        is_own = hands.owners == mover
        held, legal = sets = self._hands_and_legal(nodes.games, nodes.left, hands.holds[is_own])
        chances = np.empty((*legal.shape, cards.shape[1], len(self._members)))
        for member, (_, policy) in enumerate(self._members):
            asked = (nodes.reach[:, is_own, member] > 0) & (legal & legal - 1 != 0)
            if isinstance(policy, RolloutPolicy):
                position = nodes.games, self._setups, sets, asked, cards, nodes.left, self._twins
                out = np.empty(DECK_SIZE), chances[..., member]
                write_choices(policy.script, policy.actor(), *position, *out)
                continue
            chances[..., member] = legal[:, :, None] >> cards[:, None] & 1
            for node, hand in map(np.transpose, _batches(np.argwhere(asked), _ROWS_AT_ONCE)):
                games = nodes.games.take(node)
                games["hands"][:, mover] = held[node, hand]
                answer = policy(GameArray(games, self._setups, self._rules))
                chances[node, hand, :, member] = np.take_along_axis(answer, cards[node], axis=1)
        return legal, chances

    def _at_an_ending(self, nodes: Nodes) -> Array:
        players, hands = self._rules.players, self._hands(self._lays(nodes.left))
        margins = self._rules.margin(nodes.games["points"][:, :players])
        values = np.zeros((len(margins), len(hands.holds) + players))
        further = self._further(nodes.games, nodes.left)
        orders = factorial(nodes.left.shape[1] - hands.holds[hands.deals[0]].sum())
        reach = nodes.reach.sum(axis=2) if len(self._members) > 1 else nodes.reach[..., 0]
        add_endings(margins, *further, hands.deals, reach, orders, values)
        return values

    def _further(self, games: Array, left: Array) -> tuple[Array, Array]:
        """The `kinds` and `further` of `add_endings`: each node's ending, and its mean points."""
        keys, known = np.empty(len(games), np.int64), self._endings
        write_ending_keys(games, self._setups, keys)
        distinct, first, kinds = np.unique(keys, return_index=True, return_inverse=True)
        if len(new := first[[key not in known for key in distinct.tolist()]]):
            known |= zip(keys[new].tolist(), self._sum_up(games.take(new), left[new]), strict=True)
        if len(known) > _ENDINGS_KEPT:
            self._endings = {}
        return kinds, np.array([known[key] for key in distinct.tolist()])

    def _sum_up(self, games: Array, left: Array) -> Array:
        """The `further` of endings that are not known yet."""
        lays, size, players = self._lays(left), left.shape[1], self._rules.players
        if not size:
            return np.zeros((len(games), 1, 2, players))

        # First each way to make a pending pick, with weights[way, responds or not, seat].
        cards, offered = self._matches(games)
        is_pick = games["pending"] >= 0
        worth = np.where(offered, self._setups["values"][0][cards].astype(np.int64), -1)
        greedy = worth.argmax(axis=1)[:, None] == _SUITS
        is_way = np.where(is_pick[:, None], offered, greedy)
        usual = is_way / is_way.sum(axis=1, keepdims=True) if self._picks == "uniform" else greedy
        origins = is_way.nonzero()[0]
        weights = np.ones((len(origins), 2, players)) * usual[is_way][:, None, None]
        weights[:, 0, (lays - 1) // 2 % players] = greedy[is_way]
        ways, picking = games.take(origins), is_pick[origins]
        ways[picking] = self._step(games, origins[picking], cards[is_way][picking])

        # Then each card that can be laid next.
        left = left[origins]
        after = self._step(ways, np.arange(len(ways)).repeat(size), left.ravel())
        later_kinds, later = self._further(after, _without_each(left).reshape(len(after), size - 1))
        gained = after["points"].reshape(len(ways), size, -1) - games["points"][origins, None]
        hands = self._hands(lays)
        totals = np.zeros((len(ways), len(hands.deals), 2, players))
        counts = np.zeros(len(hands.deals))
        for place, sources in enumerate(hands.sources):
            fits = np.isin(hands.deals, sources).all(axis=1)
            now = gained[:, place, None, None, :players]
            totals[:, fits] += later[later_kinds[place::size]] + now
            counts += fits
        totals *= weights[:, None] / counts[:, None, None]
        return np.add.reduceat(totals, origins.searchsorted(np.arange(len(games))))

    def _matches(self, games: Array) -> tuple[Array, Array]:
        """[node, suit]: the cards of the rank that a pending card takes, and if each is offered."""
        _, legal = self._hands_and_legal(
            games, np.empty((0, 0), np.int64), np.empty((1, 0), np.bool_)
        )
        cards = np.log2(legal | 1).astype(np.int64) // 4 * 4 + _SUITS
        return cards, (legal >> cards & 1).astype(np.bool_)

    def _hands_and_legal(self, games: Array, left: Array, holds: Array) -> Array:
        sets = np.empty((2, len(games), len(holds)), np.int64)
        write_hands(games, self._setups, left, holds, sets)
        return sets

    def _step(self, games: Array, parents: Array, cards: Array) -> Array:
        after = np.empty(len(parents), games.dtype)
        write_steps(games, self._setups, np.ascontiguousarray(parents), cards, after)
        return after

    def _lays(self, left: Array) -> int:
        return int(2 * self._rules.stock_size - left.shape[1])

    def _hands(self, lays: int) -> Hands:
        return hands_after(lays, self._rules.players, self._rules.hand_size)


def _batches(rows: Array, size: int) -> Iterator[Array]:
    return (rows[at : at + size] for at in range(0, len(rows), size))


def _without_each(left: Array) -> Array:
    """[node, place, other]: the cards left once that one is laid."""
    size = left.shape[1]
    return left.take(np.nonzero(1 - np.eye(size))[1].reshape(size, size - 1), axis=1)

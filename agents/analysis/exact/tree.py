"""A two-player short deck in sequence form, with twins merged and automatic picks.

The order in which the cards are laid determines both the hands and the result. So a deal's
probability is a constant times the product of the seats' reach probabilities, and one pass over the
public histories evaluates a policy. Thousands of histories share a table and a set of cards left,
so the last choice and the forced turns after it are summed once for each such ending.
kernels/sequence_form.py defines the terms.
"""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import combinations
from math import factorial, prod

import numpy as np

from chinese_ten_env.core.cards import from_bits
from chinese_ten_env.core.observations import Array
from chinese_ten_env.core.rules import CompleteRules
from chinese_ten_env.sim.positions import public_openings

from ...kernels.sequence_form import (
    add_leaf_values,
    back_up_best,
    card_classes,
    find_sequences,
    spread_reach,
    write_children,
    write_endings,
    write_left,
    write_legal_slots,
)
from .size import Opening, openings

Policy = list[Array]
"""For each turn, chances[information set, slot]."""


@dataclass
class Turn:
    """The nodes before one turn, and its mover's information sets."""

    games: Array
    first: Array
    """Node n has the information sets first[n] to first[n + 1]."""
    hands: Array
    legal: Array
    parents: Array
    """Each one's sequence at its owner's previous turn; in round one, its place in `priors`."""


class Tree:
    def __init__(self, rules: CompleteRules) -> None:
        self.rules, self.players = rules, rules.players
        self.twins, tables = card_classes(rules, merge_suits=True), openings(rules)
        shares = Counter(map(self._highest_of_classes, tables))
        array = public_openings(rules, list(shares))
        self.setups = array.setups
        self.turns: list[Turn] = []
        self.priors: list[Array] = []
        """For each seat, the weight of each hand at its first turn."""
        self._steps: list[tuple[Array, Array]] = []
        games = array.games
        for number in range(rules.stock_size - self.players):
            if number:
                games = self._children(games)
            self._add_turn(games, rules.hand_size - number // self.players)

        # A history up to suits stands for as many deals as there are ways to name its cards.
        namings = [self._orders(left) for left in self._left(array.games).tolist()]
        deals = factorial(2 * rules.stock_size) / factorial(rules.hand_size) ** self.players
        weights = np.array(list(shares.values())) / len(tables) * namings / deals
        self.priors[0] *= weights.repeat(np.diff(self.turns[0].first))
        self._add_endings()

    def reach(self, number: int, policy: Array, earlier: Sequence[Array]) -> Array:
        """The reach of each sequence of turn `number`, given the reaches of the `earlier` turns."""
        reach = np.empty(policy.shape)
        before = self.priors[number] if number < 2 else earlier[number - 2].ravel()
        spread_reach(before, self.turns[number].parents, policy, reach)
        return reach

    def reaches(self, policy: Policy) -> list[Array]:
        reaches: list[Array] = []
        for number, chances in enumerate(policy):
            reaches.append(self.reach(number, chances, reaches))
        return reaches

    def leaf_values(self, seat: int, reaches: Sequence[Array]) -> Array:
        """The counterfactual value of each sequence at the seat's last choice."""
        values = np.zeros(reaches[seat - self.players].shape)
        add_leaf_values(seat, *self.leaves, reaches[-1 - seat].ravel(), values.ravel())
        return values

    def back_up(self, seat: int, values: Array, step: Callable[[int, Array, Array], None]) -> float:
        """The seat's margin from leaf `values`. `step(turn, values, before)` backs up one turn."""
        for number in reversed(range(seat, len(self.turns), self.players)):
            earlier = number - self.players
            before = np.zeros(
                self.priors[seat].shape if earlier < 0 else self.turns[earlier].legal.shape
            )
            step(number, values, before.ravel())
            values = before
        return float(values @ self.priors[seat])

    def values_and_gains(self, reaches: Sequence[Array]) -> tuple[Array, Array]:
        """Each seat's margin when all keep to the policy, and what its best response adds."""

        def best(number: int, values: Array, before: Array) -> None:
            back_up_best(values, self.turns[number].legal, self.turns[number].parents, before)

        margins, gains = np.empty((2, self.players))
        for seat in range(self.players):
            values = self.leaf_values(seat, reaches)
            margins[seat] = np.vdot(values, reaches[seat - self.players])
            gains[seat] = max(self.back_up(seat, values, best) - margins[seat], 0.0)  # Rounding.
        return margins, gains

    def _add_turn(self, games: Array, hand_size: int) -> None:
        first, hands = self._hands(games, hand_size)
        legal = np.empty((len(hands), hand_size), np.bool_)
        write_legal_slots(games, self.setups, self.twins, first, hands, legal)
        if len(self.turns) < self.players:
            distinct, kinds = np.unique(hands, return_inverse=True)
            self.priors.append(1 / np.array([self._orders(h) for h in distinct.tolist()])[kinds])
            parents = np.arange(len(hands), dtype=np.int32)
        else:
            parents = self._sequences(first, hands, len(self.turns) - self.players)
        self.turns.append(Turn(games, first, hands, legal, parents))

    def _add_endings(self) -> None:
        last, players = self.turns[-1], self.players
        left, tables = self._left(last.games), last.games["table"]
        left_kinds, table_kinds = (np.unique(s, return_inverse=True)[1] for s in (left, tables))
        _, nodes, kinds = np.unique(left_kinds * len(left) + table_kinds, True, True)
        first_single, singles = self._hands(last.games, 1)
        classes, slots = np.diff(first_single).max(), 2 * np.diff(last.first).max()
        endings = np.zeros((len(nodes), players + 1, classes, slots))
        scratch = np.empty(players + 2, last.games.dtype), np.empty(2 * players + 2, np.int64)
        write_endings(
            last.games, self.setups, self.twins, last.first, last.hands, nodes, *scratch, endings
        )
        sequences = self._sequences(first_single, singles, len(self.turns) - 2)
        margins = self.rules.margin(last.games["points"][:, :players])
        self.leaves = margins, kinds, endings, last.first, first_single, sequences

    def _children(self, games: Array) -> Array:
        cards = int(self._left(games[:1])[0]).bit_count()
        room = len(games) * cards * (cards - 1)  # An upper bound. Unused memory pages are free.
        children, parents, played = (np.empty(room, t) for t in (games.dtype, np.int32, np.int8))
        made = write_children(games, self.setups, self.twins, children, parents, played)
        self._steps.append((parents[:made], played[:made]))
        return children[:made]

    def _sequences(self, first: Array, hands: Array, then: int) -> Array:
        """For each of `hands` at the newest nodes, its holder's sequence at the turn `then`."""
        nodes = np.arange(len(first) - 1, dtype=np.int32)
        for parents, _ in reversed(self._steps[then + 1 :]):
            nodes = parents[nodes]
        (parents, played), turn = self._steps[then], self.turns[then]
        sequences, path = np.empty(len(hands), np.int32), (parents[nodes], played[nodes])
        find_sequences(self.twins, first, hands, *path, turn.first, turn.hands, sequences)
        return sequences

    def _hands(self, games: Array, size: int) -> tuple[Array, Array]:
        """Where each node's hands start, and all hands of this size that the nodes allow."""
        distinct, kinds = np.unique(self._left(games), return_inverse=True)
        lists = [self._hands_among(left, size) for left in distinct.tolist()]
        sizes = np.array([len(hands) for hands in lists])
        padded = np.zeros((len(lists), sizes.max()), np.int64)
        padded[np.arange(sizes.max()) < sizes[:, None]] = np.concatenate(lists)
        hands = padded[kinds]
        return np.append(0, sizes[kinds].cumsum()), hands[hands != 0]

    def _hands_among(self, left: int, size: int) -> list[int]:
        lower_twins = {
            1 << card: int(self.twins[card]) & (1 << card) - 1 for card in from_bits(left)
        }
        hands = combinations(lower_twins, size)
        return sorted(sum(h) for h in hands if not any(lower_twins[card] & ~sum(h) for card in h))

    def _left(self, games: Array) -> Array:
        left = np.empty(len(games), np.int64)
        write_left(games, self.setups, left)
        return left

    def _orders(self, cards: int) -> int:
        """The ways to reorder cards within their classes."""
        return prod(map(factorial, Counter(self.twins[list(from_bits(cards))].tolist()).values()))

    def _highest_of_classes(self, table: Opening) -> Opening:
        classes = Counter(self.twins[list(table)].tolist())
        return tuple(sorted(card for twins, n in classes.items() for card in from_bits(twins)[-n:]))

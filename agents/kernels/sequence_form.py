"""Kernels for a two-player short deck in sequence form, with automatic picks.

- A node is a public history: a game with empty hands.
- Twins are cards of one rank and value, and `twins[card]` is their class, as a set. The highest
  twin left is laid first and a hand holds the lowest ones, so equal multisets are equal sets.
- A slot is a card's place in its hand, and a sequence is an information set with one of its slots.
  Policies, values and reaches are arrays [information set, slot].
"""

from collections import Counter
from typing import Any

import numpy as np

from chinese_ten_env.core.cards import DECK, Card
from chinese_ten_env.core.rules import CompleteRules
from chinese_ten_env.engine.intrinsics import count, lowest, nth_card
from chinese_ten_env.engine.jit import float_kernel, inline_kernel, kernel
from chinese_ten_env.engine.matching import FIVE, capturing_cards
from chinese_ten_env.engine.observing import unseen_cards
from chinese_ten_env.engine.reading import read_observation
from chinese_ten_env.engine.rng import draw
from chinese_ten_env.engine.state import NOBODY, SEATS, Array, Setup, State
from chinese_ten_env.engine.turns import act


def card_classes(rules: CompleteRules, merge_suits: bool) -> Array:
    """Twins[card]. Without `merge_suits`, each card is a class by itself."""

    def kind(card: Card) -> object:
        is_special = rules.red_five_bonus and card.rank == FIVE
        return (card.rank, rules.values[card.name]) if merge_suits and not is_special else card

    classes = Counter[object]()
    for card in DECK:
        classes[kind(card)] |= 1 << card
    return np.array([classes[kind(card)] for card in DECK], np.int64)


@inline_kernel
def _with_card(twins: Array, hand: int, card: int) -> int:
    return hand | 1 << lowest(twins[card] & ~hand)


@inline_kernel
def _slot_of(twins: Array, hand: int, card: int) -> int:
    return count(hand & (1 << lowest(twins[card])) - 1)


@inline_kernel
def _last_of_class(twins: Array, cards: int, card: int) -> int:
    return nth_card(cards & twins[card], count(cards & twins[card]) - 1)


@inline_kernel
def _lower_bound(values: Array, low: int, high: int, wanted: Any) -> int:
    """The first place in values[low:high], which rise, that is not below `wanted`."""
    while low < high:
        middle = (low + high) >> 1
        if values[middle] < wanted:
            low = middle + 1
        else:
            high = middle
    return low


@kernel
def _take_turn(game: State, setup: Setup, twins: Array, card: int, flip: int) -> None:
    """Play a card of one class and flip a card of another."""
    left = unseen_cards(game, setup, 0)
    card = _last_of_class(twins, left, card)
    game.deck[game.lays >> 1] = _last_of_class(twins, left & ~(1 << card), flip)
    act(game, setup, card)


@kernel
def write_children(
    games: Array, setups: Array, twins: Array, children: Array, parents: Array, played: Array
) -> int:
    """Write every node that follows one turn later. Returns how many there are."""
    made = 0
    for node in range(len(games)):
        cards = left = unseen_cards(games[node], setups[0], 0)
        while cards:
            card = lowest(cards)
            cards &= ~twins[card]
            flips = left & ~(1 << card)
            while flips:
                children[made], parents[made], played[made] = games[node], node, card
                _take_turn(children[made], setups[0], twins, card, lowest(flips))
                flips &= ~twins[lowest(flips)]
                made += 1
    return made


@kernel
def write_left(games: Array, setups: Array, left: Array) -> None:
    for node in range(len(games)):
        left[node] = unseen_cards(games[node], setups[0], 0)


@kernel
def find_sequences(
    twins: Array,
    first: Array,
    hands: Array,
    ancestors: Array,
    played: Array,
    first_then: Array,
    hands_then: Array,
    sequences: Array,
) -> None:
    """For each hand at each node, the sequence by which its holder last played, at an ancestor."""
    for node in range(len(ancestors)):
        low, high = first_then[ancestors[node]], first_then[ancestors[node] + 1]
        for index in range(first[node], first[node + 1]):
            hand = _with_card(twins, hands[index], played[node])
            found = _lower_bound(hands_then, low, high, hand)
            sequences[index] = found * count(hand) + _slot_of(twins, hand, played[node])


@kernel
def write_legal_slots(
    games: Array, setups: Array, twins: Array, first: Array, hands: Array, legal: Array
) -> None:
    """Legal[information set, slot]. Of twins, only the first slot counts."""
    for node in range(len(games)):
        capturing = capturing_cards(games[node].table) if setups[0].must_capture else 0
        for index in range(first[node], first[node + 1]):
            cards = hands[index]
            allowed = cards & capturing if cards & capturing else cards
            for slot in range(legal.shape[1]):
                card = lowest(cards)
                legal[index, slot] = (allowed >> card & 1) & (card == lowest(twins[card]))
                cards &= cards - 1


@inline_kernel
def _next_order(order: Array) -> int:
    """Step to the next distinct permutation. Returns the first place changed, or -1 at the end."""
    pivot = len(order) - 2
    while pivot >= 0 and order[pivot] >= order[pivot + 1]:
        pivot -= 1
    if pivot >= 0:
        other = len(order) - 1
        while order[other] <= order[pivot]:
            other -= 1
        order[pivot], order[other] = order[other], order[pivot]
        low, high = pivot + 1, len(order) - 1
        while low < high:
            order[low], order[high] = order[high], order[low]
            low, high = low + 1, high - 1
    return pivot


@kernel
def write_endings(
    games: Array,
    setups: Array,
    twins: Array,
    first: Array,
    hands: Array,
    nodes: Array,
    stack: Array,
    order: Array,
    endings: Array,
) -> None:
    """Play each of `nodes` out from the last choice, in every order of the cards left.

    Endings[index, seat, held, sequence] sums the points that the seat still takes, when seat 0's
    last card is of the class `held`. Endings[index, 2] counts the orders.
    """
    setup, turns = setups[0], setups[0].players + 1
    for index in range(len(nodes)):
        node, classes, placed = nodes[index], 0, 0
        left = unseen_cards(games[node], setup, 0)
        for card in range(52):
            for _ in range(count(left & twins[card]) * (card == lowest(twins[card]))):
                order[placed], placed, classes = card, placed + 1, classes | 1 << card
        stack[0], changed = games[node], 0
        while changed >= 0:
            for turn in range(changed >> 1, turns):
                stack[turn + 1] = stack[turn]
                _take_turn(stack[turn + 1], setup, twins, order[2 * turn], order[2 * turn + 1])
            hand = _with_card(twins, 1 << order[0], order[2 * turns - 2])
            place = _lower_bound(hands, first[node], first[node + 1], hand) - first[node]
            sequence = 2 * place + _slot_of(twins, hand, order[0])
            held = _slot_of(twins, classes, order[2])
            for seat in range(setup.players):
                gained = stack[turns].points[seat] - stack[0].points[seat]
                endings[index, seat, held, sequence] += gained
            endings[index, 2, held, sequence] += 1
            changed = _next_order(order)


@float_kernel
def add_leaf_values(
    seat: int,
    margins: Array,
    kinds: Array,
    endings: Array,
    first: Array,
    first_single: Array,
    sequences: Array,
    others_reach: Array,
    values: Array,
) -> None:
    """Add the counterfactual value of each of the seat's last sequences."""
    for node in range(len(kinds)):
        start, size = 2 * first[node], 2 * (first[node + 1] - first[node])
        so_far, kind = margins[node, seat], kinds[node]
        for held in range(first_single[node + 1] - first_single[node]):
            sequence, total = sequences[first_single[node] + held], 0.0
            for place in range(size):
                value = endings[kind, seat, held, place] + so_far * endings[kind, 2, held, place]
                if seat:
                    values[start + place] += others_reach[sequence] * value
                else:
                    total += others_reach[start + place] * value
            if not seat:
                values[sequence] += total


@kernel
def spread_reach(before: Array, parents: Array, policy: Array, reach: Array) -> None:
    for index in range(len(policy)):
        for slot in range(policy.shape[1]):
            reach[index, slot] = before[parents[index]] * policy[index, slot]


@kernel
def back_up_best(values: Array, legal: Array, parents: Array, before: Array) -> None:
    """Add the value of each information set's best slot to the sequence that leads there."""
    for index in range(len(values)):
        best = -np.inf
        for slot in range(values.shape[1]):
            if legal[index, slot]:
                best = max(best, values[index, slot])
        before[parents[index]] += best


@kernel
def back_up_regrets(
    values: Array, legal: Array, parents: Array, before: Array, policy: Array, regrets: Array
) -> None:
    """Back up the policy's value, and update the policy by regret matching+."""
    for index in range(len(values)):
        value = total = 0.0
        for slot in range(values.shape[1]):
            value += policy[index, slot] * values[index, slot]
        before[parents[index]] += value
        choices = 0
        for slot in range(values.shape[1]):
            if legal[index, slot]:
                regrets[index, slot] = max(regrets[index, slot] + values[index, slot] - value, 0.0)
                total, choices = total + regrets[index, slot], choices + 1
        for slot in range(values.shape[1]):
            policy[index, slot] = (
                regrets[index, slot] / total if total else legal[index, slot] / choices
            )


@kernel
def _history_key(game: State, twins: Array) -> Any:
    """A hash of the public history up to suits. It is a sum, so that a hand can be added."""
    key, cards = draw(64, game.lays), game.table
    for seat in range(SEATS):
        cards |= game.piles[seat]
    while cards:
        key += draw(game.laid_at[lowest(cards)] + 1, lowest(twins[lowest(cards)]))
        cards &= cards - 1
    return key


@inline_kernel
def _hand_key(twins: Array, hand: int) -> Any:
    key = np.uint64(0)
    while hand:
        key += draw(0, lowest(twins[lowest(hand)]))
        hand &= hand - 1
    return key


@kernel
def write_keys(games: Array, twins: Array, first: Array, hands: Array, keys: Array) -> None:
    """Hash each information set. Stored policies depend on these numbers, so never change them."""
    for node in range(len(games)):
        history = _history_key(games[node], twins)
        for index in range(first[node], first[node + 1]):
            keys[index] = history + _hand_key(twins, hands[index])


@kernel
def look_up_rows(
    games: Array,
    setups: Array,
    keys: Array,
    chances: Array,
    twins: Array,
    observations: Array,
    policy: Array,
) -> int:
    """Write a stored policy's probabilities[row, card]. Returns the first malformed row, or -1."""
    game = games[0]
    for row in range(len(observations)):
        seat = read_observation(observations[row], game, setups[0])
        if seat == NOBODY or count(game.hands[seat]) > chances.shape[1]:
            return row
        hand, as_stored = game.hands[seat], 0
        key = _history_key(game, twins) + _hand_key(twins, hand)
        index = _lower_bound(keys, 0, len(keys), key)
        for place in range(count(hand)):
            as_stored = _with_card(twins, as_stored, nth_card(hand, place))
        for place in range(count(hand)):
            card = nth_card(hand, place)
            if count(hand) == 1:
                policy[row, card] = 1
            elif index < len(keys) and keys[index] == key:
                chance = chances[index, _slot_of(twins, as_stored, card)]
                policy[row, card] = chance / count(hand & twins[card])
    return -1

"""Kernels of analysis/exact/walk.py. A node is a public history: a game with empty hands."""

from chinese_ten_env.engine.intrinsics import count, lowest
from chinese_ten_env.engine.jit import float_kernel, inline_kernel, kernel
from chinese_ten_env.engine.matching import FIVE, cards_of, partner
from chinese_ten_env.engine.observing import pending_cards, unseen_cards
from chinese_ten_env.engine.state import ALL_CARDS, NO_CARD, Array
from chinese_ten_env.engine.turns import lay, legal_cards, seat_after, take

from .playouts import Actor, write_policy


@kernel
def write_steps(games: Array, setups: Array, parents: Array, cards: Array, out: Array) -> None:
    """Each parent after one play, flip or pick. Unlike `act`, it stops before the flip."""
    setup = setups[0]
    for row in range(len(parents)):
        out[row] = games[parents[row]]
        game = out[row]
        if game.pending == NO_CARD:
            lay(game, setup, cards[row])
        else:
            take(game, setup, game.pending, 1 << cards[row])
            game.pending = NO_CARD
        if game.pending == NO_CARD and not game.lays & 1:
            game.mover = seat_after(setup, game.mover, 1)


@kernel
def write_hands(games: Array, setups: Array, left: Array, holds: Array, out: Array) -> None:
    """Out[:, node, hand]: the mover's cards, left[node] where holds[hand]; and its legal cards."""
    for node in range(len(games)):
        game = games[node]
        for hand in range(len(holds)):
            for place in range(left.shape[1]):
                game.hands[game.mover] |= holds[hand, place] << left[node, place]
            out[0, node, hand] = game.hands[game.mover]
            out[1, node, hand] = legal_cards(game, setups[0])
            game.hands[game.mover] = 0


@kernel
def write_choices(
    script: int,
    actor: Actor | None,
    games: Array,
    setups: Array,
    sets: Array,
    asked: Array,
    cards: Array,
    left: Array,
    twins: Array,
    policy: Array,
    chances: Array,
) -> None:
    """Chances[node, hand, option] of cards[node, option], for a compiled player.

    `sets` are from `write_hands`. Where it is not `asked`, each legal card gets 1.
    """
    for node in range(len(games)):
        game, hands = games[node], sets[0, node]
        for hand in range(len(hands)):
            out = chances[node, hand]
            if not asked[node, hand]:
                for option in range(len(out)):
                    out[option] = sets[1, node, hand] >> cards[node, option] & 1
                continue
            same = _first_alike(hands, hand, left[node], twins)
            if same == hand:
                game.hands[game.mover] = hands[hand]
                write_policy(game, setups[0], script, actor, policy)
            for option in range(len(out)):
                # Only the first of any twins is walked, and if this hand has it, so has `same`.
                card = cards[node, option]
                out[option] = policy[card] if same == hand else chances[node, same, option]
        game.hands[game.mover] = 0


@inline_kernel
def _first_alike(hands: Array, hand: int, left: Array, twins: Array) -> int:
    """The index of the first hand that differs from this one only by twins."""
    wanted, first = hands[hand], 0
    for card in left:
        if count(first & twins[card]) < count(wanted & twins[card]):
            first |= 1 << card
    while hands[hand] != first:
        hand -= 1
    return hand


@kernel
def carry_down(
    reach: Array,
    sources: Array,
    owners: Array,
    mover: int,
    first: int,
    chances: Array,
    parents: Array,
    options: Array,
    below: Array,
    is_live: Array,
) -> None:
    """Write each child's reach. A child is dead if two seats must deviate to get there.

    `chances` has only the mover's hands, which start at `first`.
    """
    for child in range(len(parents)):
        node, option, seats = parents[child], options[child], 0
        for hand in range(len(owners)):
            source = sources[option, hand]
            for member in range(reach.shape[2]):
                below[child, hand, member] = reach[node, source, member]
                if owners[hand] == mover:
                    below[child, hand, member] *= chances[node, source - first, option, member]
                seats |= (below[child, hand, member] > 0) << owners[hand]
        is_live[child] = count(seats) >= owners[-1]


@kernel
def carry_up(
    below: Array,
    sources: Array,
    owners: Array,
    mover: int,
    first: int,
    legal: Array,
    cards: Array,
    children: Array,
    values: Array,
) -> None:
    """Back up values: the maximum over legal options for the mover's hands, and else the sum."""
    players = owners[-1] + 1
    for node in range(len(children)):
        for option in range(children.shape[1]):
            child = children[node, option]
            if child < 0:
                continue
            for hand in range(len(owners)):
                source = sources[option, hand]
                if owners[hand] != mover:
                    values[node, source] += below[child, hand]
                elif legal[node, source - first] >> cards[node, option] & 1:
                    values[node, source] = max(values[node, source], below[child, hand])
            for seat in range(1, players + 1):
                values[node, -seat] += below[child, -seat]


@kernel
def write_open(games: Array, setups: Array, any_pick: bool, is_open: Array) -> None:
    """Whether a pick that decides the red-five bonus can still come; with `any_pick`, any pick.

    The last turn's picks move no points, since that turn clears the table.
    """
    setup = setups[0]
    for node in range(len(games)):
        game = games[node]
        is_open[node] = setup.red_five_bonus and count(game.table & cards_of(FIVE)) == 2
        left = unseen_cards(game, setup, 0) if any_pick else 0
        spare, cards = count(left) - 3, left
        is_open[node] |= count(left) >= 2 and game.pending != NO_CARD
        while cards and spare >= 0:
            rank = lowest(cards) >> 2
            cards &= ~cards_of(rank)
            matching = cards_of(partner(rank))
            coming = 0 if partner(rank) == rank else min(count(left & matching), spare)
            is_open[node] |= count(game.table & matching) + coming >= 2


@kernel
def write_ending_keys(games: Array, setups: Array, keys: Array) -> None:
    """Two bits a card: whether it is unseen, on the table or pending. For up to 32 cards."""
    for node in range(len(games)):
        game, cards, key = games[node], ALL_CARDS & ~setups[0].absent, 0
        table = game.table | pending_cards(game)
        unseen = unseen_cards(game, setups[0], 0) | pending_cards(game)
        while cards:
            key = 4 * key + 2 * (table >> lowest(cards) & 1) + (unseen >> lowest(cards) & 1)
            cards &= cards - 1
        keys[node] = key


@float_kernel
def add_endings(
    margins: Array,
    kinds: Array,
    further: Array,
    deals: Array,
    reach: Array,
    orders: int,
    values: Array,
) -> None:
    """Add each hand's counterfactual value, and in the last columns each seat's self-play margin.

    `deals[deal, seat]` are hands; `further[kind, deal, 0 or 1, seat]` are the points to come if
    that seat responds, or keeps to the policy. `orders` counts the orders of the stock.
    """
    players, hands = deals.shape[1], reach.shape[1]
    for node in range(len(kinds)):
        own, to_come = reach[node], further[kinds[node]]
        for deal in range(len(deals)):
            first, second = own[deals[deal, 0]], own[deals[deal, 1]]
            third = own[deals[deal, 2]] if players == 3 else 1.0
            for seat in range(players):
                others = orders * (second * third, first * third, first * second)[seat]
                hand, so_far = deals[deal, seat], margins[node, seat]
                values[node, hand] += others * (so_far + to_come[deal, 0, seat])
                values[node, hands + seat] += others * own[hand] * (so_far + to_come[deal, 1, seat])

"""What the rank network sees: a row of small whole numbers for each of the 13 ranks.

A row describes its rank, then the matching rank, then the game. Counts are in tenths, so that they
are on the scale of points. Suits appear only through their values. Stored weights depend on every
number here: a change needs a new kind of network.
"""

from chinese_ten_env.engine.intrinsics import count, lowest, write_cards
from chinese_ten_env.engine.jit import inline_kernel, kernel
from chinese_ten_env.engine.matching import RANKS, RED_FIVES, capturing_cards, cards_of, partner
from chinese_ten_env.engine.observing import seen_bottom, unseen_cards
from chinese_ten_env.engine.reading import read_observation
from chinese_ten_env.engine.sampling import rewind
from chinese_ten_env.engine.state import NOBODY, Array, Setup, State
from chinese_ten_env.engine.turns import legal_cards, places_from, seat_after, stock_size, taken_by

from .scripts import chance_of_any

ONE = 10

# Columns for one rank. A holding is: count, any, points, the dearest card, the cheapest.
HAND, TABLE, UNSEEN = 0, 5, 9
DANGER, BOTTOM, CLUES = 13, 14, 15
# Columns for what one opponent's plays say about the rank.
DECLINED, FORGONE, DISCARDS, DEAREST_DISCARD, TOOK_CHEAPLY = range(5)
CLUE_SIZE = 5
GAME_SIZE = 8


@inline_kernel
def rank_size(players: int) -> int:
    return CLUES + CLUE_SIZE * (players - 1)


@inline_kernel
def feature_size(players: int) -> int:
    return 2 * rank_size(players) + GAME_SIZE + 2 * (players - 1)


@inline_kernel
def standing_size(players: int) -> int:
    """The further columns of a network that was trained on matches."""
    return 3 + 3 * (players - 1)


@inline_kernel
def clipped(number: int) -> int:
    return max(-127, min(number, 127))


@inline_kernel
def distinct_choices(game: State, setup: Setup) -> int:
    """The legal cards, less those that a lower card of their rank and value stands for."""
    legal = distinct = legal_cards(game, setup)
    special = RED_FIVES if setup.red_five_bonus else 0
    while legal:
        card = lowest(legal)
        legal &= legal - 1
        twins = legal & cards_of(card >> 2)
        while twins:
            twin = lowest(twins)
            twins &= twins - 1
            alike = special >> card & 1 == special >> twin & 1
            if alike and setup.values[twin] == setup.values[card]:
                distinct &= ~(1 << twin)
    return distinct


@inline_kernel
def write_holding(setup: Setup, cards: int, out: Array, column: int) -> None:
    while cards:
        card = lowest(cards)
        cards &= cards - 1
        rank, value = card >> 2, clipped(setup.values[card] + 0)
        out[rank, column] += ONE // 2
        out[rank, column + 1] = ONE
        out[rank, column + 2] = clipped(out[rank, column + 2] + value)
        out[rank, column + 3] = max(out[rank, column + 3], value)


@kernel
def write_features(game: State, setup: Setup, out: Array, scratch: Array) -> None:
    """Fill out[rank, column] from what the mover knows. `scratch` is int64[2, 64]."""
    size = rank_size(setup.players)
    for rank in range(RANKS):
        for column in range(out.shape[1]):
            out[rank, column] = 0
    _write_cards_known(game, setup, out)
    _write_clues(game, setup, out, scratch[0], scratch[1])
    _write_game(game, setup, out[0], 2 * size)
    if out.shape[1] > feature_size(setup.players):
        _write_standing(game, setup, out[0], feature_size(setup.players))
    for rank in range(RANKS):
        for column in range(size):
            out[rank, size + column] = out[partner(rank), column]
        for column in range(2 * size + 1, out.shape[1]):
            out[rank, column] = out[0, column]
        out[rank, 2 * size] = ONE * (partner(rank) == rank)


@inline_kernel
def _write_cards_known(game: State, setup: Setup, out: Array) -> None:
    hand, unseen = game.hands[game.mover], unseen_cards(game, setup, game.mover)
    write_holding(setup, hand, out, HAND)
    write_holding(setup, game.table, out, TABLE)
    write_holding(setup, unseen, out, UNSEEN)
    bottom = seen_bottom(game, setup, game.mover)
    if bottom:
        out[lowest(bottom) >> 2, BOTTOM] = clipped(ONE + setup.values[lowest(bottom)])
    their_hands = count(unseen | bottom) - (stock_size(setup) - (game.lays >> 1))
    for rank in range(RANKS):
        out[rank, HAND + 4] = out[rank, HAND + 3]
        wanted = count(unseen & cards_of(rank))
        danger = chance_of_any(wanted, their_hands + setup.players - 1, count(unseen))
        out[rank, DANGER] = int(2 * ONE * danger + 0.5)
    while hand:
        card = lowest(hand)
        hand &= hand - 1
        out[card >> 2, HAND + 4] = min(out[card >> 2, HAND + 4], setup.values[card] + 0)


@inline_kernel
def _write_clues(game: State, setup: Setup, out: Array, cards: Array, tables: Array) -> None:
    """Hands only shrink, so whatever an opponent passed over says something about its hand now."""
    own_turn = places_from(setup, game.leader, game.mover)
    for lay in range(rewind(game, cards, tables) | 1, game.lays + 1, 2):
        place = ((lay >> 1) - own_turn) % setup.players
        if place == 0:
            continue
        clues = CLUES + CLUE_SIZE * (place - 1)
        card, table = cards[lay], tables[lay]
        rank, value = card >> 2, clipped(setup.values[card] + 0)
        taken = taken_by(game, card)
        gain = value + setup.values[lowest(taken)] if taken else 0
        if not taken:
            out[rank, clues + DISCARDS] += ONE
            out[rank, clues + DEAREST_DISCARD] = max(out[rank, clues + DEAREST_DISCARD], value)
            summary = 2 * rank_size(setup.players) + GAME_SIZE + 2 * (place - 1)
            out[0, summary] += 2
            out[0, summary + 1] = max(out[0, summary + 1], value)
        elif value < out[rank, UNSEEN + 3]:
            out[rank, clues + TOOK_CHEAPLY] = ONE
        while table:
            offered = lowest(table)
            table &= table - 1
            taker = partner(offered >> 2)
            if taker != rank and out[taker, UNSEEN]:
                out[taker, clues + DECLINED] |= ONE * (taken == 0)
                forgone = clipped(ONE + setup.values[offered] - gain // 2)
                out[taker, clues + FORGONE] = max(out[taker, clues + FORGONE], forgone)


@inline_kernel
def _write_game(game: State, setup: Setup, out: Array, start: int) -> None:
    hand = game.hands[game.mover]
    total, best_other = game.points[game.mover] + 0, -(1 << 20)
    for place in range(1, setup.players):
        points = game.points[seat_after(setup, game.mover, place)]
        total, best_other = total + points, max(best_other, points)
    out[start + 1] = 2 * count(hand) - setup.hand_size
    out[start + 2] = 3 * ONE // max(count(hand), 1)
    out[start + 3] = ONE * places_from(setup, game.leader, game.mover) // (setup.players - 1)
    out[start + 4] = 3 * count(hand & capturing_cards(game.table))
    out[start + 5] = 2 * count(game.table)
    out[start + 6] = clipped((game.points[game.mover] - total // setup.players) // 4)
    out[start + 7] = clipped((game.points[game.mover] - best_other) // 8)


@inline_kernel
def _write_standing(game: State, setup: Setup, out: Array, start: int) -> None:
    """Leads are over the root of the deals left, as the luck that could still undo them is."""
    own, left = game.mover, max(setup.deals - game.deals_done, 1)
    per_point, per_deal = 5 * ONE / max(setup.total, 1) / left**0.5, ONE / left**0.5
    out[start] = 2 * ONE // left
    out[start + 1] = ONE * (left == 1)
    out[start + 2] = clipped(5 * ONE * setup.players * game.points[own] // max(setup.total, 1) // 2)
    for place in range(1, setup.players):
        other, column = seat_after(setup, own, place), start + 3 * place
        earlier = game.earlier_points[own] - game.earlier_points[other]
        out[column] = clipped(int(per_point * earlier))
        out[column + 1] = clipped(
            int(per_point * (earlier + game.points[own] - game.points[other]))
        )
        out[column + 2] = clipped(int(per_deal * (game.deals_won[own] - game.deals_won[other])))


@kernel
def features_of_rows(
    games: Array,
    setups: Array,
    scratch: Array,
    rows: Array,
    merge_twins: bool,
    out: Array,
    masks: Array,
) -> None:
    for index in range(len(rows)):
        game = games[rows[index]]
        write_features(game, setups[0], out[index], scratch)
        cards = distinct_choices(game, setups[0]) if merge_twins else legal_cards(game, setups[0])
        write_cards(masks[index], 0, cards)


@kernel
def features_of_observations(
    games: Array, setups: Array, scratch: Array, players: int, observations: Array, out: Array
) -> int:
    """Each observer's features, on its turn or not. Returns the first malformed row, or -1."""
    game, setup = games[0], setups[0]
    for row in range(len(observations)):
        seat = read_observation(observations[row], game, setup)
        if seat == NOBODY or setup.players != players:
            return row
        game.mover = seat
        write_features(game, setup, out[row], scratch)
    return -1

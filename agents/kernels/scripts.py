"""The scripted players. Each gives a legal card a score, and plays the best."""

import numpy as np

from chinese_ten_env.core.observations import refuse_malformed
from chinese_ten_env.engine.intrinsics import count, lowest, read_cards
from chinese_ten_env.engine.jit import inline_kernel, kernel
from chinese_ten_env.engine.matching import best_worth, cards_of, matches, points_in, worth
from chinese_ten_env.engine.observing import unseen_cards
from chinese_ten_env.engine.reading import read_observation
from chinese_ten_env.engine.state import NO_CARD, NOBODY, SETUP, STATE, Array, Setup, State
from chinese_ten_env.engine.turns import legal_cards, stock_size

GREEDY, COUNTER = range(2)
NETWORK = -1
"""Where a script is expected: the network plays instead."""


@inline_kernel
def greedy_score(game: State, setup: Setup, card: int) -> int:
    """Captures come first, the most valuable on top. Of discards, the cheapest is best."""
    if game.pending != NO_CARD:
        return worth(setup, 1 << game.pending | 1 << card)
    gain = best_worth(setup, card, game.table)
    return gain + 1 if gain >= 0 else 0 - setup.values[card]


@inline_kernel
def chance_of_any(wanted: int, drawn: int, among: int) -> float:
    """The chance that `drawn` of `among` cards include one of `wanted` particular ones."""
    none = 1.0
    for missed in range(wanted):
        none *= max(among - drawn - missed, 0) / (among - missed)
    return 1 - none


@inline_kernel
def mean_value(setup: Setup, cards: int) -> float:
    return points_in(setup, cards) / max(count(cards), 1)


@inline_kernel
def counter_score(game: State, setup: Setup, card: int) -> float:
    """Take first what others may take, and discard what they can't. The numbers are tuned."""
    if game.pending != NO_CARD:
        return float(greedy_score(game, setup, card))
    value = float(setup.values[card])
    unseen = unseen_cards(game, setup, game.mover)
    # Before my next turn the others can lay any card in their hands, and one flip each.
    their_hands = max(count(unseen) - (stock_size(setup) - game.lays // 2), 0)
    their_cards = their_hands + setup.players - 1

    gain = best_worth(setup, card, game.table)
    if gain >= 0:
        rivals = unseen & cards_of(card >> 2)
        danger = chance_of_any(count(rivals), their_cards, count(unseen))
        # My own card is safe in my hand, so it counts for less. A capture uses up a safe move.
        return (1.25 + danger) * (gain - 0.6 * value) - 2.5

    takers = matches(card, unseen)
    danger = chance_of_any(count(takers), their_cards, count(unseen))
    score = -0.6 * value - 1.8 * danger * (value + mean_value(setup, takers))
    own_takers = matches(card, game.hands[game.mover] & ~(1 << card))
    if own_takers:
        score += 0.8 * (1 - danger) * (value + 0.5 * mean_value(setup, own_takers))
    return score


@kernel
def score_rows(
    script: int, games: Array, setups: Array, observations: Array, masks: Array, scores: Array
) -> int:
    """Score each row's legal cards. Returns the first malformed row, or -1."""
    game, setup = games[0], setups[0]
    for row in range(len(observations)):
        if read_observation(observations[row], game, setup) == NOBODY:
            return row
        legal = read_cards(masks[row], 0)
        while legal:
            card = lowest(legal)
            legal &= legal - 1
            if script == GREEDY:
                scores[row, card] = greedy_score(game, setup, card)
            else:
                scores[row, card] = counter_score(game, setup, card)
    return -1


@inline_kernel
def script_choice(game: State, setup: Setup, script: int) -> int:
    legal = legal_cards(game, setup)
    best, highest = lowest(legal), -1e9
    if script == GREEDY:
        packed = -(1 << 30)  # 64 * score + (63 - card): one max finds the best, with no branch.
        while legal:
            packed = max(packed, 64 * greedy_score(game, setup, lowest(legal)) + 63 - lowest(legal))
            legal &= legal - 1
        return 63 - (packed & 63)
    if legal & (legal - 1):
        while legal:
            card = lowest(legal)
            legal &= legal - 1
            # Rounded as the agent's scores are, so that ties break the same way.
            score = float(np.float32(counter_score(game, setup, card)))
            if score > highest:
                best, highest = card, score
    return best


def script_scores(script: int, observations: Array, masks: Array) -> Array:
    """Scores[row, card], with -inf for the illegal cards."""
    scores = no_scores(len(masks))
    scratch = np.zeros(1, STATE), np.zeros(1, SETUP)
    refuse_malformed(score_rows(script, *scratch, observations, masks, scores))
    return scores


def no_scores(rows: int) -> Array:
    return np.full((rows, 52), -np.inf, np.float32)

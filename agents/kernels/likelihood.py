"""The likelihood of another seat's plays in this deal, for any hand that it may hold.

Running the network on every candidate hand would allow only some hundreds of hands a move. But a
group of matching ranks depends on the other ranks only through the network's pooled context. With
that context fixed at its mean over likely hands, a card's logit depends on its own group alone. So
the network runs once for each holding (the cards held of one group), the results go into a table,
and a hand's likelihood takes nine rows of that table.
"""

from typing import NamedTuple

import numpy as np

from chinese_ten_env.engine.intrinsics import lowest, on_stack
from chinese_ten_env.engine.jit import inline_kernel, kernel
from chinese_ten_env.engine.matching import (
    RANKS,
    RED_FIVES,
    best_worth,
    capturing_cards,
    cards_of,
    partner,
)
from chinese_ten_env.engine.state import ALL_CARDS, NO_CARD, SEATS, STATE, Array, Setup

from .features import write_features
from .network import POOLED, Layers, Workspace, card_logit, make_workspace, run_layers, write_inputs
from .scripts import COUNTER, GREEDY, NETWORK, counter_score

# A seat is of one opponent type for the whole deal. A type plays by the softmax of a weighted sum
# of a card's logit, its `appeal` and its `counter_score`, the last two scaled to a deck of 210.
_TYPES = (
    # prior odds, the three weights, who plays it in playouts
    (0.02, (0, 0, 0), NETWORK),  # Uniform, so its summed odds count the legal cards.
    (1.0, (1.43, 0, 0), NETWORK),
    (0.5, (0.56, 0, 0), NETWORK),
    (0.2, (0, 1.25, 0), GREEDY),
    (0.2, (0, 0, 2.0), COUNTER),
    (0.2, (0, 0, 0.5), COUNTER),
)
TYPES, _UNIFORM = len(_TYPES), 0
_PRIOR_ODDS, _WEIGHTS, SCRIPT_OF_TYPE = map(np.array, zip(*_TYPES, strict=True))
_EPSILON = 0.02
"""The probability of a uniformly random play, so that one odd move rules out no hand."""

_GROUPS = 9  # Named by their lower rank: ace to five, and then ten to king.
_MOST_PLAYS = 13
# A row of the table has, for each type, exp(score) summed over the cards and of the played card.
_ODDS, _PLAYED_ODDS, _ROW = 0, TYPES, 2 * TYPES
_BYTES_OF_SUMS, _BYTES_OF_ODDS = 4 * _MOST_PLAYS * _ROW, 8 * TYPES
_WIDEST_LOGIT = 40.0


class NetworkModel(NamedTuple):
    """A rank network, and the temperature by which the types below divide its logits."""

    layers: Layers
    temperature: float


class Evidence(NamedTuple):
    """The other seats' plays in one deal, and the table of their likelihoods, filled on demand."""

    layers: Layers
    work: Workspace
    temperature: float
    setups: Array
    """Without `bottom_card`: the likelihood ignores what another seat saw there."""
    possible: Array
    """[seat]: the unseen cards that `must_capture` has not ruled out."""
    plays: Array
    """[seat]: how many."""
    past: Array
    """[seat, play]: the game before it, holding the cards that the seat has played since."""
    cards: Array
    contexts: Array
    mean_logits: Array
    """[seat, play]: the played card's mean logit, subtracted so that exp can't overflow."""
    canonical: Array
    """[rank, suits]: the lowest suits that have the same values, so that twins share a row."""
    known: Array
    """[seat, group, holding]"""
    table: Array
    """[seat, group, holding, play x row]"""
    scratch: Array


@inline_kernel
def appeal(setup: Setup, card: int, gain: int) -> float:
    """A simple player's score for a card whose capture is worth `gain`, or -1 if it has none."""
    return gain - 0.55 * setup.values[card] if gain >= 0 else -0.35 * setup.values[card]


def gather_evidence(
    model: NetworkModel, setups: Array, past: Array, cards: Array, possible: Array, guesses: Array
) -> Evidence:
    """From the games before the others' choices, and the cards chosen. The contexts are averaged
    over `guesses`, which are particles with likely hands.
    """
    by_play, by_holding = (SEATS, _MOST_PLAYS), (SEATS, _GROUPS, 256)
    work, no_bottom = make_workspace(model.layers), setups.copy()
    no_bottom["bottom_card"] = False
    evidence = Evidence(
        model.layers,
        work,
        float(model.temperature),
        no_bottom,
        possible=possible,
        plays=np.zeros(SEATS, np.int64),
        past=np.empty(by_play, STATE),
        cards=np.empty(by_play, np.int64),
        contexts=np.zeros((*by_play, *work.contexts.shape), np.float32),
        mean_logits=np.zeros(by_play),
        canonical=np.empty((RANKS, 16), np.int64),
        known=np.zeros(by_holding, np.bool_),
        table=np.empty((*by_holding, _MOST_PLAYS * _ROW), np.float32),
        scratch=np.empty(1, STATE),
    )
    for seat in range(SEATS):
        rows = np.flatnonzero((past["mover"] == seat) & (past["pending"] == NO_CARD))
        evidence.plays[seat] = plays = len(rows)
        evidence.past[seat, :plays], evidence.cards[seat, :plays] = past[rows], cards[rows]
    _write_contexts(evidence, guesses)
    return evidence


@inline_kernel
def _write_canonical(setups: Array, unseen: int, canonical: Array) -> None:
    values, special = setups[0].values, RED_FIVES * (setups[0].red_five_bonus > 0)
    for rank in range(RANKS):
        for suits in range(16):
            lowered, cards = 0, suits << 4 * rank
            while cards:
                card, free = lowest(cards), (unseen & cards_of(rank) | cards) & ~lowered
                cards &= cards - 1
                while values[lowest(free)] != values[card] or (
                    (special >> card ^ special >> lowest(free)) & 1
                ):
                    free &= free - 1
                lowered |= 1 << lowest(free)
            canonical[rank, suits] = lowered >> 4 * rank


@kernel
def _run_network(evidence: Evidence, seat: int, play: int, hand: int, pools: bool) -> int:
    """Run the network on a past play, as if the seat now held `hand`. Returns the legal cards."""
    evidence.scratch[0] = evidence.past[seat, play]
    game, setup, work = evidence.scratch[0], evidence.setups[0], evidence.work
    game.hands[seat] |= hand
    write_features(game, setup, work.features, work.scratch)
    write_inputs(work.features, work.inputs, 0)
    run_layers(evidence.layers, work, pools)
    capturing = capturing_cards(game.table)
    is_bound = setup.must_capture and capturing >> evidence.cards[seat, play] & 1
    return game.hands[seat] & (capturing if is_bound else ALL_CARDS)


@kernel
def _write_contexts(evidence: Evidence, guesses: Array) -> None:
    found, size, possible = evidence.work.contexts, len(guesses), evidence.possible
    unseen = possible[0] | possible[1] | possible[2] | possible[3]
    _write_canonical(evidence.setups, unseen, evidence.canonical)
    for seat in range(SEATS):
        for play in range(evidence.plays[seat]):
            for guess in range(size):
                _run_network(evidence, seat, play, guesses[guess, seat], POOLED)
                logit = card_logit(evidence.layers, evidence.work, 0, evidence.cards[seat, play])
                evidence.mean_logits[seat, play] += logit / size
                for block in range(found.shape[0]):
                    for unit in range(found.shape[1]):
                        evidence.contexts[seat, play, block, unit] += found[block, unit] / size


@inline_kernel
def _rank_of(group: int) -> int:
    return group + 4 * (group > 4)


@inline_kernel
def _holding(canonical: Array, hand: int, group: int) -> int:
    rank, other = _rank_of(group), partner(_rank_of(group))
    return canonical[rank, hand >> 4 * rank & 15] + 16 * canonical[other, hand >> 4 * other & 15]


@inline_kernel
def _write_row(evidence: Evidence, seat: int, play: int, cards: int, row: Array) -> None:
    """After `_run_network`. Scores are relative to the played card's, to keep exp in range."""
    setup, game, played = evidence.setups[0], evidence.scratch[0], evidence.cards[seat, play]
    usual_appeal = appeal(setup, played, best_worth(setup, played, game.table))
    usual_count, scale = counter_score(evidence.past[seat, play], setup, played), 210 / setup.total
    for column in range(_ROW):
        row[column] = 0
    while cards:
        card = lowest(cards)
        cards &= cards - 1
        logit = (
            card_logit(evidence.layers, evidence.work, 0, card) - evidence.mean_logits[seat, play]
        )
        logit /= evidence.temperature
        points = scale * (appeal(setup, card, best_worth(setup, card, game.table)) - usual_appeal)
        counted = scale * (counter_score(game, setup, card) - usual_count)
        for kind in range(TYPES):
            weights = _WEIGHTS[kind]
            score = weights[0] * logit + weights[1] * points + weights[2] * counted
            odds = np.exp(max(-_WIDEST_LOGIT, min(score, _WIDEST_LOGIT)))
            row[_ODDS + kind] += odds
            row[_PLAYED_ODDS + kind] += odds * (card == played)


@kernel
def _fill_rows(evidence: Evidence, seat: int, hand: int) -> None:
    """Fill in the rows of the table that this hand needs and that are not known yet."""
    contexts = evidence.work.contexts
    for play in range(evidence.plays[seat]):
        for block in range(contexts.shape[0]):
            for unit in range(contexts.shape[1]):
                contexts[block, unit] = evidence.contexts[seat, play, block, unit]
        choices = _run_network(evidence, seat, play, hand, not POOLED)
        for group in range(_GROUPS):
            holding, rank = _holding(evidence.canonical, hand, group), _rank_of(group)
            if evidence.known[seat, group, holding]:
                continue
            row = evidence.table[seat, group, holding, play * _ROW : (play + 1) * _ROW]
            _write_row(
                evidence, seat, play, choices & (cards_of(rank) | cards_of(partner(rank))), row
            )
    for group in range(_GROUPS):
        evidence.known[seat, group, _holding(evidence.canonical, hand, group)] = True


@inline_kernel
def _write_type_odds(evidence: Evidence, seat: int, hand: int, odds: Array) -> None:
    """odds[type] = prior(type) * P(the seat's plays | type, it now holds `hand`)."""
    plays, sums = evidence.plays[seat], on_stack(_BYTES_OF_SUMS).view(np.float32)
    for position in range(plays * _ROW):
        sums[position] = 0
    for group in range(_GROUPS):
        holding = np.uint64(_holding(evidence.canonical, hand, group))
        if not evidence.known[seat, group, holding]:
            _fill_rows(evidence, seat, hand)
        rows = evidence.table[seat, group, holding]
        for position in range(plays * _ROW):
            sums[position] += rows[position]
    for kind in range(TYPES):
        odds[kind] = _PRIOR_ODDS[kind]
    for play in range(plays):
        row = sums[play * _ROW :]
        uniform = _EPSILON / row[_ODDS + _UNIFORM]
        for kind in range(TYPES):
            odds[kind] *= (1 - _EPSILON) * (row[_PLAYED_ODDS + kind] / row[_ODDS + kind]) + uniform


@inline_kernel
def likelihood(evidence: Evidence, seat: int, hand: int) -> float:
    """P(the seat's plays | it now holds `hand`), up to a constant."""
    if hand & ~evidence.possible[seat]:
        return 0.0
    odds, total = on_stack(_BYTES_OF_ODDS).view(np.float64), 0.0
    _write_type_odds(evidence, seat, hand, odds)
    for kind in range(TYPES):
        total += odds[kind]
    return total


@kernel
def _write_odds_of_hands(evidence: Evidence, seat: int, hands: Array, odds: Array) -> None:
    for index in range(len(hands)):
        _write_type_odds(evidence, seat, hands[index], odds[index])


def type_odds(evidence: Evidence, seat: int, hands: Array) -> Array:
    """[hand, type], for hands that the seat may hold."""
    odds = np.empty((len(hands), TYPES))
    _write_odds_of_hands(evidence, seat, np.ascontiguousarray(hands), odds)
    return odds

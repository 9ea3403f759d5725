"""How likely the others were to play as they did, for any hands.

Asking the network about every hand would allow some hundreds a move. But a group of ranks that
match each other hears of the rest only through the network's pooled context. With that held at its
mean over likely hands, a card's logit depends on the cards of its own group alone. So each holding
of a group is put to the network once, and a hand's likelihood is a sum of nine rows of a table.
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
    points_in,
)
from chinese_ten_env.engine.observing import unseen_cards
from chinese_ten_env.engine.sampling import rewind, seat_of_lay
from chinese_ten_env.engine.state import ALL_CARDS, NO_CARD, SEATS, STATE, Array

from .features import write_features
from .kinds import AIMLESS, KINDS, PRIOR_ODDS, SLIP, WEIGHTS
from .network import POOLED, Layers, Workspace, card_logit, make_workspace, run_layers, write_inputs
from .scripts import counter_score
from .worlds import appeal

_GROUPS = 9  # Named by their lower rank: ace to five, and then ten to king.
_MOST_PLAYS = 13
# A row of the table: for each kind, the cards' odds and the played card's.
_ODDS, _PLAYED_ODDS, _ROW = 0, KINDS, 2 * KINDS
_BYTES_OF_SUMS, _BYTES_OF_ODDS = 4 * _MOST_PLAYS * _ROW, 8 * KINDS
_WIDEST_LOGIT = 40.0


class SoftPolicy(NamedTuple):
    """How the others are taken to play: by the softmax of a network's logits over `temperature`."""

    layers: Layers
    temperature: float


class Evidence(NamedTuple):
    """The other seats' plays in one deal, and what is known so far of their likelihood."""

    layers: Layers
    work: Workspace
    temperature: float
    setups: Array
    """Without `bottom_card`: what another seat saw there is not weighed."""
    possible: Array
    """[seat]: the unseen cards that `must_capture` has not ruled out."""
    plays: Array
    """[seat]: how many."""
    past: Array
    """[seat, play]: the game before it, holding the cards that the seat has played since."""
    cards: Array
    contexts: Array
    levels: Array
    """[seat, play]: the played card's usual logit, which keeps the odds within range."""
    alike: Array
    """[rank, suits]: the lowest suits of equal values."""
    known: Array
    """[seat, group, holding]"""
    table: Array
    """[seat, group, holding, play x row]"""
    scratch: Array


def gather_evidence(policy: SoftPolicy, games: Array, setups: Array, guesses: Array) -> Evidence:
    """`guesses` are some worlds with likely hands."""
    by_play, by_holding = (SEATS, _MOST_PLAYS), (SEATS, _GROUPS, 256)
    work, blind = make_workspace(policy.layers), setups.copy()
    blind["bottom_card"] = False
    evidence = Evidence(
        policy.layers,
        work,
        float(policy.temperature),
        blind,
        possible=np.zeros(SEATS, np.int64),
        plays=np.zeros(SEATS, np.int64),
        past=np.empty(by_play, STATE),
        cards=np.empty(by_play, np.int64),
        contexts=np.zeros((*by_play, *work.contexts.shape), np.float32),
        levels=np.zeros(by_play),
        alike=np.empty((RANKS, 16), np.int64),
        known=np.zeros(by_holding, np.bool_),
        table=np.empty((*by_holding, _MOST_PLAYS * _ROW), np.float32),
        scratch=np.empty(1, STATE),
    )
    _write_past(games, setups, evidence)
    _write_contexts(evidence, guesses)
    return evidence


@kernel
def _write_past(games: Array, setups: Array, evidence: Evidence) -> None:
    game, setup = games[0], setups[0]
    cards, tables = evidence.work.scratch[0], evidence.work.scratch[1]
    unseen, first_lay = unseen_cards(game, setup, game.mover), rewind(game, cards, tables)
    _write_alike(setups, unseen, evidence.alike)
    evidence.scratch[0] = game
    then = evidence.scratch[0]
    then.pending = NO_CARD
    for seat in range(setup.players):
        then.hands[seat], evidence.possible[seat] = 0, unseen
    for lay in range(game.lays, first_lay - 1, -1):
        card, seat = cards[lay], seat_of_lay(game, setup, lay)
        then.lays, then.mover, then.table, then.laid_at[card] = lay - 1, seat, tables[lay], 0
        then.piles[seat] &= ~(tables[lay] | 1 << card)
        then.points[seat] = points_in(setup, then.piles[seat])
        if lay & 1 and seat != game.mover:
            then.hands[seat] |= 1 << card
            play = evidence.plays[seat]
            evidence.past[seat, play], evidence.cards[seat, play] = then, card
            evidence.plays[seat] += 1
            if setup.must_capture and not capturing_cards(then.table) >> card & 1:
                evidence.possible[seat] &= ~capturing_cards(then.table)


@inline_kernel
def _write_alike(setups: Array, unseen: int, alike: Array) -> None:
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
            alike[rank, suits] = lowered >> 4 * rank


@kernel
def _ask(evidence: Evidence, seat: int, play: int, hand: int, pools: bool) -> int:
    """Run the network on a past play, had the seat been left with `hand`. Returns its choices."""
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
    found = evidence.work.contexts
    for seat in range(SEATS):
        for play in range(evidence.plays[seat]):
            for guess in range(len(guesses)):
                _ask(evidence, seat, play, guesses[guess].hands[seat], POOLED)
                logit = card_logit(evidence.layers, evidence.work, 0, evidence.cards[seat, play])
                evidence.levels[seat, play] += logit / len(guesses)
                for block in range(found.shape[0]):
                    for unit in range(found.shape[1]):
                        evidence.contexts[seat, play, block, unit] += found[block, unit] / len(
                            guesses
                        )


@inline_kernel
def _rank_of(group: int) -> int:
    return group + 4 * (group > 4)


@inline_kernel
def _holding(alike: Array, hand: int, group: int) -> int:
    rank, other = _rank_of(group), partner(_rank_of(group))
    return alike[rank, hand >> 4 * rank & 15] + 16 * alike[other, hand >> 4 * other & 15]


@inline_kernel
def _write_row(evidence: Evidence, seat: int, play: int, cards: int, row: Array) -> None:
    """After `_ask`. Scores are taken from about the played card's."""
    setup, game, played = evidence.setups[0], evidence.scratch[0], evidence.cards[seat, play]
    usual_appeal = appeal(setup, played, best_worth(setup, played, game.table))
    usual_count, scale = counter_score(evidence.past[seat, play], setup, played), 210 / setup.total
    for column in range(_ROW):
        row[column] = 0
    while cards:
        card = lowest(cards)
        cards &= cards - 1
        logit = card_logit(evidence.layers, evidence.work, 0, card) - evidence.levels[seat, play]
        logit /= evidence.temperature
        points = scale * (appeal(setup, card, best_worth(setup, card, game.table)) - usual_appeal)
        counted = scale * (counter_score(game, setup, card) - usual_count)
        for kind in range(KINDS):
            lead = WEIGHTS[kind, 0] * logit + WEIGHTS[kind, 1] * points + WEIGHTS[kind, 2] * counted
            odds = np.exp(max(-_WIDEST_LOGIT, min(lead, _WIDEST_LOGIT)))
            row[_ODDS + kind] += odds
            row[_PLAYED_ODDS + kind] += odds * (card == played)


@kernel
def _learn_holdings(evidence: Evidence, seat: int, hand: int) -> None:
    """Fill in the rows of the table that this hand needs and that are not known yet."""
    contexts = evidence.work.contexts
    for play in range(evidence.plays[seat]):
        for block in range(contexts.shape[0]):
            for unit in range(contexts.shape[1]):
                contexts[block, unit] = evidence.contexts[seat, play, block, unit]
        choices = _ask(evidence, seat, play, hand, not POOLED)
        for group in range(_GROUPS):
            holding, rank = _holding(evidence.alike, hand, group), _rank_of(group)
            if evidence.known[seat, group, holding]:
                continue
            row = evidence.table[seat, group, holding, play * _ROW : (play + 1) * _ROW]
            _write_row(
                evidence, seat, play, choices & (cards_of(rank) | cards_of(partner(rank))), row
            )
    for group in range(_GROUPS):
        evidence.known[seat, group, _holding(evidence.alike, hand, group)] = True


@inline_kernel
def write_odds(evidence: Evidence, seat: int, hand: int, odds: Array) -> None:
    """For each kind: that the seat is of it and made all its plays, if it now holds `hand`."""
    plays, sums = evidence.plays[seat], on_stack(_BYTES_OF_SUMS).view(np.float32)
    for position in range(plays * _ROW):
        sums[position] = 0
    for group in range(_GROUPS):
        holding = np.uint64(_holding(evidence.alike, hand, group))
        if not evidence.known[seat, group, holding]:
            _learn_holdings(evidence, seat, hand)
        rows = evidence.table[seat, group, holding]
        for position in range(plays * _ROW):
            sums[position] += rows[position]
    for kind in range(KINDS):
        odds[kind] = PRIOR_ODDS[kind]
    for play in range(plays):
        row = sums[play * _ROW :]
        slip = SLIP / row[_ODDS + AIMLESS]
        for kind in range(KINDS):
            odds[kind] *= (1 - SLIP) * (row[_PLAYED_ODDS + kind] / row[_ODDS + kind]) + slip


@inline_kernel
def likelihood(evidence: Evidence, seat: int, hand: int) -> float:
    """Of all a seat's plays, if it now holds `hand`."""
    if hand & ~evidence.possible[seat]:
        return 0.0
    odds, total = on_stack(_BYTES_OF_ODDS).view(np.float64), 0.0
    write_odds(evidence, seat, hand, odds)
    for kind in range(KINDS):
        total += odds[kind]
    return total

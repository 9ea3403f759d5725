"""The engine agrees with the reference, move by move."""

import itertools

import numpy as np
import pytest

from chinese_ten_env import Game, GameBatch

from ..reference import CARDS, GROUPS, OWN_MATCH_RANKS, in_order, must_deal_again
from .support import (
    REWARDS,
    Variant,
    arranged_deal,
    every_player_count,
    every_preset,
    every_variant,
    names,
    plain,
    random_legal,
    side_by_side,
    standard,
)


def assert_agreement(variant, seed, deal=None, **options):
    for game, match in side_by_side(variant, seed, deal, **options):
        assert game.mover == match.mover
        assert names(game.legal_actions()) == ([] if match.over else match.deal.legal())
        assert [names(hand) for hand in game.hands] == [in_order(h) for h in match.deal.hands]
        assert names(game.table) == in_order(match.deal.table)
        assert names(game.stock) == match.deal.stock
        assert list(game.points) == match.total_points()
    par = match.deals * match.rules.par
    assert game.result() == pytest.approx([float(p - par) for p in match.total_points()])
    assert game.table == game.stock == ()
    assert not any(game.hands)


@every_variant
def test_random_matches(variant):
    for seed, (reward, auto_capture) in enumerate(itertools.product(REWARDS, (False, True))):
        assert_agreement(
            variant, seed, deals=seed % 3 + 1, reward=reward, auto_capture=auto_capture
        )


@every_player_count
@pytest.mark.parametrize("dealer_leads", [False, True])
@pytest.mark.parametrize("rank", "A23456789TJQK")
def test_four_of_a_rank_on_the_opening_table(players, dealer_leads, rank):
    deal = arranged_deal(players, table=" ".join(rank + suit for suit in "CDHS"))
    variant = standard(players, dealer_leads=dealer_leads, red_five_bonus=10)
    assert_agreement(variant, 0, deal, reward="dense")


@every_player_count
@pytest.mark.parametrize("rank", "A23456789TJQK")
def test_three_of_a_rank_on_the_opening_table(players, rank):
    variant = standard(players, red_five_bonus=10)
    other = "KS" if rank != "K" else "QS"
    for seed, suit in enumerate("CDHS"):
        table = " ".join([other, *(rank + kept for kept in "CDHS" if kept != suit)])
        place = {"hands": [rank + suit]} if seed % 2 else {"stock": rank + suit}
        deal = arranged_deal(players, table=table, seed=seed, **place)
        assert_agreement(variant, seed, deal, auto_capture=seed > 1)


@every_player_count
def test_opening_tables_of_cards_that_match_each_other(players):
    tables = [f"{a}C {a}H {b}D {b}S" for a, b in itertools.combinations(OWN_MATCH_RANKS, 2)]
    for low, high in GROUPS:
        tables += [f"{low}C {low}D {high}H {high}S", f"{low}C {low}D {low}H {high}H"]
    for seed, table in enumerate(tables):
        assert_agreement(standard(players), seed, arranged_deal(players, table=table, seed=seed))


@every_player_count
def test_the_earlier_of_equal_worst_scorers_leads(players):
    # With two scoring cards, ties for the worst score are common.
    values = dict.fromkeys(CARDS, 0) | {"7D": 1, "KS": 1}
    assert_agreement(standard(players, values=values, loser_leads=True), 0, deals=12)


@every_variant
def test_cards_and_points_are_conserved_and_the_table_clears(variant):
    size, rng = 1000, np.random.default_rng(0)
    batch = GameBatch(size, variant.players, variant.rules, seed=1, auto_capture=True)
    tables = batch._array
    for _ in range(variant.players * variant.reference.hand_size):
        _, done = tables.step(tables.all_rows, random_legal(batch.observe()[1], rng))
    piles = tables.games["piles"]
    assert done.all()
    assert not tables.games["table"].any()
    assert not tables.games["hands"].any()
    assert (
        np.bitwise_or.reduce(piles, axis=1)
        == sum(1 << CARDS.index(card) for card in variant.reference.cards)
    ).all()
    assert (np.bitwise_count(piles).sum(axis=1) == len(variant.reference.cards)).all()
    assert (batch.points.sum(axis=1) == sum(variant.reference.values.values())).all()


@every_preset
def test_a_batch_plays_as_single_games_do(variant):
    rng = np.random.default_rng(0)
    batch = GameBatch(3, variant.players, variant.rules, deals=2, reward="dense", seed=5)
    games, episodes = [batch.game(index) for index in range(3)], 0
    while episodes < 4:
        observations, masks = batch.observe()
        assert plain([g.observe() for g in games]) == plain(
            [*zip(observations, masks, strict=True)]
        )
        assert batch.mover.tolist() == [game.mover for game in games]
        assert batch.points.tolist() == [list(game.points) for game in games]
        assert plain(batch.observe(seat=1)[0][2]) == plain(games[2].observe(1)[0])
        actions = random_legal(masks, rng)
        for game, action, rewards, done in zip(games, actions, *batch.step(actions), strict=True):
            assert game.apply(action).tolist() == rewards.tolist()
            assert game.done == done
            if done:
                game.reset()
                episodes += 1


@pytest.mark.parametrize("variant", [Variant("main-merah", 2, {}), Variant("main-merah", 3, {})])
def test_only_tables_that_cannot_clear_are_dealt_again(variant):
    game = Game(variant.players, variant.rules, seed=0)
    largest_group = largest_rank = 0
    for _ in range(300):
        game.reset()
        table = names(game.table)
        ranks = [card[0] for card in table]
        assert not must_deal_again(table)
        largest_group = max(largest_group, *(ranks.count(a) + ranks.count(b) for a, b in GROUPS))
        largest_rank = max(largest_rank, *(ranks.count(rank) for rank in OWN_MATCH_RANKS))
    assert (largest_group, largest_rank) == (4, 2)

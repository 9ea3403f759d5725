"""One seed settles everything, and nothing else does."""

import random
from collections import Counter

import numpy as np
import pytest
from scipy.stats import chisquare

import chinese_ten_env
from chinese_ten_env import Game, GameBatch, Rules, View
from chinese_ten_env.core.cards import card_names
from chinese_ten_env.core.seeding import DealPool, deal_keys
from chinese_ten_env.engine.rng import KEY_BITS
from chinese_ten_env.sim.array import GameArray

from .drivers import every_driver
from .support import (
    LowestCard,
    arranged_deal,
    every_player_count,
    lowest_legal,
    names,
    plain,
    play_randomly,
    solo,
)


@every_driver
@every_player_count
def test_one_seed_reproduces_many_episodes(driver, players):
    first = driver(5, players=players).run(80)
    used = driver(6, players=players)
    assert used.run(7) != first[:7]
    used.reset(5)
    assert used.run(80) == first


@every_driver
def test_without_a_seed_games_differ(driver):
    assert driver(None).run(1) != driver(None).run(1)


@every_driver
@pytest.mark.parametrize("seed", [None, 0])
def test_global_random_state_is_neither_read_nor_changed(driver, seed):
    def global_state():
        return random.getstate(), plain(np.random.get_state())  # noqa: NPY002

    before = global_state()
    driver(seed, players=3).run(40)
    assert global_state() == before


def test_deals_of_a_seed_are_pinned():
    """Published results and records name their deals by seed."""
    assert deal_keys(0, np.arange(2)).tolist() == [4011045128159339335, 1172256085018927690]
    assert deal_keys(2**70, np.array([10**6]), DealPool.EVALUATION).tolist() == [
        11461637388639934479
    ]
    game = Game(seed=0)
    assert (
        card_names(game.stock)
        == "AH 8C KD JS 5D KC 5C 3H 5S 7S 2S JH KH 8D 7H 3C 9H 9D 8H TS 2D AS TC 5H"
    )
    game.reset()
    assert card_names(game.table) == "7S JH JS KS"
    assert card_names(Game(2, "main-merah", seed=0).table) == "AC 3D 3S 4H 4S 6S 7C 9C TD JC QD QS"


@pytest.mark.parametrize("pool", DealPool)
def test_dealing_on_stays_in_the_pool(pool):
    game = Game()
    tables = GameArray.dealt(deal_keys(0, np.arange(100), pool), game._setups, game.rules)
    for _ in range(20):
        tables.start(tables.all_rows)
        assert (tables.games["key"] >> np.uint64(KEY_BITS) == pool).all()


def test_every_card_is_equally_likely_in_every_place():
    batch = GameBatch(20_000, seed=0)
    batch.reset()
    counts = np.zeros((52, 52))
    np.add.at(counts, (np.arange(52), batch._array.games["deck"]), 1)
    assert chisquare(counts.ravel() * 51 / 52, ddof=2 * 51).pvalue > 0.001


def test_parallel_games_neighbouring_seeds_and_later_deals_all_differ():
    decks = []
    for seed in range(4):
        batch = GameBatch(50, seed=seed)
        for _ in range(4):
            decks += [batch.game(index).stock for index in range(50)]
            batch.reset()
    assert len(set(decks)) == len(decks)


def test_a_games_deals_depend_on_its_seed_and_index_alone():
    small, large = GameBatch(3, seed=9), GameBatch(40, seed=9)
    assert plain(small.observe()) == plain([array[:3] for array in large.observe()])
    assert plain(Game(seed=9).state()) == plain(small.game(0).state())


def test_later_deals_do_not_depend_on_the_play():
    games = [play_randomly(Game(seed=4), seed=seed) for seed in (0, 1)]
    assert games[0].points != games[1].points
    for game in games:
        game.reset()
    assert games[0].stock == games[1].stock


@every_player_count
def test_the_learners_seat_is_drawn_evenly_or_fixed(players):
    env = solo(players=players, opponents=LowestCard())
    env.reset(seed=0)
    seats = Counter(env.reset()[1]["seat"] for _ in range(200))
    assert sorted(seats) == list(range(players))
    assert chisquare(list(seats.values())).pvalue > 0.001
    fixed = solo(players=players, seat=players - 1)
    assert {View(fixed.reset()[0]).place for _ in range(5)} == {players - 1}


def test_opponents_sit_in_order_after_the_learner_and_get_fresh_seeds():
    calls = []

    class Named(LowestCard):
        def __init__(self, name):
            self.name = name

        def act(self, observations, masks, seeds=None):
            calls.append((self.name, View(observations[0]).place, int(seeds[0])))
            return super().act(observations, masks, seeds)

    env = solo(players=4, seat=2, opponents=[Named("next"), Named("across"), Named("before")])
    env.reset(seed=0)
    while not env.step(lowest_legal(env.action_masks()))[2]:
        pass
    assert {call[:2] for call in calls} == {("next", 3), ("across", 0), ("before", 1)}
    assert len({call[2] for call in calls}) == len(calls)


@every_player_count
def test_reset_keeps_every_option_and_ignores_unknown_ones(players):
    rules = Rules("red-frog", must_capture=True)
    options = {"deals": 2, "reward": "par", "auto_capture": True, "illegal": "forfeit"}
    env = chinese_ten_env.env(players, rules, **options)
    deal = arranged_deal(players, table="2C")
    for reset_options in ({"deal": deal}, {"colour": "blue"}, {}, None):
        env.reset(seed=0, options=reset_options)
        observation = env.last()[0]
        view = View(observation)
        assert (names(env.game.stock) == deal["stock"]) == ("deal" in (reset_options or {}))
        assert (view.rules, view.deals) == (rules.for_players(players), 2)
        assert chinese_ten_env.observation_fields(view.observation)["switches"][-1] == 1
        env.step(observation["action_mask"].argmin())
        assert env.rewards["player_0"] == -2

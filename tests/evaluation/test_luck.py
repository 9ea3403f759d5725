import dataclasses
from itertools import permutations
from types import SimpleNamespace

import numpy as np
import pytest

from chinese_ten_agents import evaluate, make_agent
from chinese_ten_agents.evaluation.jobs import Job
from chinese_ten_agents.evaluation.pairings import Conditions, Pairing
from chinese_ten_agents.kernels.playouts import GAIN_SCALE, RolloutPolicy, add_gains, reorder_stock
from chinese_ten_agents.kernels.scripts import GREEDY
from chinese_ten_env import Rules
from chinese_ten_env.core.rules import resolve_rules
from chinese_ten_env.engine.state import STATE
from chinese_ten_env.sim.agents import play_out
from chinese_ten_env.sim.array import GameArray
from tests.evaluation.helpers import alone


@pytest.mark.parametrize(
    ("agent", "players", "rules"),
    [
        ("counter", 2, "standard"),
        ("random", 2, "standard"),
        ("counter", 3, "main-merah"),
        ("counter", 4, "taiwan"),
    ],
)
def test_the_luck_taken_out_averages_zero_and_is_over_half_the_variance(agent, players, rules):
    conditions = Conditions(resolve_rules(rules, players), remove_luck=True)
    pairing = alone(agent, "greedy", conditions)
    outcome = Job(pairing, conditions, range(3_000))()
    adjusted = outcome.margins(conditions, pairing.seatings, 0)
    plain = outcome.margins(dataclasses.replace(conditions, remove_luck=False), pairing.seatings, 0)
    luck = plain - adjusted
    assert abs(luck.mean()) < 3 * luck.std() / np.sqrt(len(luck))
    assert adjusted.var() < (0.5 if agent == "counter" else 0.7) * plain.var()


def test_over_every_order_of_the_stock_the_gains_are_the_true_difference():
    """From a late position: a poor player's loss to greedy, by all 720 orders and by gains."""
    rules = Rules().for_players(2)
    greedy = make_agent("greedy")
    highest = SimpleNamespace(act=lambda _, masks, seeds: 51 - masks[:, ::-1].argmax(axis=1))
    start = Conditions(rules).deal(np.arange(30))
    while len(rows := np.flatnonzero((start.games["lays"] < 36) | (start.games["pending"] >= 0))):
        start.step(rows, make_agent("random").act(*start.observe(rows), rows))
    orders = np.array(list(permutations(range(18, 24))))
    games = start.games.repeat(len(orders))
    games["deck"][:, 18:24] = start.games["deck"][:, orders].reshape(-1, 6)

    keys, seating = np.arange(len(games), dtype=np.uint64), np.tile([0, 1], (len(games), 1))
    plain, poor = (GameArray(games.copy(), start.setups, rules) for _ in range(2))
    gains, pair = np.zeros((len(games), 2), np.int32), np.zeros(2, STATE)

    def watch(rows, cards):
        add_gains(GREEDY, None, poor.games, poor.setups, 32, pair, keys, rows, cards, gains)

    play_out(plain, [greedy, greedy], seating, keys)
    play_out(poor, [highest, greedy], seating, keys, [watch])
    exact = (poor.points - plain.points)[:, 0].reshape(30, -1).mean(axis=1)
    assert np.abs(exact).max() > 2
    assert gains[:, 0].reshape(30, -1).mean(axis=1) / GAIN_SCALE == pytest.approx(exact, abs=0.2)


def test_a_bottom_card_that_was_seen_is_not_shuffled():
    tables = Conditions(Rules("taiwan").for_players(4)).deal(np.zeros(50, np.int64))
    before = tables.games["deck"][0].copy()
    for key, game in enumerate(tables.games):
        reorder_stock(game, tables.setups[0], key)
    moved = (tables.games["deck"] != before).any(axis=0)
    assert moved.tolist() == [True] * 23 + [False] * 29


def test_the_plain_figures_stay_beside_the_adjusted_ones():
    plain, adjusted = (evaluate("counter", deals=300, remove_luck=flag) for flag in (False, True))
    assert adjusted["with_luck"] == {"margin": plain["margin"], "ci95": plain["ci95"]}
    assert adjusted["by_seat"] == plain["by_seat"]
    assert np.ptp(adjusted["ci95"]) < 0.7 * np.ptp(plain["ci95"])
    assert evaluate("counter", "counter", deals=50, remove_luck=True)["ci95"] == [0, 0]


@pytest.mark.parametrize(
    ("agent", "against"),
    [
        ("ppo-v1", "counter"),
        pytest.param("ppo~0.5", "ppo", marks=pytest.mark.slow),
        pytest.param("search@16", "counter", marks=pytest.mark.slow),
    ],
)
def test_the_opponent_as_the_base_policy_is_unbiased_and_sharper(agent, against, monkeypatch):
    conditions = Conditions(Rules().for_players(2), remove_luck=True)
    pairing = alone(agent, against, conditions)
    outcome = Job(pairing, conditions, range(120))()
    adjusted = outcome.margins(conditions, pairing.seatings, 0)
    plain = outcome.margins(dataclasses.replace(conditions, remove_luck=False), pairing.seatings, 0)
    luck = plain - adjusted
    assert abs(luck.mean()) < 3 * luck.std() / np.sqrt(len(luck))
    monkeypatch.setattr(Pairing, "base_policy", RolloutPolicy())
    by_greedy = Job(pairing, conditions, range(120))().margins(conditions, pairing.seatings, 0)
    assert adjusted.var() < 0.8 * by_greedy.var()

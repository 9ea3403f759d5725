"""Rewards add up to the result, for every seat, in every mode, by every path."""

import random

import numpy as np
import pytest

import chinese_ten_env
from chinese_ten_env import Card, Game, GameBatch, Rules

from .. import reference
from .support import (
    LowestCard,
    arranged_deal,
    dealt_cards,
    every_player_count,
    every_reward,
    lowest_legal,
    solo,
    standard,
)


def lowest_card_match(players, seed, deal=None, **options):
    """The reference's match when every seat always chooses its lowest card."""
    game = Game(players, seed=seed, deal=deal, **options)
    match = reference.Match(standard(players).reference, lambda: dealt_cards(game), **options)
    while not match.over:
        card = match.deal.legal()[0]
        game.apply(Card(card))
        match.act(card)
    return match


def expected_info(match, seat):
    points, won = match.total_points(), match.deals_won()
    return {
        "points": points[seat],
        "deals_won": won[seat],
        "wins_by_points": match.over and points[seat] == max(points),
        "wins_by_deals": match.over and won[seat] == max(won),
        "forfeited": 0,
    }


def play_aec(env, choose):
    """Each agent's sum by `rewards`, and by `last()`."""
    by_rewards = dict.fromkeys(env.possible_agents, 0.0)
    by_last = dict(by_rewards)
    for agent in env.agent_iter():
        observation, reward, terminated, truncated, _ = env.last()
        by_last[agent] += reward
        assert not truncated
        env.step(None if terminated else choose(observation["action_mask"]))
        for name, reward in env.rewards.items():
            by_rewards[name] += reward
    return list(by_rewards.values()), list(by_last.values())


@every_player_count
@every_reward
@pytest.mark.parametrize("deals", [1, 3])
def test_aec_rewards_and_infos_follow_the_reference(players, reward, deals):
    rng, variant = random.Random(0), standard(players, red_five_bonus=10)
    env = chinese_ten_env.env(players, variant.rules, deals, reward)
    env.reset(seed=1)
    match = reference.Match(variant.reference, lambda: dealt_cards(env.game), deals, reward)
    owed, movers = np.zeros(players), []
    for agent in env.agent_iter():
        seat = env.possible_agents.index(agent)
        _, paid, terminated, _, info = env.last()
        assert (paid, terminated) == (pytest.approx(owed[seat]), match.over)
        assert info == expected_info(match, seat)
        owed[seat] = 0
        if terminated:
            env.step(None)
            continue
        assert seat == match.mover
        movers.append(seat)
        card = rng.choice(match.deal.legal())
        env.step(Card(card))
        rewards = match.act(card)
        assert list(env.rewards.values()) == pytest.approx(rewards)
        owed += rewards
    assert not owed.any()
    assert 0 in np.diff(movers), "no seat acted twice running"


@every_player_count
@every_reward
@pytest.mark.parametrize(("table", "deals"), [("", 1), ("KC KD KH KS", 1), ("5C 5D 5H 5S", 3)])
def test_every_path_pays_the_result(players, reward, table, deals):
    deal, options = arranged_deal(players, table=table), {"deals": deals, "reward": reward}
    match = lowest_card_match(players, 7, deal, **options)

    env = chinese_ten_env.env(players, **options)
    env.reset(seed=7, options={"deal": deal})
    for sums in play_aec(env, lowest_legal):
        assert sums == pytest.approx(match.result(), abs=1e-9)

    # In every seat but the last an opponent ends the game; in all but the first, one starts it.
    for seat in range(players):
        learner = solo(players=players, seat=seat, opponents=LowestCard(), **options)
        _, info = learner.reset(seed=7, options={"deal": deal})
        paid, terminated = 0.0, False
        while not terminated:
            _, step_reward, terminated, _, info = learner.step(lowest_legal(info["action_mask"]))
            paid += step_reward
        assert paid == pytest.approx(match.result()[seat], abs=1e-9)
        assert not info.pop("action_mask").any()
        assert info == expected_info(match, seat) | {"seat": seat}


@every_player_count
@every_reward
def test_a_batch_pays_the_result(players, reward):
    batch = GameBatch(1, players, deals=2, reward=reward, seed=4)
    paid, done = np.zeros(players), [False]
    while not done[0]:
        rewards, done = batch.step(lowest_legal(batch.observe()[1]))
        paid += rewards[0]
    result = lowest_card_match(players, 4, deals=2, reward=reward).result()
    assert paid.tolist() == pytest.approx(result, abs=1e-9)


def test_dense_pays_the_dealers_four_with_the_first_step():
    deal = arranged_deal(2, hands=["2C"], table="KC KD KH KS", stock="3C")
    assert Game(reward="dense", deal=deal).apply(Card("2C")).tolist() == [-10, 10]


@pytest.mark.parametrize(
    ("reward", "expected"), [("par", [1, 0, -1]), ("highest", [2 / 3, -1 / 3, -1 / 3])]
)
def test_exactly_par_is_a_tie(reward, expected):
    assert rewards_for_points([2, 1, 0], reward) == pytest.approx(expected)


def test_equal_highest_scores_share_the_win():
    assert rewards_for_points([3, 3, 0], "highest") == pytest.approx([1 / 6, 1 / 6, -1 / 3])


def rewards_for_points(points, reward):
    """Replay a deal with one card of each seat's final pile worth that seat's `points`."""
    piles = lowest_card_match(3, seed=0).deal.piles
    values = dict.fromkeys(reference.CARDS, 0)
    values |= {pile[0]: own for pile, own in zip(piles, points, strict=True)}
    game = Game(3, Rules(values=values), reward=reward, seed=0)
    while not game.done:
        rewards = game.apply(game.legal_actions()[0])
    return rewards.tolist()


def worst_result(players, reward, bonus=0):
    par = {2: 105, 3: 80, 4: 70}[players]
    return {"par": -1, "highest": -1 / players}.get(reward, -par - bonus)


def illegal_card(masks):
    return np.asarray(masks).argmin(axis=-1)


@every_player_count
@every_reward
@pytest.mark.parametrize("moves", [0, 9, 33])
def test_a_forfeit_costs_the_worst_result_of_every_remaining_deal(players, reward, moves):
    variant = standard(players, red_five_bonus=10)
    env = chinese_ten_env.env(players, variant.rules, 3, reward, True, illegal="forfeit")
    env.reset(seed=2)
    match = reference.Match(variant.reference, lambda: dealt_cards(env.game), 3, reward, True)
    paid = np.zeros(players)
    for _ in range(moves):
        card = match.deal.legal()[0]
        env.step(Card(card))
        match.act(card)
        paid += list(env.rewards.values())
    env.step(illegal_card(env.last()[0]["action_mask"]))
    paid += list(env.rewards.values())

    loss = worst_result(players, reward, bonus=10) * (3 - len(match.scores))
    shares = [loss if seat == match.mover else -loss / (players - 1) for seat in range(players)]
    assert paid == pytest.approx(np.add(match.result(), shares))
    assert all(env.terminations.values())
    offender = env.infos[f"player_{match.mover}"]
    assert [offender[key] for key in ("forfeited", "wins_by_points", "wins_by_deals")] == [1, 0, 0]
    assert sum(info["forfeited"] for info in env.infos.values()) == 1
    assert any(info["wins_by_points"] for info in env.infos.values())
    with pytest.raises(ValueError, match="forfeited"):
        env.game.result()
    play_aec(env, choose=None)
    assert env.agents == []


@every_player_count
@every_reward
def test_the_learner_and_the_batch_forfeit_alike(players, reward):
    options = {"players": players, "reward": reward, "illegal": "forfeit"}
    env = solo(seat=players - 1, **options)
    _, info = env.reset(seed=0)
    _, paid, terminated, _, info = env.step(illegal_card(info["action_mask"]))
    assert (paid, terminated) == (pytest.approx(worst_result(players, reward)), True)
    assert info["forfeited"] == 1

    batch = GameBatch(2, seed=0, **options)
    masks = batch.observe()[1]
    rewards, done = batch.step([lowest_legal(masks[0]), illegal_card(masks[1])])
    assert done.tolist() == [False, True]
    assert rewards[1, 0] == pytest.approx(worst_result(players, reward))
    assert batch.game(1).view().history == ()

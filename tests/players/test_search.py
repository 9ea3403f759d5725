from itertools import permutations

import numpy as np
import pytest

from chinese_ten_agents import evaluate, make_agent
from chinese_ten_agents.kernels import posterior
from chinese_ten_agents.kernels.playouts import RolloutPolicy
from chinese_ten_agents.kernels.scripts import COUNTER
from chinese_ten_agents.players.posterior import Opponents, Posterior
from chinese_ten_agents.players.search import Race
from chinese_ten_env import Card, Game
from chinese_ten_env.core.setups import deal_of
from chinese_ten_env.core.view import read_game
from chinese_ten_env.sim.batch import sample_games

from .positions import choice, game_with


def played_until(game, cards_in_stock):
    agent, actions = make_agent("counter", game.players, game.rules), []
    while len(game.stock) > cards_in_stock:
        actions.append(choice(agent, game))
        game.apply(actions[-1])
    return actions


@pytest.mark.parametrize("seed", range(8))
def test_the_last_decision_is_exact(seed, monkeypatch):
    """With inference ruled out, every order of the four unseen cards is played by hand."""
    game = Game(seed=seed, auto_capture=True)
    deal = deal_of(game._games["deck"][0], game.rules)
    actions = played_until(game, 3)
    unseen = [card.name for card in game.view().unseen]
    expected = dict.fromkeys(game.legal_actions(), 0.0)
    for order in permutations(unseen):
        swap = dict(zip(unseen, order, strict=True))
        hands = [[swap.get(name, name) for name in hand] for hand in deal["hands"]]
        stock = [swap.get(name, name) for name in deal["stock"]]
        for card in expected:
            world = Game(auto_capture=True, deal={**deal, "hands": hands, "stock": stock})
            for action in [*actions, card]:
                world.apply(action)
            played_until(world, 0)
            expected[card] += world.result()[1] / 24

    agent = make_agent("search")
    monkeypatch.setattr(posterior, "_downweight_passed_cards", lambda *_: None)
    observation, mask = game.observe()
    scores = agent.preferences(observation[None], mask[None])[0]
    assert {card: scores[card] for card in expected} == pytest.approx(expected, abs=1e-4)


def listed_worlds(game, monkeypatch):
    monkeypatch.setattr(posterior, "_downweight_passed_cards", lambda *_: None)
    return Posterior(game.view(), Opponents(), np.random.default_rng(0)).all_worlds(10_000)


@pytest.mark.parametrize(("players", "stock", "count"), [(2, 4, 360), (3, 4, 720), (4, 4, 5040)])
def test_every_world_is_listed_once(players, stock, count, monkeypatch):
    game = Game(players, seed=1, auto_capture=True)
    played_until(game, stock)
    worlds = listed_worlds(game, monkeypatch)[0].games
    distinct = {(w["hands"].tobytes(), w["deck"][24 - stock : 24].tobytes()) for w in worlds}
    assert len(worlds) == len(distinct) == count


def test_a_card_that_was_passed_over_is_less_likely():
    game = game_with("2C", "KH QC JC 4C", stock="7C")
    game.apply(Card("2C"))
    games, setups, _ = read_game(game.observe()[0])
    weights = np.ones((4, 52))
    posterior._downweight_passed_cards(games, setups, weights)
    assert weights[0, Card("KD")] < weights[0, Card("QD")] < weights[0, Card("TS")]
    assert weights[0, Card("KD")] > 0


def test_compiled_playouts_agree_with_the_agent_playing_sampled_games(monkeypatch):
    game, rng = Game(2, seed=4, auto_capture=True), np.random.default_rng(0)
    played_until(game, 4)
    observation, mask = game.observe()
    (worlds, chances), cards = listed_worlds(game, monkeypatch), np.flatnonzero(mask)
    margins = (
        RolloutPolicy(COUNTER).play(game._setups, worlds.games, cards).without_luck(game.mover)
    )

    for card, exact in zip(cards, np.average(margins, axis=1, weights=chances), strict=True):
        games = sample_games(observation, 20_000, rng, autoreset=False)
        games.step(np.full(len(games), card))
        played = games.play_out(make_agent("counter"))[:, game.mover]
        assert played.std() > 1
        assert exact == pytest.approx(played.mean(), abs=4 * played.std() / len(games) ** 0.5)


@pytest.mark.parametrize("spec", ["search@100", "expert@100"])
def test_a_rows_preferences_follow_its_seed_and_not_its_neighbours(spec):
    games, agent = [Game(3, seed=seed) for seed in (4, 5)], make_agent(spec, 3)
    for game in games:
        played_until(game, 6)
    observations, masks = map(np.stack, zip(*(game.observe() for game in games), strict=True))
    together = agent.preferences(observations, masks, [5, 6])
    assert (together[1:] == agent.preferences(observations[1:], masks[1:], [6])).all()
    assert (together[1:] != agent.preferences(observations[1:], masks[1:], [7])).any()


def test_a_race_weighs_its_prior_against_the_playouts():
    """One gap, by hand: prior 1 with variance 4, and a measured -2 with variance 16 / 4."""
    race = Race(np.array([1.0, 0.0]), spread=2.0, z_score=3)
    luck = np.array([30.0, -30.0, 30.0, -30.0])
    race.add(np.array([luck + np.array([2, 2, -6, -6]), luck]))
    assert race.margins[0] - race.margins[1] == pytest.approx(-0.5, abs=0.1)
    assert race.racing.all()
    race.add(np.tile([[-5.0], [0.0]], 500))
    assert race.racing.tolist() == [False, True]


def test_a_little_search_beats_greedy():
    assert evaluate("search@64", "greedy", players=4, deals=60, remove_luck=True)["ci95"][0] > 0.5

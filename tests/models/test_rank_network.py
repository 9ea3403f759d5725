import numpy as np
import pytest
import torch

from chinese_ten_agents import evaluate, make_agent
from chinese_ten_agents.kernels.network import make_workspace, write_beliefs
from chinese_ten_agents.models import RankNetwork, rank_features
from chinese_ten_agents.models.features import awaits_pick
from chinese_ten_agents.models.inference import critic_of, rank_layers
from chinese_ten_agents.models.weights import find_weights
from chinese_ten_env import Game, GameBatch, InputError


def midgame(players, moves=9, size=60, **options):
    games, greedy = GameBatch(size, players, seed=1, **options), make_agent("greedy", players)
    for _ in range(moves):
        games.step(greedy.act(*games.observe()))
    return games


@pytest.mark.parametrize("players", [2, 3, 4])
def test_features_of_stored_observations_are_those_of_training(players):
    games = midgame(players, auto_capture=True)
    live = RankNetwork(players).inputs(games._array, games._array.all_rows)["features"]
    observations = games.observe()[0]
    assert (rank_features(observations) == live).all()
    stacked = rank_features(torch.tensor(observations).float().view(6, 10, -1))
    assert (stacked == live.reshape(6, 10, 13, -1)).all()


def test_any_seat_has_features_at_any_time():
    game = Game(3, seed=2)
    while not game.done:
        game.apply(game.legal_actions()[0])
        for seat in range(3):
            features = rank_features(game.view(seat).observation)
            assert features[:, 0].sum() == 5 * len(game.view(seat).hand)


def test_the_loaded_network_plays_as_the_agent_does_picks_included():
    observations, masks = midgame(2, moves=3, size=600).observe()
    logits = RankNetwork.load("ppo", players=2)(observations).logits.detach().numpy()
    agent = make_agent("ppo").logits(observations, masks)
    picks = awaits_pick(observations)
    open_choice = (masks == 1) & ~picks[:, None]
    assert picks.any()
    assert np.allclose(logits[open_choice], agent[open_choice], atol=1e-3)
    chosen = np.where(masks, logits, -np.inf).argmax(axis=1)
    assert (chosen == make_agent("ppo").act(observations, masks))[picks].all()


@pytest.mark.parametrize("players", [2, 3, 4])
def test_the_compiled_critic_and_beliefs_are_torchs(players):
    network, weights = RankNetwork.load("ppo-v1", players), find_weights("ppo-v1", players)
    array = midgame(players, size=12, auto_capture=True)._array
    layers, critic = rank_layers(weights), critic_of(weights)
    work, network.learns_beliefs = make_workspace(layers), True
    for row in array.all_rows[:, None]:
        inputs = network.inputs(array, row)
        output = network.outputs({name: torch.tensor(part) for name, part in inputs.items()})
        game, odds = array.games[row], np.ones((4, 52))
        write_beliefs(game, array.setups[0], int(game["mover"][0]), layers, work, odds)
        value = critic.of_games(layers, array.setups, game)[0, game["mover"][0]]
        assert value == pytest.approx(output.values.item() * array.rules.total / 10, abs=0.01)

        by_place = np.roll(odds[:players], -game["mover"][0], axis=0)  # Place 0 is the stock.
        holders = inputs["holders"][0]
        unseen = np.flatnonzero(holders >= 0)
        loss = -np.log((by_place / by_place.sum(axis=0))[holders[unseen], unseen]).mean()
        assert loss == pytest.approx(output.belief_loss.item(), abs=1e-3)


def test_a_home_made_learner_saves_an_agent(tmp_path):
    torch.manual_seed(0)
    network, teacher = RankNetwork(2, width=32), make_agent("counter")
    optimizer, games = (
        torch.optim.Adam(network.parameters(), 5e-3),
        GameBatch(128, seed=0, auto_capture=True),
    )
    for _ in range(120):
        observations, masks = games.observe()
        cards = teacher.act(observations, masks)
        logits = network(observations).logits.masked_fill(torch.tensor(masks == 0), -1e9)
        optimizer.zero_grad()
        torch.nn.functional.cross_entropy(logits, torch.tensor(cards)).backward()
        optimizer.step()
        games.step(cards)
    network.save(path := tmp_path / "mine.safetensors")
    assert evaluate(path, "greedy", deals=3000)["ci95"][0] > 0
    again = RankNetwork.load(path)
    assert torch.equal(again(rank_features(observations)).values, network(observations).values)


def test_what_does_not_fit_is_refused():
    two, three = Game(2).observe()[0], Game(3).observe()[0]
    with pytest.raises(InputError, match="trained for 2 players, not 3"):
        RankNetwork(2)(three)
    with pytest.raises(InputError, match="row 1 has 3"):
        rank_features([two, three])
    with pytest.raises(InputError, match="not an observation"):
        rank_features(two / 255)
    with pytest.raises(InputError, match="history=True"):
        RankNetwork.load("ppo")(rank_features(two))
    with pytest.raises(InputError, match="multiple of 16"):
        RankNetwork(width=50)

import numpy as np
import pytest
import torch

from chinese_ten_agents import evaluate, make_agent
from chinese_ten_agents.kernels.self_play import play_cards
from chinese_ten_agents.players.network import NetworkPlayer
from chinese_ten_agents.training.learner import Trajectories
from chinese_ten_agents.training.opponents import LEARNER
from chinese_ten_agents.training.optimizer import orthogonalised
from chinese_ten_agents.training.self_play import SelfPlay
from chinese_ten_agents.training.settings import load_config
from chinese_ten_env import Game, sample_games
from chinese_ten_env.core.seeding import deal_keys
from chinese_ten_env.core.setups import make_setup
from chinese_ten_env.sim.array import GameArray

from .conftest import played


def dealt(model, deals, reward="dense"):
    setups = make_setup(model.config.rules, reward=reward, auto_capture=True)
    return GameArray.dealt(deal_keys(0, deals), setups, model.config.rules)


def some_turns_in(model, turns):
    array = dealt(model, np.arange(40))
    for _ in range(turns):
        array.step(array.all_rows, array.observe(array.all_rows)[1].argmax(axis=1))
    return array


@pytest.mark.parametrize("gamma", [1, 0.25])
def test_advantages_follow_each_seats_own_turns(gamma):
    own = np.array([1.0, -2, 4, 0, 3, -1])
    rewards = np.stack([own, -own], axis=1)[:, None]
    values, seats = np.array([10.0, 20, 5, 7]), np.array([0, 1, 0, 1, -1, -1])[:, None]
    trajectories = Trajectories({}, np.zeros(4), np.zeros(4), values, rewards, seats, gamma)
    last_of_seat_0, last_of_seat_1 = (4 + 0 + 3 - 1) - 5, (0 - 3 + 1) - 7
    assert trajectories.advantages(0.5).tolist() == [
        (1 - 2 + gamma * 5 - 10) + gamma * 0.5 * last_of_seat_0,
        (2 - 4 + gamma * 7 - 20) + gamma * 0.5 * last_of_seat_1,
        last_of_seat_0,
        last_of_seat_1,
    ]


@pytest.mark.parametrize("players", [2, 3, 4])
def test_every_seat_is_paid_its_own_result(players):
    with_luck = {"remove_flip_luck": False, "ppo.flip_samples": 0}
    model = SelfPlay(load_config(players=players, reward="points", **with_luck))
    array, trajectories = played(model)
    returns = (trajectories.values + trajectories.advantages(1)).reshape(-1, players, 24)
    assert np.allclose(returns * array.rules.total / 10, array.margins.T, atol=0.01)


@pytest.mark.parametrize(
    ("players", "rules", "turns", "seed"),
    [(2, "standard", 0, 3), *((4, "taiwan", 19, seed) for seed in range(4))],
)
def test_removing_a_flips_luck_keeps_the_mean_reward(players, rules, turns, seed):
    """Under taiwan, even for the seat that saw the bottom card."""
    game = Game(players, rules, seed=seed, auto_capture=True)
    for _ in range(turns):
        game.apply(game.legal_actions()[0])
    assert (game.view().bottom is None) == (rules == "standard")
    array = sample_games(game.view(), 10_000, np.random.default_rng(0))._array
    setups, cards = (
        make_setup(array.rules, 1, "dense", True),
        np.full(10_000, game.legal_actions()[0]),
    )
    real, without_luck = rewards = np.zeros((2, 10_000, players), np.float32)
    for remove_luck, paid in enumerate(rewards):
        play_cards(array.games.copy(), setups, cards, bool(remove_luck), paid)
    luck = real - without_luck
    assert (abs(luck.mean(axis=0)) <= 4 * luck.std(axis=0) / 100 + 1e-6).all()
    assert without_luck.std(axis=0).max() < real.std(axis=0).max() / 2 or turns


@pytest.mark.parametrize("kind", ["ranks", "mlp"])
@pytest.mark.parametrize(
    ("players", "rules"), [(2, "standard"), (3, "standard"), (4, "standard"), (2, "short")]
)
def test_the_saved_player_computes_what_was_trained(players, rules, kind):
    model = SelfPlay(load_config(players=players, rules=rules, network={"kind": kind, "depth": 2}))
    network, generator = model.network, torch.Generator().manual_seed(0)
    for parameter in network.parameters():
        parameter.data += 0.1 * torch.randn(parameter.shape, generator=generator)
    array = some_turns_in(model, 9 if rules == "standard" else 2)
    inputs = {k: torch.tensor(v) for k, v in network.inputs(array, array.all_rows).items()}
    observations, masks = array.observe(array.all_rows)
    stored = NetworkPlayer("copy", model.weights()).logits(observations, masks)
    trained = network.outputs(inputs).logits.detach().numpy()
    assert trained[masks == 1].std() > 0.1
    assert np.allclose(stored[masks == 1], trained[masks == 1], atol=1e-3)


@pytest.mark.parametrize("kind", ["ranks", "mlp"])
def test_only_the_critic_sees_the_hidden_cards(kind):
    network = SelfPlay(load_config(players=3, network={"kind": kind})).network
    game = Game(3, seed=1, auto_capture=True)
    for _ in range(7):
        game.apply(game.legal_actions()[0])
    array = sample_games(game.view(), 16, np.random.default_rng(0))._array
    output = network.outputs(
        {k: torch.tensor(v) for k, v in network.inputs(array, array.all_rows).items()}
    )
    assert output.logits.std(dim=0).max() < 1e-6
    assert output.values.std() > 1e-3


@pytest.mark.parametrize(
    ("players", "steps", "least"),
    [
        (2, 50_000, 0),
        pytest.param(3, 150_000, 0.5, marks=pytest.mark.slow),
        pytest.param(4, 150_000, 0.3, marks=pytest.mark.slow),
    ],
)
def test_self_play_learns_to_beat_an_agent_that_it_never_met(tiny_run, players, steps, least):
    run = tiny_run(players=players, steps=steps, **{"ppo.batch_size": 512})
    assert evaluate(run, "greedy", players=players, deals=2000)["ci95"][0] > least


def test_the_belief_loss_is_minimised_too():
    def loss_after_training(weight):
        model = SelfPlay(
            load_config(ppo={"belief_weight": weight, "games": 128, "batch_size": 256})
        )
        for _ in range(12):
            model.update(0)
        array, network, greedy = dealt(model, np.arange(400)), model.network, make_agent("greedy")
        for _ in range(13):
            array.step(array.all_rows, greedy.act(*array.observe(array.all_rows)))
        network.learns_beliefs = True
        inputs = network.inputs(array, array.all_rows)
        return network.outputs(model.compute.tensors(inputs)).belief_loss.item()

    # By now 5 of the 16 unseen cards are in the other hand. To do better, it must read the plays.
    by_counting = -(5 / 16 * np.log(5 / 16) + 11 / 16 * np.log(11 / 16))
    assert loss_after_training(1) < by_counting < loss_after_training(0)


def test_muons_steps_have_even_singular_values():
    matrices = torch.randn(3, 48, 20, generator=torch.Generator().manual_seed(0)) * torch.arange(
        1, 21
    )
    singular = torch.linalg.svdvals(orthogonalised(matrices))
    assert 0.6 < singular.min() < singular.max() < 1.3


def test_games_are_shared_out_as_configured():
    shares = {"current": 2, "pool": 1, "fixed": 1, "agents": ["greedy", "random"]}
    model = SelfPlay(load_config(players=3, opponents=shares))
    model.opponents.take_snapshot_if_due(model.network, 0)
    lineup = model.opponents.lineup(9000, np.random.default_rng(0), [])
    rival = lineup.seating.max(axis=1)
    observed = [
        np.mean(rival == LEARNER),
        np.mean(rival == 0),
        np.mean(rival == 1),
        np.mean(rival > 1),
    ]
    assert observed == pytest.approx([0.5, 0.125, 0.125, 0.25], abs=0.03)
    against_others = lineup.seating[rival != LEARNER] == LEARNER
    assert (against_others.reshape(-1, 3, 3) == np.eye(3)).all()
    assert len(set(lineup.deals)) == np.sum(rival == LEARNER) + len(against_others) // 3


def test_the_pool_keeps_frozen_snapshots_and_can_favour_the_hardest():
    pool = {"pool": 1, "pool_size": 3, "pool_every": 1, "pool_sampling": "hardest"}
    model = SelfPlay(load_config(opponents=pool, ppo={"games": 64}))
    for _ in range(5):
        model.update(0)
    snapshots = model.opponents.pool
    assert len({snapshot.network.first.weight.sum().item() for snapshot in snapshots}) == 3
    assert snapshots[0].step > 0
    assert any(snapshot.margin for snapshot in snapshots)
    for snapshot, margin in zip(snapshots, (2.0, -1.0, 0.0), strict=True):
        snapshot.margin = margin
    assert model.opponents.chances().argsort().tolist() == [0, 2, 1]


def test_starting_from_weights_keeps_their_strength(tiny_run):
    run = tiny_run(start_from="ppo", **{"ppo.learning_rate": 1e-6, "ppo.muon_rate": 1e-6})
    observation, mask = Game(seed=0).observe()
    own, shipped = (make_agent(s).preferences(observation[None], mask[None]) for s in (run, "ppo"))
    assert np.allclose(own, shipped, atol=0.05)

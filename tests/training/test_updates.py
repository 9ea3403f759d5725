"""Each learner's update, on a game so small that the answer can be worked out here."""

import numpy as np
import pytest
import torch

from chinese_ten_agents.models.networks import Network, Output
from chinese_ten_agents.models.weights import Architecture
from chinese_ten_agents.training.algorithms.dmc import DMC
from chinese_ten_agents.training.algorithms.mmd import MMD
from chinese_ten_agents.training.algorithms.nfsp import NFSP, Reservoir
from chinese_ten_agents.training.algorithms.ppo import PPO
from chinese_ten_agents.training.algorithms.psro import PSRO
from chinese_ten_agents.training.compute import Compute
from chinese_ten_agents.training.learner import Trajectories
from chinese_ten_agents.training.settings import load_config
from chinese_ten_env.core.rules import resolve_rules

LEGAL = np.arange(52) < 3


class Table(Network):
    """A logit for each state and card, and a value for each state."""

    def __init__(self, *chances):
        super().__init__(Architecture("table", 0, 0), resolve_rules("standard", 2))
        logits = torch.zeros(len(chances), 52)
        logits[:, :3] = torch.tensor(chances).log()
        self.logits = torch.nn.Parameter(logits)
        self.values = torch.nn.Parameter(torch.zeros(len(chances)))

    def inputs(self, array, rows):
        raise NotImplementedError

    def _outputs(self, inputs):
        return Output(self.logits[inputs["states"]], self.values[inputs["states"]])

    def policy(self, state=0):
        return self.logits[state, :3].softmax(dim=0).detach().numpy()


def learner(kind, network, *more, **settings):
    compute = Compute(load_config(precision="float32"))
    return kind(network, kind.Settings(**settings), compute, *more)


def inputs_of(states, **more):
    return {"states": np.array(states), "masks": np.tile(LEGAL, (len(states), 1)), **more}


def bandit(cards, rewards, policy, **more):
    """Games of one decision each, by seat 0 in state 0."""
    games = len(cards)
    paid = np.zeros((1, games, 2), np.float32)
    paid[0, :, 0] = rewards
    log_probs = np.log(np.array(policy, np.float32))[cards]
    choices = np.array(cards), log_probs, np.zeros(games, np.float32)
    return Trajectories(inputs_of([0] * games, **more), *choices, paid, np.zeros((1, games), int))


def repeated(learn, trajectories, times=600):
    rng = np.random.default_rng(0)
    return [learn(trajectories, done / times, rng) for done in range(times)][-1]


def padded(chances, rows):
    return np.tile(np.pad(np.float32(chances), (0, 49)), (rows, 1))


OLD = [0.5, 0.25, 0.25]
CARDS = [0, 0, 1, 2]  # As often as OLD plays them.


def test_ppo_moves_each_card_as_far_as_its_clip_and_no_further():
    network = Table([0.5, 0.5, 1e-9])
    ppo = learner(PPO, network, entropy=0, clip_range=0.2, learning_rate=1e-3, optimizer="adam")
    repeated(ppo.learn, bandit([0, 1], [1, -1], [0.5, 0.5]), times=700)
    # Unclipped, these steps would reach 0.67.
    assert network.policy()[:2] == pytest.approx([0.5 * 1.2, 0.5 * 0.8], abs=0.01)


@pytest.mark.parametrize(("alpha", "eta"), [(0.5, 1.0), (0.1, 0.3)])
def test_mmd_finds_the_closed_form_of_its_step(alpha, eta):
    network = Table(OLD)
    mmd = learner(MMD, network, magnet=alpha, final_magnet=alpha, step_size=eta, learning_rate=0.05)
    rewards = np.array([1.0, 1, 3, -2])
    repeated(mmd.learn, bandit(CARDS, rewards, OLD))
    advantages = ((rewards - rewards.mean()) / rewards.std())[1:]
    expected = (OLD * np.exp(eta * advantages)) ** (1 / (1 + alpha * eta))
    assert network.policy() == pytest.approx(expected / expected.sum(), abs=0.003)
    assert network.values.item() == pytest.approx(rewards.mean(), abs=0.01)


def test_mmds_magnet_falls_geometrically():
    mmd = learner(MMD, Table(OLD), magnet=0.4, final_magnet=0.1)
    figures = mmd.learn(bandit(CARDS, [1, 1, 3, -2], OLD), 0.5, np.random.default_rng(0))
    assert figures["magnet"] == pytest.approx(0.2)


def test_dmc_learns_each_cards_mean_return():
    network = Table(OLD)
    dmc = learner(DMC, network, logit_scale=0.5, learning_rate=0.05)
    figures = repeated(dmc.learn, bandit(CARDS, [0, 2, 3, -2], OLD, chances=padded(OLD, 4)))
    logits = network.logits[0, :3].detach().numpy()
    values = network.values.item() + 0.5 * (logits - logits @ OLD)
    assert values == pytest.approx([1, 3, -2], abs=0.01)
    assert figures["q_loss"] == pytest.approx(0.5, abs=0.01)  # Card 0's two returns are 1 off.


def test_dmc_explores_the_legal_cards_alike():
    network = Table([0.2, 0.7, 0.1])
    inputs = inputs_of([0] * 20_000)
    choice = learner(DMC, network, epsilon=0.3).choose(network, inputs, np.random.default_rng(0))
    assert np.bincount(choice.cards) / 20_000 == pytest.approx([0.1, 0.8, 0.1], abs=0.01)


def test_nfsp_lets_the_best_response_play_whole_episodes_and_backs_up_its_best_card():
    network = Table(OLD)
    nfsp = learner(NFSP, network, anticipation=0.25, epsilon=0, logit_scale=1)
    response = nfsp.parts()["response"]
    response.logits.data[0, :3], response.values.data[0] = torch.tensor([0.0, 0, 4]), 10
    episodes = np.repeat([int(0.2 * 2**63), int(0.3 * 2**63)], 10_000)
    inputs = inputs_of([0] * 20_000, episodes=episodes)
    choice = nfsp.choose(network, inputs, np.random.default_rng(0))
    assert (choice.cards[:10_000] == 2).all()
    assert np.bincount(choice.cards[10_000:]) / 10_000 == pytest.approx(OLD, abs=0.02)
    assert choice.values == pytest.approx(10 + 4 - 4 * OLD[2])


def test_nfsp_imitates_only_the_best_response_and_learns_values_from_all():
    network = Table([1 / 3] * 3)
    settings = {"anticipation": 0.5, "logit_scale": 1, "least_chance": 0, "learning_rate": 0.05}
    nfsp = learner(NFSP, network, **settings)
    cards, rewards = [0, 1, 1, 2, 2, 2], [1, 3, 3, -2, -2, -2]
    best = np.array([0, 1, 1, 1, 2, 2])  # The fourth card explored.
    episodes = np.array([0] * 4 + [2**63 - 1] * 2)
    repeated(
        nfsp.learn,
        bandit(cards, rewards, OLD, episodes=episodes, best=best, average=padded(OLD, 6)),
    )
    assert network.policy() == pytest.approx([0.25, 0.75, 0], abs=0.02)
    response = nfsp.parts()["response"]
    logits = response.logits[0, :3].detach().numpy()
    assert response.values.item() + logits - logits @ OLD == pytest.approx([1, 3, -2], abs=0.02)


@pytest.mark.parametrize(("least_chance", "mean"), [(0, 50_000), (0.5, 96_000)])
def test_the_reservoir_is_uniform_or_fades(least_chance, mean):
    reservoir, rng = Reservoir(2000, least_chance), np.random.default_rng(0)
    for rows in np.split(np.arange(100_000), 200):
        reservoir.add({"row": rows}, rng)
    # Fading, a row lasts 2000 / 0.5 rows on average.
    assert reservoir.state()["row"].mean() == pytest.approx(mean, rel=0.03)


def psro_with(payoffs, **settings):
    """Its members are numbered by their values, and are paid by the table."""
    network = Table(OLD)

    def payoff(one, other, deals, rng):
        return payoffs[round(one.values.item())][round(other.values.item())]

    psro = learner(PSRO, network, payoff, response_updates=2, learning_rate=1e-9, **settings)
    for number in range(1, len(payoffs)):
        network.values.data[0] = number
        repeated(psro.learn, bandit(CARDS, [1, 1, 3, -2], OLD), times=2)
    return psro


def shares_of(mixture):
    return {round(member.values.item()): share for share, member in mixture}


# A loser, and then rock, paper and scissors, where rock's win counts double.
PAYOFFS = [[0, -1, -1, -1], [1, 0, -1, 2], [1, 1, 0, -1], [1, -2, 1, 0]]


def test_psro_plays_the_equilibrium_of_its_members_and_trains_against_a_wider_mixture():
    psro = psro_with(PAYOFFS, exploration=0.2)
    assert shares_of(psro.mixture()) == pytest.approx({1: 0.25, 2: 0.5, 3: 0.25}, abs=1e-5)
    assert shares_of(psro.rivals()) == pytest.approx({0: 0.05, 1: 0.25, 2: 0.45, 3: 0.25}, abs=1e-5)


def test_a_full_population_drops_a_member_that_is_not_played():
    psro = psro_with(PAYOFFS, members=3, exploration=0.3)
    assert shares_of(psro.rivals()) == pytest.approx({1: 0.275, 2: 0.45, 3: 0.275}, abs=1e-5)

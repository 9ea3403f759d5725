"""Our kernels and our plain PPO update, against torch and Stable-Baselines3."""

import copy

import numpy as np
import pytest
import torch

from chinese_ten_agents import make_agent
from chinese_ten_agents.models import RankNetwork
from chinese_ten_agents.training.algorithms.ppo import PPO
from chinese_ten_agents.training.compute import Compute
from chinese_ten_agents.training.optimizer import MuonAdam
from chinese_ten_agents.training.self_play import SelfPlay
from chinese_ten_agents.training.settings import load_config
from chinese_ten_env import GameBatch
from chinese_ten_env.core.seeding import deal_keys

from .conftest import played


def network_and_inputs(rows, players=2, rules="standard", **options):
    torch.manual_seed(0)
    network = RankNetwork(players, rules, **options)
    network.heads.weight.data *= 20
    games, agent = GameBatch(rows, players, rules, seed=0, auto_capture=True), make_agent("random")
    for _ in range(3):
        games.step(agent.act(*games.observe()))
    array, network.learns_beliefs = games._array, True
    inputs = network.inputs(array, array.all_rows)
    return network, {name: torch.from_numpy(each) for name, each in inputs.items()}


def outputs_and_gradients(network, inputs, compiled):
    for module in network.modules():
        module.compiled = compiled
    network.zero_grad()
    output = network.outputs(inputs)
    sum((part + 1).square().mean() for part in output if part is not None).backward()
    return [*output, *(parameter.grad for parameter in network.parameters())]


@pytest.mark.parametrize("left_out", [(), ("holders",), ("holders", "hidden", "hands")])
@pytest.mark.parametrize(
    ("rows", "options"),
    [
        (37, {"critic": "hidden"}),
        (1, {"players": 3, "width": 16, "depth": 3, "standing": True, "critic": "hidden"}),
        (12, {"players": 4, "rules": "taiwan", "width": 80, "depth": 2}),
        (23, {"rules": "short", "depth": 2, "critic": "hidden"}),
        (25, {"players": 4, "depth": 2, "critic": "cards", "history": True}),
        (5, {"rules": "short", "critic": "cards"}),
    ],
)
def test_the_kernels_give_torchs_outputs_and_gradients(rows, options, left_out):
    network, inputs = network_and_inputs(rows, **options)
    if "hands" in inputs:
        torch.nn.init.normal_(network.critic.heads)
        inputs["card_values"] = inputs["card_values"] + torch.arange(rows).byte()[:, None]
    inputs = {name: each for name, each in inputs.items() if name not in left_out}
    expected, found = (outputs_and_gradients(network, inputs, each) for each in (False, True))
    assert not torch.equal(expected[0], found[0])
    for ours, torchs in zip(found, expected, strict=True):
        assert (ours is None) == (torchs is None)
        if ours is not None:
            assert (ours - torchs).abs().max() <= 1e-4 * torchs.abs().max()


def test_the_kernels_follow_weights_however_they_are_changed():
    network, inputs = network_and_inputs(5)
    for change in (
        lambda: None,
        lambda: network.first.bias.data.add_(1),
        lambda: replace(network.heads.weight),
    ):
        change()
        ours, torchs = (outputs_and_gradients(network, inputs, each)[0] for each in (True, False))
        torch.testing.assert_close(ours, torchs, atol=1e-4, rtol=1e-4)


def replace(parameter):
    parameter.data = 2 * parameter.data


def test_sampling_draws_from_the_softmax():
    network, inputs = network_and_inputs(1, critic="hidden")
    compute, network.compiled = Compute(load_config()), True
    output, log_probs = compute.run(network, inputs)
    repeated = {name: each.numpy().repeat(20_000, axis=0) for name, each in inputs.items()}
    choice = compute.sample(network, repeated, np.random.default_rng(0))
    log_probs = log_probs[0].detach().numpy()
    assert np.bincount(choice.cards, minlength=52) / 20_000 == pytest.approx(
        np.exp(log_probs), abs=0.01
    )
    assert choice.log_probs == pytest.approx(log_probs[choice.cards], abs=1e-4)
    assert choice.values == pytest.approx(output.values.item(), abs=1e-4)


@pytest.mark.parametrize("compiled", [True, False])
@pytest.mark.parametrize(("players", "rules"), [(2, "standard"), (4, "taiwan"), (2, "short")])
def test_luck_is_the_value_less_its_mean_over_other_flips(players, rules, compiled):
    network, _ = network_and_inputs(1, players, rules, critic="hidden")
    array, compute = GameBatch(30, players, rules, seed=0)._array, Compute(load_config())
    network.flip_samples, values = 5, []
    inputs = network.inputs(array, array.all_rows)
    for flips in inputs["other_flips"].transpose(1, 0, 2):
        other = array.take(array.all_rows)
        other.games["deck"][:, :players] = flips
        shown = compute.tensors(network.inputs(other, other.all_rows))
        values.append(network.outputs(shown).values.detach().numpy())
    network.compiled = compiled
    choice = compute.sample(network, inputs, np.random.default_rng(0))
    assert inputs["luck"] == pytest.approx(choice.values - np.mean(values, axis=0), abs=1e-5)


def test_other_flips_come_evenly_from_the_stock_but_for_a_known_bottom_card():
    network, _ = network_and_inputs(1, 4, "taiwan", critic="hidden")
    array = GameBatch(1, 4, "taiwan", seed=0)._array.take(np.zeros(4000, np.int64))
    array.games["key"], network.flip_samples = deal_keys(0, np.arange(4000)), 8
    flips = network.inputs(array, array.all_rows)["other_flips"]
    assert (np.diff(np.sort(flips), axis=2) > 0).all()
    for ahead in range(4):
        cards, counts = np.unique(flips[:, :, ahead], return_counts=True)
        assert set(cards) == set(array.game(0).stock[:-1])
        assert counts == pytest.approx(counts.mean(), rel=0.1)


def test_removing_that_luck_lowers_the_advantages_variance():
    trajectories = played(SelfPlay(load_config(start_from="ppo-v1")), 128)[1]
    without_luck = trajectories.advantages(0.7)
    luck = trajectories.inputs.pop("luck")
    assert abs(luck.mean()) < 4 * luck.std() / len(luck) ** 0.5
    assert without_luck.var() < 0.7 * trajectories.advantages(0.7).var()


@pytest.mark.parametrize("shape", [(48, 50), (64, 50), (32, 16), (128, 992)])
def test_muons_kernel_gives_what_torch_gives(shape):
    layers = [torch.nn.Linear(*shape[::-1]) for _ in range(2)]
    matrices = [layer.weight for layer in layers]
    for layer, compiled in zip(layers, (True, False), strict=True):
        torch.nn.init.zeros_(layer.weight)
        settings = PPO.Settings(learning_rate=0.5, muon_rate=1, max_grad_norm=1e6)
        optimizer = MuonAdam(layer, settings, Compute(load_config(compiled=compiled)))
        for seed in range(3):
            layer.weight.grad = torch.randn(shape, generator=torch.Generator().manual_seed(seed))
            optimizer.step()
    assert not torch.equal(*matrices)
    torch.testing.assert_close(*matrices, atol=3e-4, rtol=0)


@pytest.mark.parametrize("settings", [{}, {"optimizer": "adam", "belief_weight": 0.3}])
def test_the_plain_update_is_maskable_ppos(settings):
    """Over several passes at a high rate, so that ratios move far enough to be clipped."""
    settings = settings | {
        "batch_size": 2000,
        "epochs": 4,
        "learning_rate": 0.01,
        "clip_range": 0.05,
    }
    model = SelfPlay(load_config(ppo=settings))
    other = SelfPlay(
        load_config(ppo=settings | {"update": "sb3"}, compiled=False, precision="float32")
    )
    for each in (model, other):
        each.network.heads.weight.data *= 20
    plain, network, sb3, twin = model.learner, model.network, other.learner, other.network
    first, deals = copy.deepcopy(network), played(model, 64)[1]

    ours, theirs = (each.learn(deals, 0.25, np.random.default_rng(1)) for each in (plain, sb3))
    assert ours["clip_fraction"] > 0.1
    assert ours == pytest.approx({name: theirs[name] for name in PPO.figures}, rel=5e-3, abs=1e-5)
    # This bias shifts every logit alike, so its gradient is only rounding, which Adam magnifies.
    network.heads.bias.data[0] = twin.heads.bias.data[0]
    for one, other, start in zip(
        *(each.parameters() for each in (network, twin, first)), strict=True
    ):
        assert (one - other).norm() <= 0.02 * (other - start).norm() + 1e-7

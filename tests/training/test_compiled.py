"""Our kernels and our plain PPO update, against torch and Stable-Baselines3."""

import copy

import numpy as np
import pytest
import torch

from chinese_ten_agents import make_agent
from chinese_ten_agents.models import RankNetwork
from chinese_ten_agents.training.algorithms.ppo import PPO
from chinese_ten_agents.training.collecting import collect
from chinese_ten_agents.training.compiled_network import CompiledNetwork
from chinese_ten_agents.training.compute import Compute, without_critic
from chinese_ten_agents.training.opponents import Lineup
from chinese_ten_agents.training.optimizer import MuonAdam
from chinese_ten_agents.training.settings import load_config
from chinese_ten_env import GameBatch


def network_and_inputs(rows, players=2, rules="standard", **options):
    torch.manual_seed(0)
    network = RankNetwork(players, rules, **options)
    network.heads.weight.data *= 20
    games, agent = GameBatch(rows, players, rules, seed=0, auto_capture=True), make_agent("random")
    for _ in range(3):
        games.step(agent.act(*games.observe()))
    array = games._array
    return network, network.inputs(array, array.all_rows) | network.targets(array, array.all_rows)


def outputs_and_gradients(network, run, inputs):
    network.zero_grad()
    output = run({name: torch.from_numpy(array) for name, array in inputs.items()})
    parts = [part for part in output if part is not None]
    sum((part + 1).square().mean() for part in parts).backward()
    return [*output, *(parameter.grad for parameter in network.parameters())]


@pytest.mark.parametrize("left_out", [(), ("holders",), ("holders", "hidden")])
@pytest.mark.parametrize(
    ("rows", "options"),
    [
        (37, {"critic": "hidden"}),
        (1, {"players": 3, "width": 16, "depth": 3, "standing": True, "critic": "hidden"}),
        (12, {"players": 4, "rules": "taiwan", "width": 80, "depth": 2}),
        (23, {"rules": "short", "depth": 2, "critic": "hidden"}),
    ],
)
def test_the_kernels_give_torchs_outputs_and_gradients(rows, options, left_out):
    network, inputs = network_and_inputs(rows, **options)
    inputs = {name: array for name, array in inputs.items() if name not in left_out}
    expected = outputs_and_gradients(network, network.outputs, inputs)
    found = outputs_and_gradients(network, CompiledNetwork(network).outputs, inputs)
    for ours, torchs in zip(found, expected, strict=True):
        assert (ours is None) == (torchs is None)
        if ours is not None:
            assert (ours - torchs).abs().max() <= 1e-4 * torchs.abs().max()


def test_the_kernels_follow_weights_however_they_are_changed():
    (network, inputs), compute = network_and_inputs(5), Compute(load_config())
    inputs = compute.tensors(without_critic(inputs))
    compute.run(network, inputs)
    for change in (lambda: network.first.bias.data.add_(1), lambda: replace(network.heads.weight)):
        change()
        torch.testing.assert_close(
            compute.run(network, inputs)[0].logits,
            network.outputs(inputs).logits,
            atol=1e-4,
            rtol=1e-4,
        )


def replace(parameter):
    parameter.data = 2 * parameter.data


def test_compiled_sampling_draws_from_the_softmax():
    network, inputs = network_and_inputs(1, critic="hidden")
    compute = Compute(load_config())
    output, log_probs = Compute(load_config(compiled=False, precision="float32")).run(
        network, compute.tensors(inputs)
    )
    repeated = {name: array.repeat(20_000, axis=0) for name, array in inputs.items()}
    choice = compute.sample(network, repeated, np.random.default_rng(0))
    log_probs = log_probs[0].detach().numpy()
    assert np.bincount(choice.cards, minlength=52) / 20_000 == pytest.approx(
        np.exp(log_probs), abs=0.01
    )
    assert choice.log_probs == pytest.approx(log_probs[choice.cards], abs=1e-4)
    assert choice.values == pytest.approx(output.values.item(), abs=1e-4)


@pytest.mark.parametrize(("players", "rules"), [(2, "standard"), (4, "taiwan"), (2, "short")])
def test_luck_is_the_value_less_its_mean_over_other_flips(players, rules):
    network, _ = network_and_inputs(1, players, rules, critic="hidden")
    array, rng = GameBatch(30, players, rules, seed=0)._array, np.random.default_rng(0)
    inputs = network.inputs(array, array.all_rows) | network.other_flips(
        array, array.all_rows, 5, rng
    )
    values = []
    for flips in inputs["other_flips"].transpose(1, 0, 2):
        other = array.take(array.all_rows)
        other.games["deck"][:, :players] = flips
        shown = Compute(load_config()).tensors(network.inputs(other, other.all_rows))
        values.append(network.outputs(shown).values.detach().numpy())
    for compiled in (True, False):
        choice = Compute(load_config(compiled=compiled, precision="float32")).sample(
            network, inputs, rng
        )
        assert inputs.pop("luck") == pytest.approx(
            choice.values - np.mean(values, axis=0), abs=1e-5
        )


def test_other_flips_come_evenly_from_the_stock_but_for_a_known_bottom_card():
    network, _ = network_and_inputs(1, 4, "taiwan", critic="hidden")
    array, rows = GameBatch(1, 4, "taiwan", seed=0)._array, np.zeros(4000, np.int64)
    flips = network.other_flips(array, rows, 8, np.random.default_rng(0))["other_flips"]
    assert (np.diff(np.sort(flips), axis=2) > 0).all()
    for ahead in range(4):
        cards, counts = np.unique(flips[:, :, ahead], return_counts=True)
        assert set(cards) == set(array.game(0).stock[:-1])
        assert counts == pytest.approx(counts.mean(), rel=0.1)


@pytest.mark.parametrize("shape", [(48, 50), (64, 50), (32, 16), (128, 992)])
def test_muons_kernel_gives_what_torch_gives(shape):
    matrices = [torch.nn.Parameter(torch.zeros(shape)) for _ in range(2)]
    for matrix, compiled in zip(matrices, (True, False), strict=True):
        optimizer = MuonAdam([matrix, torch.nn.Parameter(torch.zeros(1))], 0.5, 2, compiled)
        for seed in range(3):
            matrix.grad = torch.randn(shape, generator=torch.Generator().manual_seed(seed))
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
    config = load_config(ppo=settings)
    torchs = load_config(ppo=settings | {"update": "sb3"}, compiled=False, precision="float32")
    network, _ = network_and_inputs(1, critic="hidden")
    first, twin = copy.deepcopy(network), copy.deepcopy(network)
    plain, sb3 = (
        PPO(network, PPO.Settings(**config.learner), Compute(config)),
        PPO(twin, PPO.Settings(**torchs.learner), Compute(torchs)),
    )
    array = GameBatch(64, seed=0, reward="dense", auto_capture=True)._array
    deals = collect(
        plain, network, array, Lineup.of([], [], 64, 2), config, np.random.default_rng(0)
    )

    ours, theirs = (each.learn(deals, 0.25, np.random.default_rng(1)) for each in (plain, sb3))
    assert ours["clip_fraction"] > 0.1
    assert ours == pytest.approx({name: theirs[name] for name in PPO.figures}, rel=5e-3, abs=1e-5)
    for one, other, start in zip(
        *(each.parameters() for each in (network, twin, first)), strict=True
    ):
        assert (one - other).norm() <= 0.02 * (other - start).norm() + 1e-7

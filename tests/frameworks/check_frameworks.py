"""`make test-frameworks`: the examples learn, and the frameworks' own wrappers accept the game."""

import os
import re
import subprocess
import sys
from importlib.metadata import requires
from pathlib import Path

import gymnasium
import numpy as np
import pytest
from packaging.requirements import Requirement
from ray.rllib.env.wrappers.pettingzoo_env import PettingZooEnv
from torchrl.envs import PettingZooWrapper, check_env_specs

import chinese_ten_env
from chinese_ten_agents.models.weights import Weights

EXAMPLES = Path(__file__).parents[2] / "examples"
PAR = {2: 105, 3: 80, 4: 70}


def test_gymnasium_is_the_version_that_rllib_asks_for():
    wanted = [each for each in map(Requirement, requires("ray")) if each.name == "gymnasium"]
    assert wanted
    assert all(gymnasium.__version__ in each.specifier for each in wanted)


@pytest.mark.parametrize(
    ("example", "steps"),
    [("sb3_maskable_ppo", 100_000), ("rllib_self_play", 20_000), ("torchrl_ppo", 40_000)],
)
def test_an_example_learns_to_beat_greedy(example, steps, tmp_path):
    variables = {name: value for name, value in os.environ.items() if name != "RAY_ADDRESS"}
    run = subprocess.run(
        [sys.executable, EXAMPLES / f"{example}.py", "--steps", str(steps)],
        cwd=tmp_path,
        env={**variables, "HOME": str(tmp_path)},
        capture_output=True,
        text=True,
    )
    assert run.returncode == 0, run.stderr
    assert float(re.search(r"Margin against greedy: \S+ \((\S+)", run.stdout)[1]) > 0


@pytest.mark.parametrize("players", PAR)
@pytest.mark.parametrize("reward", ["points", "dense"])
def test_rllib_pays_every_seat_its_margin(players, reward):
    env = PettingZooEnv(chinese_ten_env.env(players, reward=reward))
    for seed in range(5):
        observations, _ = env.reset(seed=seed)
        totals, ended = dict.fromkeys(env.possible_agents, 0.0), {"__all__": False}
        while not ended["__all__"]:
            actions = {name: seen["action_mask"].argmax() for name, seen in observations.items()}
            observations, rewards, ended, _, infos = env.step(actions)
            for name, paid in rewards.items():
                totals[name] += paid
        margins = {name: info["points"] - PAR[players] for name, info in infos.items()}
        assert totals == pytest.approx(margins)


@pytest.mark.filterwarnings("ignore:PettingZoo in TorchRL is tested using")
@pytest.mark.parametrize("players", PAR)
def test_torchrl_plays_the_pettingzoo_environment(players):
    game = chinese_ten_env.env(players, reward="dense")
    env = PettingZooWrapper(game, use_mask=True, return_state=True, seed=0)
    check_env_specs(env)
    deal = env.rollout(200)["next"]
    assert deal["done"][-1]
    for name in game.possible_agents:
        margin = deal[name, "info", "points"][-1].item() - PAR[players]
        assert np.isclose(deal[name, "reward"].sum().item(), margin, atol=1e-3)


def test_the_optuna_study_prunes_trials_before_their_end(tmp_path):
    command = [sys.executable, EXAMPLES / "optuna_study.py", "--trials", "6", "--steps", "45000"]
    printed = subprocess.check_output(command, cwd=tmp_path, text=True)
    assert int(re.search(r"Pruned (\d) of 6", printed)[1]) > 0
    steps = [Weights.load(run).steps for run in (tmp_path / "runs" / "study").iterdir()]
    assert min(steps) < 45_000 <= max(steps)

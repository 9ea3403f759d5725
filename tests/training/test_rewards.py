"""A user's reward function, and the discount."""

import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from chinese_ten_agents import evaluate, train
from chinese_ten_agents.training.self_play import SelfPlay
from chinese_ten_agents.training.settings import load_config
from chinese_ten_env import InputError

from .conftest import played

EXAMPLES = Path(__file__).parents[2] / "examples"
WITH_LUCK = {"remove_flip_luck": False, "ppo.flip_samples": 0}


def partnership(points):
    return points + np.roll(points, 2, axis=1)


def lopsided(points):
    return np.sqrt(points) + 1000 * np.arange(points.shape[1])


def first_returns(play, gae_lambda=1):
    """The games, and each seat's return[game, seat] from its first decision."""
    array, trajectories = played(play)
    returns = trajectories.values + trajectories.advantages(gae_lambda)
    before = np.tril(np.ones((array.players,) * 2), -1)  # Seat s first decides on turn s.
    earlier = np.einsum("st,tgs->gs", before, trajectories.rewards[: array.players])
    return array, trajectories, returns.reshape(-1, array.players, 24)[0].T, earlier


@pytest.mark.parametrize("gamma", [1, 0.8])
@pytest.mark.parametrize(("players", "reward"), [(4, partnership), (3, lopsided)])
def test_the_return_is_the_function_of_the_final_points(players, reward, gamma):
    play = SelfPlay(load_config(players=players, reward=reward, gamma=gamma, **WITH_LUCK))
    array, _, returns, earlier = first_returns(play)
    wanted = reward(array.points.astype(float)) - play.rewards.sample.mean(axis=0)
    decisions = array.rules.hand_size - 1
    # Only its unit changes. What was paid before a decision was discounted once more.
    scale = (returns + earlier / gamma) / wanted / gamma ** (decisions - 1)
    assert scale == pytest.approx(np.median(scale), rel=0.02)
    assert 0.3 < np.median(scale) * wanted.std() < 2


def test_a_reward_that_is_linear_in_the_points_is_paid_as_they_are_taken():
    plain, team = (
        played(SelfPlay(load_config(players=4, reward=each)))[1].rewards[:-1]
        for each in ("dense", partnership)
    )
    together = plain + np.roll(plain, 2, axis=2)
    assert np.corrcoef(team.ravel(), together.ravel())[0, 1] > 0.9999


def test_qpg_discounts_at_each_seats_own_decisions():
    play = SelfPlay(load_config(algorithm="qpg", players=3, gamma=0.5, qpg={"trace": 1}))
    _, trajectories = played(play)
    nothing = np.zeros((len(trajectories.cards), 3), np.float32)
    trajectories.values[:] = 0
    own = play.learner._returns(trajectories, nothing, nothing)[:, 0]
    assert own == pytest.approx(trajectories.advantages(1), abs=1e-5)


@pytest.mark.parametrize("algorithm", ["ppo", "qpg"])
def test_a_tiny_reward_for_losing_teaches_to_lose(algorithm, tmp_path):
    settings = {"algorithm": algorithm, algorithm: {"games": 64, "batch_size": 256}}
    settings |= {"steps": 15_000, "gamma": 0.99, "evaluation": {"times": 2, "deals": 20}}
    run = train(settings, reward=lambda points: -1e-6 * points, out=tmp_path)
    assert evaluate(run, "random", deals=200)["ci95"][1] < -4
    # The margin does not say which weights are best for it.
    assert (run / "best.safetensors").read_bytes() == (run / "last.safetensors").read_bytes()


def test_a_function_in_a_file_resumes_until_it_is_edited(tiny_run, tmp_path):
    (file := tmp_path / "mine.py").write_text("def cautious(points): return points ** 0.5")
    run = tiny_run(reward=f"{file}:cautious", steps=500)
    train(resume=run, steps=2000)
    file.write_text("def cautious(points): return points ** 0.9")
    with pytest.raises(InputError, match="cautious no longer computes what it did"):
        train(resume=run, steps=4000)


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"reward": lambda p: np.log(p - 100)}, r"gives \[.*nan.*\] for the points \["),
        ({"reward": np.log}, r"-inf\] for the points \[210, 0\]"),
        ({"reward": lambda p: p[:, 0]}, r"returned the shape \(2048,\)"),
        ({"reward": lambda p: None}, "returned the shape"),
        ({"reward": lambda p, q: p}, "missing 1 required"),
        ({"reward": lambda p: 0 * p}, "the same in all"),
        ({"reward": "dens"}, "Did you mean 'dense'"),
        ({"reward": "nowhere.py:f"}, "There is no file"),
        ({"reward": partnership, "other_rules": 0.5}, "only with other_rules = 0"),
        ({"gamma": 1.5}, "Bad value for gamma"),
    ],
)
def test_a_faulty_reward_is_refused_in_a_line_before_training(settings, cause, tmp_path):
    with pytest.raises(InputError, match=cause) as refusal:
        train(settings, out=tmp_path / "run")
    assert "\n" not in str(refusal.value)
    assert not (tmp_path / "run").exists()


@pytest.mark.slow
@pytest.mark.parametrize(
    ("example", "line", "sign"),
    [("risk_aversion", "Variance", -1), ("partnerships", "partner:", 1)],
)
def test_an_example_measurably_changes_the_play(example, line, sign):
    command = [sys.executable, EXAMPLES / f"{example}.py", "--steps", "700000"]
    printed = subprocess.check_output(command, text=True)
    change, half_width = map(float, re.search(rf"{line}.*? (\S+) \+- (\S+)", printed).groups())
    assert sign * change > half_width

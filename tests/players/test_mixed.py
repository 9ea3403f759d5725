from pathlib import Path

import numpy as np
import pytest

from chinese_ten_agents import evaluate, make_agent, sweep, tournament
from chinese_ten_agents.arena.cluster import Bundle
from chinese_ten_agents.models.features import awaits_pick
from chinese_ten_agents.models.rank_network import RankNetwork
from chinese_ten_agents.training.settings import load_config
from chinese_ten_env import GameBatch, InputError


def positions():
    games, agent = GameBatch(300, seed=0), make_agent("random")
    for _ in range(5):
        games.step(agent.act(*games.observe()))
    return games.observe()


@pytest.mark.parametrize(
    "spec", ["random", "greedy", "counter", "ppo", "ppo~1", "PPO~.25", "ppo~0"]
)
def test_cards_are_played_as_often_as_stated(spec):
    agent, (observations, masks) = make_agent(spec), positions()
    stated = agent.probabilities(observations, masks)
    assert np.allclose(stated.sum(axis=1), 1)
    assert not stated[masks == 0].any()
    row = (stated > 0.05).sum(axis=1).argmax()
    many = (np.repeat(part[row, None], 4000, axis=0) for part in (observations, masks))
    played = np.bincount(agent.act(*many, np.arange(4000)), minlength=52) / 4000
    assert played == pytest.approx(stated[row], abs=0.03)


def test_a_temperature_divides_the_logits_and_leaves_picks_alone():
    observations, masks = positions()
    warm = make_agent("ppo~2").probabilities(observations, masks)
    expected = np.exp(make_agent("ppo").preferences(observations, masks) / 2)
    picks = awaits_pick(observations)
    assert np.allclose(
        warm[~picks], (expected / expected.sum(axis=1, keepdims=True))[~picks], atol=1e-5
    )
    assert picks.any()
    assert (warm[picks] == make_agent("ppo").probabilities(observations, masks)[picks]).all()


def test_a_sampled_spec_goes_wherever_a_spec_does(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    RankNetwork.load("ppo").save("mine.safetensors")
    spec = "mine.safetensors~3"
    assert evaluate(spec, "ppo", deals=400)["ci95"][1] < 0
    assert spec in str(tournament([spec, "ppo~1", "greedy"], deals=10, out="arena"))
    Path("c.toml").write_text(
        f"[opponents]\nfixed = 1\nagents = ['{spec}']\n[evaluation]\ntimes = 0"
    )
    assert load_config("c.toml").opponents.agents == (str(tmp_path.resolve() / spec),)
    assert "error" not in str(sweep(["c.toml"], out="s", seeds=1, steps=100, against=spec, deals=5))
    assert Bundle().add_spec(spec) == f"./{spec}"


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        ("greedy~1", "only a network"),
        ("ppo~-1", "from 0 to"),
        ("ppo~nan", "from 0 to"),
        ("ppo~hot", "Unknown agent"),
        ("nowhere~1", "Unknown agent 'nowhere'"),
    ],
)
def test_a_bad_temperature_is_refused(spec, message):
    with pytest.raises(InputError, match=message):
        make_agent(spec)

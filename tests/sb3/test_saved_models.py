"""A model plays on the observations that it was trained on, or is refused."""

import copy

import gymnasium
import numpy as np
import pytest
import torch
from gymnasium.spaces import Box
from sb3_contrib import MaskablePPO
from stable_baselines3 import DQN, PPO
from stable_baselines3.common.torch_layers import BaseFeaturesExtractor
from stable_baselines3.common.vec_env import VecNormalize

from chinese_ten_agents import evaluate, make_agent
from chinese_ten_agents.sb3 import ChineseTenVecEnv, SB3Agent, export_model
from chinese_ten_env import GameBatch, InputError
from tests.env.support import ENV_ID

SMALL = {"n_steps": 16, "batch_size": 16, "n_epochs": 1, "seed": 0}


def trained(env, kind=MaskablePPO):
    return kind("MlpPolicy", env, **SMALL).learn(64)


def saved(model, folder):
    model.save(folder / "model.zip")
    return folder / "model.zip"


def scores(agent):
    return agent.preferences(*GameBatch(50, seed=0).observe())


def assert_refused(model, folder, reason):
    for use in (SB3Agent, lambda model: export_model(model, folder / "model.safetensors")):
        with pytest.raises(InputError, match=reason):
            use(model)


def test_a_normalised_model_needs_its_statistics_after_loading(tmp_path):
    model = trained(env := VecNormalize(ChineseTenVecEnv(2)))
    path, live = saved(model, tmp_path), scores(SB3Agent(model))
    env.save(tmp_path / "stats.pkl")
    for other in (None, ChineseTenVecEnv(2), VecNormalize(ChineseTenVecEnv(2))):
        assert_refused(MaskablePPO.load(path, env=other), tmp_path, "trained under VecNormalize")
    statistics = VecNormalize.load(tmp_path / "stats.pkl", ChineseTenVecEnv(2))
    agent = SB3Agent(MaskablePPO.load(path, env=statistics))
    for each in (agent, copy.deepcopy(copy.deepcopy(agent))):
        np.testing.assert_allclose(scores(each), live, atol=1e-6)


@pytest.mark.parametrize("normalised", [False, True])
def test_a_model_of_uint8_observations_loads_with_a_default_environment(normalised, tmp_path):
    env = ChineseTenVecEnv(2, dtype="uint8")
    model, new = trained(VecNormalize(env) if normalised else env), ChineseTenVecEnv(2)
    path, expected = saved(model, tmp_path), scores(SB3Agent(model))
    if normalised:
        model.env.save(tmp_path / "stats.pkl")
        new = VecNormalize.load(tmp_path / "stats.pkl", new)
    given, later = MaskablePPO.load(path, env=new), MaskablePPO.load(path)
    later.set_env(new)
    assert (type(later.observation_space), later.observation_space.dtype) == (Box, np.uint8)
    for each in (given, later):
        np.testing.assert_allclose(scores(SB3Agent(each)), expected, atol=1e-6)

    new.observation_space = space = new.unwrapped.observation_space
    converted = MaskablePPO.load(path, env=new, custom_objects={"observation_space": space})
    assert converted.learn(32).rollout_buffer.observations.dtype == np.float32


def test_normalised_rewards_alone_change_nothing(tmp_path):
    model = trained(VecNormalize(ChineseTenVecEnv(2), norm_obs=False))
    loaded = MaskablePPO.load(saved(model, tmp_path))
    export_model(loaded, tmp_path / "model.safetensors")
    np.testing.assert_equal(scores(SB3Agent(loaded)), scores(SB3Agent(model)))


@pytest.mark.parametrize(
    "change",
    [
        lambda seen: np.minimum(seen, 1),
        lambda seen: seen[::-1],
        lambda seen: seen * (np.arange(992) < 468),
    ],
)
def test_a_model_behind_an_observation_wrapper_is_refused(change, tmp_path):
    env = gymnasium.make(ENV_ID)
    model = MaskablePPO(
        "MlpPolicy", gymnasium.wrappers.TransformObservation(env, change, None), **SMALL
    )
    early = SB3Agent(model)
    model.learn(32)
    for each in (model, MaskablePPO.load(saved(model, tmp_path))):
        assert_refused(each, tmp_path, "a wrapper had changed")
    assert_refused(MaskablePPO.load(tmp_path / "model.zip", model.env), tmp_path, "without env")
    with pytest.raises(InputError, match="a wrapper had changed"):
        scores(early)


def test_an_agent_is_copied_after_learning_and_then_goes_its_own_way():
    model = trained(ChineseTenVecEnv(2, players=4, rules="taiwan", deals=2))
    agent = SB3Agent(model)
    frozen, before = copy.deepcopy(agent), scores(agent)
    model.learn(64)
    np.testing.assert_equal(scores(frozen), before)
    assert not np.array_equal(scores(agent), before)


def test_plain_ppo_plays_its_likeliest_legal_card(tmp_path):
    model = trained(ChineseTenVecEnv(2, illegal="forfeit"), PPO)
    export_model(model, tmp_path / "model.safetensors")
    live, exported = (
        evaluate(each, deals=20) for each in (SB3Agent(model), tmp_path / "model.safetensors")
    )
    assert live["margin"] == exported["margin"]
    assert_refused(PPO("MlpPolicy", "CartPole-v1"), tmp_path, "made on chinese_ten")


@pytest.mark.parametrize("game", [{"players": 3}, {"auto_capture": True}, {"rules": "red-frog"}])
def test_exporting_for_another_game_warns(game, tmp_path):
    with pytest.warns(UserWarning, match="another game"):
        export_model(
            trained(ChineseTenVecEnv(2, **game)),
            tmp_path / "model.safetensors",
            2,
            "standard",
            auto_capture=False,
        )


def test_copies_of_a_new_vector_deal_different_cards():
    env = ChineseTenVecEnv(2)
    assert len({copy.deepcopy(env).reset().tobytes() for _ in range(4)}) == 4


class Halves(BaseFeaturesExtractor):
    def __init__(self, space):
        super().__init__(space, 16)
        self.layer = torch.nn.Sequential(torch.nn.Linear(496, 8), torch.nn.GELU())

    def forward(self, observations):
        return self.layer(observations.reshape(-1, 2, 496)).flatten(1)


def test_any_policy_exports_as_a_graph_with_its_statistics_and_its_game(tmp_path, capfd):
    env = VecNormalize(ChineseTenVecEnv(2, players=4, rules="taiwan", auto_capture=True))
    model = MaskablePPO(
        "MlpPolicy", env, policy_kwargs={"features_extractor_class": Halves}, **SMALL
    )
    with pytest.raises(InputError, match=r"ends in \.onnx"):
        export_model(model.learn(64), tmp_path / "mine.safetensors")
    export_model(model, path := tmp_path / "mine.onnx")
    assert capfd.readouterr() == ("", "")
    assert str(tmp_path.parent).encode() not in path.read_bytes()
    assert __file__.encode() not in path.read_bytes()
    position = GameBatch(50, 4, rules="taiwan", auto_capture=True, seed=0).observe()
    expected = SB3Agent(model).preferences(*position)
    np.testing.assert_allclose(make_agent(path).preferences(*position), expected, atol=1e-5)
    assert evaluate(path, deals=2)["players"] == 4
    model.learn(32)

    content = bytearray(path.read_bytes())
    content[len(content) // 2] ^= 1
    path.write_bytes(content)
    with pytest.raises(InputError, match="checksum"):
        make_agent(path)


def test_a_q_network_exports_too_but_over_no_other_file(tmp_path):
    model = DQN("MlpPolicy", gymnasium.make(ENV_ID, illegal="forfeit"), buffer_size=10, seed=0)
    export_model(model, path := tmp_path / "mine.onnx")
    np.testing.assert_allclose(scores(make_agent(path)), scores(SB3Agent(model)), atol=1e-5)
    with pytest.raises(InputError, match=r"holds no earlier weights|taken for a pickle"):
        export_model(trained(ChineseTenVecEnv(2)), saved(model, tmp_path))


def test_a_live_model_plays_the_game_and_the_picks_of_its_export(tmp_path):
    model = trained(ChineseTenVecEnv(2, players=3, rules="red-frog", auto_capture=True))
    export_model(model, tmp_path / "model.safetensors")
    live, saved = (evaluate(a, deals=30) for a in (SB3Agent(model), tmp_path / "model.safetensors"))
    assert (live["players"], live["margin"]) == (3, saved["margin"])

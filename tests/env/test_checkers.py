"""The frameworks' own checkers, and plain sb3-contrib with no wrapper of ours."""

import gymnasium
import numpy as np
import pettingzoo
import pytest
from gymnasium.utils.env_checker import check_env
from pettingzoo.test import api_test, seed_test
from pettingzoo.test.state_test import test_state as check_state
from pettingzoo.test.state_test import test_state_space as check_state_space

import chinese_ten_env

from .support import ENV_ID, every_player_count, every_preset, solo

# PettingZoo warns of every dict observation but those of its own games.
pytestmark = pytest.mark.filterwarnings(
    "ignore:Observation is not a NumPy array",
    "ignore:Observation space for each agent probably should be",
    "ignore:Action mask numpy array is all zeros",
)


@every_preset
def test_pettingzoo_api(variant):
    api_test(chinese_ten_env.env(variant.players, variant.rules), num_cycles=30)


@every_player_count
def test_pettingzoo_api_in_a_dense_match_from_the_registry(players):
    env = pettingzoo.make("aec", ENV_ID, players=players, deals=2, reward="dense")
    assert env.possible_agents == [f"player_{seat}" for seat in range(players)]
    api_test(env, num_cycles=60)


@every_player_count
def test_pettingzoo_seeding(players):
    seed_test(lambda: chinese_ten_env.env(players), num_cycles=30)


@every_player_count
def test_pettingzoo_state(players):
    env = chinese_ten_env.env(players, illegal="forfeit")
    check_state_space(env)
    check_state(env, num_cycles=10)


@every_player_count
def test_gymnasium_checker(players):
    check_env(solo(players=players, illegal="forfeit"), skip_render_check=True)


@every_player_count
def test_sb3_checker(players):
    from stable_baselines3.common.env_checker import check_env

    check_env(solo(players=players, illegal="forfeit"))


def assert_trains(env):
    from sb3_contrib import MaskablePPO

    model = MaskablePPO("MlpPolicy", env, n_steps=32, batch_size=32, n_epochs=1, seed=0)
    before = model.policy.parameters_to_vector().copy()
    model.learn(32)  # An illegal card would raise.
    assert model.ep_info_buffer, "no episode finished"
    assert not np.array_equal(model.policy.parameters_to_vector(), before)
    model.env.close()


@every_player_count
def test_maskable_ppo_trains_on_what_gymnasium_makes(players):
    assert_trains(gymnasium.make(ENV_ID, players=players))


@every_player_count
def test_maskable_ppo_trains_under_make_vec_env(players):
    from stable_baselines3.common.env_util import make_vec_env

    assert_trains(make_vec_env(ENV_ID, n_envs=2, env_kwargs={"players": players}))


def test_maskable_ppo_trains_in_subprocesses():
    from stable_baselines3.common.env_util import make_vec_env
    from stable_baselines3.common.vec_env import SubprocVecEnv

    # The prefix makes a fresh worker import the package, which registers the id.
    assert_trains(make_vec_env(f"chinese_ten_env:{ENV_ID}", n_envs=2, vec_env_cls=SubprocVecEnv))

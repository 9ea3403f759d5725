"""The native vector environment does what Gymnasium's own does with single environments."""

import gymnasium
import numpy as np
import pytest
from gymnasium.vector import AutoresetMode, SyncVectorEnv
from gymnasium.wrappers.vector import RecordEpisodeStatistics

from chinese_ten_env import InputError, View

from .support import (
    ENV_ID,
    arranged_deal,
    every_player_count,
    every_reward,
    lowest_legal,
    names,
    plain,
    random_legal,
    solo,
)

MODES = [AutoresetMode.NEXT_STEP, AutoresetMode.SAME_STEP]
SEEDS = [11, 12, 13]


def assert_same_infos(native, wrapped):
    assert set(native) == set(wrapped)
    for key, expected in wrapped.items():
        if key == "final_info":
            assert_same_infos(native[key], expected)
        elif not key.startswith("_"):
            present = wrapped[f"_{key}"]
            assert native[f"_{key}"].tolist() == present.tolist()
            assert plain(native[key][present]) == plain(expected[present]), key


@every_player_count
@every_reward
@pytest.mark.parametrize("mode", MODES)
def test_it_agrees_with_single_environments(players, reward, mode):
    options = {"players": players, "reward": reward, "deals": 2 if reward == "par" else 1}
    native = gymnasium.make_vec(ENV_ID, 3, autoreset_mode=mode, **options)
    wrapped = SyncVectorEnv([lambda: solo(**options)] * 3, autoreset_mode=mode)
    assert native.metadata["autoreset_mode"] == mode
    assert native.observation_space == wrapped.observation_space
    assert native.action_space == wrapped.action_space

    (observations, infos), expected = native.reset(seed=SEEDS), wrapped.reset(seed=SEEDS)
    assert plain(observations) == plain(expected[0])
    assert_same_infos(infos, expected[1])
    rng, episodes = np.random.default_rng(0), 0
    while episodes < 5:
        assert (native.action_masks() == infos["action_mask"]).all()
        actions = random_legal(infos["action_mask"], rng)
        (*outcome, infos), (*expected, expected_infos) = native.step(actions), wrapped.step(actions)
        assert plain(outcome) == plain(expected)
        if mode == AutoresetMode.NEXT_STEP:
            expected_infos["action_mask"][outcome[2]] = 1
        assert_same_infos(infos, expected_infos)
        episodes += outcome[2].sum()


def test_make_vec_gives_the_native_one_in_next_step_mode():
    envs = gymnasium.make_vec(ENV_ID, 64, seat=0)
    assert not isinstance(envs, SyncVectorEnv)
    assert envs.metadata["autoreset_mode"] == AutoresetMode.NEXT_STEP
    assert len(np.unique(envs.reset(seed=0)[0], axis=0)) == 64


@pytest.mark.parametrize("mode", MODES)
def test_gymnasiums_statistics_wrapper_records_the_margin(mode):
    envs = gymnasium.make_vec(ENV_ID, 4, reward="dense", autoreset_mode=mode)
    recorded = RecordEpisodeStatistics(envs)
    _, infos = recorded.reset(seed=0)
    while "episode" not in infos:
        *_, done, _, infos = recorded.step(lowest_legal(infos["action_mask"]))
    points = infos.get("final_info", infos)["points"]
    assert infos["episode"]["r"][done].tolist() == (points[done] - 105).tolist()


def test_a_reset_mask_leaves_the_other_games_alone():
    envs = gymnasium.make_vec(ENV_ID, 3)
    envs.reset(seed=0)
    before = envs.step(lowest_legal(envs.action_masks()))[0]
    after, _ = envs.reset(seed=SEEDS, options={"reset_mask": np.array([False, True, False])})
    assert plain(after[::2]) == plain(before[::2])
    assert plain(after[1]) == plain(solo().reset(seed=SEEDS[1])[0])


def test_a_given_deal_goes_to_every_game():
    deal = arranged_deal(2)
    observations, _ = gymnasium.make_vec(ENV_ID, 3, seat=0).reset(options={"deal": deal})
    assert [set(names(View(row).hand)) for row in observations] == [set(deal["hands"][0])] * 3


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: gymnasium.make_vec(ENV_ID, 2, autoreset_mode="Disabled"), "NextStep, SameStep"),
        (lambda: gymnasium.make_vec(ENV_ID, 0), "num_envs must be"),
        (lambda: gymnasium.make_vec(ENV_ID, 2).reset(seed=SEEDS), "a list of 2"),
        (lambda: gymnasium.make_vec(ENV_ID, 2).reset(options={"reset_mask": [1]}), "boolean"),
        (lambda: gymnasium.make_vec(ENV_ID, 2).step([0, 0]), r"Call reset\(\)"),
    ],
)
def test_misuse_is_explained(call, message):
    with pytest.raises(InputError, match=message):
        call()

"""Copies of new environments, batches shared among threads, and limits on steps."""

import copy
import pickle
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import gymnasium
import numpy as np
import pytest

import chinese_ten_env
from chinese_ten_env import GameBatch, InputError

from .support import ENV_ID, lowest_legal


def first_hands(env):
    if isinstance(env, chinese_ten_env.envs.aec.ChineseTenEnv):
        env.reset()
        return env.observe("player_0")["observation"].tobytes()
    return env.reset()[0].tobytes()


@pytest.mark.parametrize("clone", [copy.deepcopy, lambda env: pickle.loads(pickle.dumps(env))])
@pytest.mark.parametrize(
    "make",
    [chinese_ten_env.env, lambda: gymnasium.make(ENV_ID), lambda: gymnasium.make_vec(ENV_ID, 2)],
)
def test_copies_differ_until_the_first_reset_and_then_agree(make, clone):
    env = make()
    assert len({first_hands(clone(env)) for _ in range(8)}) == 8
    env.reset()
    assert len({first_hands(clone(env)) for _ in range(3)}) == 1


def test_threads_that_share_a_batch_take_turns():
    shared, alone = (GameBatch(3000, seed=0, autoreset=False, deals=50) for _ in range(2))

    def play(_):
        steps = 0
        for _ in range(60):
            with suppress(InputError):  # Another thread was quicker.
                shared.step(lowest_legal(shared.observe()[1]))
                steps += 1
        return steps

    interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-6)
    try:
        with ThreadPoolExecutor(3) as threads:
            steps = sum(threads.map(play, range(3)))
    finally:
        sys.setswitchinterval(interval)
    for _ in range(steps):
        alone.step(lowest_legal(alone.observe()[1]))
    assert np.array_equal(shared.state(), alone.state())


@pytest.mark.parametrize("mode", ["NextStep", "SameStep"])
@pytest.mark.parametrize("limit", [9, 15])
def test_a_vector_truncates_as_gymnasiums_time_limit_does(limit, mode):
    ours = gymnasium.make_vec(ENV_ID, 4, max_episode_steps=limit, autoreset_mode=mode)
    theirs = gymnasium.vector.SyncVectorEnv(
        [lambda: gymnasium.make(ENV_ID, max_episode_steps=limit)] * 4, autoreset_mode=mode
    )
    (_, infos), truncations = ours.reset(seed=[1, 2, 3, 4]), 0
    theirs.reset(seed=[1, 2, 3, 4])
    for _ in range(50):
        actions = lowest_legal(infos["action_mask"])
        *found, infos = ours.step(actions)
        np.testing.assert_equal(found, theirs.step(actions)[:4])
        truncations += found[3].sum()
    assert truncations


def test_a_vector_names_an_option_that_it_lacks():
    with pytest.raises(InputError, match=r"Unknown option 'player'\. Did you mean 'players'"):
        gymnasium.make_vec(ENV_ID, 2, player=3)

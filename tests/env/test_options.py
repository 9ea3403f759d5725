"""`dtype`, and assigning to options: opponents change with the next episode, the rest refuse."""

import gc
import weakref

import gymnasium
import numpy as np
import pytest
from gymnasium.wrappers import DtypeObservation
from gymnasium.wrappers.vector import RecordEpisodeStatistics
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.vec_env import SubprocVecEnv, VecMonitor, VecNormalize

import chinese_ten_env
from chinese_ten_agents.sb3 import ChineseTenVecEnv
from chinese_ten_env import GameBatch, InputError, View

from .support import ENV_ID, LowestCard, lowest_legal, plain, solo

GAME = {"auto_capture": True, "players": 3}
TURNS = 8


class HighestCard:
    def act(self, observations, masks, seeds=None):
        assert observations.dtype == np.uint8
        return 51 - masks[:, ::-1].argmax(axis=1)


def styles(observation):
    """For each opponent of a nearly finished deal: did it play its cards upwards or downwards?"""
    history, found = View(observation).history, []
    for seat in (1, 2):
        cards = [move.card for move in history if move.seat == seat and not move.flipped]
        steps = set(np.sign(np.diff(cards)).tolist())
        found.append("low" if steps == {1} else "high" if steps == {-1} else "mixed")
    return "/".join(found)


def episode(env, change=None):
    """Each game's `styles` over one episode, during which `change` is made."""
    is_sb3 = hasattr(env, "env_method")
    observations = env.reset() if is_sb3 else env.reset()[0]
    for turn in range(TURNS - 1):
        if change and turn == 2:
            change(env)
        if isinstance(env, gymnasium.Env):
            cards = View(observations).legal[0]
        else:
            cards = np.array([View(row).legal[0] for row in observations])
        observations = env.step(cards)[0]
    return [styles(row) for row in np.atleast_2d(observations)]


def vector(mode):
    return lambda **options: gymnasium.make_vec(ENV_ID, 2, mode, **options)


def sb3_own(**keywords):
    name = f"chinese_ten_env:{ENV_ID}"
    return lambda **options: make_vec_env(name, 2, env_kwargs=options, **keywords)


def assign(env, name, value):
    setattr(env, name, value)


def assign_inside(env, name, value):
    setattr(env.unwrapped, name, value)


def set_wrapper_attr(env, name, value):
    env.set_wrapper_attr(name, value)


def set_attr(env, name, value):
    env.set_attr(name, value)


def env_method(env, name, value):
    env.env_method("set_wrapper_attr", name, value)


class Own(gymnasium.Wrapper):
    pass


SINGLE = [assign, assign_inside, set_wrapper_attr]
FORMS = {
    "plain": (solo, SINGLE),
    "wrapped": (lambda **options: Own(solo(max_episode_steps=99, **options)), SINGLE),
    "native": (vector("vector_entry_point"), [assign, set_attr]),
    "native wrapped": (lambda **o: RecordEpisodeStatistics(vector(None)(**o)), SINGLE[:2]),
    "sync": (vector("sync"), [assign, set_attr]),
    "async": (vector("async"), [assign, set_attr]),
    "sb3": (lambda **options: ChineseTenVecEnv(2, **options), [assign, set_attr, env_method]),
    "sb3 wrapped": (
        lambda **options: VecNormalize(VecMonitor(ChineseTenVecEnv(2, **options)), norm_obs=False),
        [assign, set_attr, env_method],
    ),
    "dummy": (sb3_own(), [assign, set_attr, env_method]),
    "subprocess": (
        sb3_own(vec_env_cls=SubprocVecEnv, vec_env_kwargs={"start_method": "fork"}),
        [assign, set_attr, env_method],
    ),
}


@pytest.mark.parametrize("form", FORMS)
def test_new_opponents_play_from_the_next_episode(form):
    make, ways = FORMS[form]
    for way in ways:
        env = make(opponents=LowestCard(), **GAME)
        during = episode(env, lambda env, way=way: way(env, "opponents", HighestCard()))
        assert (set(during), set(episode(env))) == ({"low/low"}, {"high/high"})
        env.close()


@pytest.mark.parametrize("form", sorted(FORMS.keys() - {"async", "subprocess"}))
@pytest.mark.parametrize("name", ["players", "rules", "reward", "seat", "dtype"])
def test_other_options_are_refused(form, name):
    make, ways = FORMS[form]
    for way in ways:
        with pytest.raises(InputError, match=f"'{name}' can't be set"):
            way(make(), name, 3)


@pytest.mark.parametrize(
    ("make", "names"),
    [
        (chinese_ten_env.env, "players rules deals reward auto_capture illegal record opponents"),
        (lambda: GameBatch(2), "players rules deals reward illegal seed threads autoreset"),
        (vector(None), "autoreset_mode max_episode_steps"),
    ],
)
def test_the_other_environments_refuse_too(make, names):
    for name in names.split():
        with pytest.raises(InputError, match=f"'{name}' can't be set"):
            setattr(make(), name, 3)


@pytest.mark.parametrize("name", ["opponents", "players"])
def test_reset_does_not_pretend_to_change_an_option(name):
    with pytest.raises(InputError, match=f"can't change {name}"):
        solo().reset(options={name: None})


@pytest.mark.parametrize("mode", ["NextStep", "SameStep"])
def test_each_game_changes_with_its_own_next_episode(mode):
    envs = gymnasium.make_vec(ENV_ID, 2, opponents=LowestCard(), autoreset_mode=mode, **GAME)
    envs.reset(seed=0)
    found = [[], []]
    for step in range(20):
        if step == 3:
            envs.reset(options={"reset_mask": np.array([False, True])})
            envs.opponents = [HighestCard(), LowestCard()]
        for row, seen in enumerate(envs.step(lowest_legal(envs.action_masks()))[0]):
            found[row] += [styles(seen)] * (len(View(seen).hand) == 1)
    assert found == [["low/low", "high/low"]] * 2


def test_games_can_have_different_opponents():
    low, high = LowestCard(), HighestCard()
    ours, sb3 = vector(None)(**GAME), ChineseTenVecEnv(2, opponents=low, **GAME)
    ours.set_attr("opponents", [low, [high, low]])
    sb3.set_attr("opponents", [high, low], indices=1)
    for envs in (ours, sb3):
        assert list(envs.get_attr("opponents")) == [low, (high, low)]
        assert episode(envs) == ["low/low", "high/low"]


def test_bad_opponents_change_nothing_and_old_ones_are_released():
    envs = vector(None)(**GAME)
    envs.opponents = first = LowestCard()
    for bad in ([HighestCard(), "greedy"], [HighestCard()], HighestCard):
        with pytest.raises(InputError):
            envs.set_attr("opponents", bad)
    assert episode(envs) == ["low/low"] * 2
    first = weakref.ref(first)
    for _ in range(2):
        envs.opponents = HighestCard()
        envs.reset()
    gc.collect()
    assert first() is None


def test_a_wrappers_own_attributes_and_other_environments_are_left_alone():
    class League(gymnasium.Wrapper):
        def __init__(self, env):
            super().__init__(env)
            self.opponents, self.reward = [], 0

    league = League(DtypeObservation(solo(opponents=LowestCard(), **GAME), np.float32))
    other = gymnasium.make("CartPole-v1")
    for env in (league, other):
        env.opponents, env.reward = "pool", 5
        assert (env.opponents, env.reward) == ("pool", 5)
    assert episode(league) == ["low/low"]


@pytest.mark.parametrize(
    "make",
    [
        solo,
        lambda **options: vector(None)(autoreset_mode="SameStep", **options),
        lambda **options: ChineseTenVecEnv(2, seed=0, **options),
    ],
)
def test_observations_are_floats_with_the_values_of_the_bytes(make):
    def observed(env):
        is_sb3 = hasattr(env, "env_method")
        seen = [env.reset() if is_sb3 else env.reset(seed=0)[0]]
        for _ in range(TURNS):
            observations, *_, infos = env.step(lowest_legal(env.action_masks()))
            seen.append(observations)
        last = [i["terminal_observation"] for i in infos] if is_sb3 else infos.get("final_obs", [])
        assert {each.dtype for each in (*seen, *last)} == {env.observation_space.dtype}
        return np.vstack([*seen, *last])

    floats, small = observed(make(**GAME)), observed(make(dtype=np.uint8, **GAME))
    assert small.dtype == np.uint8
    assert plain(floats) == plain(small.astype(np.float32))
    with pytest.raises(InputError, match='"float32" or "uint8"'):
        make(dtype="floats")

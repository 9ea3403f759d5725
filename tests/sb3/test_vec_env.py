import copy
import pickle
import random

import gymnasium
import numpy as np
import pytest
import torch
from sb3_contrib import MaskablePPO
from sb3_contrib.common.maskable.evaluation import evaluate_policy
from sb3_contrib.common.maskable.utils import get_action_masks, is_masking_supported
from stable_baselines3.common.vec_env import DummyVecEnv, VecMonitor, VecNormalize

from chinese_ten_agents import make_agent
from chinese_ten_agents.sb3 import ChineseTenVecEnv
from chinese_ten_env import Card, InputError, View
from tests.env.support import ENV_ID

PAR = {2: 105, 3: 80, 4: 70}
every_table = pytest.mark.parametrize("players", PAR)


def lowest_cards(env):
    return get_action_masks(env).argmax(axis=1)


def trace(env, steps=40):
    """What the learners see and earn when they play their lowest legal card."""
    results = [env.step(lowest_cards(env))[:3] for _ in range(steps)]
    return np.stack([np.column_stack(result) for result in results])


def started(num_envs=4, **options):
    env = ChineseTenVecEnv(num_envs, **{"seed": 0, **options})
    env.reset()
    return env


def shuffled_deal(seed):
    cards = [Card(int(number)).name for number in np.random.default_rng(seed).permutation(52)]
    return {"hands": [cards[:12], cards[12:24]], "table": cards[24:28], "stock": cards[28:]}


@every_table
@pytest.mark.parametrize("deals", [1, 3])
@pytest.mark.parametrize("reward", ["points", "dense", "par"])
def test_rewards_add_up_to_the_result(players, deals, reward):
    env = started(16, players=players, deals=deals, reward=reward)
    totals, seats = np.zeros(16), set()
    for _ in range(60):
        _, rewards, dones, infos = env.step(lowest_cards(env))
        totals += rewards
        for row in np.flatnonzero(dones):
            margin = infos[row]["points"] - deals * PAR[players]
            if reward != "par":
                assert totals[row] == pytest.approx(margin, abs=1e-3)
            elif deals == 1:
                assert totals[row] == np.sign(margin)
            else:
                assert totals[row] <= infos[row]["deals_won"] <= (deals + totals[row]) / 2
            totals[row] = 0
            seats.add(infos[row]["seat"])
    assert seats == set(range(players))


@every_table
def test_first_game_equals_the_gymnasium_environment_under_dummy_vec_env(players):
    options = {"players": players, "reward": "dense", "opponents": make_agent("random", players)}
    native = ChineseTenVecEnv(3, seed=5, **options)
    plain = DummyVecEnv([lambda: gymnasium.make("chinese_ten/ChineseTen-v0", **options)])
    plain.seed(5)
    np.testing.assert_equal(native.reset()[:1], plain.reset())
    endings = 0
    for _ in range(50):
        ours, theirs = native.step(lowest_cards(native)), plain.step(lowest_cards(plain))
        np.testing.assert_equal([part[:1] for part in ours], list(theirs))
        np.testing.assert_equal(native.reset_infos[:1], plain.reset_infos)
        assert [part.dtype for part in ours[:3]] == [part.dtype for part in theirs[:3]]
        endings += "terminal_observation" in ours[3][0]
    assert endings >= 2


@every_table
def test_one_seed_reproduces_many_episodes_in_a_batch_of_any_size(players):
    expected = trace(started(4, players=players))
    env = started(9, players=players, seed=1)
    assert not np.array_equal(trace(env)[:, :4], expected)
    env.seed(0)
    env.reset()
    np.testing.assert_equal(trace(env)[:, :4], expected)


def test_games_differ_in_a_batch_between_resets_and_between_neighbouring_seeds():
    env = ChineseTenVecEnv(32, seed=0)
    others = [ChineseTenVecEnv(32, seed=seed) for seed in (1, None, None)]
    openings = np.concatenate([each.reset() for each in (env, env, *others)])
    assert len(np.unique(openings, axis=0)) == 5 * 32


def test_a_seed_waits_for_the_next_reset():
    env = started()
    env.seed(99)
    np.testing.assert_equal(trace(env), trace(started()))


def test_no_global_random_state_is_touched():
    before = random.getstate(), np.random.get_state()  # noqa: NPY002
    trace(started(seed=None))
    np.testing.assert_equal((random.getstate(), np.random.get_state()), before)  # noqa: NPY002


@every_table
def test_what_was_handed_out_never_changes(players):
    env = ChineseTenVecEnv(4, players=players, seed=0)
    handed = [env.reset()]
    copies = copy.deepcopy(handed)
    for _ in range(40):
        handed.append((env.action_masks(), env.step(lowest_cards(env)), list(env.reset_infos)))
        copies.append(copy.deepcopy(handed[-1]))
    np.testing.assert_equal(handed, copies)


@every_table
@pytest.mark.parametrize("clone", [copy.deepcopy, lambda env: pickle.loads(pickle.dumps(env))])
def test_a_copy_continues_identically_and_independently(players, clone):
    env = started(players=players, opponents=make_agent("counter", players))
    trace(env, 3)
    twin = clone(env)
    np.testing.assert_equal(trace(env), trace(twin))


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda cards, illegal: cards[:3], "shape"),
        (lambda cards, illegal: cards[:, None], "shape"),
        (lambda cards, illegal: cards.astype(float), "whole number"),
        (lambda cards, illegal: None, "whole number"),
        (lambda cards, illegal: [*cards[:3], 52], "Game 3: 52, not a card"),
        (lambda cards, illegal: [*cards[:3], -1], "Game 3: -1, not a card"),
        (lambda cards, illegal: [*cards[:3], illegal], "Game 3: .* is not legal"),
    ],
)
def test_a_bad_batch_is_refused_and_changes_no_game(spoil, message):
    env = started()
    with pytest.raises(InputError, match=message):
        env.step(spoil(lowest_cards(env), env.action_masks()[3].argmin()))
    np.testing.assert_equal(trace(env), trace(started()))


def test_a_forfeit_ends_only_the_offenders_game():
    env = started(illegal="forfeit")
    cards = lowest_cards(env)
    cards[1] = env.action_masks()[1].argmin()
    _, rewards, dones, infos = env.step(cards)
    assert dones.tolist() == [False, True, False, False]
    assert (rewards[1], infos[1]["forfeited"]) == (-105, 1)


@pytest.mark.parametrize(
    ("misuse", "message"),
    [
        (lambda: ChineseTenVecEnv(0), "num_envs"),
        (lambda: ChineseTenVecEnv(10**12), "is free"),
        (lambda: ChineseTenVecEnv(2, players=5), "players"),
        (lambda: ChineseTenVecEnv(2, seed=-1), "seed"),
        (lambda: ChineseTenVecEnv(2).step([0, 0]), "reset"),
        (lambda: ChineseTenVecEnv(2).action_masks(), "reset"),
        (lambda: started().step_wait(), "step_async"),
        (lambda: started().set_attr("players", 3), "'players' can't be set"),
        (lambda: started().set_options({"seat": 0}), "can't change seat"),
        (lambda: started().env_method("action_masks", indices=4), "index"),
        (lambda: started().set_options([{}]), "list of 4"),
        (lambda: started().set_options("deal"), "dict"),
        (lambda: started().set_options([{}, {}, {}, {"deal": {}}]), "A deal is"),
    ],
)
def test_misuse_is_explained(misuse, message):
    with pytest.raises(InputError, match=message):
        misuse()


def test_options_set_the_deals_of_one_reset():
    env = ChineseTenVecEnv(3, seed=0, seat=0)
    deals = [shuffled_deal(seed) for seed in range(3)]

    def hands():
        return [{card.name for card in View(observation).hand} for observation in env.reset()]

    env.set_options([{"deal": deal} for deal in deals])
    assert hands() == [set(deal["hands"][0]) for deal in deals]
    env.set_options({"deal": deals[1], "unknown": 1})
    assert hands() == [set(deals[1]["hands"][0])] * 3
    assert set(deals[1]["hands"][0]) not in hands()


def test_an_opponent_gets_its_games_in_one_call():
    sizes = []

    class Lowest:
        def act(self, observations, masks, seeds=None):
            sizes.append(len(masks))
            return masks.argmax(axis=1)

    started(64, opponents=Lowest(), seat=1, auto_capture=True)
    assert sizes == [64]


def test_masks_and_attributes_are_found_through_wrappers():
    env = started()
    wrapped = VecMonitor(env)
    assert is_masking_supported(wrapped)
    assert not wrapped.has_attr("no_such_thing")
    chosen = wrapped.env_method("action_masks", indices=[2, 0])
    np.testing.assert_equal(np.stack(chosen), env.action_masks()[[2, 0]])
    assert wrapped.get_attr("render_mode", 1) == [None]
    with pytest.raises(AttributeError, match="action_masks"):
        wrapped.env_method("no_such_thing")


def test_text_rendering_shows_each_game(capsys):
    env = started(2, render_mode="ansi")
    single = gymnasium.make("chinese_ten/ChineseTen-v0", render_mode="ansi")
    single.reset(seed=0)
    first, second = env.env_method("render")
    assert first == single.render() != second
    assert env.render() == f"{first}\n\n{second}"
    started(2, render_mode="human")
    assert second in capsys.readouterr().out


def test_images_are_tiled():
    env = started(4, render_mode="rgb_array")
    height, width, _ = env.get_images()[0].shape
    assert env.render().shape == (2 * height, 2 * width, 3)


@pytest.mark.parametrize(
    "make",
    [lambda: ChineseTenVecEnv(2), lambda: DummyVecEnv([lambda: gymnasium.make(ENV_ID)] * 2)],
)
def test_the_rollout_buffer_holds_the_normalised_observations(make):
    seen = []

    def note(names, _):
        seen.append(names["self"]._last_obs.copy())
        return True

    model = MaskablePPO("MlpPolicy", VecNormalize(make()), n_steps=16, batch_size=32, n_epochs=1)
    model.learn(32, callback=note)
    expected = np.stack(seen, axis=1).reshape(32, -1)
    assert (expected < 0).any()
    np.testing.assert_array_equal(model.rollout_buffer.observations, expected)


@pytest.mark.slow
def test_a_stock_mlp_learns_to_beat_random_play():
    torch.set_num_threads(1)
    model = MaskablePPO(
        "MlpPolicy",
        VecMonitor(ChineseTenVecEnv(64, reward="dense", auto_capture=True)),
        n_steps=32,
        batch_size=256,
        n_epochs=3,
        learning_rate=1e-3,
        gae_lambda=0.7,
        seed=0,
    )

    def margin():
        games = VecMonitor(ChineseTenVecEnv(1000, seed=1, auto_capture=True))
        return evaluate_policy(model, games, n_eval_episodes=2000)[0]

    # Each margin has a standard error of about 0.6.
    assert abs(margin()) < 5
    model.learn(80_000)
    assert margin() > 10
    assert {episode["l"] for episode in model.ep_info_buffer} == {12}

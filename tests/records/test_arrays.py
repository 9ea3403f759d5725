import tracemalloc

import numpy as np
import pytest

import chinese_ten_env
from chinese_ten_env import InputError
from chinese_ten_env.records import to_arrays

from .games import play_episode, recorded


@pytest.mark.parametrize("forfeit_at", [None, 40])
@pytest.mark.parametrize("reward", ["points", "dense", "par", "highest"])
def test_arrays_hold_what_the_environment_showed_and_paid(path, reward, forfeit_at):
    env = chinese_ten_env.env(3, deals=2, reward=reward, illegal="forfeit", record=path)
    env.reset(seed=3)
    steps = play_episode(env, forfeit_at)
    arrays = to_arrays(path, reward=reward)
    assert len(arrays["actions"]) == (forfeit_at or len(steps))
    for row, (seat, seen, _) in enumerate(steps[:forfeit_at]):
        assert (arrays["observations"][row] == seen["observation"]).all()
        assert (arrays["masks"][row] == seen["action_mask"]).all()
        assert arrays["actions"][row] == seen["action_mask"].argmax()
        assert arrays["seats"][row] == seat
        to_come = sum(paid[seat] for *_, paid in steps[row:])
        own_later = arrays["rewards"][row:][arrays["seats"][row:] == seat]
        assert arrays["returns"][row] == pytest.approx(to_come, abs=1e-4)
        assert own_later.sum() == pytest.approx(to_come, abs=1e-3)


def test_the_states_show_the_hidden_cards():
    record = recorded(names=["ann", "bo"])[0]
    arrays = to_arrays([record], agent="bo", states=True)
    games = [game for game, _ in record.positions() if game.mover == 1]
    assert np.array_equal(arrays["states"], [game.state() for game in games])
    hands = chinese_ten_env.observation_fields(arrays["states"])["hands"]
    assert np.flatnonzero(hands[3, 0]).tolist() == list(games[3].hands[0])
    assert "states" not in to_arrays([record])


def test_one_agents_decisions_from_finished_games():
    records = [
        recorded(names=["ann", "bo"])[0],
        recorded(names=["ann", "bo"], moves=5)[0],
        recorded(names=["bo", "ann"], seed=1)[0],
    ]
    everyone, ann = to_arrays(records), to_arrays(records, agent="ann")
    hers = everyone["seats"] == np.where(everyone["games"] == 0, 0, 1)
    assert set(ann["games"]) == {0, 2}
    for name, array in ann.items():
        assert np.array_equal(array, everyone[name][hers])
    with pytest.raises(InputError, match="Did you mean 'ann'"):
        to_arrays(records, agent="anne")


def test_no_games_give_empty_arrays():
    assert to_arrays([])["masks"].shape == (0, 52)


def test_little_more_memory_is_needed_than_the_result():
    records = [recorded()[0]] * 100
    to_arrays(records[:1])
    tracemalloc.start()
    try:
        arrays, peak = to_arrays(records), tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < 1.25 * sum(array.nbytes for array in arrays.values())
    assert all(array.flags.carray for array in arrays.values())

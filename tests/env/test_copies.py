"""Copies go on alike and apart, and what was handed out stays as it was."""

import copy
import pickle

import numpy as np
import pytest

import chinese_ten_env
from chinese_ten_env import Card, Game, GameBatch, Rules, View

from .drivers import every_driver
from .support import every_player_count, plain, play_randomly


def unpickled(value):
    return pickle.loads(pickle.dumps(value))


@every_driver
@pytest.mark.parametrize(("players", "duplicate"), [(2, copy.deepcopy), (4, unpickled)])
def test_a_copy_in_mid_game_goes_on_identically_and_independently(driver, players, duplicate):
    original = driver(3, players=players, reward="dense")
    original.run(4)
    twin = duplicate(original)
    assert twin.run(45) == original.run(45)


@every_driver
@every_player_count
def test_what_was_handed_out_never_changes(driver, players):
    running = driver(0, players=players, reward="dense")
    held, snapshots = [], []
    for _ in range(45):
        held.append(running.step())
        snapshots.append(plain(held[-1]))
    running.reset(1)
    assert plain(held) == snapshots


def scribble(value):
    if isinstance(value, np.ndarray) and value.dtype != object:
        value[...] = 1
    elif isinstance(value, dict | tuple):
        for item in value.values() if isinstance(value, dict) else value:
            scribble(item)


@every_driver
def test_writing_into_what_was_handed_out_changes_no_game(driver):
    clean, scribbled = driver(0, players=3), driver(0, players=3)
    for _ in range(40):
        outcome = scribbled.step()
        assert plain(outcome) == plain(clean.step())
        scribble(outcome)


@pytest.mark.parametrize("duplicate", [Game.clone, copy.copy])
def test_a_clone_is_independent(duplicate):
    game = play_randomly(Game(3, deals=2, seed=0), moves=5)
    before = plain(game.state())
    result = play_randomly(duplicate(game)).result()
    assert plain(game.state()) == before
    assert play_randomly(game).result() == result


def test_the_games_that_an_environment_and_a_batch_show_are_copies():
    env, batch = chinese_ten_env.env(), GameBatch(2, seed=0)
    env.reset(seed=0)
    before = plain([env.state(), batch.observe()])
    play_randomly(env.game)
    play_randomly(batch.game(1))
    assert plain([env.state(), batch.observe()]) == before


def test_a_view_does_not_follow_the_array_that_it_was_made_from():
    observation = Game(seed=0).observe()[0]
    view = View(observation)
    observation[:] = 0
    assert len(view.unseen) == 36


@pytest.mark.parametrize("duplicate", [copy.deepcopy, unpickled])
def test_cards_rules_and_views_survive_copying(duplicate):
    rules = Rules("taiwan", values={"2C": 3}).for_players(4)
    view = play_randomly(Game(4, rules, seed=0), moves=9).view()
    assert repr(duplicate(Card("TH"))) == "TH"
    assert duplicate(rules) == rules
    assert (duplicate(view).history, duplicate(view).legal) == (view.history, view.legal)

"""Bad input gets an error that names the cause, and changes nothing."""

import re

import numpy as np
import pytest

import chinese_ten_env
from chinese_ten_env import Card, Game, GameBatch, InputError
from chinese_ten_env.core.cards import parse_cards

from .drivers import AecDriver, BatchDriver, GameDriver, SoloDriver, VectorDriver, every_driver
from .support import (
    LowestCard,
    arranged_deal,
    every_player_count,
    legal_names,
    lowest_legal,
    plain,
    play_randomly,
    solo,
)

NOT_ACTIONS = [-1, 52, 64, 2**64, 3.0, np.float32(3), None, True, "AH", [3], np.array([3, 4])]
ONE_GAME = {
    AecDriver: lambda driver: (driver.env.step, driver.env.last()[0]["action_mask"]),
    SoloDriver: lambda driver: (driver.env.step, driver.env.action_masks()),
    GameDriver: lambda driver: (driver.game.apply, driver.game.observe()[1]),
}
MANY_GAMES = {
    BatchDriver: lambda driver: (driver.batch.step, driver.batch.observe()[1]),
    VectorDriver: lambda driver: (driver.env.step, driver.env.action_masks()),
}


@pytest.mark.parametrize("driver", ONE_GAME)
@every_player_count
def test_a_bad_action_is_refused_in_every_phase(driver, players):
    tried, clean = driver(0, players=players), driver(0, players=players)
    for _ in range(24 if driver is not SoloDriver else 12):
        step, mask = ONE_GAME[driver](tried)
        for action in NOT_ACTIONS:
            with pytest.raises(InputError, match="whole number from 0 to 51"):
                step(action)
        illegal = Card(mask.argmin())
        with pytest.raises(ValueError, match=f"^{illegal} .*: {' '.join(legal_names(mask))}.$"):
            step(illegal)
        assert tried.run(1) == clean.run(1)


@pytest.mark.parametrize("driver", [AecDriver, SoloDriver])
@pytest.mark.parametrize("action", NOT_ACTIONS, ids=repr)
def test_what_is_no_card_is_an_error_and_not_a_forfeit(driver, action):
    with pytest.raises(InputError):
        driver(0, illegal="forfeit").env.step(action)


@pytest.mark.parametrize("kind", [int, Card, np.int8, np.uint64, np.array])
def test_any_kind_of_whole_number_is_an_action(kind):
    game = Game(seed=0)
    card = game.legal_actions()[0]
    game.apply(kind(card))
    assert card not in game.hands[0]


@pytest.mark.parametrize("driver", MANY_GAMES)
@pytest.mark.parametrize("illegal", ["raise", "forfeit"])
@every_player_count
def test_bad_actions_leave_every_game_of_a_batch_unchanged(driver, illegal, players):
    tried, clean = (driver(0, players=players, illegal=illegal) for _ in range(2))
    step, masks = MANY_GAMES[driver](tried)
    legal = lowest_legal(masks)
    shapes = [legal[:2], [*legal, 0], legal[:, None], legal[0], [], [1, [2], 3], None]
    for actions in [*shapes, legal.astype(float), legal.astype(bool), [1, 2, None], [1, 2, 2**70]]:
        with pytest.raises(InputError, match=r"shape \(3,\)"):
            step(actions)
    for last in [-1, 52, 64 + legal[2], 2**40, *([masks[2].argmin()] * (illegal == "raise"))]:
        with pytest.raises(InputError, match=r"^Game 2: .* not legal"):
            step([*legal[:2], last])
    assert tried.run(3) == clean.run(3)


def test_a_batch_takes_any_array_of_whole_numbers():
    def strided(actions):
        return np.repeat(actions, 2)[::2]

    results = []
    for convert in (np.asarray, list, strided, np.uint8, lambda actions: actions.astype(">i4")):
        batch = GameBatch(3, seed=0)
        batch.step(convert(lowest_legal(batch.observe()[1])))
        results.append(plain(batch.observe()))
    assert all(result == results[0] for result in results)


def bad_deals(players):
    deal = arranged_deal(players, table="2C 3C 4C JC", stock="KS")
    hands, table, stock = deal.values()
    yield deal | {"table": ["KS", *table[1:]]}, "repeats KS and lacks 2C"
    yield deal | {"stock": stock[1:]}, "lacks KS"
    yield deal | {"table": [*table, "KS"], "stock": stock[1:]}, "The stock has 23 cards"
    yield deal | {"hands": hands[1:]}, f"list of {players} hands"
    yield deal | {"hands": None}, f"list of {players} hands"
    yield deal | {"table": ["1X", *table[1:]]}, "'1X' is not a card"
    yield deal | {"table": 4}, "Expected a list of cards"
    yield {"hands": hands}, "A deal is"
    yield "AH", "A deal is"


@pytest.mark.parametrize("driver", [AecDriver, SoloDriver, VectorDriver])
@every_player_count
def test_a_bad_deal_or_seed_leaves_the_episode_running(driver, players):
    tried, clean = driver(0, players=players), driver(0, players=players)
    for deal, message in bad_deals(players):
        with pytest.raises(InputError, match=message):
            tried.env.reset(seed=1, options={"deal": deal})
    for seed in (-1, 1.5):
        with pytest.raises(InputError, match="seed must be a whole number"):
            tried.env.reset(seed=seed)
    assert tried.run(40) == clean.run(40)


def test_a_table_that_the_rules_deal_again_is_refused():
    with pytest.raises(InputError, match="deal such a table again"):
        Game(2, chinese_ten_env.Rules(redeal=True), deal=arranged_deal(2, table="KC KD KH"))


def test_a_deal_may_be_numbers_or_text():
    deal = arranged_deal(2)
    typed = {
        "hands": np.array([parse_cards(hand) for hand in deal["hands"]]),
        "table": ", ".join(deal["table"]).lower(),
        "stock": " ".join(deal["stock"]).replace("T", "10"),
    }
    assert plain(Game(deal=typed).state()) == plain(Game(deal=deal).state())


@every_driver
@pytest.mark.parametrize(
    ("option", "message"),
    [
        ({"players": 5}, "players must be a whole number from 2 to 4, not 5"),
        ({"players": 1}, "from 2 to 4"),
        ({"players": "2"}, "from 2 to 4"),
        ({"rules": "taiwn"}, "Did you mean 'taiwan'?"),
        ({"rules": "taiwan"}, "played by 4 players, not 2"),
        ({"rules": "absent.toml"}, "Can't read absent.toml"),
        ({"rules": None}, "a preset, a Rules or a TOML file"),
        ({"deals": 0}, "from 1 to 1,000"),
        ({"deals": 1001}, "from 1 to 1,000"),
        ({"reward": "dens"}, "Did you mean 'dense'?"),
        ({"auto_capture": "no"}, "true or false"),
    ],
)
def test_a_bad_option_is_named(driver, option, message):
    with pytest.raises(InputError, match=re.escape(message)):
        driver(0, **option)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: chinese_ten_env.env(illegal="ignore"), "raise, forfeit"),
        (lambda: chinese_ten_env.env(render_mode="asni"), "Did you mean 'ansi'"),
        (lambda: solo(seat=2), "seat must be a whole number from 0 to 1"),
        (lambda: solo(opponents="greedy"), "make_agent"),
        (lambda: solo(opponents=LowestCard), "an object with an act method"),
        (lambda: solo(players=4, opponents=[LowestCard()] * 2), "a list of 3"),
        (lambda: GameBatch(0), "size must be"),
        (lambda: GameBatch(2, threads=0), "threads must be"),
        (lambda: GameBatch(2).game(2), "index must be"),
        (lambda: GameBatch(2).observe(2), "seat must be"),
        (lambda: Game().observe(-1), "seat must be"),
        (lambda: Game().result(), "no result yet"),
        (lambda: play_randomly(Game()).apply(0), "The game is over"),
        (lambda: AecDriver(0).env.observe("player_2"), "Unknown player"),
        (lambda: chinese_ten_env.env().step(0), r"Call reset\(\)"),
        (lambda: chinese_ten_env.env().observe("player_0"), r"Call reset\(\)"),
        (lambda: chinese_ten_env.env().last(), r"Call reset\(\)"),
        (lambda: chinese_ten_env.env().state(), r"Call reset\(\)"),
        (lambda: solo().step(0), r"Call reset\(\)"),
        (lambda: solo().action_masks(), r"Call reset\(\)"),
    ],
)
def test_misuse_is_explained(call, message):
    with pytest.raises(InputError, match=message):
        call()


def test_a_finished_episode_takes_no_more_steps():
    env = solo(illegal="forfeit")
    assert env.step(env.reset(seed=0)[1]["action_mask"].argmin())[2]
    with pytest.raises(InputError, match=r"Call reset\(\)"):
        env.step(0)


class Faulty:
    def __init__(self, fault):
        self.fault = fault

    def act(self, observations, masks, seeds=None):
        return self.fault(masks)


@pytest.mark.parametrize(
    ("fault", "error", "message"),
    [
        (lambda masks: masks.argmin(axis=1), InputError, "opponent .* is not legal"),
        (lambda masks: None, InputError, "opponent .* one whole number for each game"),
        (lambda masks: 1 / 0, ZeroDivisionError, "division"),
    ],
)
def test_a_faulty_opponent_neither_forfeits_nor_hands_the_learner_its_turn(fault, error, message):
    env = solo(seat=0, opponents=Faulty(fault), illegal="forfeit", auto_capture=True)
    env.reset(seed=0)
    with pytest.raises(error, match=message):
        env.step(lowest_legal(env.action_masks()))
    with pytest.raises(InputError, match=r"Call reset\(\)"):
        env.step(0)


@pytest.mark.parametrize(
    "name", ["TH", "th", "10H", " h10 ", "10♥", "♥10", "10♥\ufe0f", "１０Ｈ", 38]
)
def test_a_card_as_people_type_it(name):
    card = Card(name)
    assert (card, f"{card}", card.rank, card.suit, card.is_red) == (38, "TH", 9, 2, True)


@pytest.mark.parametrize("name", ["", "T", "1H", "11H", "THH", 52, -1, 3.0, True, None])
def test_what_is_no_card_is_refused(name):
    with pytest.raises(InputError, match="is not a card"):
        Card(name)

import json

import numpy as np
import pytest

from chinese_ten_agents import advise, make_agent
from chinese_ten_agents.analysis.advice import read_position
from chinese_ten_agents.analysis.advice.estimates import quick_advice, value_cards
from chinese_ten_agents.cli import main
from chinese_ten_agents.players.guide import default_guide
from chinese_ten_env import Game, InputError, Rules
from chinese_ten_env.core.setups import deal_of
from tests.players.positions import choice

TYPED = {
    "hand": "AH 7D 10H 5S KC 2C 3D 4D 6D 8D 9D JD",
    "opening": "9C 3H 3S QD",
    "history": "7C:3H 2S",
}


def typed(game):
    view, words = game.view(), []
    for move in view.history:
        words.append(
            move.card.name + f":{move.taken[0].name}" * (len(move.taken) == 1)
            if move.taken
            else move.card.name
        )
    return {
        "hand": view.hand,
        "opening": deal_of(game._games["deck"][0], game.rules)["table"],
        "history": words[: -1 if view.pending is not None else None],
        "pending": view.pending,
        "bottom": view.bottom,
        "players": view.players,
        "rules": view.rules,
    }


@pytest.mark.parametrize(("players", "rules"), [(2, "standard"), (3, "main-merah"), (4, "taiwan")])
def test_a_typed_history_gives_the_games_own_observation(players, rules):
    picks = 0
    for seed in range(6):
        game, agent = Game(players, rules, seed=seed), make_agent("random", seed=seed)
        while not game.done:
            assert (read_position(typed(game)).view.observation == game.observe()[0]).all()
            picks += game.view().pending is not None
            game.apply(choice(agent, game))
    assert picks


def test_advice_and_hints_read_the_same_hands_and_a_bare_position_reads_none():
    game, agent = Game(seed=5, auto_capture=True), make_agent("ppo")
    for _ in range(17):
        game.apply(choice(agent, game))
    view = game.view()
    positions = {"hand": view.hand, "table": view.table, "piles": view.piles}, typed(game)
    bare, told = (value_cards(read_position(p), make_agent("counter"), 1500) for p in positions)
    hint = quick_advice(view, default_guide(view.rules))
    assert told.threats == pytest.approx(hint.threats, abs=0.07)
    assert bare.threats != pytest.approx(hint.threats, abs=0.2)
    assert [advise(each, samples=16)["inferred"] for each in positions] == [False, True]


def test_the_command_takes_a_history_a_standing_and_an_aim(tmp_path, capsys):
    flags = [word for key, text in TYPED.items() for word in (f"--{key}", text)]
    flags += [
        "--samples",
        "64",
        "--match",
        "2",
        "--aim",
        "match",
        "--json",
        str(tmp_path / "a.json"),
    ]
    wins = []
    for earlier in ("150 60", "60,150"):
        with pytest.raises(SystemExit) as stopped:
            main(["advise", *flags, "--earlier", earlier])
        assert not stopped.value.code
        wins.append(json.loads((tmp_path / "a.json").read_text())["cards"][0]["win"])
    assert wins[0] > 0.9 > 0.5 > wins[1]
    assert "winning the match on points" in " ".join(capsys.readouterr().out.split())


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"history": "7C 2S"}, "7C had to take one of 3H 3S. Write which, as in 7C:3H"),
        ({"history": "7C:3H 2S:QD"}, "2S can't have taken QD"),
        ({"history": ":3H"}, "A colon stands between"),
        ({"history": "7C:3H"}, "two for each turn"),
        ({"history": "7C:3H / 2S"}, "7C:3H.? is not a whole turn"),
        ({"opening": "JC JH JS 5C", "history": "7C 2S", "rules": Rules(redeal=True)}, "again"),
        ({"history": "7C:3H AH"}, "AH is given 2 times"),
        ({"opening": None}, "Give that with --opening"),
        ({"opening": "9C 3H 3S"}, "starts with 4 cards"),
        ({"table": "9C QD"}, "This history leaves"),
        ({"piles": ["7C 3H"]}, "Drop --pile"),
        ({"pending": "KC", "hand": "AH 7D 10H 5S 2C 3D 4D 6D 8D 9D JD"}, "nothing to pick"),
        ({"earlier": ["100 110"]}, "Give its length too"),
        ({"match": 1, "earlier": ["100 110"]}, "is over"),
        ({"match": 2, "earlier": ["100 100"]}, "add up to 210"),
        ({"match": 2, "earlier": ["lots"]}, "such as"),
    ],
)
def test_an_impossible_history_or_standing_is_refused(changes, message):
    with pytest.raises(InputError, match=message):
        advise(TYPED | changes, samples=16)


@pytest.mark.parametrize(
    ("hand", "history", "held"),
    [
        ("AH 7D 10H 5S KC 2C 3D 4D 6D 8D 9D", "JS 2S / 5C KD", "AH"),
        ("10H 5S KC 2C 3D 4D 8C 9D JD JH 2D", "10S JS / JC KD / QC 5C", "QC"),
    ],
)
def test_a_history_keeps_to_forced_captures(hand, history, held):
    position = {"hand": hand, "opening": "9C 3H 4S QD", "history": history}
    assert advise(position, "counter", samples=16)["inferred"]
    with pytest.raises(InputError, match=f"held {held} and had to capture"):
        advise(position | {"rules": Rules(must_capture=True)}, "counter", samples=16)


@pytest.mark.parametrize("earlier", [[150, 60], [[150, 60]], np.array([[150, 60]]), "150 60"])
def test_one_earlier_deal_may_be_given_in_any_shape(earlier):
    view = read_position(TYPED | {"match": 3, "earlier": earlier}).view
    assert (view.deals_done, tuple(view.total_points)) == (1, (150, 60 + 3))


def test_a_win_needs_the_points_so_far():
    position = {"hand": "AH 7D 10H 5S KC", "table": "9C 3H 3S QD", "gone": "2H 8D 5C 5D KH KS"}
    position["piles"] = ["4H 6C JD JS"]
    assert 0 < advise(position, "counter", samples=64, aim="par")["cards"][0]["win"] < 1
    with pytest.raises(InputError, match="each player's pile"):
        advise(position, "counter", aim="highest")

import pytest

from chinese_ten_agents import advise
from chinese_ten_env import Game
from chinese_ten_env.records import Recorder, RecordWriter
from chinese_ten_env.rendering.words import face, faces

FEW = ("--samples", 32)
OPENING = ("--hand", "AH 7D TH 5S KC 2C", "--table", "9C 3H 3S QD", *FEW)


def write_game(path, decisions):
    game = Game(3, deals=2, seed=0)
    recorder = Recorder(game, ["a", "b", "c"])
    for _ in range(decisions):
        if not game.done:
            game.apply(card := game.legal_actions()[-1])
            recorder.note(card)
    RecordWriter(path).write(record := recorder.record())
    return record


def test_each_legal_card_is_listed_with_what_the_figures_assume(advise_command):
    status, text = advise_command(*OPENING)
    assert status == 0
    assert "4 players, standard: seat 0 to play" in text
    for row in ("A♥ takes 9♣", "7♦ takes 3♥ or 3♠", "10♥ stays", "5♠ stays", "K♣ stays"):
        assert row in text
    assert "same 32 random layouts of the unseen cards, with greedy playing on" in text


def test_every_spelling_gives_the_same_advice(advise_command):
    spelt = ("--hand", "♥a,d7, 10♥", "--hand", "s5 kc 2♣️", "--table", "c9，3h 3♠ ♦Q", *FEW)
    assert advise_command(*spelt) == advise_command(*OPENING)


def test_unknown_points_are_not_called_a_margin(advise_command):
    _, text = advise_command(*OPENING, "--gone", "4H 6D")
    assert "points unknown" in text
    assert "not the deal's margin" in text


def test_a_pick_lists_the_matches(advise_command):
    hand, table = "AH TH 5S KC 2C", "9C 3H 3S QD"
    _, text = advise_command("--hand", hand, "--table", table, "--pending", "7d", *FEW)
    assert "pick a match for 7♦" in text
    assert "Take 3♥" in text


def test_a_point_in_a_record(advise_command, tmp_path):
    path = tmp_path / "games.jsonl"
    unfinished, finished = write_game(path, 5), write_game(path, 1000)
    _, text = advise_command("--record", path, "--game", 2, "--move", 40, *FEW)
    assert "deal 2 of 2" in text
    assert f"Hand: {faces(finished.game_at(39).view().hand)} Table" in text
    assert f"In the record, {face(finished.actions[39])} was chosen" in text

    advice = advise({"record": path, "game": 2, "move": 40}, "greedy", samples=32)
    assert (advice["chosen"], advice["reason"] in text) == (finished.actions[39].name, True)

    _, text = advise_command("--record", path, *FEW)
    assert f"Hand: {faces(unfinished.game_at(5).view().hand)} Table" in text
    for move in ((), ("--move", 0), ("--move", len(finished.actions) + 1)):
        status, text = advise_command("--record", path, "--game", 2, *move)
        assert status == 2
        assert f"1 to {len(finished.actions)}" in text


@pytest.mark.parametrize(
    ("arguments", "reason"),
    [
        ((), "Give a position"),
        (("--hand", "AH 1X"), "--hand: '1X' is not a card"),
        ((*OPENING, "--pending", "7C 7S"), "--pending takes one card"),
        ((*OPENING, "--move", 3), "Give --record"),
        ((*OPENING, "--players", 5), "from 2 to 4"),
        ((*OPENING, "--record", "games.jsonl"), "Drop --hand, --table"),
    ],
)
def test_bad_input_gets_a_short_error(advise_command, arguments, reason):
    status, text = advise_command(*arguments)
    assert status == 2
    assert text.startswith("Error:")
    assert reason in text

import json
import re

import pytest
from PIL import Image

import chinese_ten_agents
import chinese_ten_env
from chinese_ten_env.records import RecordWriter, read_record

from ..records.games import play_episode, recorded


def moves_in(output):
    return [int(move) for move in re.findall(r"(?m)^(?:Costly! )?Move (\d+):", output)]


def test_with_no_input_the_whole_game_is_printed(replay, games):
    status, output = replay(games)
    assert status == 0
    assert moves_in(output) == list(range(1, len(read_record(games).actions) + 1))
    assert output.splitlines()[-1].startswith("Deal over")


@pytest.mark.parametrize("terminal", [False, True])
def test_stepping(replay, games, terminal):
    typed = "\nb\nb\n12\nwhat\n999\nc\nN\nq\n\n"
    status, output = replay(games, typed=typed, terminal=terminal)
    assert (status, moves_in(output)) == (0, [1, 2, 1, 1, 12, 13])
    for complaint in ("'what' is no command", "The moves are 1 to", "No move is marked"):
        assert complaint in output


def test_end_of_input_at_a_terminal_leaves(replay, games):
    status, output = replay(games, typed="\n", terminal=True)
    assert (status, moves_in(output)) == (0, [1, 2])


def test_c_visits_the_costliest_moves(replay, games):
    _, output = replay(games, "--agent", "counter", typed="c\n" * 6 + "q\n")
    steps, _, summary = output.partition("The costliest moves:")
    listed = [int(move) for move in re.findall(r"Move (\d+):", summary)]
    assert len(listed) >= 3
    assert set(moves_in(steps)[1:]) == set(listed)
    assert f"Costliest: move {listed[0]}, " in output.splitlines()[1]
    assert not re.search(r"\bT[CDHS]\b", output)


def test_one_deal_of_a_match_keeps_its_move_numbers(replay, games):
    first, second = (replay(games, "--game", 2, "--deal", deal)[1] for deal in (1, 2))
    total = len(read_record(games, 2).actions)
    assert moves_in(first) + moves_in(second) == list(range(1, total + 1))
    assert first.splitlines()[-5].startswith("Deal over")
    assert second.splitlines()[-5].startswith("Match over")
    assert f"match points {max(read_record(games, 2).result.points)}," in second.splitlines()[-4]


def test_games_that_end_early(replay, games):
    env = chinese_ten_env.env(illegal="forfeit", record=games)
    env.reset(seed=0)
    play_episode(env, forfeit_at=0)
    assert replay(games, "--game", 3)[1].endswith("The game was left here.\n")
    forfeit = replay(games, "--game", 4, "--agent", "greedy")[1]
    assert "player_0 forfeits" in forfeit
    assert "Margins: player_0 -105, player_1 +105." in forfeit


def test_the_list_names_bad_lines_and_keeps_the_numbers(replay, games):
    games.write_text("oops\n" + games.read_text())
    status, output = replay(games, "--list")
    margin = read_record(games, 2).result.margins[0]
    assert status == 2
    assert f"2  standard: ann {margin:+.0f}, bo {-margin:+.0f}" in output
    assert "4  standard: ann, bo; unfinished" in output
    assert "line 1: It is not valid JSON" in output
    assert replay(games, "--game", 2)[0] == 0


def test_names_cannot_drive_the_terminal(replay, games):
    RecordWriter(games).write(recorded(names=["\x1b[2J[bold]", "a\nb"])[0])
    for options in (["--game", 4], ["--list"]):
        output = replay(games, *options)[1]
        assert "\x1b" not in output
        assert r"\x1b[2J[bold]" in output
        assert r"a\nb" in output


def test_python_gets_the_replay_as_plain_data(replay, games):
    shown = chinese_ten_agents.replay(games, 3, agent="counter")
    assert json.loads(json.dumps(shown)) == shown
    assert [frame["move"] for frame in shown["frames"]] == [1, 2, 3, None]
    assert shown["frames"][0]["verdict"] in replay(games, "--game", 3, "--agent", "counter")[1]


def test_a_gif_has_a_frame_for_each_decision_and_the_end(replay, games, tmp_path):
    assert replay(games, "--game", 3, "--agent", "counter", "--gif", tmp_path / "a.gif")[0] == 0
    with Image.open(tmp_path / "a.gif") as gif:
        assert (gif.n_frames, gif.size) == (4, (1024, 768))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--game 9", "Choose from 1 to 3"),
        ("--deal 2", "--deal must be"),
        ("--seat 2", "--seat must be"),
        ("--agent countr", "Did you mean 'counter'"),
        ("--list --seat 0", "Drop the other options"),
        ("--gif {}", "does not end in .gif"),
        ("--html {}", "does not end in .html"),
    ],
)
def test_bad_options(replay, games, options, message):
    before = games.read_bytes()
    status, output = replay(games, *(word.format(games) for word in options.split()))
    assert status == 2
    assert message in output
    assert games.read_bytes() == before


def test_a_long_match_needs_a_deal_for_a_gif(replay, games, tmp_path):
    RecordWriter(games).write(recorded(deals=11)[0])
    assert "--deal N" in replay(games, "--game", 4, "--gif", tmp_path / "a.gif")[1]

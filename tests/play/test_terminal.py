import io
import re
import signal
import subprocess
import sys

import pytest
from rich.console import Console

from chinese_ten_agents import make_agent, play
from chinese_ten_agents.cli import main
from chinese_ten_agents.ui.play.terminal import play_in_terminal
from chinese_ten_env import Game
from chinese_ten_env.records import read_records
from chinese_ten_env.rendering.words import face

from .games import seed_with_a_pick, sit

CARD = re.compile("(?:10|[2-9AJQK])[♣♦♥♠]")


@pytest.fixture
def transcript(monkeypatch):
    """Plays a session, with `answer(text so far)` at the keyboard."""

    def run(session, answer, **options):
        screen = io.StringIO()
        monkeypatch.setattr("builtins.input", lambda prompt: answer(screen.getvalue()))
        play_in_terminal(session, Console(file=screen, width=200, **options))
        return screen.getvalue()

    return run


def typing(*lines):
    lines = iter(lines)
    return lambda text: next(lines)


def command(capsys, monkeypatch, typed, *arguments):
    monkeypatch.setattr("sys.stdin", io.StringIO(typed))
    with pytest.raises(SystemExit) as stop:
        main(["play", "--against", "greedy", *map(str, arguments)])
    return stop.value.code, "".join(capsys.readouterr())


@pytest.mark.parametrize("players", [2, 4])
def test_a_match_shows_every_move_once_and_no_hidden_card(transcript, players):
    session = sit(players, deals=2, seed=seed_with_a_pick(players))

    def answer(text):
        this_deal = text.rpartition(" of 2 ")[2]
        assert not set(CARD.findall(this_deal)) & set(map(face, session.view.unseen))
        return "" if session.deal_over else face(session.view.legal[0])

    text = transcript(session, answer)
    assert len(re.findall(r"(?m)^  \S.* (?:play|flip)s? \S+(?: and .*)?$", text)) == 2 * 48
    assert re.search(r"You (play|flip) \S+ Take \S+ or", text)
    total = sum(points[0] for points in session.points)
    assert re.search(f"the match, with .*{total}", text)


def test_captures_are_marked(transcript):
    session = sit()
    hand = re.search("Hand (.*)", transcript(session, typing("quit")))[1]
    capturing = {face(card) for card in session.view.hand if session.view.matches(card)}
    assert capturing
    assert set(re.findall(r"(\S+)\*", hand)) == capturing


def test_cards_are_coloured(transcript):
    text = transcript(
        sit(), typing("quit"), force_terminal=True, color_system="256", no_color=False
    )
    red, black = (set(re.findall(rf"\[([\d;]+)m\w+[{suits}]", text)) for suits in ("♦♥", "♣♠"))
    assert red
    assert black
    assert not red & black


def test_typos_hints_and_piles_ask_again(transcript):
    session = sit(4)
    absent = session.view.unseen[0].name
    text = transcript(
        session, typing("q", "AH KH", "\x1b[2J", "", absent, "?", "piles", "rules", "QUIT")
    )
    assert text.count("is not a card") == 3
    assert "\x1b" not in text
    for reply in (
        "not in your hand",
        "Hint: Play",
        " costs ",
        "Cards that score",
        "You: nothing yet",
    ):
        assert reply in text
    assert session.view.history == ()


def test_ctrl_c_leaves_cleanly_and_keeps_the_game(transcript, tmp_path):
    session = sit(record=tmp_path / "games.jsonl")

    def answer(text):
        if session.view.history:
            raise KeyboardInterrupt
        return session.view.legal[0].name

    assert transcript(session, answer).endswith("You left the table.\n")
    assert len(list(read_records(tmp_path / "games.jsonl"))) == 1


def test_the_end_of_input_leaves_cleanly(capsys, monkeypatch, tmp_path):
    card, path = Game(2, seed=7).hands[0][0], tmp_path / "games.jsonl"
    status, text = command(capsys, monkeypatch, f"{card}\r\n", "--seed", 7, "--record", path)
    assert status == 0
    assert f"You play {face(card)}" in text
    assert next(read_records(path)).actions[0] == card


@pytest.mark.parametrize(
    ("arguments", "reason"),
    [
        (("--seat", 2), "seat must be a whole number from 0 to 1"),
        (("--players", 4, "--against", "random"), "once, or 3 times"),
        (("--port", 8000), "Add --web"),
        (("--web", "--port", 70000), "from 0 to 65,535"),
        (("--deals", 0), "from 1 to 1,000"),
    ],
)
def test_bad_options_get_a_short_error(capsys, monkeypatch, arguments, reason):
    status, text = command(capsys, monkeypatch, "", *arguments)
    assert status == 2
    assert reason in text


def test_python_plays_as_the_command_does(monkeypatch, tmp_path):
    monkeypatch.setattr("sys.stdin", io.StringIO("AC\nAD\nAH\nAS\n9C\n9D\n9H\n9S\n" * 6))
    result = play(lambda view: view.legal[0], rules="mini", record=tmp_path / "games.jsonl")
    (record,) = read_records(tmp_path / "games.jsonl")
    assert result == {"points": [list(record.result.points)], "recorded": 1}


def test_a_hint_that_fails_leaves_the_game_going(transcript):
    session = sit()
    session.hint = lambda: make_agent("missing.safetensors")
    text = transcript(session, typing("hint", session.view.legal[0].name, "quit"))
    assert "No hint." in text
    assert len(session.view.hand) == 11


@pytest.mark.skipif(sys.platform == "win32", reason="Windows has no such signal")
def test_closing_the_terminal_keeps_an_unfinished_match(tmp_path):
    card, path = Game(2, seed=7).hands[0][0], tmp_path / "games.jsonl"
    options = ["--against", "greedy", "--deals", "3", "--seed", "7", "--record", path]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen(
        [sys.executable, "-m", "chinese_ten_agents", "play", *options],
        preexec_fn=lambda: signal.signal(signal.SIGHUP, signal.SIG_DFL),
        **pipes,
    ) as game:
        print(card, file=game.stdin, flush=True)
        next(line for line in game.stdout if "You play" in line)
        game.stdout.close()
        game.send_signal(signal.SIGHUP)
        game.wait(60)
    assert next(read_records(path)).actions[0] == card

from pathlib import Path

from chinese_ten_agents.ui.replay.frames import replay_of
from chinese_ten_env.records import read_record
from chinese_ten_env.rendering.canvas import Canvas
from chinese_ten_env.rendering.picture import draw_scene

# Of its first game, ann has won two deals, and bo has more points.
FILE = Path(__file__).parents[1] / "formats" / "records-v2.jsonl"


def test_a_match_by_deals_has_the_same_winner_everywhere(replay, monkeypatch):
    assert "ann wins the match, with 2 won deals." in replay(FILE, "--deal", 3)[1]
    assert "1  standard: ann -4, bo +4; ann wins the match by deals\n" in replay(FILE, "--list")[1]
    drawn = []
    monkeypatch.setattr(Canvas, "text", lambda _, text, *__, **___: drawn.append(text) or 0)
    draw_scene(replay_of(read_record(FILE)).frames[-1].scene)
    assert drawn[drawn.index("Match over") :][1:5] == ["ann", "won 2", "bo", "won 1"]


def test_nobody_wins_an_unfinished_match(replay):
    ending = replay(FILE, "--game", 2)[1].splitlines()[-3]
    assert ending.startswith("Deal over")
    assert "is ahead after 1 of 3 deals" in ending
    assert "2  standard: ann, bo; unfinished\n" in replay(FILE, "--list")[1]

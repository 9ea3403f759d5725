"""Windows' encodings, locked files and quoting; fonts; and limits of memory."""

import csv
import io
import json
import subprocess
import sys
import warnings

import numpy as np
import pytest

import chinese_ten_env
from chinese_ten_agents import tournament
from chinese_ten_agents.arena.sweep_report import curves_figure
from chinese_ten_agents.cli import main
from chinese_ten_agents.evaluation.reports import picture_of
from chinese_ten_agents.text import shell_line
from chinese_ten_env.core.machine import usable_cores
from tests.evaluation.helpers import AGENTS, COMMAND


@pytest.mark.parametrize("encoding", ["ascii", "cp437", "cp950"])
def test_commands_write_to_any_encoding(encoding, tmp_path, monkeypatch):
    (tmp_path / "机器人.py").write_text(AGENTS)
    monkeypatch.chdir(tmp_path)

    def output(command):
        stream = io.TextIOWrapper(io.BytesIO(), encoding, write_through=True)
        monkeypatch.setattr(sys, "stdout", stream)
        monkeypatch.setattr(sys, "stdin", io.StringIO("quit\n"))
        with pytest.raises(SystemExit, match=r"^0$"):
            main(command.split())
        return stream.buffer.getvalue().decode(encoding, "replace")

    assert "--hand" in output("advise --help")
    assert "You left the table" in output("play --against greedy --seed 1")
    evaluation = "evaluate 机器人.py:hoarder --against greedy --deals 4 --json 结果.json"
    assert "hoarder" in output(f"{evaluation} --record games.jsonl")
    assert "hoarder" in output("replay games.jsonl")
    results = json.loads((tmp_path / "结果.json").read_text("utf-8"))["results"]
    assert results[0]["agent"] == "机器人.py:hoarder"


def test_a_reader_that_leaves_early_is_no_error_of_the_users():
    command = [*COMMAND, "evaluate", "greedy", "--against", "random", "--deals", "4"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        process.stdout.close()
        assert b"Error" not in process.stderr.read()


def test_rendering_for_a_human_needs_only_ascii(monkeypatch):
    monkeypatch.setattr(sys, "stdout", io.TextIOWrapper(io.BytesIO(), "ascii", write_through=True))
    env = chinese_ten_env.env(render_mode="human")
    env.reset(seed=0)
    assert env.game.table[0].name.encode() in sys.stdout.buffer.getvalue()


def test_commands_are_quoted_for_windows(monkeypatch):
    words = ["train", r"runs\a", "C:\\my runs\\", "search@200", 'say "hi"', "a&b"]
    monkeypatch.setattr(sys, "platform", "win32")
    expected = r'''train runs\a "C:\my runs\\" "search@200" "say \"hi\"" "a&b"'''
    assert shell_line(words) == expected


def test_a_plot_draws_no_box_for_any_name():
    curve = np.array([[0, 1], [2.0, 3]])
    with warnings.catch_warnings():
        warnings.filterwarnings("error", "Glyph")
        pictures = {
            picture_of(curves_figure({name: [curve]}, "x", name))
            for name in ("高熵", "低熵", "\x1b$_$\U0010ffff")
        }
    assert len(pictures) == 3


def test_no_control_character_reaches_a_report(tmp_path):
    name, spelled = "\x1b[2J\r\x9b\u202e\udcff\0", r"\x1b[2J\r\x9b\u202e\udcff\x00"
    tournament({name: "greedy", "紅點": "random"}, deals=4, out=tmp_path)
    rows = csv.DictReader((tmp_path / "results.csv").read_text("utf-8").splitlines())
    assert {row["agent"] for row in rows} == {spelled, "紅點"}
    page = (tmp_path / "report.html").read_bytes().decode()
    assert spelled in page
    assert "紅點" in page
    assert page.replace("\n", "").isprintable()


def test_the_cores_are_counted_as_loky_counts_them(monkeypatch):
    monkeypatch.setenv("LOKY_MAX_CPU_COUNT", "1")  # It stands in for a container's quota.
    assert usable_cores() == 1

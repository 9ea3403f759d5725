import json
import os
import shutil
import subprocess
import sys

import pytest

from chinese_ten_agents import evaluate
from chinese_ten_env import Rules


def test_the_json_has_the_promised_shape(cli, folder):
    run = cli(
        "evaluate", "counter", "--players", 3, "--deals", 40, "--seed", 2, "--json", "a/b.json"
    )
    report = json.loads((folder / "a/b.json").read_text())
    results = report.pop("results")
    assert report == {"version": 1, "rules": "standard", "seed": 2}
    assert results == [
        evaluate("counter", against, players=3, deals=40, seed=2)
        for against in ("random", "greedy", "counter")
    ]
    keys = "agent against players deals margin ci95 win_rate tie_rate by_seat"
    assert " ".join(results[0]) == keys
    assert f"{results[1]['margin']:+.2f}" in run.out
    assert "100%" in run.err


@pytest.mark.parametrize("flags", [["counter", "random"], ["counter", "--against", "random"]])
def test_opponents_follow_one_flag_or_several(cli, folder, flags):
    cli("evaluate", "greedy", "--against", *flags, "--deals", 2, "--json", "out.json")
    results = json.loads((folder / "out.json").read_text())["results"]
    assert [result["against"] for result in results] == ["counter", "random"]


def test_the_json_can_go_to_a_pipe(cli):
    os.mkfifo("pipe")
    with open(os.open("pipe", os.O_RDONLY | os.O_NONBLOCK)) as pipe:
        cli("evaluate", "greedy", "--deals", 2, "--json", "pipe")
        assert json.load(pipe)["version"] == 1


def test_house_rules_are_written_out(cli, folder):
    (folder / "house.toml").write_text("must_capture = true")
    cli("evaluate", "greedy", "--rules", "house.toml", "--deals", 2, "--json", "out.json")
    written = json.loads((folder / "out.json").read_text())["rules"]
    assert Rules.from_dict(written) == Rules(must_capture=True).for_players(2)


def test_a_name_stays_text(cli, folder):
    shutil.copy("mine.py", "[red]{x}\x1b[2J.py")
    name = "[red]{x}\x1b[2J.py:hoarder"
    run = cli("evaluate", name, "--against", name, "--deals", 2, "--sequential")
    assert run.out.count("[red]{x}\\x1b[2J.py:hoarder") == 4
    assert "\x1b" not in run.out + run.err


def test_the_verdict_and_a_missed_precision_are_said(cli):
    arguments = ("evaluate", "counter", "--against", "greedy")
    assert "counter is better than greedy." in cli(*arguments, "--sequential").out
    assert "limit of 200 deals" in cli(*arguments, "--precision", 0.1, "--deals", 200).out
    assert "limit" not in cli(*arguments, "--precision", 1).out


@pytest.mark.parametrize(
    ("flags", "complaint"),
    [
        (["--against", "random", "gredy"], "Did you mean 'greedy'"),
        (["random"], "--against random"),
        (["--json", "."], "is a folder"),
        (["--record", "mine.py"], "not a UTF-8 file of game records"),
        (["--players", 5], "players must be"),
        (["--benchmark", "standard"], "Did you mean 'standard-v1'"),
    ],
)
def test_bad_input_is_refused_before_any_game(cli, flags, complaint):
    run = cli("evaluate", "counter", *flags)
    assert (run.status, run.out) == (2, "")
    assert run.err.startswith("Error: ")
    assert complaint in run.err


def test_results_before_a_failure_are_still_shown(cli):
    run = cli("evaluate", "greedy", "--against", "counter", "mine.py:Floats", "--deals", 5)
    assert run.status == 2
    assert "counter" in run.out


def test_neither_torch_nor_ray_is_imported():
    code = (
        "import sys, chinese_ten_agents as a; a.evaluate('counter', deals=2);"
        "a.tournament(['greedy', 'counter'], deals=2); print({'torch', 'ray'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"

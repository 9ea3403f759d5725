"""Users' code keeps to itself: its modules, its folder, its exits, and other seats' cards."""

import copy
import os
import pickle
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from textwrap import dedent

import msgspec
import pytest

from chinese_ten_agents import evaluate, make_agent, record_games, tournament, train
from chinese_ten_env import GameBatch
from chinese_ten_env.records import read_records

HELPER = "def choose(view):\n    return {}(view.legal, key=view.value)\n"
WAYS_TO_IMPORT = {
    "top": ("helper.py", "from helper import choose\nplay = choose"),
    "inside": ("helper.py", "def play(view):\n    import helper\n    return helper.choose(view)"),
    "by_name": (
        "helper.py",
        "import importlib\nplay = lambda view: importlib.import_module('helper').choose(view)",
    ),
    "folder": ("parts/helper.py", "from parts.helper import choose as play"),
    "own_path": (
        "lib/helper.py",
        "import sys, os\nsys.path.append(os.path.dirname(__file__) + '/lib')\n"
        "def play(view):\n    import helper\n    return helper.choose(view)",
    ),
}


def write(path, text):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_text(dedent(text))


def two_versions(way="top"):
    helper, agent = WAYS_TO_IMPORT[way]
    for version, choice in (("v1", "max"), ("v2", "min")):
        write(f"{version}/{helper}", HELPER.format(choice))
        write(f"{version}/agent.py", agent)
    return "v2/agent.py:play", "v1/agent.py:play"


def cheapest(view):
    return min(view.legal, key=view.value)


def dearest(view):
    return max(view.legal, key=view.value)


@pytest.fixture(scope="module")
def truth():
    margin = evaluate(cheapest, dearest, deals=20)["margin"]
    assert margin != 0
    return margin


@pytest.mark.parametrize("way", WAYS_TO_IMPORT)
def test_two_versions_of_a_bot_each_run_their_own_helper(way, folder, truth):
    path = list(sys.path)
    assert evaluate(*two_versions(way), deals=20)["margin"] == truth
    assert sys.path == path
    assert "helper" not in sys.modules


def test_the_programs_own_module_of_that_name_is_neither_used_nor_lost(folder, truth, monkeypatch):
    specs = two_versions("inside")
    monkeypatch.syspath_prepend(folder / "v1")
    import helper

    try:
        assert evaluate(*specs, deals=20)["margin"] == truth
        assert sys.modules["helper"] is helper
    finally:
        del sys.modules["helper"]


def test_versions_stay_apart_in_workers_copies_and_threads(folder, truth):
    specs = two_versions("inside")
    assert evaluate(*specs, deals=20, workers=2)["margin"] == truth
    agents = [pickle.loads(pickle.dumps(copy.deepcopy(make_agent(spec)))) for spec in specs]
    assert evaluate(*agents, deals=20)["margin"] == truth
    position = GameBatch(8, seed=0).observe()
    expected = [make_agent(each).act(*position).tolist() for each in (cheapest, dearest)]
    with ThreadPoolExecutor(2) as threads:
        cards = threads.map(
            lambda agent: [agent.act(*position).tolist() for _ in range(50)], agents
        )
    assert list(cards) == [[each] * 50 for each in expected]


def test_versions_given_as_modules_or_from_one_folder_stay_apart(folder, truth):
    two_versions()
    for version in ("v1", "v2"):
        bot = f"import sys\nsys.path.insert(0, {version!r})\nfrom helper import choose as play"
        write(f"bot_{version}.py", bot)
    assert evaluate("bot_v2.py:play", "bot_v1.py:play", deals=20)["margin"] == truth
    assert evaluate("bot_v2:play", "bot_v1:play", deals=20)["margin"] == truth


def test_an_edited_helper_is_picked_up(folder, truth):
    specs = two_versions()
    assert evaluate(*specs, deals=20)["margin"] == truth
    write("v2/helper.py", HELPER.format("max"))
    assert evaluate(*specs, deals=20)["margin"] == 0


RUDE = """
    import os, sys
    from tests.training.reinforce import Reinforce

    os.chdir(os.path.dirname(os.path.abspath(__file__)))

    def wanderer(view):
        assert os.path.exists("rude.py")
        return view.legal[0]

    def quits(view):
        sys.exit(0)

    class QuitsAtOnce:
        def __init__(self):
            sys.exit(0)

    class Shy:
        def act(self, observations, masks, seeds=None):
            return masks.argmax(axis=1)
        def preferences(self, observations, masks):
            raise KeyError("no opinion")

    class Dropout(Reinforce):
        def learn(self, *_):
            sys.exit(0)
"""


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ("evaluate away/rude.py:QuitsAtOnce", "SystemExit"),
        (
            "train --steps 1 --set opponents.fixed=9 --set opponents.agents=away/rude.py:quits",
            "SystemExit",
        ),
        ("train --steps 1 --algorithm away/rude.py:Dropout", "SystemExit"),
        ("replay games.jsonl --html game.html --agent away/rude.py:quits", "SystemExit"),
        ("replay games.jsonl --html game.html --agent away/rude.py:Shy", "no opinion"),
    ],
)
def test_an_exit_or_an_error_is_named_with_its_line(command, cause, cli):
    write("away/rude.py", RUDE)
    record_games("greedy", "games.jsonl", games=1)
    run = cli(*command.split())
    assert run.status == 2
    assert cause in run.err
    assert "rude.py, line" in run.err


def test_an_agent_keeps_its_working_folder_to_itself(cli, folder):
    write("away/rude.py", RUDE)
    assert cli("evaluate", "away/rude.py:wanderer", "--deals", 4, "--json", "out.json").status == 0
    tournament(
        [lambda view: os.chdir(folder / "away") or view.legal[0], "greedy"], deals=4, out="out"
    )
    train(steps=1, out="run", evaluation={"times": 0}, callback=lambda _: os.chdir("away"))
    assert Path.cwd() == folder
    assert {"out.json", "out"} <= set(os.listdir())
    assert os.listdir("away") == ["rude.py"]


@pytest.mark.parametrize("other", ["greedy", "GREEDY"])
def test_recording_an_agent_against_itself_warns_of_duplicates(other, folder):
    with pytest.warns(UserWarning, match="each game 2 times.*record_games"):
        evaluate("greedy", other, deals=4, record="games.jsonl")


def test_recorded_self_play_never_repeats_a_deal(cli):
    record_games("greedy", "games.jsonl", games=30, players=3)
    assert (
        cli(
            "record", "greedy", "counter", "mine.py:hoarder", "--games", 20, "--out", "games.jsonl"
        ).status
        == 0
    )
    records = list(read_records("games.jsonl"))
    assert len({str(record.deals) for record in records}) == len(records) == 50
    assert records[-1].agents == ("greedy", "counter", "mine.py:hoarder")
    assert (
        "or 4: one for each" in cli("record", "greedy", "random", "--players", 4, "--out", "x").err
    )


def test_a_copy_of_a_struct_keeps_its_methods():
    class Nth(msgspec.Struct):
        place: int

        def __call__(self, view):
            return view.legal[self.place]

    result = evaluate(Nth(-1), deals=4)
    assert "duplicate" not in result
    assert result["margin"] == evaluate(lambda view: view.legal[-1], deals=4)["margin"]

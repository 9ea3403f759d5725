import json

import pytest
from typer.testing import CliRunner

from chinese_ten_agents import advise
from chinese_ten_agents.cli import build_app
from chinese_ten_env import Game, InputError

TYPED = {"hand": "AH 7D 10H 5S KC 2C", "table": "9C 3H 3S QD"}


def test_a_view_and_its_observation_get_the_same_advice():
    view = Game(3, seed=2).view()
    advice = advise(view, samples=64)
    assert advice == advise(view.observation, "ppo", samples=64)
    assert sorted(row["card"] for row in advice["cards"]) == sorted(c.name for c in view.legal)
    margins = [row["margin"] for row in advice["cards"]]
    assert margins == sorted(margins, reverse=True)
    assert advice["best"] == advice["cards"][0]["card"]
    assert all(row["ci95"][0] < row["margin"] < row["ci95"][1] for row in advice["cards"])


def test_the_command_writes_what_the_function_returns(tmp_path):
    flags = ["--hand", TYPED["hand"], "--table", TYPED["table"], "--samples", "32"]
    result = CliRunner().invoke(
        build_app(), ["advise", *flags, "--json", str(tmp_path / "advice.json")]
    )
    written = json.loads((tmp_path / "advice.json").read_text())
    assert written == advise(TYPED, samples=32)
    assert written == advise(TYPED | {"hand": TYPED["hand"].split()}, samples=32)
    assert written["reason"] in " ".join(result.output.split())


@pytest.mark.parametrize(
    ("position", "message"),
    [
        (Game(seed=0).view(1), "no card to choose"),
        (TYPED | {"tabel": ""}, "table"),
        (TYPED | {"gone": "AH 9D"}, "given 2 times"),
        ("AH 7D", "observations"),
    ],
)
def test_what_is_no_position_is_refused(position, message):
    with pytest.raises(InputError, match=message):
        advise(position)

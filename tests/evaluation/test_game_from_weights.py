"""Weights say what game they are for, so it need not be typed."""

import json

import pytest

from chinese_ten_agents import advise, benchmark, evaluate, exploit, make_agent, tournament
from chinese_ten_agents.models import RankNetwork
from chinese_ten_agents.training.settings import load_config
from chinese_ten_env import InputError, Rules


@pytest.fixture
def weights(folder):
    def saved(name, players, rules):
        RankNetwork(players, rules, width=16).save(folder / f"{name}.safetensors")
        return f"{name}.safetensors"

    return saved


def test_functions_take_the_game_from_any_agent_with_weights(weights, folder):
    taiwan = weights("taiwan", 4, "taiwan")
    told = {"players": 4, "rules": "taiwan", "deals": 5}
    assert evaluate(taiwan, deals=5) == evaluate(taiwan, **told)
    assert evaluate("greedy", f"{taiwan}~1", deals=5) == evaluate("greedy", f"{taiwan}~1", **told)
    (folder / "league.toml").write_text(f'agents = ["random", "{taiwan}"]')
    assert tournament(["greedy", "league.toml"], deals=5)["settings"]["rules"] == "taiwan"
    assert make_agent(taiwan).name == taiwan
    assert exploit(weights("mini", 2, "mini"))["rules"] == "mini"
    assert load_config(start_from=taiwan).players == 4
    position = {"hand": "AH 9C", "table": ""}
    assert advise(position, "mini.safetensors", samples=16)["best"] in ("AH", "9C")


def test_what_is_given_comes_first(weights):
    taiwan = weights("taiwan", 4, "taiwan")
    with pytest.raises(InputError, match="trained for 4 players, not 2"):
        evaluate(taiwan, players=2)
    for refused in (lambda: evaluate(taiwan, rules="standard"), lambda: benchmark(taiwan)):
        with pytest.raises(InputError, match="trained for the rules taiwan"):
            refused()


def test_weights_that_fit_the_standard_rules_play_those(weights):
    spec = weights("losers", 2, Rules(loser_leads=True))
    assert tournament([spec, "greedy"], deals=2)["settings"]["rules"] == "standard"


def test_the_commands_do_too(cli, weights, folder):
    house = weights("house", 3, Rules("red-frog", must_capture=True))
    cli(*f"evaluate {house} --deals 5 --json e.json".split())
    cli(*f"tournament greedy {house} --deals 5 --workers 1 --out t".split())
    evaluation = json.loads((folder / "e.json").read_text())
    settings = json.loads((folder / "t" / "results.json").read_text())["settings"]
    assert evaluation["rules"] == settings["rules"]
    assert (settings["players"], settings["rules"]["must_capture"]) == (3, True)

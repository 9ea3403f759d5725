"""Slips that people make around a run, none of which may cost work or train the wrong thing."""

from pathlib import Path

import pytest

from chinese_ten_agents import train
from chinese_ten_agents.cli import main
from chinese_ten_agents.models.weights import Weights
from chinese_ten_agents.training.folder import RunFolder, given_or_new
from chinese_ten_agents.training.settings import load_config, parse_override
from chinese_ten_env import InputError, Rules

NETWORKS = """
import torch

class WrongShape(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.layer = torch.nn.Linear(992, 53)

    def forward(self, observations):
        return self.layer(observations), observations[:, 0]

class NeedsHidden(WrongShape):
    def forward(self, observations, hidden):
        return self.layer(observations)[:, :52], hidden[:, 0]

class Detached(WrongShape):
    def forward(self, observations):
        return self.layer(observations)[:, :52].detach(), observations[:, 0]
"""


@pytest.fixture(autouse=True)
def empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def flags(*texts):
    return dict(map(parse_override, texts))


def status_of(*arguments):
    with pytest.raises(SystemExit) as stop:
        main(arguments)
    return stop.value.code


@pytest.mark.parametrize("rules", ["red-frog", "frog.toml", Rules("red-frog")])
def test_a_house_rule_goes_on_top_of_the_rules_given(rules):
    Path("frog.toml").write_text('preset = "red-frog"')
    Path("run.toml").write_text("[rules]\nbottom_card = true")
    config = load_config("run.toml", **flags("rules.must_capture=true"), rules=rules)
    assert config.rules == Rules("red-frog", must_capture=True).for_players(2)


def test_card_values_add_up_from_the_file_and_the_flags():
    Path("run.toml").write_text("[rules.values]\nAS = 1")
    config = load_config("run.toml", **flags("rules.values.AC=2", "rules.values.2C=3"))
    assert [config.rules.values[card] for card in ("AS", "AC", "2C")] == [1, 2, 3]


def test_a_list_may_have_lost_its_quotes_to_the_shell():
    config = load_config(**flags("evaluation.against=[random, search@20]"))
    assert config.evaluation.against == ("random", "search@20")


def test_an_opponent_may_be_the_path_that_train_returned():
    run = Path("first")
    config = load_config(opponents={"fixed": 1, "agents": [run]}, evaluation={"against": run})
    assert config.opponents.agents == config.evaluation.against == (str(run.resolve()),)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["train", "--set", "out=x"], "Unknown setting 'out'"),
        (["exploit", "greedy", "--set", "deals=9"], "evaluation.deals"),
        (["exploit", "gredy"], "Did you mean 'greedy'"),
        (["train", "--device", "meta"], "no device"),
        (["train", "--set", "network.kind=net.py:WrongShape"], "shape"),
        (["train", "--set", "network.kind=net.py:NeedsHidden"], "hidden"),
        (["train", "--set", "network.kind=net.py:Detached"], "can't learn"),
    ],
)
def test_a_bad_flag_is_explained_and_leaves_no_run(arguments, message, capsys):
    Path("net.py").write_text(NETWORKS)
    assert status_of(*arguments, "--steps", "10") == 2
    assert message in capsys.readouterr().err
    assert not list(Path().glob("runs/*"))


def test_runs_started_together_get_a_folder_each():
    with given_or_new(None, "2p") as one, given_or_new(None, "2p") as other:
        assert one != other


def test_resuming_without_the_checkpoint_keeps_the_weights(tiny_run):
    folder = RunFolder(tiny_run(steps=10))
    weights = folder.last.read_bytes()
    folder.checkpoint.unlink()
    with pytest.raises(InputError, match="--start-from"):
        train(resume=folder.path, steps=20)
    assert folder.last.read_bytes() == weights


def test_a_stop_within_the_last_save_is_not_taken_for_the_end(tiny_run, monkeypatch):
    save = Weights.save

    def interrupted(weights, path):
        if weights.steps:
            raise KeyboardInterrupt
        save(weights, path)

    with monkeypatch.context() as patch:
        patch.setattr(Weights, "save", interrupted)
        with pytest.raises(KeyboardInterrupt, match="--resume"):
            tiny_run(steps=10)
    assert Weights.load(train(resume="run-0")).steps > 0


def test_a_run_named_like_a_shipped_agent_is_given_as_a_path(capsys):
    small = ["--steps", "10", "--set", "ppo.games=16", "--set", "evaluation.times=0"]
    assert status_of("train", *small, "--out", "ppo") == 0
    assert "The run is in ./ppo." in capsys.readouterr().out.replace("\\", "/").replace("'", "")

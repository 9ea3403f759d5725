import csv
import json
import random

import numpy as np
import pytest
import torch
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from chinese_ten_agents import train
from chinese_ten_agents.cli import main
from chinese_ten_agents.models.user_network import UserNetwork
from chinese_ten_agents.models.weights import Architecture, Weights
from chinese_ten_agents.training.folder import RunFolder
from chinese_ten_agents.training.monitor import Measurement, Monitor
from chinese_ten_agents.training.self_play import SelfPlay
from chinese_ten_agents.training.settings import load_config
from chinese_ten_env import InputError
from chinese_ten_env.core.rules import resolve_rules

NOISY_NETWORK = """
from torch import nn

class Noisy(nn.Module):
    def __init__(self, observation_size):
        super().__init__()
        self.layers = nn.Sequential(nn.Dropout(0.2), nn.Linear(observation_size, 53))

    def forward(self, observations):
        outputs = self.layers(observations)
        return outputs[:, :52], outputs[:, 52]
"""


def rows_of(path):
    return list(csv.DictReader(path.read_text().splitlines()))


def command(*arguments):
    with pytest.raises(SystemExit) as end:
        main([str(argument) for argument in arguments])
    return end.value.code


def test_a_run_folder_holds_all_that_is_promised(tiny_run):
    folder = RunFolder(tiny_run(seed=5, **{"evaluation.times": 2, "evaluation.deals": 30}))
    about, weights = json.loads(folder.about.read_text()), Weights.load(folder.path)
    assert (about["seed"], about["versions"]["torch"]) == (5, torch.__version__)
    assert load_config(folder.config) == folder.read_config()
    assert weights.rules == folder.read_config().rules
    assert int(rows_of(folder.metrics)[-1]["step"]) == weights.steps >= 2000

    evaluations = rows_of(folder.evaluations)
    assert [row["against"] for row in evaluations] == ["greedy", "counter"] * 2 + ["snapshot -1"]
    assert all(float(row["low"]) < float(row["margin"]) < float(row["high"]) for row in evaluations)
    totals = {}
    for row in evaluations[:4]:
        totals[int(row["step"])] = totals.get(int(row["step"]), 0) + float(row["margin"])
    assert Weights.load(folder.best).steps == max(totals, key=totals.get)
    assert folder.curve.read_bytes().startswith(b"\x89PNG")
    events = EventAccumulator(str(folder.tensorboard)).Reload()
    assert events.Scalars("margin/greedy")[-1].value == pytest.approx(
        float(evaluations[2]["margin"]), abs=1e-3
    )
    assert events.Scalars("train/approx_kl")[-1].step == weights.steps


def test_without_fixed_agents_the_best_is_found_from_the_snapshots():
    config = load_config(evaluation={"against": []})
    gains = {10: 5.0, 20: 1.0, 30: -2.0, 40: 1.5}
    rows = [Measurement(step, 0, "snapshot -1", 9, gain, 0, 0) for step, gain in gains.items()]
    assert Monitor(config, RunFolder("unused")).best_step(rows) == 20


def test_a_seed_repeats_to_the_byte_and_no_global_rng_is_touched(tiny_run, tmp_path, monkeypatch):
    monkeypatch.setattr(SelfPlay, "export_graph", lambda _: None)  # It takes seconds.
    (tmp_path / "net.py").write_text(NOISY_NETWORK)
    own = {"network.kind": f"{tmp_path / 'net.py'}:Noisy"}
    rival = str(tiny_run(steps=1))
    mix = {"opponents": {"pool": 1, "pool_every": 1, "fixed": 1, "agents": ["random", rival]}}

    def global_rngs():
        return random.getstate(), np.random.get_state()[1].tolist(), torch.get_rng_state().tolist()  # noqa: NPY002

    for settings in (mix, mix | own):
        before = global_rngs()
        first = tiny_run(seed=1, **settings)
        assert global_rngs() == before
        torch.rand(1)
        runs = [first, tiny_run(seed=1, **settings), tiny_run(seed=2, **settings)]
        first, again, other = ((run / "last.safetensors").read_bytes() for run in runs)
        assert first == again != other


def test_a_folder_that_holds_a_run_is_left_alone(tiny_run, capsys):
    run = tiny_run()
    before = {path: path.read_bytes() for path in run.glob("*.*")}
    assert command("train", "--steps", 10, "--out", run) == 2
    assert f"--resume {run}" in capsys.readouterr().err
    assert {path: path.read_bytes() for path in run.glob("*.*")} == before


def test_two_processes_cannot_train_in_one_folder(tiny_run):
    run = tiny_run()
    with RunFolder(run).locked(), pytest.raises(InputError, match="Another process"):
        train(resume=run)


def test_a_resumed_run_may_be_made_longer_but_not_different(tiny_run, tmp_path):
    run = tiny_run()
    assert Weights.load(train(resume=run, steps=4000)).steps >= 4000
    assert RunFolder(run).read_config().steps == 4000
    with pytest.raises(InputError, match="can't change its seed"):
        train(resume=run, seed=3)
    with pytest.raises(InputError, match="holds no run"):
        train(resume=tmp_path / "nowhere")


def test_the_train_command_ends_with_a_table(tmp_path, capsys):
    flags = ["--steps", 2000, "--players", 3, "--set", "evaluation.times=0"]
    assert command("train", *flags, "--out", tmp_path / "[b]run") == 0
    printed = " ".join(capsys.readouterr().out.split())
    assert all(
        word in printed for word in ("[b]run", "3 players", "greedy", "counter", "95% interval")
    )


def test_exploit_finds_a_gain_and_says_what_it_is(tmp_path, capsys):
    flags = [
        "--steps",
        15_000,
        "--deals",
        300,
        "--set",
        "evaluation.times=0",
        "--set",
        "ppo.games=48",
    ]
    assert command("exploit", "random", "--players", 3, *flags, "--out", tmp_path / "run") == 0
    printed = capsys.readouterr().out
    (result,) = json.loads((tmp_path / "run" / "exploit.json").read_text())["results"]
    assert result["ci95"][0] > 5
    assert f"{result['margin']:+.2f}" in printed
    assert "lower bound" in printed
    assert "one seat's gain" in printed


@pytest.mark.parametrize(
    ("old", "new", "name"),
    [
        ('preset = "standard"', 'preset = "red-frog"', "rules.preset"),
        ("must_capture = false", "must_capture = true", "rules.must_capture"),
        ("seed = 0", "seed = 1", "seed"),
        ('reward = "dense"', 'reward = "par"', "reward"),
        ('critic = "hidden"', 'critic = "observation"', "network.critic"),
    ],
)
def test_a_config_edited_into_another_run_is_refused_before_anything_is_written(
    old, new, name, tiny_run
):
    config = tiny_run(steps=1) / "config.toml"
    config.write_text(config.read_text().replace(old, new))
    files = {file: file.read_bytes() for file in config.parent.glob("*.*")}
    with pytest.raises(InputError, match=f"has {name} = .* Undo that change"):
        train(resume=config.parent, steps=5000)
    assert {file: file.read_bytes() for file in files} == files


def test_a_run_keeps_the_rules_of_its_start_unless_others_are_given(tiny_run):
    source = tiny_run(steps=1, players=4, rules="taiwan")

    def rules(**options):
        return Weights.load(tiny_run(steps=1, start_from=source, **options)).rules

    assert rules() == Weights.load(source).rules
    assert rules(rules="standard").name == "standard"
    changed = rules(**{"rules.must_capture": True})
    assert (changed.preset, changed.must_capture) == ("taiwan", True)


def test_a_start_keeps_who_leads_in_a_match(tiny_run):
    source = tiny_run(steps=1, rules={"loser_leads": True})
    assert Weights.load(tiny_run(steps=1, start_from=source, match=2)).rules.loser_leads


def test_after_an_opponent_has_changed_the_best_weights_are_of_the_new_one(tmp_path, tiny_run):
    bot = tmp_path / "bot.py"
    bot.write_text("act = lambda view: min(view.legal, key=view.value)")
    evaluation = {"evaluation.against": [f"{bot}:act"], "evaluation.deals": 4}
    run = tiny_run(steps=1, **evaluation, **{"evaluation.times": 1, "evaluation.snapshots": 0})
    bot.write_text("act = lambda view: max(view.legal, key=lambda card: len(view.matches(card)))")
    first = Weights.load(run).steps
    train(resume=run, steps=first + 1)
    rows = list(csv.DictReader((run / "evaluations.csv").read_text().splitlines()))
    assert [row["against"] for row in rows] == [f"{bot}:act until step {first}", f"{bot}:act"]
    assert Weights.load(run / "best.safetensors").steps > first


SHARED_TRUNK = """
import torch
from torch import nn

class Net(nn.Module):
    def __init__(self, observation_size, hidden_size):
        super().__init__()
        self.layer = nn.Linear(observation_size + hidden_size, 53)
        nn.init.zeros_(self.layer.weight)

    def forward(self, observations, hidden=None):
        hidden = observations.new_zeros(len(observations), 208) if hidden is None else hidden
        outputs = self.layer(torch.cat([observations, hidden], dim=1))
        return outputs[:, :52], outputs[:, 52]
"""


def test_a_policy_that_shares_its_critics_inputs_is_shown_no_hidden_card():
    exec(SHARED_TRUNK, names := {})
    network = UserNetwork(
        names["Net"],
        Architecture("net.py:Net", 16, 1, "hidden"),
        resolve_rules("standard", 2),
        False,
        False,
    )
    network.try_out()
    torch.nn.init.normal_(network.module.layer.weight)
    observations = torch.rand(2, 992)
    one, other = (
        network.outputs({"observations": observations, "hidden": torch.rand(2, 208)})
        for _ in range(2)
    )
    assert torch.equal(one.logits, other.logits)
    assert not torch.equal(one.values, other.values)

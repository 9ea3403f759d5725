"""Every learner trains every kind of network, however the class is given and whatever it reads."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
from torch import nn

from chinese_ten_agents import evaluate, make_agent, sweep, train
from chinese_ten_agents.models import history_tokens, rank_features
from chinese_ten_agents.models.weights import Weights
from chinese_ten_agents.training.algorithms import ALGORITHMS
from chinese_ten_agents.training.self_play import SelfPlay
from chinese_ten_agents.training.settings import load_config
from chinese_ten_env import GameBatch, InputError

from .reinforce import Reinforce

CONFIGS = Path(__file__).parents[2] / "configs"
QUIET = {"evaluation": {"times": 0}}


class OnFeatures(nn.Module):
    reads = "rank_features"

    def __init__(self, feature_size):
        super().__init__()
        self.layers = nn.Sequential(nn.Linear(feature_size, 32), nn.ReLU(), nn.Linear(32, 5))

    def forward(self, features):
        outputs = self.layers(features / 10)
        return outputs[..., :4].flatten(1), outputs[..., 4].mean(dim=1)


class OnTokens(OnFeatures):
    reads = ("history_tokens", "rank_features")

    def __init__(self, feature_size):
        super().__init__(feature_size)
        self.cards = nn.Embedding(53, 52)

    def forward(self, tokens, features):
        logits, values = super().forward(features)
        return logits + self.cards(tokens[..., 0]).mean(dim=1), values


KINDS = {
    "ranks": "ranks",
    "mlp": "mlp",
    "observations": f"{CONFIGS}/own_network.py:ResidualNetwork",
    "features": OnFeatures,
    "transformer": f"{CONFIGS}/transformer.py:HistoryTransformer",
}
GRID = [
    (learner, kind, critic)
    for learner in (*ALGORITHMS, Reinforce)
    for kind in KINDS
    for critic in (["cards"] if learner == "qpg" else ["observation", "hidden", "cards"])
]


def small(learner, **more):
    section = {learner: {"games": 16}} if learner in ALGORITHMS else {"learner": {"games": 16}}
    return {"algorithm": learner, **section, **QUIET, **more}


@pytest.fixture
def no_export(monkeypatch):
    monkeypatch.setattr(SelfPlay, "export_graph", lambda _: None)  # It takes seconds.


@pytest.mark.parametrize(("learner", "kind", "critic"), GRID)
def test_an_update_moves_the_policy_and_the_critic_of_cards(learner, kind, critic):
    network = {"kind": KINDS[kind], "width": 16, "critic": critic}
    play = SelfPlay(load_config(small(learner, players=4, network=network)))
    array = play.deal(np.arange(8, dtype=np.uint64), None, None)
    inputs = play.compute.tensors(play.network.inputs(array, array.all_rows))
    # The run's network of nfsp only imitates. Its other network has the critic.
    valuer = play.learner.parts().get("response", play.network)
    logits, values = play.network.outputs(inputs).logits, valuer.outputs(inputs).values
    assert np.isfinite(list(play.update(0).values())).all()
    assert not torch.allclose(play.network.outputs(inputs).logits, logits)
    assert not torch.allclose(valuer.outputs(inputs).values, values)


@pytest.mark.slow
@pytest.mark.parametrize("learner", [*ALGORITHMS, Reinforce])
def test_every_learner_teaches_a_users_network_to_beat_random_play(learner, tmp_path):
    settings = small(learner, network={"kind": OnFeatures, "critic": "cards"}, steps=60_000)
    settings.get(learner, settings.get("learner"))["games"] = 64
    run = train(settings, out=tmp_path)
    assert evaluate(f"{run}~0", "random", deals=500)["ci95"][0] > 12


def test_qpg_teaches_a_network_of_features_and_tokens_which_plays_as_a_graph(tmp_path):
    network = {"kind": OnTokens, "history": True}
    run = train(small("qpg", network=network, steps=15_000), out=tmp_path)
    assert evaluate(run, "random", deals=200)["ci95"][0] > 8

    games = GameBatch(30, seed=0, auto_capture=True)
    for _ in range(9):
        games.step(games.observe()[1].argmax(axis=1))
    observations, masks = games.observe()
    features = torch.tensor(rank_features(observations, history=True)).float()
    module, tensors = OnTokens(features.shape[2]), Weights.load(run).tensors
    module.load_state_dict({n: torch.tensor(tensors[f"module.{n}"]) for n in module.state_dict()})
    logits = module(torch.tensor(history_tokens(observations)), features)[0]
    expected = logits.masked_fill(torch.tensor(masks == 0), -torch.inf).log_softmax(dim=1)
    for spec in (run, f"{__name__}:OnTokens={run}"):
        played = make_agent(spec).preferences(observations, masks)
        assert played == pytest.approx(expected.detach().numpy(), abs=1e-3)


def test_local_classes_train_and_must_be_given_again_to_resume(tmp_path, no_export):
    class Net(OnFeatures):
        pass

    class Learner(Reinforce):
        pass

    given = {"algorithm": Learner, "network": {"kind": Net}}
    settings = small(Learner, steps=1500) | given
    whole = train(settings, out=tmp_path / "whole")
    half = train(settings, out=tmp_path / "half", callback=lambda f: f["update"] < 2)
    with pytest.raises(InputError, match="Learner was an object of a Python program"):
        train(resume=half)
    assert Weights.load(train(resume=half, **given)).digest() == Weights.load(whole).digest()
    more = train(settings, start_from=whole, steps=1, out=tmp_path / "more")
    first = Weights.load(more / "snapshots/step-0.safetensors").tensors
    assert all(np.array_equal(first[n], t) for n, t in Weights.load(whole).tensors.items())


def test_a_class_that_is_defined_anew_is_the_one_that_trains(monkeypatch):
    """As when a notebook's cell is run again."""
    for parent in (OnFeatures, OnTokens):
        kind = type("Net", (parent,), {"__module__": "__main__"})
        monkeypatch.setattr(sys.modules["__main__"], "Net", kind, raising=False)
        for given in (kind, "__main__:Net"):
            assert type(SelfPlay(load_config(network={"kind": given})).network.module) is kind


def test_a_sweep_keeps_the_runs_of_a_class_until_it_changes(tmp_path, no_export):
    def run(scale):
        class Net(OnFeatures):
            def forward(self, features):
                return super().forward(scale * features)

        config = small("ppo", network={"kind": Net}, steps=300)
        return sweep({"mine": config}, out=tmp_path, seeds=1, deals=10)

    first = run(1)
    assert "error" not in str(first)
    assert run(1) == first
    assert not (tmp_path / "replaced").exists()
    run(2)
    assert (tmp_path / "replaced").exists()


SCRIPT = f"""
import sys, msgspec
from chinese_ten_agents import evaluate, sweep, train
from torch import nn
{Path(__file__).with_name("reinforce.py").read_text()}

class Net(nn.Module):
    def __init__(self):
        super().__init__()
        self.layer = nn.Linear(992, 53)

    def forward(self, observations):
        return self.layer(observations).split([52, 1], dim=1)

def cautious(points):
    return (points + 1) ** 0.5

if __name__ == "__main__":
    config = dict(algorithm=Reinforce, network={{"kind": Net}}, reward=cautious, steps=3000)
    config["evaluation"] = {{"times": 1, "deals": 4}}
    train(config, out="run", processes=2)
    print(evaluate(train(resume="run", steps=9000), deals=4)["deals"])
    print("error" in str(sweep([config], out="sweep", seeds=2, deals=4, workers=2)))
"""


@pytest.mark.slow
def test_classes_of_a_script_train_in_several_processes_and_in_a_sweep(tmp_path):
    (tmp_path / "script.py").write_text(SCRIPT)
    printed = subprocess.check_output([sys.executable, "script.py"], cwd=tmp_path, text=True)
    assert printed.split() == ["4", "False"]
    assert evaluate(tmp_path / "run", deals=4)["deals"] == 4
    with pytest.raises(InputError, match="Reinforce was an object of a Python program"):
        train(resume=tmp_path / "run")


class OffByOne(OnTokens):
    def __init__(self, feature_size):
        super().__init__(feature_size)
        self.cards = nn.Embedding(52, 52)


def changed(**members):
    return type("Net", (OnFeatures,), members)


@pytest.mark.parametrize(
    ("network", "cause"),
    [
        ({"kind": changed(reads="features")}, "Did you mean 'rank_features'"),
        ({"kind": changed(reads="observations")}, "must take observations"),
        ({"kind": changed(forward=lambda _, x: (x.flatten(1), x))}, r"logits have shape \(72, "),
        ({"kind": changed(forward=lambda s, x: s.layers(x)[..., :4].flatten(1))}, "one tensor"),
        ({"kind": changed(forward=lambda s, x: (OnFeatures.forward(s, x)[0], x))}, "values have"),
        ({"kind": changed(forward=lambda s, x: OnFeatures.forward(s, x / 0))}, "NaN"),
        ({"kind": OffByOne}, "index out of range"),
        (OnFeatures, "as network={'kind': "),
        ({"kind": OnFeatures(5)}, "subclass of torch.nn.Module"),
        ({"kind": "mlp", "history": True}, "which mlp does not read"),
    ],
)
def test_a_faulty_network_is_refused_in_a_line_before_training(network, cause, tmp_path):
    with pytest.raises(InputError, match=cause) as refusal:
        train(network=network, out=tmp_path / "run")
    assert "\n" not in str(refusal.value)
    assert not (tmp_path / "run").exists()

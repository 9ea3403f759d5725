"""A user's network is stored as an ONNX graph, so that its weights run no code."""

import dataclasses
import re
import shlex
import shutil
import sys
from pathlib import Path

import numpy as np
import onnx
import pytest
import torch
from onnx import TensorProto, helper, numpy_helper

from chinese_ten_agents import evaluate, make_agent, sweep, train
from chinese_ten_agents.models import RankNetwork, rank_features, user_network
from chinese_ten_agents.models.weights import Weights
from chinese_ten_env import GameBatch, InputError
from tests.evaluation.helpers import cli, folder

__all__ = ["cli", "folder"]

NETWORK = """
from torch import nn
open("imported", "w").close()

class Net(nn.Module):
    def __init__(self, observation_size):
        super().__init__()
        self.layers = nn.Sequential(
            nn.Linear(observation_size, 16), nn.BatchNorm1d(16), nn.Tanh(), nn.Linear(16, 53)
        )

    def forward(self, observations):
        outputs = self.layers(observations)
        return outputs[:, :52], outputs[:, 52]

class Branching(Net):
    def forward(self, observations):
        return super().forward(observations if observations.sum() > 0 else -observations)
"""
QUICK = {"steps": 700, "ppo": {"games": 16}, "evaluation": {"times": 2, "deals": 4}}


def scores(spec, players=2):
    return make_agent(spec, players).preferences(*GameBatch(20, players, seed=0).observe())


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(home := tmp_path_factory.mktemp("project"))
        Path("net.py").write_text(NETWORK)
        exports, export = [], user_network.export_graph
        patch.setattr(user_network, "export_graph", lambda *a: exports.append(a) or export(*a))
        train(out="run", network={"kind": "net.py:Net"}, checkpoint_seconds=0, **QUICK)
        assert len(exports) == 1
    return home


@pytest.fixture
def moved(project, folder):
    shutil.copytree(project / "run", "run")
    Path("net.py").write_text(NETWORK)
    config = Path("run/config.toml")
    config.write_text(config.read_text().replace(str(project), str(folder)))


def test_every_weights_file_plays_as_its_class_does_without_the_class(moved, monkeypatch):
    files = [str(file) for file in Path("run").rglob("*.safetensors") if "check" not in file.name]
    expected = [scores(f"net.py:Net={file}") for file in files]
    assert len({each.tobytes() for each in expected}) >= 3
    Path("imported").unlink()
    monkeypatch.setitem(sys.modules, "torch", None)
    for file, truth in zip(files, expected, strict=True):
        np.testing.assert_allclose(scores(file), truth, atol=1e-5)
    assert not Path("imported").exists()


def test_an_edited_class_changes_no_play_and_stops_a_resume(moved):
    before = scores("run")
    Path("net.py").write_text(NETWORK.replace("Tanh", "ReLU"))
    np.testing.assert_array_equal(scores("run"), before)
    with pytest.raises(InputError, match="no longer computes"):
        train(resume="run", steps=1400)
    Path("net.py").write_text(NETWORK + "# A comment changes nothing.")
    assert Weights.load(train(resume="run", steps=1400)).steps >= 1400


def test_earlier_weights_play_only_by_the_line_that_the_error_gives(moved, cli):
    expected = evaluate("run", deals=20)["margin"]
    weights = Weights.load("run")
    network = type(weights.network)(f"{Path.cwd()}/net.py:Net", 48, 1)
    dataclasses.replace(weights, graph=None, network=network).save("old.safetensors")
    commands = "evaluate", "exploit", "tournament greedy", "train --steps 1 --start-from"
    for command in commands:
        run = cli(*command.split(), "old.safetensors")
        (line,) = shlex.split(run.err.rpartition(": ")[2])
        assert run.status == 2
        assert re.fullmatch(r"net.py:Net=(.*/)?old.safetensors", line)
    with pytest.raises(InputError):
        RankNetwork.load("old.safetensors")
    assert not Path("imported").exists()
    assert evaluate(line, deals=20)["margin"] == expected
    assert evaluate(make_agent(f"{line}~1"), deals=20)["margin"] != expected
    assert Weights.load(train(start_from=line, steps=1, evaluation={"times": 0})).graph


def test_a_network_that_cant_be_exported_trains_and_plays_in_its_class(folder, caplog):
    Path("net.py").write_text(NETWORK)
    config = QUICK | {"network": {"kind": "net.py:Branching"}}
    report = sweep({"a": config}, out="out", seeds=1, deals=20, cross_play=2)
    assert "play only in the class" in caplog.text
    with pytest.raises(InputError, match=r"net\.py:Branching=out/runs/a/seed-0"):
        make_agent("out/runs/a/seed-0")
    margin = evaluate("net.py:Branching=out/runs/a/seed-0", deals=20)["margin"]
    assert report["runs"][0]["margin"] == margin


def linear_graph(path, shape, kind=TensorProto.FLOAT, outputs=52, scale=1.0, **options):
    """Logits that are a random matrix times the input. Returns the matrix."""
    size = (int(np.prod(shape[1:])), outputs)
    matrix = np.random.default_rng(0).normal(0, 0.1, size).astype(np.float32) * scale
    nodes = [
        helper.make_node("Cast", ["x"], ["floats"], to=TensorProto.FLOAT),
        helper.make_node("Flatten", ["floats"], ["flat"]),
        helper.make_node("MatMul", ["flat", "matrix"], ["y"]),
    ]
    inputs = [helper.make_tensor_value_info("x", kind, shape)]
    results = [helper.make_tensor_value_info("y", TensorProto.FLOAT, [shape[0], outputs])]
    graph = helper.make_graph(
        nodes, "g", inputs, results, [numpy_helper.from_array(matrix, "matrix")]
    )
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 18)], ir_version=9)
    onnx.save(model, path, **options)
    return matrix


@pytest.mark.parametrize(
    ("shape", "kind", "options"),
    [
        (["rows", 992], TensorProto.FLOAT, {}),
        ([1, 992], TensorProto.UINT8, {}),
        ([3, 992], TensorProto.DOUBLE, {"save_as_external_data": True, "location": "m.data"}),
        (["rows", 13, None], TensorProto.INT8, {}),
    ],
)
def test_a_graph_from_any_framework_is_a_spec(shape, kind, options, folder):
    observations, masks = GameBatch(20, 3, seed=0).observe()
    inputs = observations if len(shape) == 2 else rank_features(observations, history=True)
    matrix = linear_graph("m.onnx", [shape[0], *inputs.shape[1:]], kind, **options)
    logits = torch.tensor(np.where(masks, inputs.reshape(20, -1) @ matrix, -np.inf))
    np.testing.assert_allclose(scores("m.onnx", 3), logits.log_softmax(1), atol=1e-4)
    np.testing.assert_allclose(scores("m.onnx~2", 3), (logits / 2).log_softmax(1), atol=1e-4)
    assert evaluate("m.onnx", players=3, deals=4)["deals"] == 4


@pytest.mark.parametrize(
    ("shape", "options", "message"),
    [
        (["rows", 100], {}, r"shapes .* observations \[rows, 992\]"),
        (["rows", 992], {"outputs": 51}, r"gave the shape \(\d+, 51\)"),
        (["rows", 13, 5], {}, "takes 5 features"),
        (["rows", 992], {"scale": np.nan}, "NaN"),
    ],
)
def test_a_graph_that_does_not_fit_is_refused(shape, options, message, folder):
    linear_graph("m.onnx", shape, **options)
    with pytest.raises(InputError, match=message):
        evaluate("m.onnx", deals=2)


def test_what_is_no_graph_or_reads_other_folders_is_refused(folder):
    Path("m.onnx").write_text("Hello")
    with pytest.raises(InputError, match="can't open the graph"):
        make_agent("m.onnx")
    linear_graph("m.onnx", ["rows", 992], save_as_external_data=True, location="xx.data")
    Path("m.onnx").write_bytes(Path("m.onnx").read_bytes().replace(b"xx.data", b"../data"))
    with pytest.raises(InputError, match="another folder"):
        make_agent("m.onnx")


SEQUENCE_NETWORKS = """
from torch import nn

class Transformer(nn.Module):
    def __init__(self):
        super().__init__()
        self.first, self.last = nn.Linear(124, 16), nn.Linear(16, 53)
        self.middle = nn.TransformerEncoderLayer(16, 2, 16, batch_first=True)

    def encode(self, tokens):
        return self.middle(tokens).mean(dim=1)

    def forward(self, observations):
        outputs = self.last(self.encode(self.first(observations.reshape(-1, 8, 124))))
        return outputs[:, :52], outputs[:, 52]

class Lstm(Transformer):
    def __init__(self):
        super().__init__()
        self.middle = nn.LSTM(16, 16, batch_first=True)

    def encode(self, tokens):
        return self.middle(tokens)[0][:, -1]
"""


@pytest.mark.slow
@pytest.mark.parametrize("name", ["Transformer", "Lstm"])
def test_a_sequence_model_plays_as_its_graph(name, folder):
    Path("net.py").write_text(SEQUENCE_NETWORKS)
    run = train(network={"kind": f"net.py:{name}"}, **QUICK | {"evaluation": {"times": 0}})
    assert Weights.load(run).graph
    np.testing.assert_allclose(scores(run), scores(f"net.py:{name}={run}"), atol=1e-4)


@pytest.mark.slow
def test_each_member_of_a_mixture_of_the_example_network_plays_as_a_graph(folder):
    config = Path(__file__).parents[2] / "configs" / "own-network.toml"
    psro = {"games": 16, "payoff_deals": 2, "response_updates": 1}  # Noise makes it mix.
    run = train(config, algorithm="psro", psro=psro, steps=2000, evaluation={"times": 0})
    weights, kind = Weights.load(run), f"{config.with_name('own_network.py')}:ResidualNetwork"
    assert len(weights.shares) > 1
    assert evaluate(run, deals=4)["deals"] == 4
    for index in range(len(weights.shares)):
        weights.member(index).save("member.safetensors")
        expected = scores(f"{kind}=member.safetensors")
        np.testing.assert_allclose(scores("member.safetensors"), expected, atol=1e-4)

"""Weights of version 4, with and without a graph, an exported ONNX file, and their run folder."""

import json
import shutil
from pathlib import Path

import pytest

from chinese_ten_agents import evaluate, make_agent, train
from chinese_ten_agents.models.weights import Weights
from chinese_ten_env import InputError

HERE = Path(__file__).parent
MARGINS = json.loads((HERE / "weights-v4-margins.json").read_text())


@pytest.mark.parametrize("name", MARGINS)
def test_it_plays_as_it_did(name):
    assert evaluate(HERE / name, "greedy", deals=60)["margin"] == pytest.approx(MARGINS[name])
    assert (Weights.load(HERE / name).graph is None) == (name == "run-v4")


@pytest.mark.parametrize(
    "name", ["run-v4/last.safetensors", "graph-v4.safetensors", "policy-v4.onnx"]
)
def test_a_changed_bit_is_noticed(name, tmp_path):
    content = bytearray((HERE / name).read_bytes())
    content[len(content) // 2] ^= 1
    (file := tmp_path / Path(name).name).write_bytes(content)
    with pytest.raises(InputError, match="checksum"):
        make_agent(file)


def test_the_run_goes_on(tmp_path):
    run = shutil.copytree(HERE / "run-v4", tmp_path / "run")
    before = Weights.load(run)
    after = Weights.load(train(resume=run, steps=before.steps + 1))
    assert (after.steps > before.steps, after.all_rules) == (True, True)
    for name in ("metrics.csv", "evaluations.csv"):
        assert (run / name).read_text().startswith((HERE / "run-v4" / name).read_text())
